"""The engine's side of one agent: its turns queue here, and pick up where they were cut short."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal

import anyio
import anyio.to_thread

from h5i_tui.engine import prompts
from h5i_tui.engine.candidates import Kept, changed_contents, keep, patch
from h5i_tui.engine.exchange import Exchange
from h5i_tui.engine.hiring import Hiring
from h5i_tui.engine.seat import Memory, Seat
from h5i_tui.engine.session import Session
from h5i_tui.errors import BadInput, OrchestraError, TurnFailed
from h5i_tui.model import events
from h5i_tui.model.records import Artifact, RunAgent
from h5i_tui.model.state import RunState
from h5i_tui.runtimes.registry import detect_runtimes, find_runtime
from h5i_tui.runtimes.turn import Runtime, Turn, TurnKind
from h5i_tui.sandbox.access import Tier
from h5i_tui.sandbox.tiers import choose_tier

_WAITING = "Waiting for the shell in this sandbox to close."


class Desk:
    def __init__(self, session: Session, hiring: Hiring) -> None:
        self.session = session
        self.hiring = hiring
        self.agent = hiring.name
        self._queue = anyio.Lock(fast_acquire=True)
        self._last_step = ""
        self._seat: Seat | None = None

    @cached_property
    def _runtime_name(self) -> str:
        if self.hiring.runtime or self.hiring.command:
            return self.hiring.runtime or "command"
        return next(iter(detect_runtimes(self.session.settings)), "claude")

    @cached_property
    def _runtime(self) -> Runtime:
        session = self.session
        stand_in = session.directions.stand_in
        return (stand_in and stand_in(self.agent)) or find_runtime(
            self._runtime_name,
            session.settings,
            command=self.hiring.command,
            cwd=session.repository.root,
        )

    @cached_property
    def tier(self) -> Tier | None:
        """Always chosen here. The tier in the journal may come from another clone."""
        return choose_tier(self.hiring.isolation) if self._runtime.access else None

    def describe(self) -> RunAgent:
        """Raises `BadInput` if this host cannot seat the agent."""
        hiring, runtime = self.hiring, self._runtime_name
        return RunAgent(
            agent_id=self.agent,
            env_id=f"env/{runtime}/{self.session.run}-{self.agent}",
            runtime=runtime,
            model=hiring.model,
            effort=hiring.effort,
            isolation_claim=self.tier or "none",
            scripted=hiring.scripted or self._runtime.scripted,
            reports_usage_live=self._runtime.reports_usage_live,
        )

    async def seat(self) -> Seat:
        if self._seat is None:
            session, place = self.session, None
            if self.tier:
                workspace = await session.workspace()
                place = workspace, await workspace.checkout(self.agent)
            memory = session.memory_file(self.agent)
            self._seat = self._seat or Seat(self._runtime, self.tier, place, memory)
        return self._seat

    @asynccontextmanager
    async def _turn(self, key: str) -> AsyncGenerator[Seat]:
        """Waits for the agent's earlier steps, and for a person who has a shell in its sandbox."""
        session = self.session
        async with self._queue:
            if self._last_step != key:  # Its artifact is where this turn may start.
                await session.steps.ending_of(self._last_step)
            self._last_step = key
            await session.admit(key)
            seat = await self.seat()
            async with seat.occupied(partial(session.log.write, self.agent, key, "info", _WAITING)):
                session.journal.refresh()  # They may have submitted a revision.
                yield seat

    @asynccontextmanager
    async def sitting(
        self, key: str, *, start: str | None = None, edits: bool = False
    ) -> AsyncGenerator[Sitting]:
        """The agent's undivided attention for step `key`, in a checkout of `start`.

        With `edits`, the work is the point: it is saved as a draft if the step does not finish.
        """
        session = self.session
        async with self._turn(key) as seat:
            if edits and not seat.has_checkout:
                raise BadInput(
                    f"Agent {self.agent!r} runs on a bare model, which cannot change files.",
                    remedy="Use it for ask and review, and hire a coding agent for work.",
                )
            sitting = Sitting(
                self, seat, key, start or session.state.latest_commit(self.agent), edits
            )
            await sitting.take_up()
            try:
                yield sitting
            except BaseException:
                if edits and session.state.steps[key].prompts:
                    # The first error is the one to report, and the checkout still has the work.
                    with anyio.CancelScope(shield=True), suppress(OrchestraError, OSError):
                        await save_draft(session, seat, key, sitting.start)
                raise


@dataclass
class Sitting:
    desk: Desk
    seat: Seat
    key: str
    start: str
    edits: bool
    _replies: Sequence[str] = ()
    """Those that an interrupted attempt had already paid for."""
    _continued: bool = False

    async def take_up(self) -> None:
        session, seat = self.desk.session, self.seat
        step = session.state.steps[self.key]
        if not session.repository.is_writer(session.state.seated_at.get(self.desk.agent, "")):
            seat.remember(Memory())  # Its last turn ran elsewhere, so what is here is stale.
        wanted = Memory(self.key, self.start, step.digest, seat.memory.conversation)
        is_in_place = seat.memory == wanted
        if not is_in_place:
            if holds_unfinished_work(session.state, seat.memory):
                with suppress(TurnFailed):  # Work that holds a credential is never recorded.
                    await save_draft(session, seat, seat.memory.turn, seat.memory.start)
            await seat.begin(wanted, step.draft or self.start)
        if is_in_place or not self.edits:
            self._replies = step.replies
        self._continued = bool(step.draft or (is_in_place and step.prompts))

    async def show(
        self,
        artifacts: Sequence[Artifact],
        via: Literal["materials", "reviewing", "merge"],
    ) -> list[prompts.Shown]:
        """Let the agent read these, and record it where they are a rival's."""
        repository, base = self.desk.session.repository, self.desk.session.state.base
        self.influenced(via, [one.owner_agent for one in artifacts], artifacts)
        return [
            prompts.Shown(
                one,
                await anyio.to_thread.run_sync(patch, repository, base, one.commit_oid),
                await self.offer(one.id, one.commit_oid, [one]),
            )
            for one in artifacts
        ]

    async def offer(self, name: str, commit: str, changers: Sequence[Artifact]) -> str | None:
        """A folder with the commit's versions of the files that those artifacts changed.

        Not its whole tree, which on a large project would cost more than the turn.
        """
        session = self.desk.session
        commits = [one.commit_oid for one in changers]
        files = await anyio.to_thread.run_sync(
            changed_contents, session.repository, session.state.base, commits, commit
        )
        return await self.seat.offer(name, files)

    def influenced(
        self, via: events.Via, sources: Sequence[str], artifacts: Sequence[Artifact]
    ) -> None:
        agent, session = self.desk.agent, self.desk.session
        rivals = tuple(dict.fromkeys(source for source in sources if source != agent))
        seen = tuple(one.id for one in artifacts if one.owner_agent != agent)
        is_known = any((one.key, one.via) == (self.key, via) for one in session.state.influences)
        if rivals and not is_known:
            session.record(
                events.Influenced(
                    key=self.key, agent=agent, via=via, sources=rivals, artifacts=seen
                )
            )

    async def say(self, kind: TurnKind, prompt: str, *, fresh: bool = False) -> str:
        """The agent's reply to the prompt."""
        if self._replies:
            reply, *self._replies = self._replies
            self._continued = False
            return reply
        desk, state = self.desk, self.desk.session.state
        latest = (state.steps[key] for key in state.recent_turns.get(desk.agent, ()))
        recap = prompts.recap([step for step in latest if step.replies and step.key != self.key])
        if fresh:
            recap = ""
            self.seat.remember(replace(self.seat.memory, conversation=None))
        turn = Turn(desk.agent, kind, prompt, desk.hiring.model, desk.hiring.effort, recap=recap)
        continued, self._continued = self._continued, False
        exchange = Exchange(desk.session, self.seat, self.key, turn)
        return await exchange.run(continued=continued, timeout=desk.hiring.turn_timeout)

    async def keep(self, parents: Sequence[str] = ()) -> Kept:
        """The checkout as a commit of the run, on top of `parents` or of where the turn started."""
        message = f"Work of {self.desk.agent} in {self.key}"
        source, commit = await self.seat.snapshot(parents or [self.start], message)
        return await keep(self.desk.session, source, commit)


def holds_unfinished_work(state: RunState, memory: Memory) -> bool:
    step = state.steps.get(memory.turn)
    if step is None or step.op not in ("work", "revise", "merge"):
        return False
    return step.state != "done" and step.digest == memory.digest


async def save_draft(session: Session, seat: Seat, key: str, start: str) -> None:
    source, commit = await seat.snapshot([start], f"Unfinished work in {key}")
    kept = await keep(session, source, commit)
    if kept.commit != start:
        session.record(events.TurnDrafted(key=key, commit=kept.commit), sync=True)
