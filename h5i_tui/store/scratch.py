"""Git's own merge, in a scratch repository where nothing can run.

A merge driver or a filter is a program named in git's configuration and chosen by a file's
attributes. The scratch repository borrows the user's objects but reads no configuration, so it
knows of none.
"""

import os
import re
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import groupby, takewhile
from pathlib import Path
from typing import NamedTuple

import pygit2
from pygit2.enums import FileMode, ObjectType

from h5i_tui.store.git import UNCONFIGURED, git, git_bytes
from h5i_tui.store.refs import DURABLE
from h5i_tui.store.repository import Repository

BASE, OURS, THEIRS = 1, 2, 3
"""Git's numbers for the versions of a conflicted file."""

_LIST_CHANGES = ("diff-tree", "-r", "-z")
_EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
_FILE_IN_PATCH = re.compile(r"^(?=diff --git )", re.MULTILINE)


class Entry(NamedTuple):
    mode: int
    blob: str

    @property
    def is_file(self) -> bool:
        return self.mode in (FileMode.BLOB, FileMode.BLOB_EXECUTABLE)

    @property
    def is_directory(self) -> bool:
        return self.mode == FileMode.TREE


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


class Scratch:
    """Git merges. libgit2 reads and writes single files, where a process each would be the cost."""

    def __init__(self, repository: Repository, work_tree: Path) -> None:
        self.path = work_tree / ".git"
        self._repository = repository
        self._work_tree = work_tree
        self._opened = pygit2.Repository(str(self.path))

    def git(self, *arguments: str, ok: tuple[int, ...] = (0,)) -> str:
        return git(self._work_tree, "--no-literal-pathspecs", *arguments, env=UNCONFIGURED, ok=ok)

    def entry(self, tree: str, path: str) -> Entry | None:
        try:
            found = self._opened[tree].peel(pygit2.Tree)[path]
        except KeyError:
            return None
        return Entry(found.filemode, str(found.id))

    def read(self, blob: str) -> bytes:
        return self._opened[blob].read_raw()

    def read_file(self, tree: str, path: str) -> bytes:
        """Empty if there is no such file."""
        entry = self.entry(tree, path)
        return self.read(entry.blob) if entry and entry.is_file else b""

    def follow_attributes_of(self, commit: str) -> None:
        """They choose among git's built-in ways to merge. Git reads them from the work tree."""
        for path in self.changed(_EMPTY_TREE, commit, ":(glob)**/.gitattributes"):
            file = Path(os.path.normpath(self._work_tree / path))
            if self._work_tree in file.parents:  # A fetched commit may hold any names.
                file.parent.mkdir(parents=True, exist_ok=True)
                with suppress(KeyError):  # A partial clone may lack it.
                    file.write_bytes(self.read_file(commit, path))
        personal = self._repository.common_dir / "info/attributes"
        overriding = personal.read_bytes() if personal.exists() else b""
        (self.path / "info/attributes").write_bytes(overriding + b"\n* conflict-marker-size=7\n")

    def merge(self, ours: Side, theirs: Side) -> tuple[str, dict[str, Clash]]:
        """The merged tree, with markers where lines conflict, and every path in conflict."""
        names = []
        for role, side in (("ours", ours), ("theirs", theirs)):
            names.append(role if side.label == role else f"{role}-{side.label}")
            self._opened.references.create(f"refs/heads/{names[-1]}", side.commit, force=True)
        output = self.git("merge-tree", "--write-tree", "-z", *names, ok=(0, 1))
        fields = iter(output.split("\0"))
        return next(fields), _read_clashes(fields)

    def transplant(self, change: str, *, since: str, onto: str) -> tuple[str, dict[str, Clash]]:
        """As `merge`, with `since` for the common ancestor whatever the history is."""
        sides = [commit_tree(self.path, one, [since], "merge") for one in (onto, change)]
        return self.merge(Side(sides[0], "ours"), Side(sides[1], "theirs"))

    def export(self) -> None:
        """Copy the objects that were made here into the user's repository."""
        made = "".join(f"{one.parent.name}{one.name}\n" for one in self.path.glob("objects/??/*"))
        packing = ("pack-objects", "-q", "--stdout", "--window=0")
        pack = git_bytes(self._work_tree, *packing, stdin=made.encode(), env=UNCONFIGURED)
        git(self._repository.root, *DURABLE, "unpack-objects", "-q", stdin=pack)

    def changed(self, old: str, new: str, *patterns: str) -> list[str]:
        return self.git(*_LIST_CHANGES, "--name-only", old, new, "--", *patterns).split("\0")[:-1]

    def renames(self, old: str, new: str) -> dict[str, str]:
        listing = self.git(*_LIST_CHANGES, "-M", "--diff-filter=R", "--name-status", old, new)
        fields = listing.split("\0")
        return dict(zip(fields[1::3], fields[2::3], strict=True))

    def patches(self, old: str, new: str) -> dict[str, str]:
        """Path -> its part of the patch. A file that changes its kind has two under one heading."""
        parts = _FILE_IN_PATCH.split(self.git("diff-tree", "-p", old, new))[1:]
        by_file = groupby(parts, key=lambda part: part.partition("\n")[0])
        texts = ("".join(group).removesuffix("\n") for _, group in by_file)
        return dict(zip(self.changed(old, new), texts, strict=True))

    def replace(self, tree: str, contents: Mapping[str, bytes]) -> str:
        """The tree with new contents in some of its files, whose modes stay."""
        folders: dict[str, dict[str, bytes]] = defaultdict(dict)
        for path, content in contents.items():
            name, _, rest = path.partition("/")
            folders[name][rest] = content
        entries = []  # Written out here, since pygit2's TreeBuilder takes only UTF-8 names.
        for entry in self._opened[tree].peel(pygit2.Tree):
            name, new = os.fsdecode(entry.raw_name or b""), str(entry.id)
            if name in contents:
                new = str(self._opened.create_blob(contents[name]))
            elif name in folders:
                new = self.replace(new, folders[name])
            entries.append(b"%o %s\0%s" % (entry.filemode, entry.raw_name, bytes.fromhex(new)))
        return str(self._opened.write(ObjectType.TREE, b"".join(entries)))

    def conflict(self, clash: Clash, ours: Side, theirs: Side) -> str:
        """The file with all three versions between markers, or else git's account of the clash."""
        account = "".join(f"{message}\n" for message in clash.messages)
        if clash.kinds != ["contents"] or not all(one.is_file for one in clash.versions.values()):
            return account
        arguments = []
        for stage, label in ((OURS, ours.label), (BASE, "base"), (THEIRS, theirs.label)):
            entry, file = clash.versions.get(stage), self.path / f"version{stage}"
            file.write_bytes(self.read(entry.blob) if entry else b"")
            arguments += ["-L", label, str(file)]
        # The exit status is the number of conflicts.
        marked = self.git("merge-file", "-p", "--diff3", *arguments, ok=tuple(range(256)))
        return f"{marked}\n" if "<<<<<<< " in marked else account


@contextmanager
def open_scratch(
    repository: Repository, trusted: str, within: Path | None = None
) -> Generator[Scratch]:
    """It merges by the attributes of the `trusted` commit."""
    with tempfile.TemporaryDirectory(prefix="merge-", dir=within) as name:
        # Not `git init`, whose object and ref formats follow its version and the environment.
        git_directory = Path(pygit2.init_repository(name).path)
        objects = os.fsencode(repository.common_dir / "objects")
        (git_directory / "objects/info/alternates").write_bytes(objects + b"\n")
        if (shallow := repository.common_dir / "shallow").exists():
            shutil.copyfile(shallow, git_directory / "shallow")
        scratch = Scratch(repository, git_directory.parent)
        scratch.follow_attributes_of(trusted)
        yield scratch


def commit_tree(directory: Path, tree: str, parents: Sequence[str], author: str) -> str:
    """A commit that is the same every time, so that a resume finds its own work again.

    `tree` may be a commit, which stands for its tree.
    """
    opened = pygit2.Repository(str(directory))
    moment = max(opened[parent].peel(pygit2.Commit).commit_time for parent in parents)
    person = pygit2.Signature(author, "merge@h5i-tui.invalid", moment, 0)
    tree_id = opened[tree].peel(pygit2.Tree).id
    return str(opened.create_commit(None, person, person, "Merge\n", tree_id, list(parents)))


def _read_clashes(fields: Iterator[str]) -> dict[str, Clash]:
    """Parse what `git merge-tree -z` prints after the tree: index entries, then messages."""
    clashes: dict[str, Clash] = {}
    for entry in takewhile(bool, fields):
        mode, blob, stage, path = re.split("[ \t]", entry, maxsplit=3)
        clashes.setdefault(path, Clash()).versions[int(stage)] = Entry(int(mode, 8), blob)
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
