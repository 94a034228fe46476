"""Where each candidate stands and why: its tests, reviews, ballots and influences."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from pydantic import BaseModel, FiniteFloat, ValidationError

from h5i_tui.model.events import GateAnswered
from h5i_tui.model.outcome import size, tests_word
from h5i_tui.model.records import ApplyResult, Artifact, Review, Verification
from h5i_tui.model.state import RunState
from h5i_tui.model.steps import Gate


class Ballot(BaseModel, frozen=True, defer_build=True):
    judge: str = ""
    artifact_id: str
    score: FiniteFloat
    rationale: str = ""
    cited_ids: tuple[str, ...] = ()


class Argument(BaseModel, frozen=True, defer_build=True):
    agent: str
    argument: str


class Debate(BaseModel, frozen=True, defer_build=True):
    question: str
    transcript: tuple[Argument, ...] = ()
    moderator: str | None = None
    winner: str | None = None
    rationale: str | None = None


@dataclass(frozen=True)
class Standing:
    artifact: Artifact
    name: str
    """Its author, numbered where they submitted more than once."""
    rank: int | None
    """None where the verdict gives it no place."""
    selected: bool
    superseded: bool
    rejected: bool
    landed: ApplyResult | None
    remark: str
    verifications: list[Verification]
    """Of exactly this tree, oldest first."""
    reviews: list[Review]
    ballots: list[Ballot]

    @property
    def tests(self) -> str:
        return tests_word(self.verifications[-1] if self.verifications else None)

    @property
    def size(self) -> str:
        return size(self.artifact)

    @property
    def score(self) -> float | None:
        return fmean(ballot.score for ballot in self.ballots) if self.ballots else None

    @property
    def status(self) -> str:
        if self.landed:
            return "landed"
        if self.rejected:
            return "rejected"
        return "winner" if self.selected else "superseded" if self.superseded else ""


def answer_line(gate: Gate, answer: GateAnswered) -> str:
    """Who decided what, and whether that is the answer that counts."""
    verb = "approved" if answer.approved else "rejected"
    line = f"{answer.by} {f'chose {answer.choice!r} at' if answer.choice else verb} {gate.key}"
    line += f" to the branch {answer.branch}" if answer.branch else ""
    if answer == gate.answer:
        return line
    return f"{line} ({'too late' if answer in gate.too_late else 'not accepted'})"


def outcome_of(state: RunState) -> Artifact | None:
    """The candidate that landed, else the verdict's selection, else the latest."""
    landed = state.submissions.get(state.applied[-1].submission_id) if state.applied else None
    return landed or state.selection() or state.latest_submission()


def baseline(state: RunState) -> Verification | None:
    """How the tests did before any agent began, where the score tried them."""
    return next(_readable(Verification, [state.published.get("baseline")]), None)


def candidate_names(state: RunState) -> dict[str, str]:
    """Submission id -> a name that people can say: "codex", or "codex v2"."""
    by_author = defaultdict(list)
    for artifact in state.submissions.values():
        by_author[artifact.owner_agent].append(artifact.id)
    return {
        name: f"{author} v{number}" if len(names) > 1 else author
        for author, names in by_author.items()
        for number, name in enumerate(names, 1)
    }


def standings(state: RunState) -> list[Standing]:
    """Best first. Past the verdict's own ranking: current before superseded, green before red."""
    selection, verdict = state.selection(), state.verdict
    ranked = dict.fromkeys(
        [*([selection.id] if selection else []), *(verdict.ranking if verdict else ())]
    )
    ranks = {name: rank for rank, name in enumerate(ranked, 1)}
    latest = {artifact.owner_agent: artifact for artifact in state.submissions.values()}
    landed = {result.submission_id: result for result in state.applied}
    names, decisions = candidate_names(state), state.decisions()
    checks, reviews, cast = _checks_by_tree(state), _reviews_by_candidate(state), defaultdict(list)
    for ballot in ballots(state):
        cast[ballot.artifact_id].append(ballot)
    found = [
        Standing(
            artifact,
            names[name],
            ranks.get(name),
            selected=artifact is selection,
            superseded=artifact is not latest[artifact.owner_agent],
            rejected=artifact.tree_oid in decisions and not decisions[artifact.tree_oid].approved,
            landed=landed.get(name),
            remark=verdict.remarks.get(name, "") if verdict else "",
            verifications=checks[artifact.tree_oid],
            reviews=reviews[name],
            ballots=cast[name],
        )
        for name, artifact in state.submissions.items()
    ]
    last = len(ranks) + 1
    return sorted(found, key=lambda one: (one.rank or last, one.superseded, one.tests != "passed"))


def _checks_by_tree(state: RunState) -> dict[str, list[Verification]]:
    found = defaultdict(list)
    for check in state.verifications.values():
        tested = state.submissions.get(check.submission_id)
        found[tested.tree_oid if tested else check.tree_oid or ""].append(check)
    return found


def _reviews_by_candidate(state: RunState) -> dict[str, list[Review]]:
    found = defaultdict(list)
    for review in state.reviews.values():
        for name in review.referenced_artifacts:
            found[name].append(review)
    return found


def ballots(state: RunState) -> list[Ballot]:
    cards = [card for card in _published(state, "ballots") if isinstance(card, list)]
    return [*_readable(Ballot, card) for card in cards]


def debates(state: RunState) -> list[Debate]:
    return list(_readable(Debate, _published(state, "debate")))


def _published(state: RunState, kind: str) -> list[Any]:
    return [value for name, value in state.published.items() if name.startswith(kind)]


def _readable[Model: BaseModel](model: type[Model], values: list[Any]) -> Iterator[Model]:
    """Any score may publish under these names, so what has another shape is passed over."""
    for value in values:
        with suppress(ValidationError):
            yield model.model_validate(value)


def citation(state: RunState, names: dict[str, str], cited: str) -> str:
    """What a ballot's citation points at, in words."""
    if check := state.verifications.get(cited):
        return f"tests of {names.get(check.submission_id, check.owner_agent)} ({tests_word(check)})"
    return f"diff of {names[cited]}" if cited in names else cited


_SHOWN = {
    "materials": "was given the work of",
    "start": "started from the work of",
    "reviewing": "reviewed the work of",
    "review": "was reviewed by",
    "merge": "merged the work of",
}


def influences(state: RunState, artifact: Artifact) -> list[str]:
    """What had reached its author from others by the time it was submitted."""
    own = set(artifact.influence_event_ids)
    found = [
        f"{event.agent} {_SHOWN[event.via]} {', '.join(event.sources)} ({event.key})"
        for event in state.influences
        if event.id in own
    ]
    for command in state.commands:
        if command.id in artifact.human_event_ids:
            words = getattr(command, "text", None)
            found.append(f"{command.by} said: {words}" if words else f"{command.by} opened a shell")
    return found
