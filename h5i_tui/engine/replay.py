"""Giving a resumed score what the journal recorded, or finding that it asks for something else."""

import asyncio
from collections import defaultdict
from collections.abc import Collection

from h5i_tui.engine.frames import Request
from h5i_tui.engine.inputs import changed_inputs, diverged
from h5i_tui.engine.order import Order
from h5i_tui.engine.results import Result, restore_failure
from h5i_tui.engine.timeouts import Timeouts, fire
from h5i_tui.model.steps import Step
lazy from h5i_tui.engine.session import Session

_LONGEST_PATIENCE = 30.0
_NOTICE_SECONDS = 2.0
_REPLAYING_PARENTS = ("step", "judge")
"""Only these run a score's code, so only their children come in an order worth keeping."""
_READERS = ("judge", "observe", "freeze", "race", "gate")
"""These depend on the run's state as well as on their inputs, and a retry changes that."""


class Replay:
    def __init__(self, session: Session, in_flight: Collection[str]) -> None:
        self._session = session
        self._in_flight = in_flight
        self._ordered: dict[str | None, list[Step]] = defaultdict(list)
        state = session.state
        self._timeouts = Timeouts()
        self._has_drops = any(step.dropped for step in state.steps.values())
        for step in () if session.is_errand else state.steps.values():
            parent = state.steps.get(step.parent or "")
            if not (step.optional or step.by) and (not parent or parent.op in _REPLAYING_PARENTS):
                self._ordered[step.parent].append(step)

    def order_under(self, parent: str | None) -> Order:
        return Order(self._ordered.get(parent, ()), self._keeps_waiting)

    def reusable(self, key: str, request: Request) -> Step | None:
        session = self._session
        recorded = session.state.steps.get(key)
        if recorded is None:
            return None
        if recorded.optional and (recorded.op in _READERS or not request.matches(recorded)):
            return None
        if not request.matches(recorded):
            raise session.tasks.halt(changed_inputs(session.run, recorded, request.inputs))
        return recorded if recorded.is_settled else None

    async def outcome(self, recorded: Step, order: Order) -> Result | Exception:
        if dry_run := self._session.directions.dry_run:
            dry_run.reused.append(recorded.key)
        is_ordered = not recorded.optional and recorded.parent in self._ordered
        if self._has_drops or recorded.dropped:
            self._timeouts.meet(recorded.started_at)
        if recorded.dropped:
            if timer := self._timeouts.that_ended(recorded, self._session_start(recorded)):
                if is_ordered:
                    await order.turn_of(recorded.key)
                fire(timer)
            await order.cancellation()
        tasks = self._session.tasks
        calm_depth = tasks.cancel_depth
        while is_ordered:
            try:
                await order.turn_of(recorded.key)
                break
            except asyncio.CancelledError:
                # It ended in time once. Only our wait for another's timeout has made it late.
                is_for_all = tasks.is_ending or tasks.cancelled_from_above(calm_depth)
                if is_for_all or not self._awaits_a_timeout(order):
                    raise
        if recorded.failure:
            return restore_failure(recorded.failure)
        return Result(recorded.result, recorded.typed)

    def _session_start(self, step: Step) -> float:
        sessions = self._session.state.sessions
        return max((one.at for one in sessions if one.at <= step.started_at), default=0)

    def _awaits_a_timeout(self, order: Order) -> bool:
        key = order.awaited
        return key in self._in_flight and self._session.state.steps[key].dropped

    def _keeps_waiting(self, key: str, waited: float) -> bool:
        """A branch may be in a wait of its own, but not for longer than it was when recorded."""
        session = self._session
        step = session.state.steps[key]
        began = self._session_start(step)
        if key in self._in_flight:
            patience = (step.ended_at or 0) - began + 5
            problem = f"The score cancelled step {key} when it was recorded, and now it does not."
            if waited == _NOTICE_SECONDS:
                session.tell(f"Waiting for the score to time {key} out again, as it did before.")
        else:
            patience = min(step.started_at - began + 1, _LONGEST_PATIENCE)
            patience = 0 if session.tasks.score_is_alone else patience
            asked = ", ".join(list(self._in_flight)[:5])
            problem = f"Step {key} comes next in the journal, but the score asks for {asked}."
        if waited <= patience:
            return True
        session.tasks.halt(diverged(problem, session.run, key))
        return False
