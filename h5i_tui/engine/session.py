"""One process's time with a run, from taking its lock to recording how it ended."""

import asyncio
import os
import shutil
import socket
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import anyio
from anyio.abc import TaskGroup, TaskStatus

from h5i_tui.engine.directions import Directions
from h5i_tui.engine.ledger import Ledger, starting_limits
from h5i_tui.engine.notify import Occasion, notify
from h5i_tui.engine.steering import Steering
from h5i_tui.engine.steps import Steps
from h5i_tui.engine.vetting import objection, require_accepted
from h5i_tui.errors import AlreadyDriven, JournalError, NeedsConsent, OrchestraError, RunStopped
from h5i_tui.model import events
from h5i_tui.model.budget import Budget
from h5i_tui.model.logline import SCORE
from h5i_tui.model.names import agent_id
from h5i_tui.model.state import RunState
from h5i_tui.settings.operator import load_settings
from h5i_tui.settings.project import load_project
from h5i_tui.store.journal import Journal, SomeEvent
from h5i_tui.store.launches import remember_launch, remember_repository
from h5i_tui.store.logs import LogWriter, log_directory
from h5i_tui.store.repository import Repository
from h5i_tui.store.sealer import Sealer
from h5i_tui.store.segments import seal

if TYPE_CHECKING:
    from h5i_tui.engine.sync import Syncer
    from h5i_tui.sandbox.workspace import Workspace

Value = TypeVar("Value")

_POLL_SECONDS = 0.05
_OWN_TASK = "h5i-tui"


class Session:
    steps: Steps

    def __init__(
        self, repository: Repository, run: str, directions: Directions, *, errand_of: str | None
    ) -> None:
        """An errand is a person's own step beside the score: no lock, and nothing replayed."""
        self.repository = repository
        self.run = run
        self.directions = directions
        self.errand_of = errand_of
        self.settings = load_settings()
        self.project = load_project(repository.root)
        self.journal = Journal(repository, run)
        self.log = LogWriter(repository, run, self.journal.secrets)
        self.sealer = Sealer(repository, run, self.log)
        self.syncer = _syncer(repository, run, directions)
        self.ledger = Ledger(self)
        self.steering = Steering(self)
        self.actor = ""
        self.isolation: str | None = None
        self.turn_timeout: float | None = None
        self.halted: OrchestraError | None = None
        self.opened_at_clock = 0
        self._drives = not (errand_of or directions.dry_run)
        self._started: events.WorkerStarted | None = None
        self._earlier_end: events.WorkerEnded | None = None
        self._closing = False
        self._cancels_sent = 0
        self._news = anyio.Event()
        self._workspace: Workspace | None = None
        self._workspace_lock = anyio.Lock(fast_acquire=True)

    @property
    def state(self) -> RunState:
        return self.journal.state

    # Opening and closing

    async def open(self, creation: Callable[[], events.RunCreated], budget: Budget | None) -> None:
        """Read the run, or create it from `creation`, and start driving it."""
        journal = self.journal
        try:
            journal.refresh()
            created = None if self.state.created else creation()
            if self._drives:
                self._take_over(created, budget)
            elif created:
                self.repository.existing_run(self.run)
        except BaseException:
            self._release()
            raise
        self.opened_at_clock = journal.timeline.clock
        self.steps = Steps(self)
        self._score_task = asyncio.current_task()
        self._other_tasks = asyncio.all_tasks()
        ready: asyncio.Future[TaskGroup] = asyncio.get_running_loop().create_future()
        self._service = asyncio.create_task(self._serve(ready), name=_OWN_TASK)
        self._tasks = await ready
        if self.directions.on_open:
            self.directions.on_open(self.repository, self.run)

    def _take_over(self, created: events.RunCreated | None, budget: Budget | None) -> None:
        journal = self.journal
        journal.check_writable()
        if not journal.driver_lock.acquire():
            raise AlreadyDriven(
                f"Run {self.run!r} is being driven by process {journal.driver_lock.holder()} "
                f"on {socket.gethostname()}.",
                remedy=f"Watch it with `h5i-tui attach {self.run}`, "
                f"or stop it with `h5i-tui cancel {self.run}`.",
            )
        journal.refresh()
        if damage := journal.damage:
            raise JournalError(
                f"The journal of {self.run!r} is damaged, so a resume could repeat work:\n  "
                + "\n  ".join(damage[:5]),
                remedy=f"`h5i-tui fork {self.run} --as NEW` goes on from all that can be read.",
            )
        if created and not self.state.created:
            # An earlier run of this name, whose ref was deleted, may have left these.
            shutil.rmtree(log_directory(self.repository, self.run), ignore_errors=True)
            self._remove_stale_workspace()
            self.record(created)
        self._earlier_end = self.state.ended
        self._say_who_drove()
        require_accepted(journal, self.settings)
        started = events.WorkerStarted(
            host=socket.gethostname(),
            pid=os.getpid(),
            by=self.actor,
            follows=dict(journal.timeline.heads),
            limits=starting_limits(self, budget),
            recipe=self.directions.recipe,
        )
        self._started = self.record(started, sync=True)
        self.steering.catch_up(starting=True)
        seal(self.repository, self.run, keep=[created.base] if created else [])
        self.sealer.start()
        if self.syncer:
            self.syncer.start()
        if launch := self.directions.recipe or _this_script():
            remember_launch(self.repository, self.run, launch)
        else:
            remember_repository(self.repository)

    def _remove_stale_workspace(self) -> None:
        if (directory := self.repository.workspace_directory(self.run)).exists():
            from h5i_tui.sandbox.workspace import remove_workspace

            remove_workspace(directory)

    def _say_who_drove(self) -> None:
        if (worker := self.state.worker) and not self.journal.driven_here:
            ended = self.state.ended
            how = f"where it {ended.outcome}" if ended else "and may still be running there"
            self.tell(f"{worker.by} last drove this run on {worker.host}, {how}. Taking over.")

    async def close(self, error: BaseException | None) -> None:
        """End all work, record the outcome, and raise what halted the run if anything did."""
        if error is None and not self.halted:
            self.steps.confirm_drops()
        self._closing = True
        for _ in range(self._cancels_sent):
            assert self._score_task is not None
            self._score_task.uncancel()
        try:
            with anyio.CancelScope(shield=True):
                if unfinished := self.steps.tasks() - {asyncio.current_task()}:
                    for task in unfinished:
                        task.cancel()
                    await self.steps.wound_down()
                self._tasks.cancel_scope.cancel()
                await asyncio.wait([self._service])
            if self._started:
                self._record_end(self.halted or error)
        finally:
            self._release()
        if self.halted and self.halted is not error:
            raise self.halted from None

    def _record_end(self, error: BaseException | None) -> None:
        outcome: events.Outcome = "finished"
        reason, remedy = str(error or ""), getattr(error, "remedy", "")
        if isinstance(error, RunStopped):
            outcome = "stopped"
        elif isinstance(error, asyncio.CancelledError | KeyboardInterrupt):
            outcome, reason = "stopped", "The score was interrupted."
        elif error and not (isinstance(error, SystemExit) and not error.code):
            outcome = "failed"
            if not isinstance(error, OrchestraError):
                reason = f"{type(error).__name__}: {error}"
            if not self.halted:
                with suppress(JournalError):
                    self.steps.release_failures(error)
        elif self.steps.order.is_replaying:  # It only looked at the run.
            earlier = self._earlier_end or events.WorkerEnded(outcome="stopped")
            outcome, reason, remedy = earlier.outcome, earlier.reason, earlier.remedy
        reason = self.journal.secrets.redact_text(reason)[:8000]
        self.record_if_able(events.WorkerEnded(outcome=outcome, reason=reason, remedy=remedy))
        message = f"Run {self.run} {outcome}. {reason}".strip()
        self.notify("ended", message, then=("attach", self.run), state=outcome)

    def _release(self) -> None:
        if self._started or self.errand_of:
            self.sealer.finish()
        self.log.close()
        self.journal.close()
        self.journal.driver_lock.release()
        if self.syncer and self._started:
            self.syncer.finish()

    # Writing

    def record(self, event: SomeEvent, *, sync: bool = False) -> SomeEvent:
        if self.directions.dry_run:
            return event
        try:
            return self.journal.append(event, sync=sync)
        except JournalError as error:
            raise self.halt(error) from error.__cause__

    def record_if_able(self, event: events.Event) -> None:
        """For the way out, where a full disk must not hide the first error."""
        with suppress(JournalError):
            self.record(event, sync=True)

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

    # Holding and halting

    def halt(self, error: OrchestraError) -> OrchestraError:
        """Stop the run in a way that no score can swallow: `close` raises the error."""
        if not self.halted:
            self.halted = error
            if hasattr(self, "steps"):
                self._cancel(self.steps.tasks())
        return error

    def _cancel(self, tasks: set[asyncio.Task[Any]]) -> None:
        if self._closing:
            return
        assert self._score_task is not None
        for task in (tasks | {self._score_task}) - {asyncio.current_task()}:
            assert task is not None
            self._cancels_sent += task.cancel() and task is self._score_task

    def raise_if_halted(self) -> None:
        if isinstance(self.halted, RunStopped):
            raise asyncio.CancelledError
        if self.halted:
            raise self.halted
        if self._closing:
            raise asyncio.CancelledError

    @property
    def is_unwinding(self) -> bool:
        return bool(self.halted or (self._score_task and self._score_task.cancelling()))

    @property
    def score_is_one_task(self) -> bool:
        started_since = asyncio.all_tasks() - self._other_tasks
        return all(task.get_name() == _OWN_TASK for task in started_since)

    async def admit(self, key: str) -> None:
        """Wait until new work may start."""
        if dry_run := self.directions.dry_run:
            dry_run.would_run.append(key)
            await anyio.sleep(_POLL_SECONDS)  # Lets the steps that start with it be listed too.
            self.halt(RunStopped("This was a dry run."))
        if self._drives:
            self.look()
            self.ledger.enforce()
            if self.state.paused:
                await self.until(lambda: not self.state.paused)
        self.raise_if_halted()

    async def until(self, condition: Callable[[], object]) -> None:
        """Wait for commands to make the condition true."""
        self.look()
        while not condition():
            await self._news.wait()
            self.look()

    def look(self) -> None:
        """Act on whatever people and other clones have added."""
        worker = self.state.worker
        if worker and self._started and worker.writer != self._started.writer:
            self.halt(
                RunStopped(
                    f"{worker.by} has taken the run over on {worker.host}.",
                    remedy=f"Follow it with `h5i-tui attach {self.run} --remote REMOTE`.",
                )
            )
        if self._started and len(self.journal.timeline.authors) > 1:
            try:
                require_accepted(self.journal, self.settings)
            except NeedsConsent as error:
                self.halt(RunStopped(str(error), remedy=error.remedy))
        if self._started and not self.halted and self.steering.catch_up():
            self._news.set()
            self._news = anyio.Event()

    # Tasks

    async def _serve(self, ready: "asyncio.Future[TaskGroup]") -> None:
        """A task of its own owns all others, so the score's exceptions pass through no group."""
        try:
            async with anyio.create_task_group() as tasks:
                ready.set_result(tasks)
                while True:
                    await anyio.sleep(_POLL_SECONDS)
                    if self._drives and not self.halted:
                        with suppress(JournalError):  # It has halted the run.
                            self._poll()
        except Exception as error:
            self.halt(OrchestraError(f"The engine failed: {_sole(error)!r}"))

    def _poll(self) -> None:
        try:
            self.journal.refresh()
        except JournalError as error:
            raise self.halt(error) from None
        self.look()
        if self.state.past_replay:
            self.ledger.enforce()

    async def owned(self, work: Callable[[], Awaitable[Value]]) -> Value:
        """Run `work` where cancelling the caller, however often, lets it clean up in order."""
        scope = anyio.CancelScope()
        done: asyncio.Future[Value] = asyncio.get_running_loop().create_future()

        async def carry_out() -> None:
            try:
                with scope:
                    done.set_result(await work())
            except Exception as error:
                done.set_exception(_sole(error))
            except asyncio.CancelledError:
                pass  # Let through, it would cancel every other task of the session.
            done.cancel()

        self._tasks.start_soon(carry_out)
        try:
            return await asyncio.shield(done)
        except asyncio.CancelledError:
            scope.cancel()
            with anyio.CancelScope(shield=True):
                await asyncio.wait([done])
            raise

    # Sandboxes

    async def workspace(self) -> "Workspace":
        """Opened on first use: a resume that only replays builds no sandbox."""
        async with self._workspace_lock:
            if self._workspace is None:
                self._workspace = await self._tasks.start(self._keep_workspace)
        assert self._workspace is not None
        return self._workspace

    async def _keep_workspace(self, *, task_status: TaskStatus["Workspace"]) -> None:
        from h5i_tui.sandbox.workspace import Workspace, project_problems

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
        if host not in self.state.refused_hosts and len(self.state.refused_hosts) < 200:
            self.record(events.HostRefused(key=key, agent=agent, host=host))


def _syncer(repository: Repository, run: str, directions: Directions) -> "Syncer | None":
    if directions.remote is None:
        return None
    from h5i_tui.engine.sync import Syncer
    from h5i_tui.store.remote import Remote

    return Syncer(Remote.named(repository, directions.remote, unattended=True), run)


def _this_script() -> dict[str, Any] | None:
    """How `python score.py` was called, so that `h5i-tui resume` can do the same."""
    file = Path(sys.argv[0]).resolve()
    if file.suffix != ".py" or getattr(sys.modules["__main__"], "__spec__", None):
        return None
    where = {"directory": str(Path.cwd()), "python": sys.executable}
    return {"file": str(file), "arguments": sys.argv[1:], **where}


def _sole(error: Exception) -> Exception:
    """The error itself, out of the groups that task groups put around it."""
    while isinstance(error, ExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]
    return error
