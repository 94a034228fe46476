"""A run's events in their one order, with its state now and at any earlier point."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator

from h5i_tui.model.events import Command, Event, HistoryForked, RunCreated, decode
from h5i_tui.model.fold import fold
from h5i_tui.model.state import RunState

_FIRST_SPACING = 2048
_MOST_CHECKPOINTS = 64


class Timeline:
    """Events are kept as their lines, which take a fifth of the memory and lose no field."""

    def __init__(self, *, seekable: bool = False) -> None:
        self._seekable = seekable
        self.clear()

    def clear(self) -> None:
        self.lines: list[bytes] = []
        self.state = RunState()
        """Replaced when an event arrives late, so hold the timeline and not this."""
        self.heads: dict[str, int] = {}
        """Writer -> its highest sequence number here."""
        self._last_order = (0, "", 0)
        self._forks: list[HistoryForked] = []
        self._checkpoints = [RunState()]
        self._spacing = _FIRST_SPACING if self._seekable else 0

    def __len__(self) -> int:
        return len(self.lines)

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
                continue
            self.heads[event.writer] = event.seq
            position = self._insert(event, line)
            if isinstance(event, HistoryForked):
                self._forks.append(event)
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
            fold(state, self._surviving(event))
        return state

    def _insert(self, event: Event, line: bytes) -> int:
        order = event.order
        if order > self._last_order:
            self._last_order = order
            position = len(self.lines)
        else:
            position = bisect_right(self.lines, order, key=lambda other: decode(other).order)
        self.lines.insert(position, line)
        return position

    def _advance(self, event: Event) -> None:
        fold(self.state, self._surviving(event) if self._forks else event)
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

    def _surviving(self, event: Event) -> Event:
        """A driver's event that moved to a fork keeps its place here, and has no effect."""
        moved = any(
            fork.of_writer == event.writer and fork.first <= event.seq <= fork.last
            for fork in self._forks
        )
        if moved and not isinstance(event, Command | HistoryForked | RunCreated):
            return Event(kind="moved", at=event.at)
        return event
