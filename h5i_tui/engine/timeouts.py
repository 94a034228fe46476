"""Letting a resume skip the wait for a timeout that the journal shows to have run out.

The score's own timer is fired early, so the score sees exactly what it saw the first time. asyncio
has no public way to find a task's timers. Where `_timers_of` finds none, the resume just waits.
"""

import asyncio
from typing import Any
from weakref import WeakKeyDictionary

from h5i_tui.engine.tasks import current_task
from h5i_tui.model.steps import Step

_SLACK_SECONDS = 0.05
"""A step's start is recorded a moment after the timer around it is set."""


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


def _timers_of(task: Any) -> list[asyncio.TimerHandle]:
    """Those of `asyncio.timeout` and `wait_for` that would cancel this very task."""
    # Before Python 3.12, `wait_for` gives its timer and the task's callback one future to resolve.
    waiters = [getattr(callback, "args", None) for callback, _ in task._callbacks or ()]
    return [
        timer
        for timer in getattr(task.get_loop(), "_scheduled", ())
        if (timer._args and timer._args in waiters) or _is_timeout_of(timer._callback, task)
    ]


def _is_timeout_of(callback: Any, task: Any) -> bool:
    owner: Any = getattr(callback, "__self__", None)
    return type(owner) is asyncio.Timeout and vars(owner).get("_task") is task
