"""Read a run's log from any place, in either direction, without loading or indexing it.

A place is one integer: the file's number in its high bits, and the byte offset in the low ones.
Files are read in blocks, each of which owns the lines that start in it.
"""

from bisect import bisect_left
from collections.abc import Iterator
from io import BytesIO
from itertools import accumulate
from pathlib import Path
from typing import BinaryIO, NamedTuple

from h5i_tui.model.logline import LogLine
from h5i_tui.store.files import size_of
from h5i_tui.store.logs import log_files
from h5i_tui.store.repository import Repository

_FILE_SPAN = 1 << 40
_BLOCK = 1 << 17
_STAMP = 13
_ERRORS = (
    b"\terror\t", b"\trefused\t", b"FAIL", b"ERROR", b"Error:", b"error:", b"error[",
    b"Traceback (most", b"panicked at",
)  # fmt: skip


class Entry(NamedTuple):
    place: int
    end: int
    """The place just past it."""
    line: LogLine


class LineFilter:
    """Which lines are wanted. It remembers the blocks that have none, so keep it while in use."""

    def __init__(self, *, source: str = "", step: str = "", text: str = "", errors: bool = False):
        self.source, self.step, self.text, self.errors = source, step, text.lower(), errors
        self.barren: set[int] = set()

    def starts(self, block: bytes) -> list[int]:
        """The offsets of the lines that may match, found without parsing any."""
        if self.text and self.text.isascii():
            return _lines_with(block.lower(), self.text.encode())
        if self.errors:  # Plain searches, one by one, are quicker than a pattern of them all.
            return sorted({*_lines_with(block, sign) for sign in _ERRORS})
        if field := self.step or self.source:
            return _lines_with(block, f"\t{field}\t".encode())
        return list(accumulate(map(len, BytesIO(block)), initial=0))[:-1]

    def accepts(self, line: LogLine) -> bool:
        return (
            self.source in ("", line.source)
            and self.step in ("", line.step)
            and (not self.text or self.text in line.text.lower())
        )


class LogReader:
    """One thread may `refresh` while others read."""

    def __init__(self, repository: Repository, run: str) -> None:
        self._repository = repository
        self._run = run
        self._files: tuple[tuple[Path, int], ...] = ()
        self._counts: dict[int, int] = {}

    @property
    def end(self) -> int:
        files = self._files
        return (len(files) - 1) * _FILE_SPAN + files[-1][1] if files else 0

    def refresh(self, *, new_files: bool = True) -> None:
        """Notice what was appended. Looking for `new_files` too costs about a millisecond."""
        known = [path for path, _ in self._files]
        paths = log_files(self._repository, self._run) if new_files else known
        if paths[: len(known)] != known:
            self._counts = {}
        self._files = tuple((path, size_of(path)) for path in paths)

    def after(self, start: int, end: int, wanted: LineFilter) -> Iterator[Entry]:
        """The lines that start in [start, end), first to last."""
        for block in self._blocks(start, end):
            yield from self._entries(block, start, end, wanted, step=1)

    def before(self, end: int, wanted: LineFilter, start: int = 0) -> Iterator[Entry]:
        """The lines that start in [start, end), last to first."""
        for block in reversed(self._blocks(start, end)):
            yield from self._entries(block, start, end, wanted, step=-1)

    def place_after(self, moment: float) -> int:
        """Where the log ended at that time."""
        stamp = b"%013d" % round(moment * 1000)
        for number, (path, size) in reversed(list(enumerate(self._files))):
            if offset := _first_later(path, size, stamp):
                return number * _FILE_SPAN + offset
        return 0

    def count(self, end: int) -> int:
        """How many lines there are before `end`. A full block is counted only once."""
        total = 0
        for block in self._blocks(0, end):
            if (lines := self._counts.get(block)) is None or end < block + _BLOCK:
                number, offset = divmod(block, _FILE_SPAN)
                with _open(self._files[number][0]) as file:
                    file.seek(offset)
                    data = file.read(min(_BLOCK, end - block))
                lines = data.count(b"\n")
                if len(data) == _BLOCK:
                    self._counts[block] = lines
            total += lines
        return total

    def _blocks(self, start: int, end: int) -> list[int]:
        blocks: list[int] = []
        for number, (_, size) in enumerate(self._files):
            base = number * _FILE_SPAN
            blocks += range(max(base, start - start % _BLOCK), min(base + size, end), _BLOCK)
        return blocks

    def _entries(
        self, block: int, start: int, end: int, wanted: LineFilter, step: int
    ) -> Iterator[Entry]:
        if block in wanted.barren:
            return
        number, offset = divmod(block, _FILE_SPAN)
        path, size = self._files[number]
        skipped, data = _read_block(path, offset)
        first = block + skipped
        starts = wanted.starts(data)
        if not starts and offset + _BLOCK < size and data:
            wanted.barren.add(block)
        within = starts[bisect_left(starts, start - first) : bisect_left(starts, end - first)]
        for at in within[::step]:
            stop = data.index(b"\n", at) + 1
            if wanted.accepts(line := LogLine.parse(data[at:stop])):
                yield Entry(first + at, first + stop, line)


def _lines_with(block: bytes, sought: bytes) -> list[int]:
    """The offset of each. The block ends with a whole line."""
    starts, end = [], 0
    while (hit := block.find(sought, end)) >= 0:
        starts.append(block.rfind(b"\n", 0, hit) + 1)
        end = block.index(b"\n", hit) + 1
    return starts


def _open(path: Path) -> BinaryIO:
    try:
        return path.open("rb")
    except FileNotFoundError:
        return BytesIO()


def _read_block(path: Path, offset: int) -> tuple[int, bytes]:
    """How far into the block its first line starts, and its whole lines."""
    with _open(path) as file:
        skipped = 0
        if offset:
            file.seek(offset - 1)
            skipped = len(file.readline(_BLOCK + 1)) - 1
        data = file.read(_BLOCK - skipped)
        if data and not data.endswith(b"\n"):
            data += file.readline()
    return skipped, data[: data.rfind(b"\n") + 1]


def _first_later(path: Path, size: int, stamp: bytes) -> int:
    """The offset of the file's first line that was written after `stamp`."""
    with _open(path) as file:

        def line_from(offset: int) -> int:
            file.seek(max(0, offset - 1))
            return offset and offset - 1 + len(file.readline())

        def is_later(offset: int) -> bool:
            line_from(offset)
            return (file.read(_STAMP) or b"~") > stamp

        return min(size, line_from(bisect_left(range(size), True, key=is_later)))
