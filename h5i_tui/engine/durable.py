"""The half of the Conductor that needs no agent: durable steps, time, races and remarks."""

import asyncio
import inspect
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple, overload

import anyio
import anyio.to_thread
from pydantic_core import from_json, to_jsonable_python

from h5i_tui.engine.inputs import NO_INPUTS, digest_inputs
from h5i_tui.engine.results import Result, record_result, restore_result
from h5i_tui.engine.session import Session
from h5i_tui.engine.steps import Request
from h5i_tui.errors import BadInput
from h5i_tui.model import events
from h5i_tui.model.budget import Spend
from h5i_tui.model.secrets import Secrets
lazy from h5i_tui.model.trace import trace_dot, trace_text


class RaceResult(NamedTuple):
    winner: int | str
    """The arm's position, or its name."""
    value: Any


class Durable:
    run_id: str
    _open_session: Session | None = None

    def _attach(self, session: Session) -> None:
        self._open_session = session
        self._notes = Counter(note.text for note in session.state.notes)

    @property
    def _session(self) -> Session:
        if self._open_session is None:
            raise BadInput(
                f"Run {self.run_id!r} is not open.", remedy="Use `async with Conductor(...) as c:`."
            )
        return self._open_session

    @overload
    async def step[Value](
        self, label: str, fn: Callable[[], Awaitable[Value]], *, inputs: Any = None
    ) -> Value: ...

    @overload
    async def step[Value](
        self, label: str, fn: Callable[[], Value], *, inputs: Any = None
    ) -> Value: ...

    async def step(self, label: str, fn: Callable[[], Any], *, inputs: Any = None) -> Any:
        """Run `fn` and record its result, which is JSON or pydantic models.

        A step that was interrupted runs again. If `inputs` differ on a resume, the run stops.
        """
        session = self._session
        if not callable(fn):
            raise BadInput(
                f"Step {label!r} was given a {type(fn).__name__}, not a function.",
                remedy="Pass the function without calling it, or a lambda.",
            )

        async def body(key: str) -> Result:
            value = fn()
            if inspect.isawaitable(value):
                value = await value
            return record_result(key, value, session.journal.secrets)

        digest = NO_INPUTS if inputs is None else digest_inputs(_named(inputs))
        return restore_result(label, await session.steps.run(Request(label, "step", digest), body))

    def scope(self, prefix: str) -> Scope:
        """Labels for steps that run side by side: `c.scope("item/3").step("fetch", ...)`."""
        return Scope(self, prefix)

    async def now(self) -> datetime:
        return datetime.fromtimestamp(await self._observe("now", time.time), UTC)

    async def sleep(self, seconds: float) -> None:
        """Sleep once: a resume waits only for what is left."""
        steps = self._session.steps

        async def body(_: str) -> Result:
            began = await self.now()
            await asyncio.sleep(min(seconds, began.timestamp() + seconds - time.time()))
            return Result(None)

        await steps.run(Request("sleep", "sleep", digest_inputs({"seconds": float(seconds)})), body)

    async def race(self, *arms: Awaitable[Any], **named: Awaitable[Any]) -> RaceResult:
        """Wait for the first arm to end and cancel the rest. A resume has the same winner."""
        steps = self._session.steps
        entrants: dict[int | str, Awaitable[Any]] = dict([*enumerate(arms), *named.items()])
        if not entrants:
            raise BadInput("A race needs an arm.", remedy="Pass awaitables: c.race(a=..., b=...).")
        key = steps.frame.take_next("race")
        tasks = {name: asyncio.ensure_future(arm) for name, arm in entrants.items()}
        try:
            recorded = self._session.state.steps.get(key)
            rerun = recorded and recorded.state == "done" and tasks.get(recorded.result)
            await asyncio.wait([rerun] if rerun else tasks.values(), return_when="FIRST_COMPLETED")
            first = next(name for name, task in tasks.items() if task.done())
            request = Request("race", "race", digest_inputs({"arms": list(tasks)}))
            winner = (await steps.run(request, lambda _: Result(first), key=key)).value
        finally:
            for task in tasks.values():
                task.cancel()
            with anyio.CancelScope(shield=True):
                await asyncio.gather(*tasks.values(), return_exceptions=True)
        return RaceResult(winner, tasks[winner].result())

    async def patched(self, change_id: str) -> bool:
        """False for a run that had got past this point before the change was made, else True."""
        session = self._session
        if change_id not in session.state.patches:
            applies = not session.steps.order.is_replaying
            return session.record(events.Patched(change=change_id, applies=applies)).applies
        return session.state.patches[change_id]

    async def charge(
        self,
        *,
        tool_calls: int = 0,
        delegations: int = 0,
        remote_calls: int = 0,
        agent: str | None = None,
    ) -> None:
        """Inside a step: count calls about to be made, or stop the run if they pass a limit."""
        session = self._session
        if (key := session.steps.frame.key) is None:
            raise BadInput(
                "charge was called outside of a step, so a resume would count it again.",
                remedy="Call it in the function that you give to c.step.",
            )
        spend = Spend(tool_calls=tool_calls, delegations=delegations, remote_calls=remote_calls)
        session.ledger.charge(key, agent, spend)

    async def _observe(self, label: str, look: Callable[[], Any]) -> Any:
        """What a score sees can steer it, so that is recorded like a result."""
        session = self._session
        steps = session.steps
        only_looks = steps.none_asked and steps.order.is_replaying
        if session.is_errand or (only_looks and steps.frame.peek(label) not in session.state.steps):
            return to_jsonable_python(look())
        request = Request(label, "observe")
        return (await steps.run(request, lambda _: Result(to_jsonable_python(look())))).value

    async def events(self) -> list[dict[str, Any]]:
        """The journal as it is now. It is not recorded, so do not let it steer the score."""
        return [from_json(line) for line in self._session.journal.timeline.lines]

    async def trace(self, *, dot: bool = False) -> str:
        return (trace_dot if dot else trace_text)(self._session.state)

    async def note(self, text: str) -> None:
        """Put a remark in the journal. A resume does not repeat it."""
        text = self._session.journal.secrets.redact_text(str(text))
        if self._notes[text]:
            self._notes[text] -= 1
        else:
            self._session.record(events.Noted(text=text))

    async def publish(self, name: str, value: Any) -> None:
        """Set a named value for people to see. "output" is the run's answer."""
        session = self._session
        value = record_result(name, to_jsonable_python(value), Secrets()).value
        is_news = name not in session.state.published or (
            value != session.state.published[name] and not session.steps.order.is_replaying
        )
        if is_news:
            session.record(events.Published(name=name, value=value))


@dataclass(frozen=True)
class Scope:
    _conductor: Durable
    prefix: str

    def scope(self, prefix: str) -> Scope:
        return Scope(self._conductor, f"{self.prefix}/{prefix}")

    async def step(self, label: str, fn: Callable[[], Any], *, inputs: Any = None) -> Any:
        return await self._conductor.step(f"{self.prefix}/{label}", fn, inputs=inputs)


def _named(inputs: Any) -> Mapping[str, Any]:
    is_named = isinstance(inputs, Mapping) and all(isinstance(name, str) for name in inputs)
    return inputs if is_named else {"inputs": inputs}
