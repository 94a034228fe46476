"""What a candidate changed: as a patch for git, and file by file for people."""

import os
import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

from h5i_tui.errors import GitFailed
from h5i_tui.store.git import git_bytes
from h5i_tui.store.repository import Repository

Change = Literal["added", "deleted", "edited", "renamed"]

SYMLINK, SUBMODULE, EXECUTABLE, ABSENT = "120000", "160000", "100755", "000000"

_CHANGES: dict[str, Change] = {"A": "added", "D": "deleted", "R": "renamed"}
_HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)")
_OBJECT_ID = re.compile(r"[0-9a-f]{40}")


class DiffLine(NamedTuple):
    sign: str
    """As in a patch: "+", "-", " ", "@" for the head of a hunk, "\\" for git's own remark."""
    text: str
    old: int
    new: int
    """Where each side stands at this line, whether or not the line is on that side."""


class Place(NamedTuple):
    """What a comment is about."""

    path: str
    line: int = 0
    """0 is the file as a whole."""
    removed: bool = False
    """The number is that of the old file."""

    def __str__(self) -> str:
        number = f":{self.line}" if self.line else ""
        return f"{self.path}{number}{' (removed line)' if self.removed else ''}"


@dataclass(frozen=True)
class FileChange:
    path: str
    old_path: str
    change: Change
    old_mode: str
    mode: str
    binary: bool
    hunks: bytes
    """Each line with a newline before it, and none after the last."""

    @cached_property
    def insertions(self) -> int:
        return self.hunks.count(b"\n+")

    @cached_property
    def deletions(self) -> int:
        return self.hunks.count(b"\n-")

    @cached_property
    def lines(self) -> list[DiffLine]:
        lines = []
        old = new = 0
        for line in self.hunks.decode(errors="replace").split("\n")[1:]:
            sign = line[:1] or " "
            if sign == "@" and (head := _HUNK.match(line)):
                old, new = int(head[1]), int(head[2])
            lines.append(DiffLine(sign, line[1:], old, new))
            old += sign in " -"
            new += sign in " +"
        return lines

    @property
    def remark(self) -> str:
        """What its lines cannot show."""
        remarks = [f"renamed from {self.old_path}"] if self.change == "renamed" else []
        if self.binary:
            remarks.append("binary")
        if self.mode in (SYMLINK, SUBMODULE):
            remarks.append("symbolic link" if self.mode == SYMLINK else "submodule")
        elif self.mode == EXECUTABLE != self.old_mode:
            remarks.append("made executable")
        elif self.old_mode == EXECUTABLE and self.mode not in (EXECUTABLE, ABSENT):
            remarks.append("no longer executable")
        return ", ".join(remarks)


def patch(repository: Repository, base: str, commit: str) -> bytes:
    """Exactly what `git apply` needs to turn `base` into `commit`."""
    return _diff_tree(repository, base, commit, "--binary")


def patch_text(repository: Repository, base: str, commit: str) -> str:
    """For reading: it only names the binary files."""
    return _diff_tree(repository, base, commit).decode(errors="replace")


def changed_files(repository: Repository, base: str, commit: str) -> list[FileChange]:
    """Either side may be a commit or a tree. Threads that ask at once share one run of git."""
    with _lock_for(base, commit):
        return _changed_files(repository, base, commit)


@lru_cache(maxsize=8)
def _lock_for(base: str, commit: str) -> threading.Lock:
    return threading.Lock()


@lru_cache(maxsize=8)
def _changed_files(repository: Repository, base: str, commit: str) -> list[FileChange]:
    output = _diff_tree(repository, base, commit, "--raw", "-z")
    listing, _, patches = output.partition(b"\0\0")
    sections = iter(patches.removesuffix(b"\n").split(b"\ndiff --git "))
    return list(_files(iter(listing.split(b"\0")), sections)) if listing else []


def _files(fields: Iterator[bytes], sections: Iterator[bytes]) -> Iterator[FileChange]:
    for summary in fields:
        old_mode, mode, _, _, status = summary.decode().removeprefix(":").split()
        old_path = os.fsdecode(next(fields))
        path = os.fsdecode(next(fields)) if status[0] == "R" else old_path
        # Git writes a change of type as two patches: a deletion, then an addition.
        parts = [next(sections).partition(b"\n@@") for _ in range(2 if status == "T" else 1)]
        yield FileChange(
            path,
            old_path,
            _CHANGES.get(status[0], "edited"),
            old_mode,
            mode,
            binary=any(b"\nBinary files " in header for header, _, _ in parts),
            hunks=b"".join(start + rest for _, start, rest in parts),
        )


def _diff_tree(repository: Repository, base: str, commit: str, *options: str) -> bytes:
    """Run away from the working tree and its index, so that no `.gitattributes` has a say.

    One that a candidate wrote could otherwise name a program, or pass a file off as binary.
    """
    try:
        if not (_OBJECT_ID.fullmatch(base) and _OBJECT_ID.fullmatch(commit)):
            raise GitFailed("the journal holds no object id for them")
        return git_bytes(
            repository.common_dir,
            *("-c", "core.quotePath=false"),
            *("diff-tree", "-r", "-p", "-M", "--no-ext-diff", "--no-textconv"),
            *("--ignore-submodules=none", *options, base, commit, "--"),
            env={"GIT_INDEX_FILE": str(repository.local_state / "no-index"), "GIT_DIFF_OPTS": ""},
        )
    except GitFailed as error:
        raise GitFailed(
            f"The candidate's files cannot be read here: {error}",
            remedy="Fetch the run's base branch, then `h5i-tui share pull` the run again.",
        ) from None
