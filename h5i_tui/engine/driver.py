"""Being a run's one driver: taking it over, and recording how that ended."""

import asyncio
import os
import shutil
import socket
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from h5i_tui.engine.ledger import starting_limits
from h5i_tui.engine.retries import to_release
from h5i_tui.engine.vetting import require_accepted
from h5i_tui.errors import AlreadyDriven, JournalError, NeedsConsent, OrchestraError, RunStopped
from h5i_tui.model import events
from h5i_tui.model.budget import Budget
from h5i_tui.store.launches import remember_launch, remember_repository
from h5i_tui.store.logs import log_directory
from h5i_tui.store.segments import seal
lazy from h5i_tui.engine import sync
lazy from h5i_tui.engine.session import Session
lazy from h5i_tui.engine.sync import Syncer
lazy from h5i_tui.sandbox.workspace import remove_workspace

_LONGEST_REASON = 8000


class Driver:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._earlier_end: events.WorkerEnded | None = None
        self.started: events.WorkerStarted | None = None
        self.syncer: Syncer | None = None
        if remote := session.directions.remote:
            self.syncer = sync.Syncer(session.repository, session.run, remote)

    def take_over(self, created: events.RunCreated | None, budget: Budget | None) -> None:
        session = self._session
        self._lock()
        if created and not session.state.created:
            self._clear_leftovers()
            session.record(created)
        self._earlier_end = session.state.ended
        require_accepted(session.journal, session.settings)
        self._say_who_drove()
        started = events.WorkerStarted(
            host=socket.gethostname(),
            pid=os.getpid(),
            by=session.actor,
            follows=dict(session.journal.timeline.heads),
            limits=starting_limits(session, budget),
            recipe=session.directions.recipe,
        )
        has_finished = self._earlier_end and self._earlier_end.outcome == "finished"
        cut_short = [] if has_finished else list(session.state.doubtful_drops)
        self.started = session.record(started, sync=True)
        self._release(cut_short)
        session.steering.catch_up(starting=True)
        if launch := session.directions.recipe or _this_script():
            remember_launch(session.repository, session.run, launch)
        else:
            remember_repository(session.repository)
        is_new = session.repository.tip(session.journal.ref) is None
        seal(session.repository, session.run, keep=[session.state.base] if is_new else [])
        session.sealer.start()
        if self.syncer:
            self.syncer.start()

    def check_standing(self) -> None:
        """Stop if another clone has taken over, or has added results that nobody vouches for."""
        session = self._session
        worker = session.state.worker
        if not (worker and self.started and len(session.journal.timeline.authors) > 1):
            return
        if worker.id != self.started.id:
            problem = f"{worker.by} has taken the run over on {worker.host}."
            remedy = f"Follow it with `h5i-tui attach {session.run} --remote REMOTE`."
            session.tasks.halt(RunStopped(problem, remedy=remedy))
        try:
            require_accepted(session.journal, session.settings)
        except NeedsConsent as error:
            session.tasks.halt(RunStopped(str(error), remedy=error.remedy))

    def record_end(self, error: BaseException | None) -> None:
        session = self._session
        ended = self._ending(error)
        with suppress(JournalError):  # A full disk must not hide the first error.
            if error and ended.outcome == "failed" and not session.tasks.halted:
                self._release(to_release(session.state, session.steps.raised, error))
            session.record(ended, sync=True)
        message = f"Run {session.run} {ended.outcome}. {ended.reason}".strip()
        session.notify("ended", message, then=("attach", session.run), state=ended.outcome)

    def let_go(self) -> None:
        self._session.journal.driver_lock.release()
        if self.syncer and self.started:
            self.syncer.finish()

    def _release(self, keys: list[str]) -> None:
        for key in keys:
            self._session.record(events.StepReleased(key=key))

    def _lock(self) -> None:
        journal = self._session.journal
        journal.check_writable()
        if not journal.driver_lock.acquire():
            raise AlreadyDriven(
                f"Run {journal.run!r} is being driven by process {journal.driver_lock.holder()} "
                f"on {socket.gethostname()}.",
                remedy=f"Watch it with `h5i-tui attach {journal.run}`, "
                f"or stop it with `h5i-tui cancel {journal.run}`.",
            )
        journal.refresh()
        if damage := journal.damage:
            raise JournalError(
                f"The journal of {journal.run!r} is damaged, so a resume could repeat work:\n  "
                + "\n  ".join(damage[:5]),
                remedy=f"`h5i-tui fork {journal.run} --as NEW` goes on from all that can be read.",
            )

    def _clear_leftovers(self) -> None:
        """Those of an earlier run with this id, whose ref was deleted."""
        repository, run = self._session.repository, self._session.run
        shutil.rmtree(log_directory(repository, run), ignore_errors=True)
        if (directory := repository.workspace_directory(run)).exists():
            remove_workspace(directory)

    def _say_who_drove(self) -> None:
        session = self._session
        if (worker := session.state.worker) and not session.journal.driven_here:
            ended = session.state.ended
            how = f"where it {ended.outcome}" if ended else "and may still be running there"
            session.tell(f"{worker.by} last drove this run on {worker.host}, {how}. Taking over.")

    def _ending(self, error: BaseException | None) -> events.WorkerEnded:
        if isinstance(error, asyncio.CancelledError | KeyboardInterrupt):
            return events.WorkerEnded(outcome="stopped", reason="The score was interrupted.")
        if error is None or (isinstance(error, SystemExit) and not error.code):
            if self._session.steps.order.is_replaying:  # The score only looked at the run.
                earlier = self._earlier_end or events.WorkerEnded(outcome="stopped")
                return earlier.model_copy(update={"at": 0.0})
            return events.WorkerEnded(outcome="finished")
        is_ours = isinstance(error, OrchestraError)
        reason = str(error) if is_ours else f"{type(error).__name__}: {error}"
        return events.WorkerEnded(
            outcome="stopped" if isinstance(error, RunStopped) else "failed",
            reason=self._session.journal.secrets.redact_text(reason)[:_LONGEST_REASON],
            remedy=error.remedy if isinstance(error, OrchestraError) else "",
        )


def _this_script() -> dict[str, Any] | None:
    """How `python score.py` was called, so that `h5i-tui resume` can do the same."""
    file = Path(sys.argv[0]).resolve()
    if file.suffix != ".py" or getattr(sys.modules["__main__"], "__spec__", None):
        return None
    where = {"directory": str(Path.cwd()), "python": sys.executable}
    return {"file": str(file), "arguments": sys.argv[1:], **where}
