"""A run's events in their one order, with its state now and at any earlier point."""

import zlib
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import cast

from h5i_tui.model.codec import decode
from h5i_tui.model.events import Command, Event, HistoryForked, RunCreated, WorkerStarted
from h5i_tui.model.fold import fold
from h5i_tui.model.lineage import Beginning, Lineage
from h5i_tui.model.state import RunState

_FIRST_SPACING = 2048
_MOST_CHECKPOINTS = 64
_BEGINNINGS = (RunCreated, WorkerStarted)
_REMARKS = frozenset({*Command.__subclasses__(), HistoryForked, Event})


class Timeline:
    """Events are kept as their lines, which take a fifth of the memory and lose no field."""

    def __init__(self, *, seekable: bool = False) -> None:
        self._seekable = seekable
        self.clear()

    def clear(self) -> None:
        self._lines: list[bytes] = []
        self._packs: list[bytes] = []
        """The lines before `_lines`, compressed."""
        self._length = 0
        self.state = RunState()
        """Replaced when an event arrives late, so hold the timeline and not this."""
        self.heads: dict[str, int] = {}
        """Writer -> its highest sequence number here."""
        self.authors: dict[str, int] = {}
        """The same, for the events of steps and drivers alone."""
        self.lineage = Lineage()
        self.in_order = True
        """Every event so far came once, and after all those before it."""
        self._last_order = (0, "", 0)
        self._checkpoints = [RunState()]
        self._spacing = _FIRST_SPACING if self._seekable else 0

    def __len__(self) -> int:
        return self._length

    @property
    def lines(self) -> list[bytes]:
        if self._packs:
            self._lines[:0] = b"\n".join(map(zlib.decompress, self._packs)).split(b"\n")
            self._packs.clear()
        return self._lines

    @property
    def last_line(self) -> bytes | None:
        return self._lines[-1] if self._lines else None

    def pack(self) -> None:
        """Put the earlier lines away until they are asked for. Most readers want only the state."""
        if earlier := self._lines[:-1]:
            self._packs.append(zlib.compress(b"\n".join(earlier), 1))
            del self._lines[:-1]

    @property
    def clock(self) -> int:
        return self._last_order[0]

    def event(self, position: int) -> Event:
        return decode(self.lines[position])

    def events(self, start: int = 0, stop: int | None = None) -> Iterator[Event]:
        return map(decode, self.lines[start:stop])

    def extend(self, entries: Iterable[tuple[Event, bytes]]) -> None:
        """Take events, each writer's in sequence. Those already here are dropped."""
        stale_from: int | None = None
        for event, line in entries:
            if event.seq <= self.heads.get(event.writer, 0):
                self.in_order = False
                continue
            self.heads[event.writer] = event.seq
            position = self._insert(event, line)
            if type(event) not in _REMARKS:
                self.authors[event.writer] = event.seq
            if type(event) in _BEGINNINGS and self.lineage.add(cast(Beginning, event), self.heads):
                stale_from = 0
            elif stale_from is not None or position < self.state.length:
                stale_from = position if stale_from is None else min(stale_from, position)
            else:
                self._advance(event)
        if stale_from is not None:
            self._refold(stale_from)

    def state_at(self, length: int) -> RunState:
        """The state after the first `length` events, as a copy of the caller's own."""
        state = self._checkpoints[self._checkpoint_count(length) - 1].copy()
        for event in self.events(state.length, length):
            fold(state, self.effective(event))
        return state

    def effective(self, event: Event) -> Event:
        """The event, or an empty one in its place if its driver did it apart from the others."""
        return event if self.lineage.counts(event) else Event(kind="apart", at=event.at)

    def _insert(self, event: Event, line: bytes) -> int:
        order = event.order
        self._length += 1
        if order > self._last_order:
            self._last_order = order
            self._lines.append(line)
            return self._length - 1
        self.in_order = False
        position = bisect_right(self.lines, order, key=lambda other: decode(other).order)
        self.lines.insert(position, line)
        return position

    def _advance(self, event: Event) -> None:
        fold(self.state, self.effective(event))
        if self._spacing and self.state.length % self._spacing == 0:
            self._checkpoints.append(self.state.copy())
            if len(self._checkpoints) > _MOST_CHECKPOINTS:  # Keeps memory in proportion to the run.
                self._spacing *= 2
                del self._checkpoints[1::2]

    def _refold(self, position: int) -> None:
        del self._checkpoints[self._checkpoint_count(position) :]
        self.state = self._checkpoints[-1].copy()
        for event in self.events(self.state.length):
            self._advance(event)

    def _checkpoint_count(self, length: int) -> int:
        return bisect_right(self._checkpoints, length, key=lambda state: state.length)
