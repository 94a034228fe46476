"""A run's log: written to local files, sealed in chunks into refs/h5i/logs/<run>.

The log is its files in the order of their names, `<number>-<writer>.log`. A clone appends to the
last one while that is its own, and starts the next when another clone has written since.
"""

import os
import re
import time
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path

import pygit2

from h5i_tui.model.logline import LogKind, line_prefix
from h5i_tui.model.names import H5I_LOG, JOURNAL_REFS, LOG_REFS
from h5i_tui.model.secrets import Secrets
from h5i_tui.model.text import left_out
from h5i_tui.store.files import size_of
from h5i_tui.store.locks import locked
from h5i_tui.store.refs import add_to_ref, files_in, ref_lock
from h5i_tui.store.repository import Repository
from h5i_tui.store.wal import whole_lines
lazy from h5i_tui.store.h5i_log import unpack_h5i_log

HEAD_BYTES = 256 << 20
TAIL_BYTES = 1 << 20
"""Of one step's output, the log keeps this much of the start and of the end."""

_CHUNK_BYTES = 4 << 20
_FILE_NAME = re.compile(r"\d{4}-[0-9a-z]{1,32}\.log")
_CHUNK_PATH = re.compile(rf"({_FILE_NAME.pattern})/\d+/(\d{{1,15}})")


def log_directory(repository: Repository, run: str) -> Path:
    return repository.run_directory(run) / "logs"


def log_files(repository: Repository, run: str) -> list[Path]:
    """The log's files in order, after writing out whatever only the ref has."""
    directory = log_directory(repository, run)
    opened = repository.open()
    if reference := opened.references.get(LOG_REFS + run):
        for name in reference.peel(pygit2.Tree):
            if isinstance(name, pygit2.Tree) and _FILE_NAME.fullmatch(name.name or ""):
                _unpack(name, directory / str(name.name))
    elif (journal := opened.references.get(JOURNAL_REFS + run)) and H5I_LOG in journal.peel(
        pygit2.Tree
    ):
        unpack_h5i_log(repository, run, directory)
    return sorted(directory.glob("*.log"))


def _sealed_size(chunks: pygit2.Object) -> int:
    """Where the last chunk ends. Its name is its offset."""
    while isinstance(chunks, pygit2.Tree) and len(chunks):
        chunks = chunks[len(chunks) - 1]
    is_chunk = isinstance(chunks, pygit2.Blob) and str(chunks.name).isdecimal()
    return int(str(chunks.name)) + chunks.peel(pygit2.Blob).size if is_chunk else 0


def _unpack(chunks: pygit2.Tree, path: Path) -> None:
    if _sealed_size(chunks) <= size_of(path):
        return
    with locked(path.parent / "unpack.lock"), path.open("ab") as file:
        listed = [
            (int(found[2]), entry)
            for chunk, entry in files_in(chunks, {}, {}, f"{path.name}/")
            if (found := _CHUNK_PATH.fullmatch(chunk)) and isinstance(entry, pygit2.Blob)
        ]
        while listed:
            offset, blob = listed.pop(0)  # Dropped as we go, since each holds its content.
            is_needed = not listed or listed[0][0] > file.tell()
            if is_needed and offset <= file.tell():
                file.write(blob.data[file.tell() - offset :])


def seal_logs(repository: Repository, run: str) -> None:
    """Commit what this clone has logged since the last time."""
    ref = LOG_REFS + run
    with ref_lock(repository, run):
        for path in log_directory(repository, run).glob(f"*-{repository.writer}.log"):
            reference = repository.open().references.get(ref)
            tree = reference.peel(pygit2.Tree) if reference else None
            offset = _sealed_size(tree[path.name]) if tree and path.name in tree else 0
            with path.open("rb") as file:
                file.seek(offset)
                while chunk := whole_lines(file.read(_CHUNK_BYTES) + file.readline()):
                    name = f"{path.name}/{offset >> 20:07d}/{offset:013d}"
                    add_to_ref(repository, ref, {name: chunk}, subject=f"Log up to {offset}")
                    offset = file.seek(offset + len(chunk))


@dataclass
class _Overflow:
    tail: deque[tuple[str, LogKind, str]] = field(default_factory=deque)
    kept: int = 0
    left_out: int = 0


class LogWriter:
    def __init__(self, repository: Repository, run: str, secrets: Secrets) -> None:
        self._repository = repository
        self._run = run
        self._secrets = secrets
        self._descriptor: int | None = None
        self._milliseconds = 0
        self._written: dict[str, int] = {}
        self._overflows: dict[str, _Overflow] = {}
        self.unsealed = False

    def write(self, source: str, step: str, kind: LogKind, text: str) -> None:
        """Add whole lines. Once a step is past `HEAD_BYTES`, its last lines wait for `end_step`."""
        if step and self._written.get(step, 0) > HEAD_BYTES:
            self._hold_back(source, step, kind, text)
        else:
            self._written[step] = self._written.get(step, 0) + self._put(source, step, kind, text)

    def end_step(self, step: str) -> None:
        self._written.pop(step, None)
        if overflow := self._overflows.pop(step, None):
            self._put(overflow.tail[0][0], step, "info", left_out(overflow.left_out))
            for source, kind, text in overflow.tail:
                self._put(source, step, kind, text)

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def _hold_back(self, source: str, step: str, kind: LogKind, text: str) -> None:
        overflow = self._overflows.setdefault(step, _Overflow())
        overflow.tail.append((source, kind, text))
        overflow.kept += len(text) + 1
        while overflow.kept > TAIL_BYTES and len(overflow.tail) > 1:
            dropped = len(overflow.tail.popleft()[2]) + 1
            overflow.kept -= dropped
            overflow.left_out += dropped

    def _put(self, source: str, step: str, kind: LogKind, text: str) -> int:
        self._milliseconds = max(self._milliseconds, int(time.time() * 1000))
        prefix = line_prefix(self._milliseconds, source, kind, step)
        lines = text.replace("\r\n", "\n").removesuffix("\n").replace("\n", f"\n{prefix}")
        data = self._secrets.redact(f"{prefix}{lines}\n".encode(errors="replace"))
        if self._descriptor is None:
            self._descriptor = self._open()
        self.unsealed = True
        return os.write(self._descriptor, data)

    def _open(self) -> int:
        directory = log_directory(self._repository, self._run)
        directory.mkdir(parents=True, exist_ok=True)
        files = log_files(self._repository, self._run)
        ending = f"-{self._repository.writer}.log"
        is_ours = files and files[-1].name.endswith(ending)
        path = files[-1] if is_ours else directory / f"{len(files) + 1:04d}{ending}"
        descriptor = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o666)
        if (size := size_of(path)) and os.pread(descriptor, 1, size - 1) != b"\n":
            os.write(descriptor, b"\n")  # A crash tore the last line.
        return descriptor
