"""The host's own index of a checkout, which tells what an agent changed."""

import marshal
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path, PurePath
from stat import S_ISDIR, S_ISLNK, S_ISREG

from h5i_tui.errors import GitFailed
from h5i_tui.sandbox.objects import ObjectStore, joined, split
from h5i_tui.sandbox.paths import is_plain_folder, unlock
from h5i_tui.store.files import write_whole

type Marks = dict[str, int]
"""Path -> a number that changes whenever the file does; 0 for one that is missing or unknown."""

MOST_LISTINGS = min(os.process_cpu_count() or 1, 4)
"""At once. One of a large project takes megabytes, and a process keeps its peak of memory."""

_FAR_FUTURE = 2**31 - 1
_MOST_ARGUMENTS = 30
_STAGED_NAMES = ("--cached", "-z", "--name-only", "--ignore-submodules=none")


@cache
def _markers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(MOST_LISTINGS, "marks")


os.register_at_fork(after_in_child=_markers.cache_clear)  # A child has none of the threads.


class HostIndex:
    """Git compares times to the second, so after a checkout it would read every file again to be
    sure. We compare to the nanosecond, tell git what changed, and date its index far ahead so
    that it takes our word for the rest.
    """

    def __init__(self, store: ObjectStore, tree: Path, directory: Path) -> None:
        self.path = directory / "index"
        self._store = store
        self._tree = tree
        self._marks = directory / "marks"
        self._watched = directory / "submodule-marks"
        self.files = (self.path, self._marks, self._watched)

    def git(self, *arguments: str, stdin: bytes = b"") -> str:
        if self.path.exists():
            os.utime(self.path, (_FAR_FUTURE, _FAR_FUTURE))
        env = {"GIT_INDEX_FILE": str(self.path)}
        return self._store.git(*arguments, tree=self._tree, stdin=stdin, env=env)

    def check_out(self, commit: str, spared: Iterable[str]) -> dict[str, str]:
        """Make the files those of a commit, sparing ignored ones. Returns its submodules."""
        if self.path.exists():
            return self._marking(self._move_to, commit, spared)
        self.git("read-tree", "-u", "--reset", commit)
        return self._marking(self._mark_entries, {})

    def write_tree(self, left_out: Iterable[str]) -> str:
        """Store the files as they are now."""
        self._marking(self._add_changes, left_out)
        return self.git("write-tree")

    def changed(self) -> list[str]:
        """The tracked files that were touched since the index last matched them."""
        return self._marking(self._touched, marshal.loads(self._marks.read_bytes()))

    def watch(self, submodules: Iterable[str]) -> None:
        """Remember the files of these submodules as they are now."""
        files = [*self._files_in(folder) for folder in submodules]
        _save(self._watched, self._mark(files))

    def submodule_edits(self, submodules: Iterable[str], left_out: Sequence[str]) -> list[str]:
        """A commit names a submodule by one id, so these cannot be part of a candidate."""
        known = marshal.loads(self._watched.read_bytes())
        touched = self._marking(self._touched, known)
        ours = tuple(f"{path}/" for path in left_out)
        files = (*self._files_in(folder) for folder in submodules)
        new = [file for file in files if file not in known and not f"{file}/".startswith(ours)]
        return [*touched, *sorted(set(new) - self._store.ignored(new, self._tree))]

    def untracked(self, left_out: Iterable[str]) -> list[str]:
        found = split(self.git("ls-files", "-z", "-o", "--exclude-standard", *_excluding(left_out)))
        # Git names a nested repository without looking in. What is in there is work too.
        nested = [*self._files_in(path) for path in found if path.endswith("/")]
        ignored = self._store.ignored(nested, self._tree)
        return [path for path in found + nested if not path.endswith("/") and path not in ignored]

    def _marking[Result](self, action: Callable[..., Result], *arguments: object) -> Result:
        try:
            return _markers().submit(action, *arguments).result()
        except GitFailed, PermissionError:  # The agent may have taken away our permissions.
            unlock(self._tree)
            return _markers().submit(action, *arguments).result()

    def _move_to(self, commit: str, spared: Iterable[str]) -> dict[str, str]:
        known = self._take_marks()
        self._forget(touched := self._touched(known))
        if differing := split(self.git("diff-index", *_STAGED_NAMES, commit)):
            self.git("read-tree", "-u", "--reset", commit)
        while ".gitignore" in self.git("clean", "-ffd", *_excluding(spared)):
            pass  # What that file had covered is no longer ignored.
        for path in (*touched, *differing):
            known.pop(path, None)
        return self._mark_entries(known)

    def _add_changes(self, left_out: Iterable[str]) -> None:
        """`git add` would run a nested repository's filters."""
        known = self._take_marks()
        with ThreadPoolExecutor(1) as beside:
            listing = beside.submit(self.untracked, left_out)
            marks = self._mark(known)
        new = listing.result()
        marks |= self._mark(new)
        changed = _differing(known, marks)
        wanted = [*changed, *set(new) - self._store.ignored(new)]
        present = [path for path in wanted if self._is_storable(path)]
        # Options apply to the paths after them, so a few changes take one process and not two.
        self._forget(changed[_MOST_ARGUMENTS:])
        if changed or present:
            forget = ("--force-remove", *(f"./{path}" for path in changed[:_MOST_ARGUMENTS]))
            add = ("--no-force-remove", "--add", "--replace", "-z", "--stdin")
            self.git("update-index", *forget, *add, stdin=joined(present))
        for path in {*changed, *new}.difference(present):
            del marks[path]
        _save(self._marks, marks)

    def _files_in(self, folder: str) -> Iterable[str]:
        if not is_plain_folder(self._tree, folder):
            return
        for parent, folders, files in os.walk(self._tree / folder):
            folders[:] = [name for name in folders if name != ".git"]
            links = [name for name in folders if Path(parent, name).is_symlink()]
            for name in {*files, *links} - {".git"}:
                yield str(Path(parent, name).relative_to(self._tree))

    def _take_marks(self) -> Marks:
        """The marks are set aside while the index changes, so a crash leaves none to be trusted."""
        self.path.with_suffix(".lock").unlink(missing_ok=True)
        aside = self._marks.with_suffix(".old")
        interrupted = not self._marks.exists()
        if not interrupted:
            self._marks.replace(aside)
        marks: Marks = marshal.loads(aside.read_bytes())
        return dict.fromkeys([*marks, *self._entries()[0]], 0) if interrupted else marks

    def _mark_entries(self, known: Marks) -> dict[str, str]:
        """Save a mark for each file in the index, and return its submodules."""
        files, submodules = self._entries()
        _save(self._marks, known | self._mark(path for path in files if path not in known))
        return submodules

    def _touched(self, known: Marks) -> list[str]:
        return _differing(known, self._mark(known))

    def _mark(self, paths: Iterable[str]) -> Marks:
        """Through a link, the file of a folder that was moved would seem to be in its place."""
        marks, root = {}, os.open(self._tree, os.O_RDONLY)

        @cache
        def is_plain(folder: str) -> bool:
            above = folder.rpartition("/")[0]
            return not folder or (
                is_plain(above) and S_ISDIR(os.lstat(folder, dir_fd=root).st_mode)
            )

        try:
            for path in paths:
                try:
                    is_in_place = is_plain(path.rpartition("/")[0])
                    marks[path] = mark_of(os.lstat(path, dir_fd=root)) if is_in_place else 0
                except FileNotFoundError:
                    marks[path] = 0
        finally:
            os.close(root)
        return marks

    def _entries(self) -> tuple[list[str], dict[str, str]]:
        files, submodules = [], {}
        for entry in split(self.git("ls-files", "-z", "--stage")):
            head, _, path = entry.partition("\t")
            if head.startswith("16"):
                submodules[path] = head.split()[1]
            else:
                files.append(path)
        return files, submodules

    def _forget(self, paths: list[str]) -> None:
        if paths:
            self.git("update-index", "-z", "--force-remove", "--stdin", stdin=joined(paths))

    def _is_storable(self, path: str) -> bool:
        if not is_plain_folder(self._tree, PurePath(path).parent):
            return False
        try:
            mode = (self._tree / path).lstat().st_mode
        except FileNotFoundError:
            return False
        return S_ISREG(mode) or S_ISLNK(mode)


def mark_of(status: os.stat_result) -> int:
    return status.st_ctime_ns ^ status.st_ino << 64


def _save(file: Path, marks: Marks) -> None:
    write_whole(file, marshal.dumps(marks), sync=False)


def _differing(before: Mapping[str, int], now: Mapping[str, int]) -> list[str]:
    return [path for path, mark in before.items() if not mark or mark != now[path]]


def pattern_for(path: str) -> str:
    """The ignore pattern that matches one path and nothing else."""
    return "/" + "".join(f"\\{char}" if char in "\\*?[ " else char for char in path)


def _excluding(paths: Iterable[str]) -> list[str]:
    # Patterns on the command line outrank any `!` in a `.gitignore`.
    return [f"--exclude={pattern_for(path)}" for path in paths]
