"""One agent's files: a checkout with a private `.git`, a home, and what it has been offered."""

import json
import os
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import asdict, dataclass, field
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from anyio import to_thread

from h5i_tui.errors import SandboxError
from h5i_tui.sandbox.index import HostIndex, pattern_for
from h5i_tui.sandbox.objects import LFS_FILTER, ObjectStore
from h5i_tui.sandbox.paths import remove, vacate
from h5i_tui.sandbox.waiting import taking_turns
from h5i_tui.store.files import write_whole
from h5i_tui.store.locks import locked


def folder_name(name: str) -> str:
    return quote(name, safe="").replace(".", "%2E")


@dataclass
class Notes:
    """What the host remembers about a checkout. It exists only once the checkout is whole."""

    head: str = ""
    """The commit that it was last set to."""
    git_is_due: bool = False
    """Its private `.git` is not at that commit yet."""
    matches: str = ""
    """A commit that its files are known to equal, since nothing has run in it."""
    submodules: dict[str, str] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)
    """What we put there, which is no part of the agent's work."""
    set_up_for: str = ""
    """The digest of the manifests that its dependencies were installed from."""


class Checkout:
    def __init__(self, store: ObjectStore, directory: Path, agent: str) -> None:
        self.agent = agent
        self.directory = directory
        self.path = directory / "work"
        self.home = directory / "home"
        self.objects = directory / "objects"
        self.offers = directory / "offers"
        self.index = HostIndex(store, self.path, directory)
        self._store = store
        self._notes = directory / "notes.json"
        self._lock = directory.with_name(f"{directory.name}.lock")

    def occupied(self, on_wait: Callable[[], None]) -> AbstractAsyncContextManager[None]:
        """Held from before a reset until after the snapshot, by a turn or by a person's shell."""
        return taking_turns(self.directory / "in-use", on_wait)

    async def reset(self, commit: str) -> None:
        """Make the files and the private HEAD those of a commit. Ignored files stay."""
        await to_thread.run_sync(self._reset, commit)

    async def snapshot(self, parents: Sequence[str], message: str) -> str:
        """Commit the files as they are to the store. Nothing may be running in the checkout."""
        return await to_thread.run_sync(self._snapshot, parents, message)

    async def offer(self, name: str, *, files: Mapping[str, bytes]) -> str:
        """Make a folder that the agent can read but that is outside its checkout."""
        return await to_thread.run_sync(self._offer, name, files)

    def build(self, commit: str) -> None:
        """Check out a commit, unless a whole checkout is there already."""
        self._store.prepare()
        with locked(self._lock):
            if self._notes.exists():
                return
            remove(self.directory)
            self.path.mkdir(parents=True)
            self._make_surroundings()
            self._move_to(commit, Notes())

    @property
    def notes(self) -> Notes:
        return Notes(**json.loads(self._notes.read_bytes()))

    def note(self, *, left_out: Iterable[str] = (), set_up_for: str | None = None) -> None:
        """Record that something is about to run here, or has, and what it brought."""
        with locked(self._lock):
            notes = self.notes
            notes.matches = ""
            notes.left_out = sorted({*notes.left_out, *left_out})
            notes.set_up_for = notes.set_up_for if set_up_for is None else set_up_for
            self._save(notes)

    def submodule_edits(self) -> list[str]:
        return self._submodule_edits(self.notes)

    def renew_git(self) -> None:
        """Bring the private `.git` to the head. Done while a sandbox boots, it delays nothing."""
        with locked(self._lock):
            if (notes := self.notes).git_is_due:
                self._store.give(notes.head, self.objects)
                self._write_git_folder(notes.head, notes.left_out)
                notes.git_is_due = False
                self._save(notes)

    def _make_surroundings(self) -> None:
        for folder in (self.home, self.objects / "pack", self.offers):
            folder.mkdir(parents=True)

    def _save(self, notes: Notes) -> None:
        write_whole(self._notes, json.dumps(asdict(notes)), sync=False)

    def _reset(self, commit: str) -> None:
        with locked(self._lock):
            notes = self.notes
            if notes.matches != commit:
                notes.matches = ""
                self._save(notes)
                self._move_to(commit, notes)
            elif notes.head != commit:
                self._set_head(commit, notes)

    def _move_to(self, commit: str, notes: Notes) -> None:
        self._complete(commit, self.index.check_out(commit, spared=notes.left_out), notes)

    def _complete(self, commit: str, submodules: dict[str, str], notes: Notes) -> None:
        """Add to a commit's own files those of its submodules."""
        if submodules != notes.submodules or self._submodule_edits(notes):
            self._store.fill_submodules(submodules, self.path, self._store.repo)
            self.index.watch(submodules)
        notes.submodules = submodules
        self._set_head(commit, notes)

    def _submodule_edits(self, notes: Notes) -> list[str]:
        submodules = notes.submodules
        return self.index.submodule_edits(submodules, notes.left_out) if submodules else []

    def _set_head(self, commit: str, notes: Notes) -> None:
        notes.head = notes.matches = commit
        notes.git_is_due = True
        self._save(notes)

    def _write_git_folder(self, commit: str, left_out: list[str]) -> None:
        """A new one: the old one is the agent's, so the host must not run git on it."""
        private = vacate(self.path, ".git")
        identity = f"name = {folder_name(self.agent)}\nemail = agent@h5i-tui.invalid\n"
        config = f"[core]\nrepositoryformatversion = 0\n[gc]\nauto = 0\n[user]\n{identity}"
        ignored = os.fsdecode((self._store.path / "info/exclude").read_bytes())
        for name, text in {
            "HEAD": "ref: refs/heads/work\n",
            "refs/heads/work": f"{commit}\n",
            "config": config + (LFS_FILTER if self._store.uses_lfs else ""),
            "objects/info/alternates": f"{self._store.base_objects}\n{self.objects}\n",
            "info/exclude": "\n".join([ignored, *map(pattern_for, left_out), ""]),
        }.items():
            (private / name).parent.mkdir(parents=True, exist_ok=True)
            (private / name).write_bytes(os.fsencode(text))
        shutil.copyfile(self.index.path, private / "index")
        for name in ("packed-refs", "shallow"):
            if (self._store.base_objects / name).exists():
                shutil.copyfile(self._store.base_objects / name, private / name)

    def _snapshot(self, parents: Sequence[str], message: str) -> str:
        with locked(self._lock):
            notes = self.notes
            tree = self.index.write_tree(notes.left_out)
            notes.matches = self._store.commit(tree, parents, message, self.agent)
            self._save(notes)
            return notes.matches

    def _offer(self, name: str, files: Mapping[str, bytes]) -> str:
        with locked(self._lock):
            folder = vacate(self.offers, folder_name(name))
            folder.mkdir()
            for path, content in files.items():
                if PurePosixPath(path).is_absolute() or ".." in PurePosixPath(path).parts:
                    raise SandboxError(f"The material {path!r} would lie outside its folder.")
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).write_bytes(content)
            return str(folder)
