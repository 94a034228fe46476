"""A judge's ballots: what makes them valid, and the rules that turn them into a verdict."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import Any, NamedTuple, Self

from h5i_tui.model.records import Artifact, Run, Verdict
from h5i_tui.policy import REJECTED, describe_result, newest_verifications, passed

TOP_SCORE = 10


@dataclass(frozen=True)
class Ballot:
    artifact_id: str
    score: float
    rationale: str
    cited_ids: tuple[str, ...] = ()

    @classmethod
    def from_value(cls, value: Any) -> Self:
        if not isinstance(value, Mapping) or "artifact_id" not in value:
            raise ValueError('each ballot must be an object with an "artifact_id"')
        name, cited = str(value["artifact_id"]), value.get("cited_ids") or []
        if not isinstance(cited, list | tuple):
            raise ValueError(f'"cited_ids" on the ballot for {name} must be a list of ids')
        try:
            score = float(str(value.get("score")))
        except ValueError:
            raise ValueError(f"the score for {name} must be a number from 0 to 10") from None
        rationale = str(value.get("rationale", ""))
        return cls(
            name, int(score) if score.is_integer() else score, rationale, (*map(str, cited),)
        )


type Aggregate = Callable[[Sequence[Ballot], int, Run], Verdict]
"""(every ballot, the number of judges seated, the run) -> the verdict."""


def read_card(value: Any, valid_ids: Collection[str], candidates: Sequence[str]) -> list[Ballot]:
    """One judge's reply. The `ValueError` names every offence, for the judge to read."""
    listed = value.get("ballots") if isinstance(value, Mapping) else value
    if not isinstance(listed, list):
        raise ValueError('the reply must be an object with a list of "ballots"')
    card = [Ballot.from_value(one) for one in listed]
    if offences := [*_offences(card, valid_ids, candidates)]:
        raise ValueError("; ".join(offences))
    return card


def _offences(
    card: list[Ballot], valid_ids: Collection[str], candidates: Sequence[str]
) -> Iterator[str]:
    times = Counter(ballot.artifact_id for ballot in card)
    yield from (f"the candidate {name} was skipped" for name in candidates if not times[name])
    yield from (f"{name} was scored {count} times" for name, count in times.items() if count > 1)
    for ballot in card:
        name = ballot.artifact_id
        if name not in candidates:
            yield f"{name!r} is not a candidate"
        if not 0 <= ballot.score <= TOP_SCORE:
            yield f"the score {ballot.score} for {name} is outside 0 to {TOP_SCORE}"
        if not ballot.cited_ids:
            yield f"the ballot for {name} cites nothing"
        for cited in ballot.cited_ids:
            if cited not in valid_ids:
                yield f"the ballot for {name} cites the unknown id {cited!r}"


class _Tally(NamedTuple):
    merit: tuple[float, ...]
    """More is better."""
    remark: str
    eligible: bool = True


def mean_score_verdict(ballots: Sequence[Ballot], n_judges: int, run: Run) -> Verdict:
    """The highest mean wins."""
    return _decide("mean-score", _mean, ballots, n_judges, run)


def median_score_verdict(ballots: Sequence[Ballot], n_judges: int, run: Run) -> Verdict:
    """The highest median wins, so one judge far from the rest decides nothing."""

    def tally(scores: list[float]) -> _Tally:
        return _Tally((median(scores),), f"median score {median(scores):.1f}/10")

    return _decide("median-score", tally, ballots, n_judges, run)


def quorum_verdict(
    ballots: Sequence[Ballot],
    n_judges: int,
    run: Run,
    *,
    pass_mark: float = 6,
    quorum: int | None = None,
) -> Verdict:
    """The most scores of `pass_mark` or more win, given a `quorum` (by default, a majority)."""
    needed = n_judges // 2 + 1 if quorum is None else quorum

    def tally(scores: list[float]) -> _Tally:
        backers = sum(score >= pass_mark for score in scores)
        remark = f"{backers} of {n_judges} judges gave it {pass_mark:g} or more; {needed} needed"
        return _Tally((backers, fmean(scores)), remark, eligible=backers >= needed)

    return _decide("quorum", tally, ballots, n_judges, run)


def veto_verdict(
    ballots: Sequence[Ballot], n_judges: int, run: Run, *, at_or_below: float = 2
) -> Verdict:
    """The highest mean wins, of the candidates that every judge has let through."""

    def tally(scores: list[float]) -> _Tally:
        if min(scores) <= at_or_below:
            objection = f"vetoed by a score of {min(scores):g}"
        elif len(scores) < n_judges:
            objection = f"only {len(scores)} of {n_judges} judges had their say"
        else:
            return _mean(scores)
        return _mean(scores)._replace(remark=objection, eligible=False)

    return _decide("veto", tally, ballots, n_judges, run)


def smaller_diff(candidate: Artifact, other_id: str, candidates: Sequence[Artifact]) -> bool:
    """Whether `candidate` wins a tie with the one named."""
    return any(other.id == other_id and _size(candidate) < _size(other) for other in candidates)


def _size(artifact: Artifact) -> tuple[int, int, str]:
    return artifact.files_changed, artifact.insertions, artifact.id


def _mean(scores: list[float]) -> _Tally:
    return _Tally((fmean(scores),), f"mean score {fmean(scores):.1f}/10")


def _decide(
    rule: str,
    tally: Callable[[list[float]], _Tally],
    ballots: Sequence[Ballot],
    n_judges: int,
    run: Run,
) -> Verdict:
    """Ties go to the smaller diff. Opinion is not a test, so the verdict never applies itself."""
    checks = newest_verifications(run)
    tallies = {}
    for candidate in sorted(run.submissions, key=_size):
        if scores := [ballot.score for ballot in ballots if ballot.artifact_id == candidate.id]:
            counted = tally(scores)
            if candidate.tree_oid in run.rejected_trees:
                counted = counted._replace(remark=REJECTED, eligible=False)
            elif (check := checks.get(candidate.id)) and not passed(check):
                counted = counted._replace(remark=f"{counted.remark}, but {describe_result(check)}")
            tallies[candidate.id] = counted
    ranking = sorted(
        tallies, key=lambda name: (tallies[name].eligible, tallies[name].merit), reverse=True
    )
    winner = next((name for name in ranking if tallies[name].eligible), None)
    headline = f"{winner} won the panel" if winner else "no candidate satisfied the panel"
    return Verdict(
        method=f"panel:{rule}({n_judges} judges)",
        decided_by="judge-panel",
        selected_submission=winner,
        reasons=(headline, *(f"{name}: {tallies[name].remark}" for name in ranking)),
        ranking=tuple(ranking),
        remarks={name: tallies[name].remark for name in ranking},
    )
