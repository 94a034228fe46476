"""Follows one run in a thread, and hands the screens a snapshot whenever it changes.

The fold changes its state in place, so the thread keeps that to itself. What a screen gets is a
copy which nothing changes again: it may be read at leisure, from any thread.
"""

import threading
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

from textual.app import App
from textual.dom import DOMNode

from h5i_tui.control.logs import LogReader
from h5i_tui.control.runs import OpenRun, Repository, open_run
from h5i_tui.errors import OrchestraError
from h5i_tui.model.events import Event
from h5i_tui.model.state import RunState, Status

_LOOK_SECONDS = 0.04
_SLOW_LOOK_SECONDS = 1.0
LIVE: tuple[Status, ...] = ("running", "waiting", "paused")


@dataclass(frozen=True)
class Moment:
    """The run as it is, or as it was at a point of its replay."""

    state: RunState = field(default_factory=RunState)
    total: int = 0
    """How many events the whole run has."""
    event: Event | None = None
    """In a replay, the latest event."""
    worker_lost: bool = False
    driven_here: bool = True
    readonly: bool = False
    damage: tuple[str, ...] = ()
    log_end: int = 0
    log_lines: int = 0


class Feed:
    def __init__(
        self, app: App[Any], repository: Repository, run: str, *, readonly: bool = False
    ) -> None:
        self.repository = repository
        self.run = run
        self.log = LogReader(repository, run)
        self.moment = Moment()
        self.loaded = False
        self.error: OrchestraError | None = None
        self.position: int | None = None
        """How many events the replay is asked to show; None follows the live run."""
        self._app = app
        self._readonly = readonly
        self._watchers: list[tuple[DOMNode, Callable[[], object]]] = []
        self._wake = threading.Event()
        self._closed = False
        self._asked, self._answered = 1, 0

    @property
    def state(self) -> RunState:
        return self.moment.state

    @property
    def status(self) -> Status:
        return self.state.status(worker_lost=self.moment.worker_lost)

    @property
    def replaying(self) -> bool:
        return self.moment.event is not None

    @property
    def readonly(self) -> bool:
        """Nothing may be changed: it was asked for, h5i wrote the run, or this is a replay."""
        return self._readonly or self.moment.readonly or self.position is not None

    @property
    def now(self) -> float:
        """The time that the run's clocks stand at. They stop when nothing drives it."""
        ticks = self.status in LIVE and not self.replaying
        return max(time.time(), self.state.updated_at) if ticks else self.state.updated_at

    @property
    def is_current(self) -> bool:
        """Every `refresh` and `seek` so far has reached the screens."""
        return self._answered == self._asked or self.error is not None

    def watch(self, node: DOMNode, changed: Callable[[], object]) -> None:
        """Call `changed` now, and after each change for as long as `node` is mounted."""
        self._watchers.append((node, changed))
        changed()

    def refresh(self) -> None:
        """Look at once, rather than at the next tick."""
        self._asked += 1
        self._wake.set()

    def seek(self, position: int | None) -> None:
        self.position = None if position is None else max(1, position)
        self.refresh()

    def start(self) -> None:
        # A daemon, where a Textual worker would hold up the exit until a long run had loaded.
        threading.Thread(target=self._follow, name=f"feed {self.run}", daemon=True).start()

    def close(self) -> None:
        self._closed = True
        self._wake.set()

    def _follow(self) -> None:
        try:
            opened = open_run(self.repository, self.run, readonly=self._readonly, seekable=True)
            with closing(opened):
                self._keep_looking(opened)
        except OrchestraError as error:
            self._app.call_later(self._failed, error)

    def _keep_looking(self, opened: OpenRun) -> None:
        moment, shown, answered, last_slow_look = Moment(), None, 0, 0.0
        while not self._closed:
            self._wake.clear()
            asked, position, before = self._asked, self.position, moment
            if (
                slow_look := asked != answered
                or time.monotonic() - last_slow_look > _SLOW_LOOK_SECONDS
            ):
                last_slow_look = time.monotonic()
            moved = opened.poll()
            if moved or not answered or position != shown:
                moment, shown = _moment(opened, position, moment), position
            if self.log.refresh(new_files=slow_look or moved) or moment is not before:
                end = self.log.place_after(moment.event.at) if moment.event else self.log.end
                moment = replace(moment, log_end=end, log_lines=self.log.count(end))
            if moment is not before or asked != answered:
                self._hand_over(moment, answered := asked)
            self._wake.wait(_LOOK_SECONDS)

    def _hand_over(self, moment: Moment, asked: int) -> None:
        """Waits for the screens, so that changes gather here while they are busy."""
        taken = threading.Event()
        self._app.call_later(self._take, moment, asked, taken)
        while not (taken.wait(0.5) or self._closed):
            continue

    def _take(self, moment: Moment, asked: int, taken: threading.Event) -> None:
        self.moment, self.loaded, self._answered = moment, True, asked
        self._tell_watchers()
        taken.set()

    def _failed(self, error: OrchestraError) -> None:
        self.error = error
        self._tell_watchers()

    def _tell_watchers(self) -> None:
        self._watchers = [one for one in self._watchers if one[0].is_attached]
        if not self._closed:
            for _, changed in self._watchers:
                changed()


def _moment(opened: OpenRun, position: int | None, earlier: Moment) -> Moment:
    timeline, journal = opened.timeline, opened.journal
    common = replace(
        earlier, total=len(timeline), readonly=opened.readonly, damage=tuple(opened.damage)
    )
    if position is None or not len(timeline):
        return replace(
            common,
            state=opened.state.copy(),
            event=None,
            worker_lost=journal.worker_lost,
            driven_here=journal.driven_here,
        )
    length = min(position, len(timeline))
    state, event = timeline.state_at(length), timeline.event(length - 1)
    lost = journal.worker_lost and length == len(timeline)
    return replace(common, state=state, event=event, worker_lost=lost)
