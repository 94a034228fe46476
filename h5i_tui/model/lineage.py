"""Which drivers' events count, when a run has been driven in more than one clone.

The latest session stands, with all that it had seen when it started. What another driver did
beyond that, it did apart: those events stay in the journal and have no effect. This depends only
on the set of events, so every clone comes to the same answer.
"""

import math
from bisect import insort

from h5i_tui.model.events import (
    Command,
    Event,
    HistoryForked,
    Noted,
    RunCreated,
    SpendReported,
    StepEvent,
    WorkerStarted,
)
from h5i_tui.model.steps import BY_HAND

Beginning = RunCreated | WorkerStarted


class Lineage:
    def __init__(self) -> None:
        self.beginnings: list[Beginning] = []
        self._spans: dict[str, list[tuple[int, float]]] = {}
        """Writer -> the ranges of its sequence numbers that count."""

    def add(self, beginning: Beginning, heads: dict[str, int]) -> bool:
        """True if that changes what to make of events that are here already."""
        earlier = self.beginnings[-1] if self.beginnings else None
        insort(self.beginnings, beginning, key=lambda event: event.order)
        self._trace()
        return earlier is not None and not (
            beginning is self.beginnings[-1]
            and _seen_by(beginning, earlier.writer) >= heads[earlier.writer]
        )

    def counts(self, event: Event) -> bool:
        for first, last in self._spans.get(event.writer, ()):
            if first <= event.seq <= last:
                return True
        return not self.beginnings or not is_drivers(event)

    def _trace(self) -> None:
        self._spans = {}
        later: Beginning | None = None
        for beginning in reversed(self.beginnings):
            last = math.inf if later is None else _seen_by(later, beginning.writer)
            if beginning.seq <= last:
                self._spans.setdefault(beginning.writer, []).append((beginning.seq, last))
                later = beginning


def is_drivers(event: Event) -> bool:
    """People may write from anywhere, and money is spent whichever history stands."""
    if isinstance(event, StepEvent):
        return not (isinstance(event, SpendReported) or event.key.startswith(BY_HAND))
    return not isinstance(event, Command | HistoryForked | Noted | RunCreated)


def _seen_by(beginning: Beginning, writer: str) -> int:
    if writer == beginning.writer:
        return beginning.seq
    return beginning.follows.get(writer, 0) if isinstance(beginning, WorkerStarted) else 0
