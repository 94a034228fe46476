"""Letting a resume skip the wait for a timeout that the journal shows to have run out.

The score's own timer is fired early, so the score sees exactly what it saw the first time. asyncio
has no public way to find a task's timers. Where `_timers_of` finds none, the resume just waits.
"""

import asyncio
import inspect
from collections.abc import Iterator
from typing import Any
from weakref import WeakKeyDictionary

from h5i_tui.engine.tasks import current_task
from h5i_tui.model.steps import Step

_SLACK_SECONDS = 0.05
"""A step's start is recorded a moment after the timer around it is set."""
_GATHER = "gather.<locals>._done_callback"


class Timeouts:
    def __init__(self) -> None:
        self._first_met: WeakKeyDictionary[asyncio.TimerHandle, tuple[float, float]]
        self._first_met = WeakKeyDictionary()
        """Timer -> the recorded start of the first step under it, and its seconds left by then."""

    def meet(self, started_at: float) -> None:
        """The caller replays a step that started at that recorded time."""
        for timer in _timers_of(current_task()):
            left = timer.when() - asyncio.get_running_loop().time()
            self._first_met.setdefault(timer, (started_at, left))

    def that_ended(self, step: Step, session_start: float) -> asyncio.TimerHandle | None:
        """The first of the caller's timers to run out while the recorded step ran, if any did."""

        def deadline(timer: asyncio.TimerHandle) -> float:
            started_at, left = self._first_met[timer]
            return max(started_at, session_start) + left

        start, end = step.started_at, (step.ended_at or 0) + _SLACK_SECONDS
        due = (timer for timer in _timers_of(current_task()) if start <= deadline(timer) <= end)
        return min(due, key=deadline, default=None)


def fire(timer: Any) -> None:
    if not timer.cancelled():
        timer._run()
        timer.cancel()


def _timers_of(task: asyncio.Task[Any]) -> list[asyncio.TimerHandle]:
    """Those of `asyncio.timeout` and `wait_for` that would cancel the task."""
    scheduled = getattr(task.get_loop(), "_scheduled", ())
    targets = [(timer, target) for timer in scheduled if (target := _target(timer))]
    cancellers = set(_cancellers(task)) if targets else set()
    return [timer for timer, target in targets if target in cancellers]


def _target(timer: Any) -> object:
    owner = getattr(timer._callback, "__self__", None)
    return vars(owner).get("_task") if isinstance(owner, asyncio.Timeout) else None


def _cancellers(future: Any) -> Iterator[object]:
    """The future, and all that waits for it and passes a cancellation on to it."""
    yield future
    for callback, _ in future._callbacks or ():
        owner = getattr(callback, "__self__", None)
        if isinstance(owner, asyncio.Task):
            yield from _cancellers(owner)
        elif isinstance(owner, asyncio.TaskGroup):
            yield from _cancellers(vars(owner)["_parent_task"])
        elif getattr(callback, "__qualname__", "") == _GATHER:
            yield from _cancellers(inspect.getclosurevars(callback).nonlocals["outer"])
