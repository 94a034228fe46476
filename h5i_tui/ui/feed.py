"""Follows one run in a thread, and hands the screens a `Moment` whenever it changes.

The fold changes its state in place, so the thread keeps that to itself and hands over copies.
"""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from textual.app import App
from textual.screen import Screen

from h5i_tui.control.logs import LogReader
from h5i_tui.control.runs import OpenRun, Repository, open_run
from h5i_tui.errors import OrchestraError
from h5i_tui.model.events import Command
from h5i_tui.model.state import RunState, Status
from h5i_tui.ui.background import is_open
from h5i_tui.ui.moment import Moment, moment_of
lazy from h5i_tui.control import share

wall_clock = time.time

_LOOK_SECONDS = 0.05
_QUIET_SECONDS = 5.0
"""With no event or line of log for so long, the looks are further apart."""
_QUIET_LOOK_SECONDS = 0.25
_THOROUGH_SECONDS = 1.0
_QUIET_THOROUGH_SECONDS = 15.0
"""Between looks that also list the log's files and read the last sync, and that no key puts off."""
_KEY_SECONDS = 0.2
_REST_PER_DRAWING = 4
"""However busy the run, drawing it takes a fifth of the time at most."""
_SYNC_SECONDS = 5.0
LIVE: tuple[Status, ...] = ("running", "waiting", "paused")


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
        self._key_at = 0.0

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
        """While keys are being pressed, changes wait for the next thorough look."""
        self._key_at = time.monotonic()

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
        thorough_at = changed_at = 0.0
        while not self._ended.is_set():
            self._wake.clear()
            asked, now = self._asked, time.monotonic()
            is_quiet = now - changed_at > _QUIET_SECONDS
            interval = _QUIET_THOROUGH_SECONDS if is_quiet else _THOROUGH_SECONDS
            thorough = asked != self._answered or now - thorough_at >= interval
            thorough_at = now if thorough else thorough_at
            rest = _QUIET_LOOK_SECONDS if is_quiet else _LOOK_SECONDS
            if thorough or now - self._key_at >= _KEY_SECONDS:
                moment = self._look(opened, thorough=thorough)
                if (moment.total, moment.log_end) != (self.moment.total, self.moment.log_end):
                    changed_at, rest = now, _LOOK_SECONDS
                if moment is not self.moment or asked != self._answered:
                    rest = max(rest, self._hand_over(moment, asked) * _REST_PER_DRAWING)
            self._wake.wait(min(rest, _THOROUGH_SECONDS))

    def _look(self, opened: OpenRun, *, thorough: bool) -> Moment:
        """The moment on screen, unless something has changed."""
        moment, position = self.moment, self.position
        if opened.poll() or not self.loaded or position != moment.position:
            moment = moment_of(opened, position, moment)
        moment = self._with_log(moment, new_files=thorough or moment is not self.moment)
        # The first frame does not wait for sharing's imports.
        return self._with_sync(moment, opened) if thorough and self.loaded else moment

    def _with_log(self, moment: Moment, *, new_files: bool) -> Moment:
        self.log.refresh(new_files=new_files)
        end = self.log.place_after(moment.event.at) if moment.event else self.log.end
        if end == moment.log_end:
            return moment
        return replace(moment, log_end=end, log_lines=self.log.count(end))

    def _with_sync(self, moment: Moment, opened: OpenRun) -> Moment:
        sync, unpushed = share.sync_state(self.repository, self.run), 0
        if sync:
            heads = opened.timeline.heads.items()
            unpushed = sum(max(0, head - sync.pushed.get(writer, 0)) for writer, head in heads)
        is_same = (sync, unpushed) == (moment.sync, moment.unpushed)
        return moment if is_same else replace(moment, sync=sync, unpushed=unpushed)

    def _keep_syncing(self, remote: str) -> None:
        while not self._ended.is_set():
            with suppress(OrchestraError):  # It is recorded, and the header shows it.
                share.sync(self.repository, self.run, remote, push=not self._readonly)
            self._app.call_later(self.refresh)
            self._ended.wait(_SYNC_SECONDS)

    def _hand_over(self, moment: Moment, asked: int) -> float:
        """Waits for the screens, so that changes gather here meanwhile. Gives the seconds."""
        taken, began = threading.Event(), time.monotonic()
        self._app.call_later(self._take, moment, asked, taken)
        while not (taken.wait(0.5) or self._ended.is_set()):
            continue
        return time.monotonic() - began

    def _take(self, moment: Moment, asked: int, taken: threading.Event) -> None:
        is_new = moment is not self.moment
        self.moment, self.loaded, self._answered = moment, True, asked
        if is_new:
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
