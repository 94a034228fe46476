"""Rivals on one task: the ensemble, the arena, and the parts that they are made of."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import permutations

from h5i_tui.errors import StepCancelled
from h5i_tui.model.records import Artifact, CompareRow, Review, Verdict, Verification
from h5i_tui.patterns.together import (
    Failures,
    PatternMisuse,
    require_team,
    say_who_failed,
    side_by_side,
    with_the_rest,
)
from h5i_tui.policy import Policy, tests_then_smallest_diff
lazy from h5i_tui import Agent, Conductor


@dataclass
class ReviewCycleOutcome:
    reviews: list[Review]
    artifacts: dict[str, Artifact]
    """Each agent's latest, by its id."""
    revised: tuple[str, ...]
    failures: Failures = field(default_factory=dict)


@dataclass
class EnsembleOutcome:
    artifacts: list[Artifact]
    """Each agent's latest, in the order of their ids."""
    reviews: list[Review]
    verdict: Verdict | None
    rounds_run: int
    failures: Failures = field(default_factory=dict)


@dataclass
class ArenaOutcome:
    artifacts: list[Artifact]
    rows: list[CompareRow]
    verdict: Verdict | None
    failures: Failures = field(default_factory=dict)


def approves(review: Review) -> bool:
    return review.approved


async def ensemble(
    c: Conductor,
    task: str,
    agents: Sequence[Agent],
    *,
    rounds: int = 1,
    verify: Sequence[str] | None = None,
    isolation: str | None = None,
    sealed_from: Artifact | str | None = None,
    judge: Policy | None = None,
    approve: Callable[[Review], bool] = approves,
) -> EnsembleOutcome:
    """Independent attempts, up to `rounds` of mutual review and revision, then a verdict."""
    require_team("An ensemble", agents, least=2)
    if rounds < 0:
        raise PatternMisuse(f"An ensemble cannot have {rounds} rounds.", remedy="Give 0 or more.")
    latest, failures = await _attempts(c, task, agents, verify)
    reviews: list[Review] = []
    rounds_run = 0
    while rounds_run < rounds and len(latest) > 1:
        rounds_run += 1
        cycle = await review_cycle(agents, latest, approve=approve)
        await say_who_failed(c, cycle.failures)
        latest, reviews, failures = (
            cycle.artifacts,
            reviews + cycle.reviews,
            failures | cycle.failures,
        )
        if not cycle.revised:
            break
    verdict = await verify_and_judge(
        c,
        [*latest.values()],
        verify=verify,
        isolation=isolation,
        sealed_from=sealed_from,
        judge=judge,
    )
    artifacts = [latest[name] for name in sorted(latest)]
    return EnsembleOutcome(artifacts, reviews, verdict, rounds_run, failures)


async def arena(
    c: Conductor,
    task: str,
    agents: Sequence[Agent],
    *,
    verify: Sequence[str] | None = None,
    isolation: str | None = None,
    sealed_from: Artifact | str | None = None,
    judge: Policy | None = None,
) -> ArenaOutcome:
    """Independent attempts and a verdict. No agent sees another's work."""
    require_team("An arena", agents, least=2)
    attempts, failures = await _attempts(c, task, agents, verify)
    artifacts = [*attempts.values()]
    verdict = await verify_and_judge(
        c, artifacts, verify=verify, isolation=isolation, sealed_from=sealed_from, judge=judge
    )
    return ArenaOutcome(artifacts, await c.compare(), verdict, failures)


async def _attempts(
    c: Conductor, task: str, agents: Sequence[Agent], verify: Sequence[str] | None
) -> tuple[dict[str, Artifact], Failures]:
    if isinstance(verify, str):  # Found by `verify` itself, it would cost every agent a turn.
        raise PatternMisuse(
            f"verify takes a list of words, not the string {verify!r}.",
            remedy=f"Write verify={verify.split()}.",
        )
    turns = {agent.id: agent.work(task, expect_independent=True) for agent in agents}
    outcome = await with_the_rest(c, turns)
    await c.freeze()
    return outcome


async def review_cycle(
    agents: Sequence[Agent],
    latest: Mapping[str, Artifact],
    *,
    approve: Callable[[Review], bool] = approves,
) -> ReviewCycleOutcome:
    """Every author reviews every other, then each whom somebody did not approve revises once.

    A review that fails is left out, and an author whose revision fails keeps its candidate.
    """
    authors = [agent for agent in agents if agent.id in latest]
    reviews, failed_reviews = await side_by_side(
        {
            f"{reviewer.id}'s review of {author.id}": reviewer.review(latest[author.id])
            for reviewer, author in permutations(authors, 2)
        }
    )
    feedback = {}
    for author in authors:
        name = latest[author.id].id
        received = [review for review in reviews.values() if name in review.referenced_artifacts]
        if not all(map(approve, received)):
            feedback[author] = merge_reviews(received, latest[author.id])
    revised, failed = await side_by_side(
        {author.id: author.revise(latest[author.id], review) for author, review in feedback.items()}
    )
    failures = failed_reviews | {f"{name}'s revision": error for name, error in failed.items()}
    return ReviewCycleOutcome([*reviews.values()], {**latest, **revised}, tuple(revised), failures)


def merge_reviews(received: Sequence[Review], target: Artifact) -> Review:
    """Several reviews as one, so that answering them all takes one turn."""
    if not received:
        raise PatternMisuse("There are no reviews to merge.", remedy="Give at least one.")
    return Review(
        reviewer="+".join(review.reviewer for review in received),
        target=target.owner_agent,
        round=received[0].round,
        body="\n\n".join(f"[{review.reviewer}]\n{review.body}" for review in received),
        referenced_artifacts=(target.id,),
    )


async def verify_and_judge(
    c: Conductor,
    artifacts: Sequence[Artifact],
    *,
    verify: Sequence[str] | None = None,
    isolation: str | None = None,
    sealed_from: Artifact | str | None = None,
    judge: Policy | None = None,
) -> Verdict | None:
    """Test each with the one command, then decide. With no command and no policy: no verdict."""
    if verify is None:
        return await c.judge(judge) if judge else None
    await verify_each(c, artifacts, verify, isolation=isolation, sealed_from=sealed_from)
    return await c.judge(judge or tests_then_smallest_diff)


async def verify_each(
    c: Conductor,
    artifacts: Sequence[Artifact],
    command: Sequence[str],
    *,
    isolation: str | None = None,
    sealed_from: Artifact | str | None = None,
) -> list[Verification]:
    """One at a time, since test suites that share a machine fight over its ports and its time."""
    checks = []
    for artifact in artifacts:
        try:
            checks.append(
                await c.verify(artifact, command, isolation=isolation, sealed_from=sealed_from)
            )
        except StepCancelled as cancelled:
            await say_who_failed(c, {f"the tests of {artifact.id}": cancelled})
    return checks
