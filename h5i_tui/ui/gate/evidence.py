"""All that a person should know before they answer, as lines of text."""

import shlex
from collections.abc import Iterator, Sequence

from rich.text import Text

from h5i_tui.control import standings
from h5i_tui.control.attention import Concern
from h5i_tui.model import format as fmt
from h5i_tui.model import outcome
from h5i_tui.model.events import Commented, GateAnswered, GateOpened, MessageSent
from h5i_tui.model.records import Artifact, Review
from h5i_tui.model.state import RunState
from h5i_tui.model.steps import Gate
from h5i_tui.ui import look
from h5i_tui.ui.concerns import concern_lines
from h5i_tui.ui.feed import Feed
from h5i_tui.ui.prose import NAME_WIDTH, Fact, indented
from h5i_tui.ui.words import delivery

_SHORT_QUESTION = 5
_REVIEWS_SPELLED, _REVIEWERS_NAMED = 2, 4


def target(state: RunState) -> str | None:
    """The branch that an approved candidate lands on: a job's own, else the one it began on.

    A job keeps to the branch that an earlier approval named.
    """
    job = ((state.worker and state.worker.recipe) or {}).get("job")
    if isinstance(job, dict):
        approvals = (gate.answer for gate in state.gates.values() if gate.state == "approved")
        named = [job.get("branch"), *(one.branch for one in approvals if one)]
        if branch := next(filter(None, reversed(named)), None):
            return str(branch)
    return state.created.branch if state.created else None


def evidence(
    feed: Feed, shown: GateOpened, concerns: Sequence[Concern] | None, message: str
) -> list[Text]:
    """A long question comes after the facts, which it would push out of sight."""
    state, question = feed.state, look.lines(shown.question)
    artifact = state.submissions.get(shown.artifact or "")
    is_long = len(question) > _SHORT_QUESTION
    lines = [*_answers(feed, shown), look.label(question[0].plain, look.STRONG, 4000)]
    if is_long:
        lines.append(Text(f"All {len(question):,} lines of the question are below.", look.MUTED))
    else:
        lines += filter(None, question[1:])
    lines += [
        *_stakes(state, shown, artifact),
        *concern_lines(concerns),
        *_about(state, shown, artifact),
    ]
    lines += [Fact("commit", look.label(message.partition("\n")[0]))] if message else []
    lines += _comments(state, shown)
    if is_long:
        lines += [Text(), *question]
    if artifact and artifact.summary:
        first, *rest = look.lines(artifact.summary)
        said = Text.assemble(look.label(artifact.owner_agent, look.ACCENT), ": ", first)
        lines += [*[Text()] * is_long, Fact("summary", said), *indented(rest, NAME_WIDTH)]
    return lines


def _stakes(state: RunState, shown: GateOpened, artifact: Artifact | None) -> Iterator[Text]:
    if shown.to:
        yield Fact("for", look.label(shown.to))
    if shown.tree:
        tree = Text(f"tree {fmt.short_id(shown.tree)}", look.ACTIVE)
        yield Fact(
            "lands",
            Text.assemble(tree, " on ", look.label(target(state) or "a new branch", look.STRONG)),
        )
        if earlier := [one for one in state.applied if one.submission_id != shown.artifact]:
            commit = fmt.short_id(earlier[-1].target_commit_oid)
            yield Fact("earlier", f"{commit} has landed; this diff is from the run's start")
    if artifact:
        yield from _tests(state, artifact)
        yield from _unheard(state, artifact.owner_agent)


def _unheard(state: RunState, author: str) -> Iterator[Text]:
    """A message that waits for the next turn has had no effect on the work."""
    for message in state.commands_of(MessageSent):
        if message.agent == author and state.delivery(message) != "delivered":
            yield look.label(f"! {author} has not been told: {message.text}", look.ATTENTION)


def _about(state: RunState, shown: GateOpened, artifact: Artifact | None) -> Iterator[Text]:
    if artifact:
        name = standings.candidate_names(state)[artifact.id]
        size = outcome.size(artifact)
        seat = state.agents.get(artifact.owner_agent)
        remarks = fmt.confinement(seat) if seat else "", shown.binding
        yield Fact(
            "work of", look.label(name), size, *(look.label(one, look.MUTED) for one in remarks)
        )
        reviews = [
            one
            for one in state.reviews.values()
            if artifact.id in one.referenced_artifacts and one.reviewer != one.target
        ]
        if reviews:
            yield Fact("reviews", *_opinions(reviews))
    yield Fact(
        "cost",
        f"{fmt.cost(state.spend)} so far",
        f"{fmt.tokens(state.spend)} tokens",
        fmt.age(state.seconds),
    )


def _opinions(reviews: Sequence[Review]) -> Iterator[Text]:
    """Objections first. Of many reviewers, the number and the first few names."""
    for approved, verb, style in (
        (False, "ask for changes", look.ATTENTION),
        (True, "approve", look.GOOD),
    ):
        side = [one for one in reviews if one.approved == approved]
        if len(side) <= _REVIEWS_SPELLED:
            yield from (look.label(outcome.review_line(one), style) for one in side)
        else:
            names = fmt.listed([*dict.fromkeys(one.reviewer for one in side)], _REVIEWERS_NAMED)
            yield look.label(f"{len(side)} {verb}: {names}", style)


def _tests(state: RunState, artifact: Artifact) -> Iterator[Text]:
    check, before = state.verification_of(artifact), standings.baseline(state)
    yield Fact(
        "tests",
        Text.assemble(look.tests(outcome.tests_word(check)), " on this tree"),
        look.label(shlex.join(check.command) if check else "", limit=80),
        "sealed" if check and check.sealed else "",
        look.label(f"{outcome.tests_word(before)} on the base" if before else "", look.MUTED),
    )


def _answers(feed: Feed, shown: GateOpened) -> Iterator[Text]:
    """What has become of the gate since it was asked."""
    gate = feed.state.gates.get(shown.key)
    if gate is None:
        return
    lines = []
    if not asks_the_same(gate, shown):
        lines.append(Text("! This gate has changed since you opened it.", f"bold {look.BAD}"))
    elif gate.state == "withdrawn":
        lines.append(Text("○ This question was withdrawn. It needs no answer.", look.ATTENTION))
    for answer in feed.state.commands_of(GateAnswered):
        if answer.key == shown.key and answer.tree == shown.tree:
            lines.append(_answer(feed, gate, answer))
            lines += indented(look.lines(answer.note)) if answer.note else []
    yield from [*lines, Text()] if lines else ()


def _answer(feed: Feed, gate: Gate, answer: GateAnswered) -> Text:
    words = standings.answer_line(gate, answer)
    if answer != gate.answer:
        taken = feed.state.taken.get(answer.id)
        return look.joined(
            look.label(f"○ {words}", look.MUTED), look.label(taken.refused if taken else "")
        )
    mark, style = look.STATES[gate.state]
    return look.joined(look.label(f"{mark} {words}", f"bold {style}"), delivery(feed, answer))


def _comments(state: RunState, shown: GateOpened) -> Iterator[Text]:
    for comment in state.commands_of(Commented):
        if comment.key in (None, shown.key):
            first, *rest = look.lines(comment.text)
            yield Fact("comment", Text.assemble(look.label(comment.by, look.ACCENT), ": ", first))
            yield from indented(rest, NAME_WIDTH)


def asks_the_same(gate: Gate, shown: GateOpened) -> bool:
    now = gate.opened
    return (now.tree, now.question, now.choices) == (shown.tree, shown.question, shown.choices)
