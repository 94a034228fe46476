"""Handling folders that an agent has had its hands on: no link in them is ever followed."""

import errno
import os
import shutil
import stat
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath

XDG_DEFAULTS = {"CONFIG": ".config", "CACHE": ".cache", "DATA": ".local/share"}


def remove(path: Path) -> None:
    """Delete whatever is there, including folders whose permissions were taken away."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        unlock(path)
        shutil.rmtree(path)
    except OSError as error:
        if error.errno != errno.EMFILE:  # rmtree keeps every level of nested folders open.
            raise
        subprocess.run(["rm", "-rf", "--", path], check=True)


def unlock(folder: Path) -> None:
    """Let the owner read every file below a folder, and change every folder."""
    for _ in walk(folder):
        pass


def walk(folder: Path) -> Iterator[os.stat_result]:
    """The status of everything below a folder, which is unlocked on the way."""
    pending = [os.fspath(folder)]
    while pending:
        current = pending.pop()
        _grant(current, os.lstat(current), stat.S_IRWXU)
        with os.scandir(current) as entries:
            for entry in entries:
                yield (status := entry.stat(follow_symlinks=False))
                if stat.S_ISDIR(status.st_mode):
                    pending.append(entry.path)
                elif stat.S_ISREG(status.st_mode):
                    _grant(entry.path, status, stat.S_IRUSR)


def _grant(path: str, status: os.stat_result, permissions: int) -> None:
    if permissions & ~status.st_mode:
        Path(path).chmod(status.st_mode | permissions)


def is_plain_folder(root: Path, relative: PurePath | str) -> bool:
    """Whether `relative` is a folder that is reached from `root` through no link."""
    for part in PurePath(relative).parts:
        root /= part
        if root.is_symlink():
            return False
    return root.is_dir()


def make_plain_folder(root: Path, relative: PurePath | str) -> Path:
    """Create a folder below `root`, replacing any link or file that stands in the way."""
    for part in PurePath(relative).parts:
        if not is_plain_folder(root, part):
            remove(root / part)
            (root / part).mkdir()
        root /= part
    return root


def vacate(root: Path, relative: PurePath | str) -> Path:
    """A path below `root` with nothing at it, and plain folders above it."""
    path = make_plain_folder(root, PurePath(relative).parent) / PurePath(relative).name
    remove(path)
    return path


def is_within(path: Path, folder: Path) -> bool:
    """As `is_relative_to`, which builds a path for each parent and slows every turn."""
    return f"{path}/".startswith(f"{folder}/".replace("//", "/"))


def outermost(paths: Iterable[Path]) -> list[Path]:
    """The paths that are not inside another of them."""
    kept: list[Path] = []
    for path in sorted(set(paths), key=lambda path: path.parts):
        if not kept or not is_within(path, kept[-1]):
            kept.append(path)
    return kept


def xdg(kind: str) -> Path:
    """The user's own CONFIG, CACHE or DATA folder."""
    return Path(os.environ.get(f"XDG_{kind}_HOME") or Path.home() / XDG_DEFAULTS[kind])
