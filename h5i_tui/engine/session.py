"""One process's time with a run: all that a step needs, from opening it to closing it."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import anyio
import anyio.lowlevel
from anyio.abc import TaskStatus

from h5i_tui.engine.directions import Directions
from h5i_tui.engine.driver import Driver
from h5i_tui.engine.ledger import Ledger
from h5i_tui.engine.notify import Occasion, notify
from h5i_tui.engine.steering import Steering
from h5i_tui.engine.steps import Steps
from h5i_tui.engine.tasks import Tasks
from h5i_tui.engine.vetting import objection
from h5i_tui.errors import JournalError, RunStopped
from h5i_tui.model import events
from h5i_tui.model.budget import Budget
from h5i_tui.model.logline import SCORE
from h5i_tui.model.names import agent_id
from h5i_tui.model.state import RunState
from h5i_tui.settings.operator import load_settings
from h5i_tui.settings.project import load_project
from h5i_tui.store.journal import Journal
from h5i_tui.store.logs import LogWriter
from h5i_tui.store.repository import Repository
from h5i_tui.store.sealer import Sealer
lazy from h5i_tui.sandbox.workspace import Workspace, project_problems

_POLL_SECONDS = 0.05
_MOST_REFUSED_HOSTS = 200


class Session:
    steps: Steps

    def __init__(
        self,
        repository: Repository,
        run: str,
        directions: Directions,
        *,
        actor: str,
        is_errand: bool,
        isolation: str | None,
        turn_timeout: float | None,
    ) -> None:
        """An errand is a person's own step beside the score: no lock, and nothing replayed."""
        self.repository = repository
        self.run = run
        self.directions = directions
        self.actor = actor
        self.is_errand = is_errand
        self.isolation = isolation
        self.turn_timeout = turn_timeout
        self.settings = load_settings()
        self.project = load_project(repository.root)
        self.journal = Journal(repository, run)
        self.log = LogWriter(repository, run, self.journal.secrets)
        self.sealer = Sealer(repository, run, self.log)
        self.tasks = Tasks()
        self.ledger = Ledger(self)
        self.steering = Steering(self)
        self.driver = Driver(self)
        self._news = anyio.Event()
        self._workspace: Workspace | None = None
        self._workspace_lock = anyio.Lock(fast_acquire=True)

    @property
    def state(self) -> RunState:
        return self.journal.state

    async def open(self, creation: Callable[[], events.RunCreated], budget: Budget | None) -> None:
        """Read the run, or create it from `creation`, and start driving it."""
        try:
            self.journal.refresh()
            if self.is_errand or self.directions.dry_run:
                self.repository.existing_run(self.run)
            else:
                self.driver.take_over(None if self.state.created else creation(), budget)
        except BaseException:
            self._release()
            raise
        self.steps = Steps(self)
        await self.tasks.start(self._keep_looking)
        if self.directions.on_open:
            self.directions.on_open(self.repository, self.run)

    async def close(self, error: BaseException | None) -> None:
        """End all work, record the outcome, and raise what halted the run if anything did."""
        try:
            if error is None:
                with suppress(JournalError):  # It has halted the run.
                    self.steps.drops.confirm()
            await self.tasks.close()
            if self.driver.started:
                self.driver.record_end(self.tasks.halted or error)
        finally:
            self._release()
        if (halted := self.tasks.halted) and halted is not error:
            raise halted from None

    def _release(self) -> None:
        if self.driver.started or self.is_errand:
            self.sealer.finish()
        self.log.close()
        self.journal.close()
        self.driver.let_go()

    # Writing

    def record[Some: events.Event](self, event: Some, *, sync: bool = False) -> Some:
        if self.directions.dry_run:
            return event
        try:
            return self.journal.append(event, sync=sync)
        except JournalError as error:
            self.tasks.halt(error)
            raise

    def tell(self, text: str) -> None:
        """Say something to the person at the terminal, and in the log."""
        if not self.directions.dry_run:
            self.log.write(SCORE, "", "info", text)
        if self.directions.announce:
            self.directions.announce(self.journal.secrets.redact_text(text))

    def notify(
        self, occasion: Occasion, message: str, *, then: tuple[str, ...], **facts: Any
    ) -> None:
        notify(self.settings, self.repository, self.run, occasion, message, then=then, **facts)

    # Listening

    async def admit(self, key: str) -> None:
        """Wait until new work may start."""
        if dry_run := self.directions.dry_run:
            dry_run.would_run.append(key)
            await anyio.sleep(_POLL_SECONDS)  # Lets the steps that start with it be listed too.
            self.tasks.halt(RunStopped("This was a dry run."))
        if self.driver.started:
            self.look()
            self.ledger.enforce()
            if self.state.paused and not self.tasks.halted:
                await self.until(lambda: not self.state.paused)
        self.tasks.raise_if_halted()

    async def until(self, condition: Callable[[], object]) -> None:
        """Wait for commands to make the condition true."""
        while True:
            self.look()
            self.tasks.raise_if_halted()
            if condition():
                return
            await self._news.wait()

    def look(self) -> None:
        """Act on whatever people and other clones have added."""
        self.driver.check_standing()
        if self.driver.started and not self.tasks.halted and self.steering.catch_up():
            self._news.set()
            self._news = anyio.Event()

    async def _keep_looking(self) -> None:
        try:
            while self.driver.started and not self.tasks.halted:
                await anyio.sleep(_POLL_SECONDS)
                self.journal.refresh()
                self.look()
                if self.state.past_replay:
                    self.ledger.enforce()
        except JournalError as error:
            self.tasks.halt(error)
        await anyio.sleep_forever()

    # Sandboxes

    async def workspace(self) -> Workspace:
        """Opened on first use: a resume that only replays builds no sandbox."""
        async with self._workspace_lock:
            if self._workspace is None:
                self._workspace = await self.tasks.group.start(self._keep_workspace)
        assert self._workspace is not None
        return self._workspace

    async def _keep_workspace(self, *, task_status: TaskStatus[Workspace]) -> None:
        root, base = self.repository.root, self.state.base
        directory = self.repository.workspace_directory(self.run)
        for problem in project_problems(root, base):
            self.tell(problem)
        workspace = Workspace(root, directory, base, self.settings.sandbox, self.project)
        async with workspace:
            self.journal.secrets.add(workspace.secrets)
            for allowed in self.state.commands_of(events.HostAllowed):
                if not objection(self.journal, self.settings, allowed):
                    workspace.allow_host(allowed.host)
            task_status.started(workspace)
            await anyio.sleep_forever()

    def memory_file(self, agent: str) -> Path:
        return self.repository.workspace_directory(self.run) / "memory" / f"{agent_id(agent)}.json"

    def allow_host(self, host: str) -> None:
        if self._workspace:
            self._workspace.allow_host(host)

    def note_refusal(self, key: str, agent: str | None, host: str) -> None:
        refused = self.state.refused_hosts
        if host not in refused and len(refused) < _MOST_REFUSED_HOSTS:
            self.record(events.HostRefused(key=key, agent=agent, host=host))
