"""One merge, as a durable step: up the rungs until nothing is left."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from anyio import to_thread

from h5i_tui.engine import verifier
from h5i_tui.engine.agent import Agent
from h5i_tui.engine.candidates import Kept, keep, stamp
from h5i_tui.engine.inputs import digest_inputs
from h5i_tui.engine.ladder.briefing import briefing
from h5i_tui.engine.ladder.fusion import MACHINE, Fusion, Standing
from h5i_tui.engine.session import Session
from h5i_tui.engine.steps import Request
from h5i_tui.errors import BadInput, MergeUnresolved
from h5i_tui.model import events
from h5i_tui.model.records import Artifact, Verification
from h5i_tui.model.text import cut
from h5i_tui.store.scratch import commit_tree, open_scratch

_LONGEST_EXCERPT = 20_000
_LONGEST_OUTPUT = 2_000
_ADD_AN_AGENT = "Give the merge an agent: c.merge(parts, integrator=agent)."


class _Tests(NamedTuple):
    verify: list[str]
    isolation: str | None
    sealed_from: Artifact | str | None
    must_pass: bool


async def merge(
    session: Session,
    parts: Sequence[Artifact],
    *,
    integrator: Agent | None,
    verify: Sequence[str] | None,
    task: str | None,
    isolation: str | None = None,
    sealed_from: Artifact | str | None = None,
    must_pass: bool = True,
) -> Artifact:
    """`isolation` and `sealed_from` are the verifier's.

    Without `must_pass`, a result that still fails its tests is returned instead of refused.
    """
    parts = list(parts)
    _check_request(session, parts, integrator, task)
    argv = None if verify is None else verifier.checked_command(verify)
    tests = _Tests(argv, isolation, sealed_from, must_pass) if argv else None

    async def climb(key: str) -> Artifact:
        base = session.state.base
        directory = session.repository.run_directory(session.run)
        with open_scratch(session.repository, base, within=directory) as scratch:
            fusion = Fusion(scratch, base)
            return await _Climb(session, key, fusion, parts, integrator, tests, task).run()

    agent = integrator.id if integrator else None
    inputs = digest_inputs({"parts": parts, "task": task, **(tests._asdict() if tests else {})})
    request = Request(f"merge/{agent}" if agent else "merge", "merge", inputs, agent)
    return await session.steps.perform(request, Artifact, climb)


def _check_request(
    session: Session, parts: list[Artifact], integrator: Agent | None, task: str | None
) -> None:
    if not parts:
        raise BadInput("There are no parts to merge.", remedy="Give at least one artifact.")
    if integrator is not None and not isinstance(integrator, Agent):
        raise BadInput(f"{integrator!r} is not an agent.", remedy="Pass what `hire` returned.")
    if task and integrator is None:
        raise BadInput("A merge with a task needs an agent to do it.", remedy="Pass integrator=.")
    opened = session.repository.open()
    if missing := [part.id for part in parts if part.commit_oid not in opened]:
        raise BadInput(
            f"This repository does not have the commit of {missing[0]}.",
            remedy="Fetch its run with `h5i-tui share pull`.",
        )


@dataclass
class _Climb:
    session: Session
    key: str
    fusion: Fusion
    parts: list[Artifact]
    integrator: Agent | None
    tests: _Tests | None
    task: str | None

    async def run(self) -> Artifact:
        start, failure = await self._fuse(), None
        if not self.fusion.unresolved:
            merged = self._stamp(MACHINE, start, self._summary())
            failure = await self._test(merged, is_final=self.integrator is None)
            if not (self.integrator and (failure or self.task)):
                return merged
        if self.integrator is None:
            raise self._conflicts_remain()
        return await self._integrate(self.integrator, start, failure)

    async def _fuse(self) -> Kept:
        """The first two rungs. The commit may hold conflicts."""
        fusion, scratch = self.fusion, self.fusion.scratch
        by_commit = {part.commit_oid: part for part in self.parts}
        # A part that another was built on adds nothing.
        heads = await to_thread.run_sync(scratch.git, "merge-base", "--independent", *by_commit)
        for commit, part in by_commit.items():
            if commit in heads:
                await to_thread.run_sync(fusion.add, part)
                self._record_files()
        commit = commit_tree(scratch.path, fusion.commit, self._parents, MACHINE)
        return await keep(self.session, scratch.path, commit)

    async def _integrate(self, agent: Agent, start: Kept, failure: Verification | None) -> Artifact:
        """The third rung: one turn for the conflicts, the failing tests and the task together."""
        conflicts = self.fusion.unresolved
        wanted = {part.id: part.commit_oid for one in conflicts.values() for part in one.parts}
        async with agent.desk.sitting(self.key, start=start.commit, edits=True) as sitting:
            sitting.influenced("merge", [part.owner_agent for part in self.parts], self.parts)
            offers = {"base": self.fusion.base, **wanted} if conflicts else {}
            folders = {name: await sitting.offer(name, offers[name], self.parts) for name in offers}
            prompt = briefing(
                self.parts,
                conflicts=conflicts,
                folders=folders,
                failure=failure,
                verify=self.tests.verify if self.tests else None,
                task=self.task,
            )
            summary = await sitting.say("work", prompt)
            store, snapshot = await sitting.seat.snapshot(self._parents, "Merge")
            commit = commit_tree(store, snapshot, self._parents, agent.id)
            kept = await keep(self.session, store, commit)
            leftovers = await to_thread.run_sync(self._account_for, agent.id, kept.tree, failure)
            self._record_files()
            if leftovers:
                raise MergeUnresolved(
                    f"{agent.id} left a conflict, or its markers, in {', '.join(leftovers)}.",
                    remedy=self._retry,
                )
            merged = self._stamp(agent.id, kept, summary)
            await self._test(merged, is_final=True)  # Failing in here keeps the edits as a draft.
        return merged

    def _account_for(self, agent: str, tree: str, failure: Verification | None) -> list[str]:
        """Note what the agent did to each file, and return those that it left in conflict."""
        fusion = self.fusion
        leftovers, conflicts = fusion.leftovers(tree), fusion.unresolved
        changed = fusion.scratch.patches(fusion.commit, tree)
        for path in dict.fromkeys([*conflicts, *changed]):
            earlier = fusion.files.get(path) or Standing("git", "")
            if path in leftovers:
                reason = f"{agent} left the conflict in"
            elif path in conflicts:
                reason = earlier.reason + (
                    "" if path in changed else f"; {agent} left it as it was"
                )
            else:
                reason = f"changed by {agent}" + (" to make the tests pass" if failure else "")
            fusion.files[path] = replace(
                earlier,
                rung="unresolved" if path in leftovers else "agent",
                reason=reason,
                resolution=changed.get(path, ""),
            )
        return leftovers

    async def _test(self, merged: Artifact, *, is_final: bool) -> Verification | None:
        """A failure that an agent's edits could mend."""
        if self.tests is None:
            return None
        # A resume reuses the result, but a retry after a failure tests again.
        failures = self.session.state.steps[self.key].failures
        check = await verifier.verify(
            self.session,
            merged,
            self.tests.verify,
            isolation=self.tests.isolation,
            sealed_from=self.tests.sealed_from,
            label=f"verify/{merged.commit_oid[:12]}" + (f"-{failures + 1}" if failures else ""),
        )
        if check.tests_passed:
            return None
        if self.tests.must_pass and (is_final or not check.could_run):
            raise self._tests_fail(check)
        return check if check.could_run else None

    def _record_files(self) -> None:
        state = self.session.state
        for path, one in self.fusion.files.items():
            event = events.MergeFileSettled(
                key=self.key,
                path=_printable(path),
                rung=one.rung,
                reason=_printable(one.reason),
                conflict=self._excerpt(one.conflict),
                resolution=self._excerpt(one.resolution),
            )
            known = state.merge_files.get((self.key, event.path))
            if not known or _standing_of(known) != _standing_of(event):
                self.session.record(event)

    def _excerpt(self, text: str) -> str:
        return cut(self.session.journal.secrets.redact_text(_printable(text)), _LONGEST_EXCERPT)

    def _stamp(self, owner: str, kept: Kept, summary: str) -> Artifact:
        tasks = dict.fromkeys(part.task for part in self.parts if part.task)
        task = self.task or "\n\n".join(tasks) or None
        merged = stamp(self.session.state, owner, kept, summary=summary, task=task)
        seen = {*merged.influence_artifact_ids, *(part.id for part in self.parts)}
        steered = [*part.human_event_ids for part in (merged, *self.parts)]
        return merged.model_copy(
            update={
                "independent": False,
                "influence_artifact_ids": tuple(sorted(seen)),
                "human_event_ids": tuple(dict.fromkeys(steered)),
            }
        )

    def _summary(self) -> str:
        owners = ", ".join(dict.fromkeys(part.owner_agent for part in self.parts))
        accounts = [f"{part.owner_agent}: {part.summary}" for part in self.parts if part.summary]
        return "\n\n".join([f"Merge the work of {owners}", *accounts])

    def _conflicts_remain(self) -> MergeUnresolved:
        listing = "".join(
            f"\n  {_printable(path)}: {one.reason}" for path, one in self.fusion.unresolved.items()
        )
        return MergeUnresolved(f"These conflicts need judgement:{listing}", remedy=_ADD_AN_AGENT)

    def _tests_fail(self, check: Verification) -> MergeUnresolved:
        if not check.could_run:
            return MergeUnresolved(
                f"The merge could not be tested: {check.failure}",
                remedy="Correct the verify command or the project's setup, and resume.",
            )
        output = check.output[-_LONGEST_OUTPUT:]
        fails = f"`{shlex.join(check.command)}` fails:\n{output}"
        if self.integrator:
            return MergeUnresolved(
                f"After {self.integrator.id}'s turn, {fails}", remedy=self._retry
            )
        return MergeUnresolved(f"The parts merge, but {fails}", remedy=_ADD_AN_AGENT)

    @property
    def _parents(self) -> list[str]:
        return [part.commit_oid for part in self.fusion.parts]

    @property
    def _retry(self) -> str:
        retry = shlex.join(["h5i-tui", "retry", self.session.run, self.key])
        return f"Its edits are kept. `{retry}` gives it another turn."


def _standing_of(event: events.MergeFileSettled) -> tuple[str, ...]:
    return event.rung, event.reason, event.conflict, event.resolution


def _printable(text: str) -> str:
    """Git's paths and contents need not be UTF-8, but the journal must be."""
    return text.encode(errors="surrogateescape").decode(errors="replace")
