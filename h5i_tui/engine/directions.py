"""How whoever runs a score (the worker, or a test) directs the Conductors that it opens."""

import sys
from collections.abc import Callable, Generator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any

from h5i_tui.model.budget import Budget
from h5i_tui.model.events import GateAnswered, GateOpened
from h5i_tui.store.repository import Repository
lazy from h5i_tui.model.text import safe
lazy from h5i_tui.runtimes.turn import Runtime


def _to_stderr(text: str) -> None:
    print(safe(text), file=sys.stderr, flush=True)


@dataclass
class DryRun:
    """Filled in by a resume that writes nothing, and raises `RunStopped` where work would begin."""

    reused: list[str] = field(default_factory=list)
    would_run: list[str] = field(default_factory=list)


@dataclass
class Directions:
    """`run` to `on_open` apply to the first run that the score opens; the rest, to all."""

    run: str | None = None
    """Replaces the id that the score names."""
    base: str | None = None
    recipe: dict[str, Any] | None = None
    remote: str | None = None
    on_open: Callable[[Repository, str], None] | None = None
    """Called with the run's id once it exists and is being driven."""

    isolation: str | None = None
    budget: Budget | None = None
    dry_run: DryRun | None = None
    announce: Callable[[str], None] | None = _to_stderr
    """Tells the person at the terminal about gates and handovers."""
    stand_in: Callable[[str], Runtime | None] | None = None
    """Agent id -> a runtime that plays it instead."""
    answer: Callable[[GateOpened], GateAnswered] | None = None
    """Answers each gate in place of a person."""
    stop_after: Callable[[str], bool] | None = None
    """Asked with the key of each step that has just been recorded."""

    _first: list[str | None] = field(default_factory=list)

    def for_run(self, named: str | None) -> Directions:
        if not self._first:
            self._first.append(named)
        if self._first[0] == named:
            return replace(self, run=self.run or named)
        return replace(self, run=named, base=None, recipe=None, remote=None, on_open=None)


_current: ContextVar[Directions] = ContextVar("directions")


@contextmanager
def directed(directions: Directions) -> Generator[None]:
    token = _current.set(directions)
    try:
        yield
    finally:
        _current.reset(token)


def directions_for(run: str | None) -> Directions:
    return _current.get(Directions()).for_run(run)
