"""What each tab says about a candidate."""

import shlex
from collections.abc import Iterator, Sequence

from rich.text import Text

from h5i_tui.control import standings
from h5i_tui.control.attention import Concern
from h5i_tui.control.standings import Standing
from h5i_tui.model import format as fmt
from h5i_tui.model import outcome
from h5i_tui.model.state import RunState
from h5i_tui.ui import look, words
from h5i_tui.ui.concerns import concern_lines
from h5i_tui.ui.feed import Feed
from h5i_tui.ui.prose import Fact, indented, section
from h5i_tui.ui.run.overview import landing_lines


def summary(feed: Feed, one: Standing, concerns: Sequence[Concern] | None) -> Iterator[Text]:
    state, artifact = feed.state, one.artifact
    yield Fact(
        "work of", look.label(one.name, look.STRONG), one.size, look.label(artifact.id, look.MUTED)
    )
    if seat := state.agents.get(artifact.owner_agent):
        spend = state.spend_by_agent.get(seat.agent_id)
        yield Fact(
            "agent",
            look.label(words.runtime(seat)),
            look.label(fmt.confinement(seat)),
            fmt.cost(spend) if spend else "",
        )
    check = one.verifications[-1] if one.verifications else None
    yield Fact(
        "tests", look.tests(one.tests), look.label(shlex.join(check.command) if check else "")
    )
    if one.remark:
        yield Fact("standing", look.label(one.remark, limit=2000))
    yield from concern_lines(concerns)
    yield from section("Landed", landing_lines(feed, one.landed) if one.landed else ())
    yield from section("Its author says", look.lines(artifact.summary or ""))
    shown = [look.label(line, limit=2000) for line in standings.influences(state, artifact)]
    alone = "Its author was shown no rival's work." if artifact.independent else ""
    yield from section("Influence", [*([Text(alone)] if alone else []), *shown])
    if verdict := state.verdict:
        # What it says of each candidate is in that one's row and summary.
        told = {f"{name}: {remark}" for name, remark in verdict.remarks.items()}
        reasons = [*look.lines(one) for one in verdict.reasons if one not in told]
        yield from section(
            "Verdict",
            [*reasons, look.label(f"{verdict.method}, by {verdict.decided_by}", look.MUTED)],
        )


def reviews(_: RunState, one: Standing) -> Iterator[Text]:
    for review in one.reviews:
        mark, style = ("✓", look.GOOD) if review.approved else ("!", look.ATTENTION)
        yield look.label(f"{mark} {outcome.review_line(review)}", f"bold {style}")
        yield from (*indented(look.lines(review.body)), Text())


def tests(_: RunState, one: Standing) -> Iterator[Text]:
    for check in reversed(one.verifications):
        yield look.joined(
            look.tests(outcome.tests_word(check)),
            look.label(shlex.join(check.command), look.STRONG),
            f"exit {check.exit_code}" if check.exit_code else "",
            look.label(
                "unconfined" if check.isolation == "workspace" else check.isolation, look.MUTED
            ),
            look.label(
                f"tests sealed from {check.sealed_from}" if check.sealed else "", look.MUTED
            ),
        )
        yield from indented(look.lines(check.failure, look.BAD)) if check.failure else ()
        yield from (*indented(look.lines(check.output, colour=True)), Text())


def ballots(state: RunState, one: Standing) -> Iterator[Text]:
    names = standings.candidate_names(state)
    for ballot in one.ballots:
        bar = ("━" * round(min(ballot.score, 10))).ljust(10, "·")
        score = Text(f"{bar} {ballot.score:g}/10", look.ACTIVE)
        yield look.joined(score, look.label(ballot.judge, look.STRONG), by="  ")
        yield from indented(look.lines(ballot.rationale))
        for cited in ballot.cited_ids:
            yield from indented(
                [look.label(f"↳ cites {standings.citation(state, names, cited)}", look.MUTED)]
            )
        yield Text()


def debates(state: RunState) -> Iterator[Text]:
    styles = look.agent_styles(state.agents)
    for debate in standings.debates(state):
        yield from look.lines(debate.question, look.STRONG)
        if debate.winner:
            by = f", says {debate.moderator}" if debate.moderator else ""
            yield look.label(f"★ {debate.winner} wins{by}", f"bold {look.ATTENTION}")
            yield from indented(look.lines(debate.rationale or ""))
        for turn in debate.transcript:
            yield from (Text(), look.label(turn.agent, f"bold {styles.get(turn.agent, '')}"))
            yield from indented(look.lines(turn.argument))
        yield Text()
