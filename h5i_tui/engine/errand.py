"""What a person does to a run by hand, whether or not a worker is driving it."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from h5i_tui.engine.candidates import keep, stamp
from h5i_tui.engine.conductor import Conductor
from h5i_tui.engine.desk import holds_unfinished_work
from h5i_tui.engine.seat import recall
from h5i_tui.engine.steps import Request
from h5i_tui.errors import BadInput
from h5i_tui.model.events import TurnDrafted
from h5i_tui.model.records import Artifact
from h5i_tui.model.state import RunState
from h5i_tui.sandbox.tiers import choose_tier
from h5i_tui.store.git import changed_paths


class Errand(Conductor):
    """Its steps are recorded as the person's. No score replays them, and they take no lock."""

    _is_errand = True

    @property
    def state(self) -> RunState:
        return self._session.state

    @asynccontextmanager
    async def visiting(self, agent: str) -> AsyncGenerator[None]:
        """Keep turns and other people out of the agent's checkout, or refuse if one is in it."""

        def refuse() -> None:
            raise BadInput(
                f"{agent}'s sandbox is in use.",
                remedy="Wait for its turn or the other shell to end, or cancel that step.",
            )

        checkout = await (await self._session.workspace()).checkout(agent)
        async with checkout.occupied(refuse):
            self._session.journal.refresh()
            yield

    async def shell(self, agent: str, argv: Sequence[str] | None = None) -> int:
        """A shell on this terminal, while `visiting` the agent. Record `ShellOpened` first."""
        session = self._session
        workspace = await session.workspace()
        checkout = await workspace.checkout(agent)
        if self._unfinished_turn(agent) is None:
            await checkout.reset(self.state.latest_commit(agent))
        return await workspace.shell(checkout, choose_tier(session.isolation), argv)

    async def edited_paths(self, agent: str) -> list[str]:
        """Where the checkout differs from the agent's last artifact, outside of any turn."""
        self._session.journal.refresh()  # A turn is recorded just after it leaves the checkout.
        if self._unfinished_turn(agent):
            return []
        start = self.state.latest_commit(agent)
        store, commit = await self._snapshot(agent, start)
        return changed_paths(store, start, commit)

    async def submit_edits(self, agent: str, summary: str = "") -> Artifact:
        """Record the agent's checkout as a revision by this person."""
        session = self._session
        latest = session.state.latest_submission(agent)

        async def submit(_: str) -> Artifact:
            kept = await keep(
                session, *await self._snapshot(agent, self.state.latest_commit(agent))
            )
            said = summary or f"Edited by {self.actor}."
            task = latest.task if latest else None
            artifact = stamp(session.state, agent, kept, summary=said, task=task)
            return artifact.model_copy(update={"submitted_by": self.actor})

        uses = (session.state.produced_by[latest.id],) if latest else ()
        request = Request(f"revise/{agent}", "revise", agent=agent, uses=uses)
        return await session.steps.perform(request, Artifact, submit)

    async def save_drafts(self) -> None:
        """Put the work of unfinished turns into the run. Do this before removing its checkouts."""
        session = self._session
        for agent in list(session.state.agents):
            if unfinished := self._unfinished_turn(agent):
                key, start = unfinished
                kept = await keep(session, *await self._snapshot(agent, start))
                if kept.commit != start:
                    session.record(TurnDrafted(key=key, commit=kept.commit), sync=True)

    def _unfinished_turn(self, agent: str) -> tuple[str, str] | None:
        """The key and the starting commit of the turn whose work is in the checkout."""
        memory = recall(self._session.memory_file(agent))
        return (memory.turn, memory.start) if holds_unfinished_work(self.state, memory) else None

    async def _snapshot(self, agent: str, parent: str) -> tuple[Path, str]:
        workspace = await self._session.workspace()
        checkout = await workspace.checkout(agent)
        return workspace.store, await checkout.snapshot([parent], f"The checkout of {agent}")
