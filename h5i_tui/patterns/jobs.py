"""The built-in jobs: from a task in words to a tested change that a person has approved."""

from collections.abc import Awaitable, Iterable, Sequence

import anyio

from h5i_tui.errors import ApplyRefused, OrchestraError
from h5i_tui.model.records import Artifact, GateAnswer, Review, Verdict, Verification
from h5i_tui.patterns.assembly import map_reduce
from h5i_tui.patterns.contests import ensemble, verify_each
from h5i_tui.patterns.job_options import INTEGRATOR, Job
from h5i_tui.patterns.ranking import safest_that_passes
from h5i_tui.patterns.repair import failure_review
from h5i_tui.patterns.together import say_who_failed, side_by_side, with_the_rest
from h5i_tui.policy import describe_result, passed
lazy from h5i_tui import Agent, Conductor

_FOLLOW_UP_SECONDS = 0.25


class NoWinner(OrchestraError):
    """No candidate passed its tests. All the work is in the run."""


async def run_job(c: Conductor, job: Job) -> None:
    """Work, test, judge and land; then again for as long as people amend the task."""
    await c.publish("task", _whole_task(job))
    team = {
        seat.name: await c.hire(
            seat.name, runtime=seat.runtime, model=seat.model, effort=seat.effort
        )
        for seat in job.seats
    }
    await _check_baseline(c, job)
    work = _Work(c, job, team)
    await work.begin()
    while (amendment := await work.conclude()) is not None:
        await work.take_up(amendment)


def _whole_task(job: Job) -> str:
    parts = "\n".join(f"- {name}: {task}" for name, task in job.parts.items())
    title = job.task.strip() or "; ".join(task.strip() for task in job.parts.values())
    return f"{title}\n\n{parts}" if job.task.strip() and parts else title


def _part_task(job: Job, name: str) -> str:
    whole = f"\n\nIt is one part of this larger task: {job.task}" if job.task.strip() else ""
    others = ", ".join(other for other in job.parts if other != name)
    aside = f"\n\nOther agents are doing the other parts ({others}), so keep to yours."
    return job.parts[name] + whole + (aside if others else "")


async def _check_baseline(c: Conductor, job: Job) -> None:
    """Before anything is paid for. It raises if the tests cannot run; failing ones are fine."""
    if job.verify_argv is None:
        await c.note(
            "Nothing will be tested: there is no verify command. "
            "Set one with --verify-cmd, or in .h5i-tui.toml with `h5i-tui init`."
        )
        return
    check = await c.baseline(job.verify_argv, isolation=job.verify_isolation)
    await c.publish("baseline", check.to_payload())
    outlook = "." if passed(check) else ". Going on, since that may be the task."
    await c.note(f"Before any change, {describe_result(check)}{outlook}")


class _Work:
    """What a job carries from one round to the next."""

    def __init__(self, c: Conductor, job: Job, team: dict[str, Agent]) -> None:
        self._c, self._job, self._team = c, job, team
        self._latest: dict[str, Artifact] = {}
        """The candidates, each under the agent who answers for it."""
        self._repaired: set[str] = set()
        self._edits_taken: set[str] = set()
        self._branch = job.branch
        self._command = job.verify_argv
        """The latest that tested anything, which a person may have given with `verify --cmd`."""
        self._landed_tree: str | None = None
        self._amendment: str | None = None

    async def begin(self) -> None:
        c, job, agents = self._c, self._job, [*self._team.values()]
        if job.pattern == "single":
            self._latest = {agents[0].id: await agents[0].work(job.task)}
        elif job.pattern == "split":
            assignments = [(self._team[name], _part_task(job, name)) for name in job.parts]
            await self._merge((await map_reduce(c, assignments)).parts)
        else:
            rounds = job.rounds if job.pattern == "ensemble" else 0
            outcome = await ensemble(c, job.task, agents, rounds=rounds)
            self._latest = {one.owner_agent: one for one in outcome.artifacts}

    async def conclude(self) -> str | None:
        """Choose a candidate and land it. Returns what people have added meanwhile, if anything."""
        try:
            await self._choose_and_land()
        except NoWinner, ApplyRefused:
            if not await self._is_amended():
                raise
        await self._is_amended()
        amendment, self._amendment = self._amendment, None
        return amendment

    async def take_up(self, amendment: str) -> None:
        """Bring in people's own edits, then have every author work the amendment in."""
        run = await self._c.status()
        if run.verifications:
            self._command = run.verifications[-1].command
        submitted = [one for one in run.submissions if one.submitted_by]
        edits = {one.owner_agent: one for one in submitted if one.id not in self._edits_taken}
        self._edits_taken.update(one.id for one in submitted)
        if edits and self._job.pattern == "split":
            await self._merge([*self._latest.values(), *edits.values()])
        else:
            self._latest |= edits
        if amendment:
            body = f"The task has been amended. Bring the work into line with this:\n{amendment}"
            turns = {name: self._revise(name, "the operator", body) for name in self._latest}
            self._latest, _ = await with_the_rest(self._c, turns)

    async def _merge(self, parts: Sequence[Artifact]) -> None:
        # Tested afterwards, like any candidate, so that a red merge is still there to be amended.
        merged = await self._c.merge(parts, integrator=self._team[INTEGRATOR])
        self._latest = {INTEGRATOR: merged}

    def _revise(self, name: str, reviewer: str, body: str) -> Awaitable[Artifact]:
        review = Review(reviewer=reviewer, target=name, body=body)
        return self._team[name].revise(self._latest[name], review)

    async def _is_amended(self) -> bool:
        if self._amendment is None:
            self._amendment = await self._c.follow_up()
        return self._amendment is not None

    # Choosing

    async def _choose_and_land(self) -> None:
        if await self._is_amended():
            return
        names = [name for name, one in self._latest.items() if one.tree_oid != self._landed_tree]
        if not names:
            await self._c.note("Nothing has changed since the last landing.")
        while names:
            name, verdict = await self._choose(names)
            if self._job.landing == "none" or await self._is_amended():
                return
            # Only the job's own command may land work that nobody has seen.
            if self._job.landing == "apply" and self._command == self._job.verify_argv:
                if not verdict.can_auto_apply:
                    raise self._needs_a_person(verdict)
                await self._land(name)
                return
            is_revised = await self._ask_a_person(name, verdict.remarks[self._latest[name].id])
            names = [name] if is_revised else []

    async def _choose(self, names: list[str]) -> tuple[str, Verdict]:
        red = await self._test(names)
        turns = {
            name: self._team[name].revise(self._latest[name], failure_review(check))
            for name, check in red.items()
            if self._latest[name].id not in self._repaired
        }
        repaired, failures = await side_by_side(turns)
        await say_who_failed(self._c, {f"{name}'s repair": why for name, why in failures.items()})
        self._latest |= repaired
        self._repaired.update(one.id for one in repaired.values())
        await self._test(repaired)
        candidates = {self._latest[name].id: name for name in names}
        await self._c.publish("candidates", [*candidates])
        verdict = await self._c.judge(
            safest_that_passes(self._c, [self._latest[name] for name in names])
        )
        if verdict.selected_submission is None:
            raise self._no_winner(verdict) from (
                ExceptionGroup("Repairs failed", [*failures.values()]) if failures else None
            )
        return candidates[verdict.selected_submission], verdict

    async def _test(self, names: Iterable[str]) -> dict[str, Verification]:
        """The verifications of those that fail."""
        if (argv := self._command) is None:
            return {}
        owners = {self._latest[name].id: name for name in names}
        candidates = [self._latest[name] for name in owners.values()]
        checks = await verify_each(self._c, candidates, argv, isolation=self._job.verify_isolation)
        return {owners[check.submission_id]: check for check in checks if not passed(check)}

    def _no_winner(self, verdict: Verdict) -> NoWinner:
        run = self._c.run_id
        return NoWinner(
            "There is no winner: " + "\n  ".join(verdict.reasons),
            remedy=f"`h5i-tui logs {run} verify` has the test output. Say what to do with "
            f"`h5i-tui amend {run} TEXT`, test another way with `h5i-tui verify {run} --cmd C`, "
            f"or land one as it is with `h5i-tui apply {run} ID`.",
        )

    # Landing

    def _needs_a_person(self, verdict: Verdict) -> ApplyRefused:
        run, winner = self._c.run_id, str(verdict.selected_submission)
        return ApplyRefused(
            f"{winner} did not land: {verdict.remarks[winner]}.",
            remedy=f"Read it with `h5i-tui diff {run}`. Then land it with `h5i-tui apply {run}`, "
            f"or send it back with `h5i-tui amend {run} TEXT`.",
        )

    async def _ask_a_person(self, name: str, remark: str) -> bool:
        """True if their note led to a revision, which needs a test and a gate of its own."""
        candidate = self._latest[name]
        what = "the merged parts" if self._job.pattern == "split" else f"the work of {name}"
        where = f" on branch {self._branch}" if self._branch else ""
        question = asked = f"Land {what}{where}?\n\n{remark[0].upper()}{remark[1:]}."
        while answer := await self._answer_to(asked, candidate):
            if answer.approved:
                self._branch = answer.branch or self._branch
                await self._land(name)
            if answer.approved or not answer.body.strip():
                break
            revised = await self._revise(name, f"{answer.sender} at the gate", answer.body)
            if revised.tree_oid != candidate.tree_oid:
                self._latest[name] = revised
                return True
            asked = f"{question}\n\n{name} changed nothing, and said: {revised.summary or ''}"
        return False

    async def _answer_to(self, question: str, candidate: Artifact) -> GateAnswer | None:
        """None if the task is amended first. The gate is then about the wrong work, and closes."""

        async def amended() -> None:
            while True:
                # Before the first look, so that an answer which is already there wins.
                await anyio.sleep(_FOLLOW_UP_SECONDS)
                if await self._is_amended():
                    return

        raced = await self._c.race(
            answer=self._c.gate(question, artifact=candidate), amendment=amended()
        )
        answer: GateAnswer | None = raced.value
        return answer

    async def _land(self, name: str) -> None:
        winner = self._latest[name]
        await self._c.apply(winner, branch=self._branch)
        # Later rounds build on what has landed. Any other start would conflict with it.
        self._latest = dict.fromkeys(self._latest, winner)
        self._landed_tree = winner.tree_oid
