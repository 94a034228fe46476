"""Follows one run in a thread, and hands the screens a snapshot whenever it changes.

The fold changes its state in place, so the thread keeps that to itself. What a screen gets is a
copy which nothing changes again: it may be read at leisure, from any thread.
"""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from textual.app import App
from textual.screen import Screen

from h5i_tui.control.logs import LogReader
from h5i_tui.control.runs import OpenRun, Repository, open_run
from h5i_tui.errors import OrchestraError
from h5i_tui.model.events import Command, Event
from h5i_tui.model.format import status_word
from h5i_tui.model.state import RunState, Status
from h5i_tui.ui.app import is_open

if TYPE_CHECKING:
    from h5i_tui.control.share import SyncState

wall_clock = time.time

_LOOK_SECONDS = 0.05
_QUIET_LOOK_SECONDS = 0.12
_QUIET_SECONDS = 5.0
_LOG_SECONDS = 0.2
"""Between repaints of a busy log, which leaves the screen free for keys."""
_SYNC_SECONDS = 5.0
_SLOW_LOOK_SECONDS = 1.0
_QUIET_SLOW_LOOK_SECONDS = 3.0
"""Between looks for new log files and at the last sync, which cost more than the rest."""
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
    heard_at: float = 0.0
    """Of a run that another clone drives: when that clone last wrote."""
    readonly: bool = False
    damage: tuple[str, ...] = ()
    log_end: int = 0
    log_lines: int = 0
    calls: dict[str, str] = field(default_factory=dict)
    """What would have a person called, each under a lasting key. Of the live run, always."""
    sync: "SyncState | None" = None
    unpushed: int = 0


class Feed:
    def __init__(
        self,
        app: App[Any],
        repository: Repository,
        run: str,
        *,
        readonly: bool = False,
        remote: str | None = None,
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
        self._remote = remote
        self._ended = threading.Event()
        self._watchers: list[tuple[Screen[Any], Callable[[], object]]] = []
        self._wake = threading.Event()
        self._asked, self._answered = 1, 0
        self._next_log_look = 0.0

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
        """The time that the run's clocks stand at.

        They run on only for a worker that is known to live. Otherwise they stop at its last
        word, and not at the last event: a person may write long after it died.
        """
        state = self.state
        if self.status in LIVE and self.moment.driven_here and not self.replaying:
            return max(wall_clock(), state.updated_at)
        return state.ticking_since or state.updated_at

    def since(self, moment: float) -> float:
        """Seconds since then. Unlike `now`, it goes on while nothing drives the run."""
        return (self.state.updated_at if self.replaying else wall_clock()) - moment

    @property
    def is_current(self) -> bool:
        """Every `refresh` and `seek` so far has reached the screens."""
        return self._answered == self._asked or self.error is not None

    def is_unpushed(self, command: Command) -> bool:
        """It is only in this clone, and the run is driven in another."""
        if command.id in self.state.taken or not self.repository.is_writer(command.writer):
            return False
        sync = self.moment.sync
        pushed = sync.pushed.get(command.writer, 0) if sync else 0
        return not self.moment.driven_here and command.seq > pushed

    def watch(self, screen: Screen[Any], changed: Callable[[], object]) -> None:
        """Call `changed` now, and after each change for as long as the screen is open."""
        self._watchers.append((screen, changed))
        changed()

    def refresh(self) -> None:
        """Look at once, rather than at the next tick."""
        self._asked += 1
        self._wake.set()

    def make_way(self) -> None:
        """While keys are being pressed, new log lines wait for the slow look."""
        self._next_log_look = time.monotonic() + _LOG_SECONDS

    def seek(self, position: int | None) -> None:
        self.position = None if position is None else max(1, position)
        self.refresh()

    def start(self) -> None:
        # A daemon, where a Textual worker would hold up the exit until a long run had loaded.
        threading.Thread(target=self._follow, name=f"feed {self.run}", daemon=True).start()
        if self._remote:
            threading.Thread(target=self._keep_syncing, args=[self._remote], daemon=True).start()

    def close(self) -> None:
        self._ended.set()
        self._wake.set()

    def _follow(self) -> None:
        try:
            opened = open_run(self.repository, self.run, readonly=self._readonly, seekable=True)
            with opened:
                self._keep_looking(opened)
        except Exception as error:  # A screen that stood still would pass for a quiet run.
            self._app.call_later(self._failed, error)

    def _keep_looking(self, opened: OpenRun) -> None:
        moment, shown, answered, next_slow_look = Moment(), None, 0, 0.0
        while not self._ended.is_set():
            self._wake.clear()
            asked, position, before, now = self._asked, self.position, moment, time.monotonic()
            if opened.poll() or not answered or position != shown:
                moment, shown = _moment(opened, position, moment), position
            slow_look = asked != answered or now >= next_slow_look
            if slow_look or moment is not before or now >= self._next_log_look:
                self._next_log_look = now + _LOG_SECONDS
                moment = self._with_log(moment, new_files=slow_look or moment is not before)
            if slow_look and answered:  # The first frame does not wait for sharing's imports.
                moment = self._with_sync(moment, opened)
            is_quiet = wall_clock() - opened.state.updated_at > _QUIET_SECONDS
            if slow_look:
                next_slow_look = now + (
                    _QUIET_SLOW_LOOK_SECONDS if is_quiet else _SLOW_LOOK_SECONDS
                )
            if moment is not before or asked != answered:
                self._hand_over(moment, answered := asked)
            self._wake.wait(_QUIET_LOOK_SECONDS if is_quiet else _LOOK_SECONDS)

    def _with_log(self, moment: Moment, *, new_files: bool) -> Moment:
        self.log.refresh(new_files=new_files)
        end = self.log.place_after(moment.event.at) if moment.event else self.log.end
        if end == moment.log_end:
            return moment
        return replace(moment, log_end=end, log_lines=self.log.count(end))

    def _with_sync(self, moment: Moment, opened: OpenRun) -> Moment:
        from h5i_tui.control.share import sync_state

        sync, unpushed = sync_state(self.repository, self.run), 0
        if sync:
            heads = opened.timeline.heads.items()
            unpushed = sum(max(0, head - sync.pushed.get(writer, 0)) for writer, head in heads)
        is_same = (sync, unpushed) == (moment.sync, moment.unpushed)
        return moment if is_same else replace(moment, sync=sync, unpushed=unpushed)

    def _keep_syncing(self, remote: str) -> None:
        from h5i_tui.control.share import sync

        while not self._ended.is_set():
            with suppress(OrchestraError):  # It is recorded, and the header shows it.
                sync(self.repository, self.run, remote, push=not self._readonly)
            self._ended.wait(_SYNC_SECONDS)

    def _hand_over(self, moment: Moment, asked: int) -> None:
        """Waits for the screens, so that changes gather here while they are busy."""
        taken = threading.Event()
        self._app.call_later(self._take, moment, asked, taken)
        while not (taken.wait(0.5) or self._ended.is_set()):
            continue

    def _take(self, moment: Moment, asked: int, taken: threading.Event) -> None:
        self.moment, self.loaded, self._answered = moment, True, asked
        self._tell_watchers()
        taken.set()

    def _failed(self, error: Exception) -> None:
        if not isinstance(error, OrchestraError):
            raise error
        self.error = error
        self._tell_watchers()

    def _tell_watchers(self) -> None:
        self._watchers = [one for one in self._watchers if is_open(one[0])]
        if not self._ended.is_set():
            for _, changed in self._watchers:
                changed()


def _calls(opened: OpenRun) -> dict[str, str]:
    calls = {gate.opened.id: gate.question for gate in opened.state.open_gates()}
    if opened.status not in LIVE:
        calls[f"session {len(opened.state.sessions)}"] = status_word(opened.status)
    return calls


def _last_heard(opened: OpenRun) -> float:
    worker, timeline = opened.state.worker, opened.timeline
    if worker is None:
        return 0.0
    newest_first = map(timeline.event, reversed(range(len(timeline))))
    return next(event.at for event in newest_first if event.writer == worker.writer)


def _moment(opened: OpenRun, position: int | None, earlier: Moment) -> Moment:
    timeline, journal = opened.timeline, opened.journal
    common = replace(
        earlier,
        calls=_calls(opened),
        total=len(timeline),
        readonly=opened.readonly,
        damage=tuple(opened.damage),
    )
    if position is None or not len(timeline):
        return replace(
            common,
            state=opened.state.copy(),
            event=None,
            worker_lost=journal.worker_lost,
            driven_here=journal.driven_here,
            heard_at=0.0 if journal.driven_here else _last_heard(opened),
        )
    length = min(position, len(timeline))
    state, event = timeline.state_at(length), timeline.event(length - 1)
    lost = journal.worker_lost and length == len(timeline)
    return replace(common, state=state, event=event, worker_lost=lost)
