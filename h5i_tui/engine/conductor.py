"""The Conductor: all that a score can do with its run."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

import anyio.to_thread

from h5i_tui import policy as policies
from h5i_tui.engine import gates, judging, landing, verifier
from h5i_tui.engine.agent import Agent
from h5i_tui.engine.candidates import check_artifacts, patch
from h5i_tui.engine.directions import directions_for
from h5i_tui.engine.durable import Durable
from h5i_tui.engine.hiring import Hiring
from h5i_tui.engine.inputs import digest_inputs
from h5i_tui.engine.options import check_options
from h5i_tui.engine.preflight import check_readiness
from h5i_tui.engine.results import Result
from h5i_tui.engine.session import Session
from h5i_tui.engine.steps import Request
from h5i_tui.errors import BadInput
from h5i_tui.model import events, names
from h5i_tui.model.budget import Budget
from h5i_tui.model.records import (
    ApplyResult,
    Artifact,
    CompareRow,
    GateAnswer,
    Run,
    RunAgent,
    Verdict,
    Verification,
)
from h5i_tui.model.state import RunState
from h5i_tui.model.steps import FOLLOW_UP
from h5i_tui.store.repository import Repository
lazy from h5i_tui.engine.ladder import merge
lazy from h5i_tui.sandbox.tiers import choose_tier


class Conductor(Durable):
    """Creates the run, or resumes it: what the journal holds is replayed, and the rest is run.

    `isolation` is the tier for agents and verifier; by default, the strongest that the host has.
    `turn_timeout` is in seconds. `budget` may ask for less than the operator's ceilings.
    """

    _is_errand = False

    def __init__(
        self,
        repo: str | Path = ".",
        run: str | None = None,
        *,
        title: str | None = None,
        base: str | None = None,
        max_rounds: int | None = None,
        actor: str | None = None,
        isolation: str | None = None,
        turn_timeout: float | None = None,
        budget: Budget | None = None,
        launcher: str | None = None,
        **unsupported: Any,
    ) -> None:
        check_options("Conductor", unsupported, launcher=launcher, turn_timeout=turn_timeout)
        self._directions = directions_for(run and names.run_id(run))
        self._repo = Path(repo).resolve()
        self.run_id = names.run_id(self._directions.run or names.new_run_id(title or ""))
        self.actor = actor
        self.replayed_steps = 0
        """How many finished steps the journal held when the run was opened."""
        self._title, self._base, self._max_rounds = title, base, max_rounds
        self._isolation = self._directions.isolation or isolation
        self._turn_timeout, self._budget = turn_timeout, budget
        self._agents: dict[str, Agent] = {}

    async def __aenter__(self) -> Self:
        return await self.launch()

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
        session, self._open_session = self._open_session, None
        if session:
            await session.close(error)

    async def launch(self) -> Self:
        """What `async with` does on entry."""
        if self._open_session is None:
            repository = Repository.around(self._repo)
            self.actor = self.actor or repository.person()
            session = Session(
                repository,
                self.run_id,
                self._directions,
                actor=self.actor,
                is_errand=self._is_errand,
                isolation=self._isolation,
                turn_timeout=self._turn_timeout,
            )
            await session.open(lambda: self._creation(repository), self._budget)
            self.replayed_steps = session.state.done_count
            self._attach(session)
        return self

    async def close(self) -> None:
        await self.__aexit__(None, None, None)

    def _creation(self, repository: Repository) -> events.RunCreated:
        if self._isolation not in (None, "auto"):
            choose_tier(self._isolation)
        return events.RunCreated(
            format=events.FORMAT,
            run=self.run_id,
            base=repository.commit(self._directions.base or self._base or "HEAD"),
            branch=repository.branch(),
            title=self._title,
            by=self.actor or "",
            max_rounds=self._max_rounds or 1,
        )

    # Agents and their work

    async def hire(
        self,
        name: str,
        *,
        runtime: str | None = None,
        model: str | None = None,
        effort: str | None = None,
        isolation: str | None = None,
        command: Sequence[str] | None = None,
        scripted: bool = False,
        **unsupported: Any,
    ) -> Agent:
        """Give an agent a seat and a checkout of its own. `scripted` labels it as a script."""
        check_options("hire", unsupported, command=command)
        session = self._session
        argv = tuple(map(str, command)) if command else None
        hiring = Hiring(
            names.agent_id(name), runtime, model, effort, isolation or self._isolation, argv,
            scripted, self._turn_timeout,
        )  # fmt: skip
        agent = self._agents.get(name) or Agent(session, hiring)
        if agent.hiring != hiring:
            raise BadInput(
                f"Agent {name!r} is already hired, on other terms.", remedy="Use another name."
            )
        if name not in session.state.agents:
            agent.desk.describe()  # Bad terms are refused before anything is recorded.
        self._agents[name] = agent

        async def seat(_: str) -> RunAgent:
            await agent.desk.seat()
            return agent.desk.describe()

        terms = {"runtime": runtime, "model": model, "effort": effort, "command": argv}
        request = Request(f"hire/{name}", "hire", digest_inputs(terms), name)
        await session.steps.perform(request, RunAgent, seat)
        return agent

    async def roster(self) -> list[Agent]:
        session = self._session
        seats = await self._observe("roster", lambda: session.state.run_record().agents)
        for seat in map(RunAgent.model_validate, seats):
            if seat.agent_id not in self._agents:
                hiring = Hiring(
                    names.agent_id(seat.agent_id), seat.runtime, seat.model, seat.effort,
                    self._isolation, turn_timeout=self._turn_timeout,
                )  # fmt: skip
                self._agents[seat.agent_id] = Agent(session, hiring)
        return [self._agents[seat["agent_id"]] for seat in seats]

    async def freeze(self) -> Run:
        """Mark the end of the first attempts. Independence is tracked before and after alike."""
        state = self._session.state
        uses = tuple(state.produced_by[one] for one in state.submissions)

        def snapshot(_: str) -> Result:
            return Result(_without_output(self._session.state) | {"phase": "sealed_submit"})

        frozen = await self._session.steps.run(Request("freeze", "freeze", uses=uses), snapshot)
        return _with_output(frozen.value, self._session.state)

    async def verify(
        self,
        artifact: Artifact,
        command: Sequence[str],
        *,
        isolation: str | None = None,
        sealed_from: Artifact | str | None = None,
    ) -> Verification:
        """Run the command on exactly this artifact. `sealed_from` pins another's files over it."""
        check_artifacts(artifact)
        return await verifier.verify(
            self._session, artifact, command, isolation=isolation, sealed_from=sealed_from
        )

    async def baseline(
        self, command: Sequence[str], *, isolation: str | None = None
    ) -> Verification:
        """Run the command on the run's base. Red tests are fine; not running at all is not."""
        session = self._session
        base = verifier.stand_in_artifact(session, "base", session.state.base)
        return await verifier.verify(
            session, base, command, isolation=isolation, label="baseline", must_run=True
        )

    async def merge(
        self,
        parts: Sequence[Artifact],
        *,
        integrator: Agent | None = None,
        verify: Sequence[str] | None = None,
        task: str | None = None,
        isolation: str | None = None,
        sealed_from: Artifact | str | None = None,
        must_pass: bool = True,
    ) -> Artifact:
        """Fuse artifacts: by git, then by rule, and only what is left by the integrator."""
        check_artifacts(*parts)
        return await merge(
            self._session,
            parts,
            integrator=integrator,
            verify=verify,
            task=task,
            isolation=isolation,
            sealed_from=sealed_from,
            must_pass=must_pass,
        )

    async def judge(self, policy: policies.Policy = policies.tests_then_smallest_diff) -> Verdict:
        """Record the verdict of a policy: any sync or async function from `Run` to `Verdict`."""
        return await judging.judge(self._session, policy)

    async def gate(
        self,
        question: str,
        *,
        to: str | None = None,
        artifact: Artifact | None = None,
        choices: Sequence[str] = (),
    ) -> GateAnswer:
        """Ask a person and wait, at no cost. The answer is bound to the tree shown."""
        check_artifacts(*([artifact] if artifact else []))
        session = self._session
        return await gates.ask_person(session, question, to=to, artifact=artifact, choices=choices)

    async def apply(
        self,
        artifact: Artifact,
        *,
        force: bool = False,
        branch: str | None = None,
        message: str | None = None,
    ) -> ApplyResult:
        """Land it as one commit on the branch that the run started from, or on a new `branch`.

        It needs a verdict that allows it, an approval at a gate, or `force`.
        """
        check_artifacts(artifact)
        session = self._session
        return await landing.apply(session, artifact, force=force, branch=branch, message=message)

    # What the score sees

    async def status(self) -> Run:
        seen = await self._observe("status", lambda: _without_output(self._session.state))
        return _with_output(seen, self._session.state)

    async def compare(self) -> list[CompareRow]:
        rows = await self._observe("compare", lambda: self._session.state.compare_rows())
        return [CompareRow.model_validate(row) for row in rows]

    async def preflight(
        self,
        *,
        live: Iterable[Agent] | None = None,
        min_isolation: str | None = None,
        clean_worktree: bool = False,
    ) -> None:
        """Fail now, with every problem at once, instead of half an hour in."""
        agents, hired = list(live or ()), list(self._agents.values())
        await self._observe(
            "preflight",
            lambda: check_readiness(self._session, agents, hired, min_isolation, clean_worktree),
        )

    async def follow_up(self) -> str | None:
        """What people have added since the last work began; None if nothing.

        That is the text of their amendments, which is empty if they only submitted edits. Call it
        where the score would end: None is not recorded, so a finished run can go another round.
        """
        session = self._session
        order = session.steps.order
        if order.is_replaying and not order.expects_next(session.steps.frame.peek(FOLLOW_UP)):
            return None
        if not (order.is_replaying or session.state.follow_ups):
            return None
        text: str = await self._observe(
            FOLLOW_UP, lambda: "\n\n".join(filter(None, session.state.follow_ups))
        )
        return text

    async def diff(self, artifact: Artifact, *, since: Artifact | None = None) -> str:
        """The artifact as a patch against `since`, or against the run's base."""
        check_artifacts(artifact, *([since] if since else []))
        session = self._session
        old = since.commit_oid if since else session.state.base
        return await anyio.to_thread.run_sync(patch, session.repository, old, artifact.commit_oid)


def _without_output(state: RunState) -> dict[str, Any]:
    """The run as it is recorded. The tests' output is most of it, and is in the journal already."""
    outputs = {"verifications": {"__all__": {"output"}}}
    return state.run_record().model_dump(mode="json", exclude=outputs)


def _with_output(recorded: dict[str, Any], state: RunState) -> Run:
    checks = [state.verifications.get(one["id"], one) for one in recorded.get("verifications", ())]
    return Run.model_validate(recorded | {"verifications": checks})
