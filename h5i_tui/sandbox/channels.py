"""The user's sockets and pipes in folders that a sandbox shows, which work even read-only."""

import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

_BOUND_SOCKETS = Path("/proc/net/unix")
_PATH_COLUMN = 7


def channels_in(shown: Mapping[Path, Path], programs: Iterable[Path]) -> set[Path]:
    """Where they would be inside, given which of the user's paths is shown at which place.

    Walking all that is shown would take longer than most checks, so this takes the sockets that
    the kernel lists, and whatever lies directly in those folders of programs.
    """
    found = {os.path.realpath(path) for path in (*_bound_sockets(), *_special_files(programs))}
    sources = {place: os.path.realpath(source) for place, source in shown.items()}
    return {
        place / os.path.relpath(path, source)
        for place, source in sources.items()
        for path in found
        if f"{path}/".startswith(f"{source}/") and _is_channel(path)
    }


def _bound_sockets() -> set[str]:
    rows = (line.split(maxsplit=_PATH_COLUMN) for line in _BOUND_SOCKETS.read_bytes().splitlines())
    return {os.fsdecode(row[-1]) for row in rows if row and row[-1].startswith(b"/")}


def _special_files(folders: Iterable[Path]) -> Iterator[str]:
    for folder in folders:
        with suppress(OSError), os.scandir(folder) as entries:
            yield from (
                e.path for e in entries if not (e.is_symlink() or e.is_file() or e.is_dir())
            )


def _is_channel(path: str) -> bool:
    """A socket stays listed after its file was removed or replaced."""
    with suppress(OSError):
        return stat.S_IFMT(os.lstat(path).st_mode) in (stat.S_IFSOCK, stat.S_IFIFO)
    return False
