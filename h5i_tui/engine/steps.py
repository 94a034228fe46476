"""Durable steps: each runs once, and on a resume gives what was recorded."""

import asyncio
import inspect
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from h5i_tui.engine.inputs import NO_INPUTS, Inputs, changed_inputs, diverged
from h5i_tui.engine.order import Order
from h5i_tui.engine.results import Result, record_failure, restore_failure
from h5i_tui.engine.tasks import current_task
from h5i_tui.errors import BadInput, JournalError, LabelInUse, RunStopped, StepCancelled
from h5i_tui.model import events
from h5i_tui.model.records import Record
from h5i_tui.model.steps import BY_HAND, Step

if TYPE_CHECKING:
    from h5i_tui.engine.session import Session

SomeRecord = TypeVar("SomeRecord", bound=Record)
Body = Callable[[str], Result | Awaitable[Result]]
"""What a step does, given its key."""

_LONGEST_PATIENCE = 30.0
_LONGEST_LABEL = 500
_REPLAYING_PARENTS = ("step", "judge")
"""Only these run a score's code, so only their children come in an order worth keeping."""
_READERS = ("judge", "observe", "freeze", "race", "gate")
"""These depend on the run's state as well as on their inputs, and a retry changes that."""


class Request(NamedTuple):
    label: str
    op: events.Op = "step"
    inputs: Inputs = NO_INPUTS
    agent: str | None = None
    uses: tuple[str, ...] = ()
    """Steps that it depends on, beside those which made the artifacts among its inputs."""


@dataclass(slots=True)
class _Frame:
    """The top of the score, or the inside of one step."""

    steps: "Steps"
    key: str | None
    outer: "_Frame | None" = None
    order: Order | None = None
    counts: dict[str, int] = field(default_factory=dict)
    exclusive: set[str] = field(default_factory=set)

    def key_for(self, label: str, count: int) -> str:
        return f"{self.key}/{label}#{count}" if self.key else f"{label}#{count}"


_frame: ContextVar[_Frame | None] = ContextVar("frame", default=None)


class Steps:
    def __init__(self, session: "Session") -> None:
        self._session = session
        self._top = _Frame(self, None)
        self._recorded: dict[str | None, list[Step]] = defaultdict(list)
        state = session.state
        for step in () if session.is_errand else state.steps.values():
            gate = state.gates.get(step.key)
            if not (step.optional or step.by or (gate and gate.opened.permission)):
                parent = state.steps.get(step.parent or "")
                if parent is None or parent.op in _REPLAYING_PARENTS:
                    self._recorded[step.parent].append(step)
        self._tasks: dict[str, asyncio.Task[Any]] = {}
        self._endings: dict[str, asyncio.Event] = {}
        self._cancelled_by: dict[str, str] = {}
        self._interrupted: list[str] = []
        self.raised: list[tuple[BaseException, str]] = []
        self._first_by_hand = session.journal.timeline.clock

    # What the Conductor calls

    async def perform(
        self,
        request: Request,
        kind: type[SomeRecord],
        work: Callable[[str], Awaitable[SomeRecord]],
    ) -> SomeRecord:
        """A step of the engine's own. `work` gets the key, and runs in a task of the session."""

        async def body(key: str) -> Result:
            return Result((await self._session.tasks.owned(lambda: work(key))).to_payload())

        return kind.model_validate((await self.run(request, body)).value)

    async def run(
        self,
        request: Request,
        body: Body,
        *,
        key: str | None = None,
    ) -> Result:
        frame = self._current_frame()
        label, is_exclusive = request.label, request.op == "step"
        self._session.tasks.raise_if_halted()
        if is_exclusive and label in frame.exclusive:
            raise LabelInUse(label)
        key = key or self.reserve(label)
        order = self._order(frame)
        self._tasks[key] = current_task()
        if frame is self._top:
            self._session.tasks.in_steps[key] = self._tasks[key]
        if is_exclusive:
            frame.exclusive.add(label)
        order.enter(key)
        handed_back = False
        try:
            if recorded := self._reusable(key, request):
                outcome = await self._replay(recorded, order)
            else:
                outcome = await self._execute(key, request, body, frame, order)
            handed_back = True
        finally:
            del self._tasks[key]
            self._session.tasks.in_steps.pop(key, None)
            if ending := self._endings.pop(key, None):
                ending.set()
            frame.exclusive.discard(label)
            order.leave(key, handed_back=handed_back)
        if isinstance(outcome, Exception):
            self.raised.append((outcome, key))
            raise outcome
        return outcome

    async def ending_of(self, key: str) -> None:
        """Wait until that step, if it is in flight, has been recorded."""
        if key in self._tasks:
            await self._endings.setdefault(key, asyncio.Event()).wait()

    def reserve(self, label: str) -> str:
        """The key of the next step under that label."""
        frame = self._current_frame()
        if label not in frame.counts:
            _check_label(label)
        key = self.peek(label)
        frame.counts[label] = frame.counts.get(label, 0) + 1
        return key

    def peek(self, label: str) -> str:
        frame = self._current_frame()
        count = frame.counts.get(label, 0) + 1
        if self._session.is_errand and frame.key is None:
            return frame.key_for(BY_HAND + label, self._first_by_hand + count)
        return frame.key_for(label, count)

    @property
    def current_key(self) -> str | None:
        """The step that the caller is inside."""
        return self._current_frame().key

    @property
    def order(self) -> Order:
        return self._order(self._current_frame())

    @property
    def none_asked(self) -> bool:
        return not self._top.counts

    # What the session calls

    def cancel(self, key: str, by: str) -> bool:
        if key not in self._session.state.running or key not in self._tasks:
            return False
        self._cancelled_by[key] = by
        return self._tasks[key].cancel()

    def confirm_drops(self) -> None:
        """The score is going on, so the steps that it cancelled were cancelled on purpose."""
        if self._interrupted and not self._session.tasks.is_unwinding:
            for key in self._interrupted:
                self._session.record(events.StepDropped(key=key))
            self._interrupted.clear()

    # Replay

    def _reusable(self, key: str, request: Request) -> Step | None:
        recorded = self._session.state.steps.get(key)
        if recorded is None:
            return None
        is_same = recorded.digest == request.inputs.digest and recorded.op == request.op
        if recorded.optional and (not is_same or recorded.op in _READERS):
            return None
        if not is_same:
            raise self._session.tasks.halt(
                changed_inputs(self._session.run, recorded, request.inputs)
            )
        return recorded if recorded.is_settled else None

    async def _replay(self, recorded: Step, order: Order) -> Result | Exception:
        if dry_run := self._session.directions.dry_run:
            dry_run.reused.append(recorded.key)
        if recorded.dropped:
            await order.cancellation()
        if not recorded.optional and self._is_ordered(recorded):
            await order.turn_of(recorded.key)
        if recorded.failure:
            return restore_failure(recorded.failure)
        return Result(recorded.result, recorded.typed)

    def _is_ordered(self, step: Step) -> bool:
        return step.parent in self._recorded

    def _order(self, frame: _Frame) -> Order:
        if frame.order is None:
            frame.order = Order(self._recorded.get(frame.key, ()), self._keeps_waiting)
        return frame.order

    def _keeps_waiting(self, key: str, waited: float) -> bool:
        """A branch may be in a wait of its own, but not for longer than it was when recorded."""
        session = self._session
        step = session.state.steps[key]
        if key in self._tasks:
            patience = (step.ended_at or 0) - step.started_at + 5
            problem = f"The score cancelled step {key} when it was recorded, and now it does not."
        else:
            began = max(
                (one.at for one in session.state.sessions if one.at <= step.started_at), default=0
            )
            alone = session.tasks.score_is_alone
            patience = 0 if alone else min(step.started_at - began + 1, _LONGEST_PATIENCE)
            asked = ", ".join(list(self._tasks)[:5])
            problem = f"Step {key} comes next in the journal, but the score asks for {asked}."
        if waited <= patience:
            return True
        session.tasks.halt(diverged(problem, session.run, key))
        return False

    # Live

    async def _execute(
        self,
        key: str,
        request: Request,
        body: Body,
        frame: _Frame,
        order: Order,
    ) -> Result | Exception:
        session = self._session
        try:
            await order.replayed()
            await session.admit(key)
        except asyncio.CancelledError:
            if (earlier := session.state.steps.get(key)) and earlier.state == "interrupted":
                self._interrupted.append(key)
            raise
        self.confirm_drops()
        started = self._start_event(key, request, frame)
        if not session.is_errand:  # No lock tells whether an errand lives: it is written whole.
            session.record(started)
        outcome = await self._attempt(key, body)
        if session.is_errand:
            session.record(started)
        if isinstance(outcome, Exception):
            failure = record_failure(outcome)
            session.record(events.StepFailed(key=key, failure=failure), sync=True)
        else:
            finished = events.StepFinished(key=key, result=outcome.value, typed=outcome.typed)
            outcome = Result(session.record(finished, sync=True).result, outcome.typed)
        session.log.end_step(key)
        if (stop_after := session.directions.stop_after) and stop_after(key):
            session.tasks.halt(RunStopped(f"The run was stopped after step {key}."))
            session.tasks.raise_if_halted()
        order.ended(key)
        await order.turn_of(key)
        return outcome

    def _start_event(self, key: str, request: Request, frame: _Frame) -> events.StepStarted:
        uses = request.uses
        if request.inputs.artifacts:
            made = self._session.state.produced_by
            uses = (*(made[one] for one in request.inputs.artifacts if one in made), *uses)
        return events.StepStarted(
            key=key,
            op=request.op,
            agent=request.agent,
            parent=frame.key,
            digest=request.inputs.digest,
            inputs=request.inputs.previews,
            uses=tuple(dict.fromkeys(uses)),
            by=self._session.actor if self._session.is_errand else None,
            at=round(time.time(), 3),
        )

    async def _attempt(self, key: str, body: Body) -> Result | Exception:
        session = self._session
        token = _frame.set(_Frame(self, key, _frame.get()))
        try:
            outcome = body(key)
            return await outcome if inspect.isawaitable(outcome) else outcome
        except asyncio.CancelledError:
            by = self._cancelled_by.pop(key, None)
            if by and not self._tasks[key].uncancel() and not session.tasks.halted:
                return StepCancelled(
                    f"{by} cancelled step {key}.", remedy="`h5i-tui retry` runs it again."
                )
            self._interrupt(key)
            raise
        except Exception as error:
            if not session.tasks.halted:
                return error
            self._interrupt(key)
            raise
        finally:
            _frame.reset(token)

    def _interrupt(self, key: str) -> None:
        self._session.log.end_step(key)
        if key in self._session.state.running:
            with suppress(JournalError):  # It has halted the run.
                self._session.record(events.StepInterrupted(key=key))
            # Its children go on with it if it is resumed, and are skipped with it if it is not.
            self._interrupted = [one for one in self._interrupted if not one.startswith(f"{key}/")]
            self._interrupted.append(key)

    def _current_frame(self) -> _Frame:
        frame = _frame.get()
        while frame and frame.steps is not self:  # Another Conductor's step may lie between.
            frame = frame.outer
        return frame or self._top


def _check_label(label: str) -> None:
    if not (isinstance(label, str) and 0 < len(label) <= _LONGEST_LABEL and label.isprintable()):
        raise BadInput(
            f"{str(label)[:60]!r} cannot be a step's label.",
            remedy=f"Use 1 to {_LONGEST_LABEL} printable characters; pass data as inputs=.",
        )
