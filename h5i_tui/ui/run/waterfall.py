"""When steps ran, as bars on one time axis."""

import math
from bisect import bisect_right
from collections.abc import Sequence

from h5i_tui.model.steps import Step

_WAITS = ("gate", "sleep")
_LONGEST_GAP = 0.06
"""As a share of the time at work. A night at a gate must not squeeze the work to nothing."""
_GROWTH = 1.2


class Waterfall:
    """An axis that fits these steps, with the stretches in which none of them worked cut short."""

    def __init__(self, steps: Sequence[Step], now: float) -> None:
        self._now = now
        spans = [self._moments_of(step) for step in steps]
        working = [span for span, step in zip(spans, steps, strict=True) if step.op not in _WAITS]
        self._moments = sorted({*span for span in spans})
        stretches = [
            (end - start, any(begun <= start < ended for begun, _, ended in working))
            for start, end in zip(self._moments, self._moments[1:], strict=False)
        ]
        longest_gap = _LONGEST_GAP * sum(length for length, busy in stretches if busy)
        self._places = [0.0]
        for length, busy in stretches:
            self._places.append(self._places[-1] + (length if busy else min(length, longest_gap)))
        self._length = self._places[-1] or 1.0
        if any(step.state == "running" and step.op not in _WAITS for step in steps):
            # Growing in jumps keeps finished bars still between them.
            self._length = _GROWTH ** math.ceil(math.log(self._length, _GROWTH))

    def bar(self, step: Step, width: int) -> str:
        """Dots for its time in its agent's queue, then the bar itself."""
        asked, start, end = (round(self._place(at) * width) for at in self._moments_of(step))
        start = min(start, width - 1)
        queue = ("·" * (start - asked)).rjust(start)
        if step.activity == "queued":
            return f"{queue}·"
        if step.op in _WAITS:
            return queue + "░" * max(1, end - start)
        return queue + ("▆" * (end - start) or "▖")

    def _moments_of(self, step: Step) -> tuple[float, float, float]:
        """When it was asked for, when it began and when it ended."""
        end = max(step.started_at, step.ended_at or self._now)
        began = end if step.activity == "queued" else end - max(0.0, step.seconds(self._now))
        return step.started_at, max(step.started_at, began), end

    def _place(self, moment: float) -> float:
        return self._places[max(0, bisect_right(self._moments, moment) - 1)] / self._length
