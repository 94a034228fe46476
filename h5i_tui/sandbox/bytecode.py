"""Lending the user's compiled Python, for the files that a commit has just as the user does."""

import struct
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from h5i_tui.sandbox.paths import is_plain_folder

CACHE = "__pycache__"


def lend_bytecode(repo: Path, tree: Path, folders: Iterable[str], *, same_path: bool) -> None:
    """Fill the cache of each of these folders of `tree`, unless the commit has its own."""
    for folder in folders:
        users, ours = repo / folder / CACHE, tree / folder / CACHE
        if not users.is_dir() or not is_plain_folder(tree, folder):
            continue
        with suppress(OSError):  # It only saves time.
            ours.mkdir()
            for compiled in users.glob("*.pyc"):
                # Python corrects the file name inside its own bytecode, and pytest does not.
                if same_path or "-pytest-" not in compiled.name:
                    _lend(compiled, ours)
            ours.rmdir()  # Which fails unless there was nothing to lend.


def _lend(compiled: Path, cache: Path) -> None:
    name = f"{compiled.name.partition('.')[0]}.py"
    original, source = compiled.parent.with_name(name), cache.with_name(name)
    if source.is_symlink() or not source.is_file() or not original.is_file():
        return
    code = compiled.read_bytes()
    current = code[4:16] == _stamp(original) and compiled.stat().st_mtime > original.stat().st_mtime
    if current and source.read_bytes() == original.read_bytes():
        (cache / compiled.name).write_bytes(code[:4] + _stamp(source) + code[16:])


def _stamp(source: Path) -> bytes:
    """How bytecode names the version of its source, after the magic number (PEP 552)."""
    status = source.stat()
    return struct.pack("<III", 0, int(status.st_mtime) & 0xFFFFFFFF, status.st_size & 0xFFFFFFFF)
