"""Agents whose work adds up to one result: a pipeline, a merge, and map then reduce."""

from collections.abc import Sequence
from dataclasses import dataclass

from h5i_tui.model.records import Artifact, Verification
from h5i_tui.patterns.together import PatternMisuse, give_up, side_by_side
from h5i_tui.policy import newest_verifications
lazy from h5i_tui import Agent, Conductor


@dataclass
class IntegrateOutcome:
    merged: Artifact
    verification: Verification | None


@dataclass
class MapReduceOutcome:
    parts: list[Artifact]
    """Grouped by agent, in the order in which the agents first appear."""
    merged: Artifact | None


async def pipeline(c: Conductor, stages: Sequence[tuple[Agent, str]]) -> list[Artifact]:
    """Each stage starts from the files of the one before, so the last artifact holds them all."""
    if not stages:
        raise PatternMisuse(
            "A pipeline needs at least one stage.", remedy="Give (agent, task) pairs."
        )
    (first, task), *later = stages
    artifacts = [await first.work(task)]
    await c.freeze()
    for agent, task in later:
        artifacts.append(await agent.work(task, start=artifacts[-1], materials=artifacts[-1:]))
    return artifacts


async def integrate(
    c: Conductor,
    task: str | None,
    parts: Sequence[Artifact],
    integrator: Agent,
    *,
    verify: Sequence[str] | None = None,
    isolation: str | None = None,
    sealed_from: Artifact | str | None = None,
) -> IntegrateOutcome:
    """Merge on the ladder. The integrator gets one turn for `task`, conflicts and failing tests.

    Tests that still fail after it are no error: see the outcome's `verification`.
    """
    if not parts:
        raise PatternMisuse(
            "There are no parts to integrate.", remedy="Give at least one artifact."
        )
    await c.freeze()
    merged = await c.merge(
        parts,
        integrator=integrator,
        task=task,
        verify=verify,
        isolation=isolation,
        sealed_from=sealed_from,
        must_pass=False,
    )
    if verify is None:
        return IntegrateOutcome(merged, None)
    return IntegrateOutcome(merged, newest_verifications(await c.status())[merged.id])


async def map_reduce(
    c: Conductor,
    assignments: Sequence[tuple[Agent, str]],
    *,
    reduce: tuple[Agent, str | None] | None = None,
) -> MapReduceOutcome:
    """Agents work side by side, each on its own assignments in turn; `reduce` merges the parts.

    A whole with a part missing is no result. So a failure is raised, once the others have finished.
    """
    if not assignments:
        raise PatternMisuse("There are no assignments to map.", remedy="Give (agent, task) pairs.")

    async def in_turn(name: str) -> list[Artifact]:
        return [await agent.work(task) for agent, task in assignments if agent.id == name]

    names = dict.fromkeys(agent.id for agent, _ in assignments)
    done, failures = await side_by_side({name: in_turn(name) for name in names})
    if failures:
        give_up("Parts of the work are missing", failures)
    parts = [*group for group in done.values()]
    if reduce is None:
        await c.freeze()
        return MapReduceOutcome(parts, None)
    integrator, task = reduce
    return MapReduceOutcome(parts, (await integrate(c, task, parts, integrator)).merged)
