"""The first rung: git's own merge, in a scratch repository where nothing can run.

A merge driver or a filter is a program named in git's configuration and chosen by a file's
attributes. The bench borrows the user's objects but reads no configuration, so it knows of none.
"""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from h5i_tui.store.git import git, git_bytes
from h5i_tui.store.repository import Repository

BASE, OURS, THEIRS = 1, 2, 3
"""Git's numbers for the versions of a conflicted file."""

_LIST_CHANGES = ("diff-tree", "-r", "-z")
_UNCONFIGURED = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_COUNT": "0",
    "GIT_CONFIG_PARAMETERS": "",
    "GIT_ATTR_NOSYSTEM": "1",
    "XDG_CONFIG_HOME": os.devnull,
}


class Entry(NamedTuple):
    mode: str
    blob: str

    @property
    def is_file(self) -> bool:
        return self.mode.startswith("100")

    @property
    def is_directory(self) -> bool:
        return self.mode == "040000"


@dataclass
class Clash:
    """A path that git could not merge."""

    versions: dict[int, Entry] = field(default_factory=dict)
    kinds: list[str] = field(default_factory=list)
    """Git's names for what is wrong, such as `contents` or `modify/delete`."""
    messages: list[str] = field(default_factory=list)


class Side(NamedTuple):
    commit: str
    label: str
    """Its name in conflict markers and messages."""


class Bench:
    def __init__(self, path: Path) -> None:
        self.path = path

    def git(self, *arguments: str, stdin: bytes = b"", ok: tuple[int, ...] = (0,)) -> str:
        return git(self.path, "--git-dir=.", *arguments, stdin=stdin, env=_UNCONFIGURED, ok=ok)

    def read(self, name: str) -> bytes:
        """A blob, by id or as `tree:path`. Empty if there is none."""
        read = ("--git-dir=.", "cat-file", "blob", name)
        return git_bytes(self.path, *read, env=_UNCONFIGURED, ok=(0, 128))

    def entry(self, tree: str, path: str) -> Entry | None:
        listed = self.git("ls-tree", tree, "--", f":(literal){path}").split()
        return Entry(listed[0], listed[2]) if listed else None

    def merge(self, ours: Side, theirs: Side) -> tuple[str, dict[str, Clash]]:
        """The merged tree, with markers where lines conflict, and every path in conflict."""
        names = [
            role if side.label == role else f"{role}-{side.label}"
            for role, side in (("ours", ours), ("theirs", theirs))
        ]
        self.git("update-ref", f"refs/heads/{names[0]}", ours.commit)
        self.git("update-ref", f"refs/heads/{names[1]}", theirs.commit)
        output = self.git("merge-tree", "--write-tree", "-z", *names, ok=(0, 1))
        fields = iter(output.split("\0"))
        return next(fields), _read_clashes(fields)

    def changed(self, old: str, new: str) -> list[str]:
        return self.git(*_LIST_CHANGES, "--name-only", old, new).split("\0")[:-1]

    def renames(self, old: str, new: str) -> dict[str, str]:
        listing = self.git(*_LIST_CHANGES, "-M", "--diff-filter=R", "--name-status", old, new)
        fields = listing.split("\0")
        return dict(zip(fields[1::3], fields[2::3], strict=True))

    def replace(self, tree: str, contents: Mapping[str, bytes]) -> str:
        """The tree with new contents in some of its files, whose modes stay."""
        if not contents:
            return tree
        self.git("read-tree", tree)
        for path, content in contents.items():
            entry = self.entry(tree, path)
            assert entry is not None
            blob = self.git("hash-object", "-w", "--stdin", stdin=content)
            self.git("update-index", "--cacheinfo", entry.mode, blob, path)
        return self.git("write-tree")

    def conflict(self, clash: Clash, ours: Side, theirs: Side) -> str:
        """The file with all three versions between markers, or else git's account of the clash."""
        account = "".join(f"{message}\n" for message in clash.messages)
        if clash.kinds != ["contents"] or not all(one.is_file for one in clash.versions.values()):
            return account
        arguments = []
        for stage, label in ((OURS, ours.label), (BASE, "base"), (THEIRS, theirs.label)):
            entry = clash.versions.get(stage)
            (self.path / f"version{stage}").write_bytes(self.read(entry.blob) if entry else b"")
            arguments += ["-L", label, f"version{stage}"]
        # The exit status is the number of conflicts.
        marked = self.git("merge-file", "-p", "--diff3", *arguments, ok=tuple(range(256)))
        return f"{marked}\n" if "<<<<<<< " in marked else account

    def diff(self, old: str, new: str, path: str) -> str:
        return self.git("diff-tree", "-p", old, new, "--", f":(literal){path}")


@contextmanager
def open_bench(repository: Repository, base: str, within: Path | None = None) -> Iterator[Bench]:
    """`base` is a trusted commit. Its attributes choose among git's built-in ways to merge."""
    with tempfile.TemporaryDirectory(prefix="merge-", dir=within) as scratch:
        bench = Bench(Path(scratch))
        git(bench.path, "init", "-q", "--bare", "--template=", env=_UNCONFIGURED)
        objects = repository.common_dir / "objects"
        (bench.path / "objects/info/alternates").write_bytes(os.fsencode(objects) + b"\n")
        if (shallow := repository.common_dir / "shallow").exists():
            shutil.copyfile(shallow, bench.path / "shallow")
        (bench.path / "info").mkdir()
        attributes = bench.read(f"{base}:.gitattributes") + b"\n* conflict-marker-size=7\n"
        (bench.path / "info/attributes").write_bytes(attributes)
        yield bench


def commit_tree(directory: Path, tree: str, parents: Sequence[str], author: str) -> str:
    """A commit that is the same every time, so that a resume finds its own work again."""
    dates = git(directory, "rev-list", "--no-walk", "--timestamp", *parents).split()[::2]
    person = {
        "NAME": author,
        "EMAIL": "merge@h5i-tui.invalid",
        "DATE": f"@{max(dates, key=int)} +0000",
    }
    identity = {
        f"GIT_{role}_{key}": person[key] for role in ("AUTHOR", "COMMITTER") for key in person
    }
    listed = [word for parent in parents for word in ("-p", parent)]
    arguments = ("--git-dir=.", "commit-tree", "-m", "Merge", *listed, tree)
    return git(directory, *arguments, env=_UNCONFIGURED | identity)


def _read_clashes(fields: Iterator[str]) -> dict[str, Clash]:
    """Parse what `git merge-tree -z` prints after the tree: index entries, then messages."""
    clashes: dict[str, Clash] = {}
    for entry in takewhile(bool, fields):
        mode, blob, stage, path = re.split("[ \t]", entry, maxsplit=3)
        clashes.setdefault(path, Clash()).versions[int(stage)] = Entry(mode, blob)
    for count in takewhile(str.isdigit, fields):
        paths = [next(fields) for _ in range(int(count))]
        kind, message = next(fields), next(fields)
        if kind.startswith("CONFLICT"):
            # Some conflicts, such as a directory renamed two ways, have no index entry.
            for path in [path for path in paths if path in clashes] or paths[:1]:
                clash = clashes.setdefault(path, Clash())
                clash.kinds.append(kind.removeprefix("CONFLICT").strip(" ()"))
                clash.messages.append(message.strip())
    return clashes
