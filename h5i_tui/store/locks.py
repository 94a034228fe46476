"""Locks that the operating system releases when their holder dies."""

import fcntl
import os
import time
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path


def open_lock(path: Path) -> int:
    path.parent.mkdir(parents=True, exist_ok=True)
    return os.open(path, os.O_RDWR | os.O_CREAT, 0o666)


@contextmanager
def locked(path: Path, *, wait: bool = True) -> Generator[None]:
    """Exclude other threads and processes. Without `wait`, raise `BlockingIOError` if held."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        try:
            yield
        finally:  # Closing is not enough: a process that the score forks meanwhile shares the lock.
            fcntl.flock(file, fcntl.LOCK_UN)


class DriverLock:
    """Held by the one process that drives a run, which is how "running" is told from "lost"."""

    def __init__(self, run_directory: Path) -> None:
        self._path = run_directory / "driver.lock"
        self._descriptor: int | None = None

    def acquire(self) -> bool:
        descriptor = open_lock(self._path)
        for _ in range(20):  # `is_held` in another process takes the lock for an instant.
            if _try_lock(descriptor, fcntl.LOCK_EX):
                os.ftruncate(descriptor, 0)
                os.write(descriptor, b"%d" % os.getpid())
                self._descriptor = descriptor
                return True
            time.sleep(0.005)
        os.close(descriptor)
        return False

    def release(self) -> None:
        if self._descriptor is not None:
            fcntl.flock(self._descriptor, fcntl.LOCK_UN)
            os.close(self._descriptor)
            self._descriptor = None

    def is_held(self) -> bool:
        try:
            with self._path.open("rb") as file:
                return not _try_lock(file.fileno(), fcntl.LOCK_SH)
        except FileNotFoundError:
            return False

    def holder(self) -> str:
        """The process id of whoever took it last."""
        return self._path.read_text()


def _try_lock(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
