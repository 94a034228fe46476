"""The write-ahead file that every local writer of a run appends to.

To seal it, the file is renamed aside, committed to the ref as one segment, and deleted. A line
only ever moves from `current` to `sealing` to the ref, so a reader who looks in that order misses
nothing and needs no lock.
"""

import fcntl
import os
from pathlib import Path

from h5i_tui.store.locks import open_lock

CURRENT = "wal.jsonl"
SEALING = "sealing.jsonl"
APPEND_LOCK = "append.lock"


def whole_lines(data: bytes) -> bytes:
    """Without a torn last line, which nobody was told had been written."""
    return data[: data.rfind(b"\n") + 1]


def sync_directory(directory: Path) -> None:
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class WriteAhead:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._path = str(directory / CURRENT)
        self._inode: int | None = None
        self._was_missing = False
        self._size = 0
        self._offset = 0
        """How much of the file has been handed out or written by us."""
        self._reading: int | None = None
        """Kept open so that the inode is not reused, which would hide a rotation."""
        self._writing: int | None = None
        self._lock: int | None = None

    def lock(self) -> None:
        if self._lock is None:
            self._lock = open_lock(self._directory / APPEND_LOCK)
        fcntl.flock(self._lock, fcntl.LOCK_EX)

    def unlock(self) -> None:
        assert self._lock is not None
        fcntl.flock(self._lock, fcntl.LOCK_UN)

    def read(self) -> tuple[bytes, bool]:
        """New whole lines, and whether earlier ones may have moved on without our seeing them."""
        try:
            found = os.stat(self._path)  # noqa: PTH116 - on every step's path, where Path costs
            replaced, self._size = found.st_ino != self._inode, found.st_size
        except FileNotFoundError:
            # Once is enough: whoever seals makes a new file, and so does whoever appends.
            replaced, self._was_missing = self._inode is not None or not self._was_missing, True
        if replaced:
            self._reopen()
        if self._reading is None or self._size <= self._offset:
            return b"", replaced
        data = whole_lines(os.pread(self._reading, self._size - self._offset, self._offset))
        self._offset += len(data)
        return data, replaced

    def read_sealing(self) -> bytes:
        try:
            return whole_lines((self._directory / SEALING).read_bytes())
        except FileNotFoundError:
            return b""

    def append(self, line: bytes, *, sync: bool) -> None:
        """Call with the lock held, after `read`."""
        if self._writing is None:
            self._writing = self._open_for_writing()
        if self._size > self._offset:
            os.ftruncate(self._writing, self._offset)
        data = memoryview(line + b"\n")
        self._size = self._offset + len(data)  # If the disk fills now, the next append truncates.
        while data:
            data = data[os.write(self._writing, data) :]
        if sync:
            os.fsync(self._writing)
        self._offset = self._size

    def close(self) -> None:
        self._close_file()
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def _open_for_writing(self) -> int:
        descriptor = os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
        if self._reading is None:
            self._reopen()
        sync_directory(self._directory)
        return descriptor

    def _reopen(self) -> None:
        self._close_file()
        try:
            self._reading = os.open(self._path, os.O_RDONLY)
        except FileNotFoundError:
            return
        opened = os.fstat(self._reading)
        self._inode, self._size = opened.st_ino, opened.st_size

    def _close_file(self) -> None:
        for descriptor in (self._reading, self._writing):
            if descriptor is not None:
                os.close(descriptor)
        self._reading = self._writing = self._inode = None
        self._offset = self._size = 0
