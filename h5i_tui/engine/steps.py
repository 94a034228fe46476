"""Durable steps: each runs once, and on a resume gives what was recorded."""

import asyncio
import inspect
import time
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any

from h5i_tui.engine.drops import Drops
from h5i_tui.engine.frames import Frame, check_label
from h5i_tui.engine.frames import Request as Request
from h5i_tui.engine.order import Order
from h5i_tui.engine.replay import Replay
from h5i_tui.engine.results import Result, record_failure
from h5i_tui.engine.tasks import current_task
from h5i_tui.errors import LabelInUse, RunStopped, StepCancelled
from h5i_tui.model import events
from h5i_tui.model.records import Record
from h5i_tui.model.steps import BY_HAND
lazy from h5i_tui.engine.session import Session

type Body = Callable[[str], Result | Awaitable[Result]]
"""What a step does, given its key."""

_BREATH_SECONDS = 0.05

_frame: ContextVar[Frame | None] = ContextVar("frame", default=None)


class Steps:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._top = Frame(self, None)
        if session.is_errand:  # Counted from the clock, so that no earlier errand has the key.
            self._top = Frame(self, None, None, BY_HAND, session.journal.timeline.clock + 1)
        self._tasks: dict[str, asyncio.Task[Any]] = {}
        self._replay = Replay(session, self._tasks)
        self._endings: dict[str, asyncio.Event] = {}
        self._cancelled_by: dict[str, str] = {}
        self._next_breath = time.monotonic() + _BREATH_SECONDS
        self.drops = Drops(session)
        self.raised: list[tuple[BaseException, str]] = []
        """Each exception that a step gave the score, with the step's key."""

    async def perform[SomeRecord: Record](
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
        frame, order = self.frame, self.order
        label, is_exclusive = request.label, request.op == "step"
        if self._session.tasks.is_ending:
            await asyncio.sleep(0)  # A score that swallows everything must not starve the rest.
            raise asyncio.CancelledError
        if is_exclusive and label in frame.exclusive:
            raise LabelInUse(label)
        if label not in frame.counts:
            check_label(label, self._session.journal.secrets)
        key = key or frame.take(request, self._session.state)
        self._tasks[key] = current_task()
        if frame is self._top:
            self._session.tasks.in_steps[key] = self._tasks[key]
        if is_exclusive:
            frame.exclusive.add(label)
        order.enter(key)
        handed_back = False
        try:
            if recorded := self._replay.reusable(key, request):
                outcome = await self._replay.outcome(recorded, order)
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

    @property
    def frame(self) -> Frame:
        """That of the step which the caller is inside, or else the top of the score."""
        frame = _frame.get()
        while frame and frame.owner is not self:  # Another Conductor's step may lie between.
            frame = frame.outer
        return frame or self._top

    @property
    def order(self) -> Order:
        frame = self.frame
        if frame.order is None:
            frame.order = self._replay.order_under(frame.key)
        return frame.order

    @property
    def none_asked(self) -> bool:
        return not self._top.counts

    def cancel(self, key: str, by: str) -> bool:
        if key not in self._session.state.running or key not in self._tasks:
            return False
        self._cancelled_by[key] = by
        return self._tasks[key].cancel()

    async def _execute(
        self,
        key: str,
        request: Request,
        body: Body,
        frame: Frame,
        order: Order,
    ) -> Result | Exception:
        session = self._session
        calm_depth = session.tasks.cancel_depth
        try:
            await order.replayed()
            if request.op == "step" and time.monotonic() > self._next_breath:
                self._next_breath = time.monotonic() + _BREATH_SECONDS
                await asyncio.sleep(0)  # Or a loop of sync steps would never notice Ctrl-C.
            await session.admit(key)
        except asyncio.CancelledError:
            if not (session.tasks.is_ending or session.is_errand):
                # A timeout can fire while a pause holds the step, and a resume must know of it.
                session.record(self._start_event(key, request, frame))
                self.drops.interrupted(key, calm_depth)
            raise
        self.drops.confirm()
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

    def _start_event(self, key: str, request: Request, frame: Frame) -> events.StepStarted:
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
        tasks, task = self._session.tasks, self._tasks[key]
        cancels_before, raised_before = task.cancelling(), len(self.raised)
        calm_depth: int | None = tasks.cancel_depth
        token = _frame.set(Frame(self, key, _frame.get(), f"{key}/"))
        try:
            outcome = body(key)
            return await outcome if inspect.isawaitable(outcome) else outcome
        except BaseException as error:
            by = self._cancelled_by.pop(key, None)
            if by and task.uncancel() <= cancels_before and not tasks.halted:
                problem = f"{by} cancelled step {key}."
                return StepCancelled(problem, remedy="`h5i-tui retry` runs it again.")
            if isinstance(error, Exception) and not tasks.halted:
                return error
            if not isinstance(error, asyncio.CancelledError):
                calm_depth = -1
            elif len(self.raised) > raised_before:  # A sibling's failure explains it.
                calm_depth = None
            self.drops.interrupted(key, calm_depth)
            raise
        finally:
            _frame.reset(token)
