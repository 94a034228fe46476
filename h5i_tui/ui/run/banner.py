"""The lines under the headline: why the run is not simply running, and the key that moves it on."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.text import Text

from h5i_tui.model import format as fmt
from h5i_tui.model import outcome
from h5i_tui.model.text import as_text
from h5i_tui.ui import look
from h5i_tui.ui.feed import LIVE, Feed
from h5i_tui.ui.keys import Hint, key_button
from h5i_tui.ui.prose import wrap
from h5i_tui.ui.run.spending import limit_hit, used_of_limit

_MOST_ROWS = 2
_READ, _RESUME, _RAISE = ("o", "read"), ("p", "resume"), ("b", "raise it")


class News(NamedTuple):
    text: str = ""
    style: str = look.ATTENTION
    steering: Sequence[Hint] = ()
    """Keys that a read-only cockpit lacks."""
    reading: Sequence[Hint] = ()


def banner(feed: Feed, width: int, *, gate_is_hidden: bool) -> list[Text]:
    rows = []
    if gate_is_hidden and (gates := feed.state.open_gates()):
        question = look.label(f"◆ {gates[0].question}", f"bold {look.ATTENTION}")
        rows.append(look.spread(question, key_button("a", "review"), width))
    if doubt := next(iter(doubts(feed)), None):
        rows.append(look.spread(look.label(f"! {doubt}", look.BAD), key_button(*_READ), width))
    return [*rows, *_news_rows(feed, width, 1 if rows else _MOST_ROWS)]


def doubts(feed: Feed) -> list[str]:
    """Where the run is not what somebody takes it to be."""
    state = feed.state
    return [
        *(f"Part of the journal is unreadable: {place}" for place in feed.moment.damage),
        *(
            f"{late.by} {'approved' if late.approved else 'rejected'} {gate.key} too late: "
            f"it was {gate.state} by {gate.answer.by}."
            for gate in state.gates.values()
            for late in gate.too_late
            if gate.answer and late.approved != gate.answer.approved
        ),
        *(
            f"Two clones drove this run apart. One side's steps are in the run {fork.fork}."
            for fork in state.forks
        ),
    ]


def _news_rows(feed: Feed, width: int, most: int) -> list[Text]:
    """The keys stay together, at the end of the last row. What is cut is on the overview."""
    news = _news(feed)
    if not news.text:
        return []
    hints = [*(() if feed.readonly else news.steering), *news.reading]
    rows = list(wrap(look.label(news.text, news.style, limit=width * (most + 1)), width))
    keys = look.joined(*(key_button(*hint) for hint in hints), by="  ")
    if len(rows) <= most and (line := look.joined(rows[-1], keys, by="  ")).cell_len <= width:
        return [*rows[:-1], line]
    if len(rows) < most:
        return [*rows, keys]
    if _READ not in hints and not feed.error:
        keys = look.joined(keys, key_button(*_READ), by="  ")
    return [*rows[: most - 1], look.spread(Text().join(rows[most - 1 :]), keys, width)]


def _news(feed: Feed) -> News:
    state, status = feed.state, feed.status
    if feed.error:
        return News(f"{feed.error} {feed.error.remedy}", look.BAD, reading=[("esc", "runs")])
    if status in LIVE and not feed.replaying and any(map(feed.is_unpushed, state.commands)):
        return News(
            f"What you did is only in this clone. To send it: h5i-tui share push {feed.run}"
        )
    if status == "lost":
        return News("The worker died. Finished steps and edits are kept.", look.BAD, [_RESUME])
    if status == "paused":
        return News("Turns in flight finish; no new step starts.", steering=[("p", "continue")])
    if status == "finished" or (status == "failed" and state.done_by_hand_since_end("apply")):
        return _result(feed)
    if not state.ended:
        is_new_fork = state.created and state.created.forked_from and not state.sessions
        return (
            News("This fork has not run yet.", steering=[("p", "start")]) if is_new_fork else News()
        )
    if status == "failed":
        return News(state.ended.reason or "It failed.", look.BAD, [_RESUME], [_READ])
    if measure := limit_hit(feed):
        spent = used_of_limit(feed, measure).plain
        return News(
            f"Stopped at its {fmt.MEASURE_NAMES[measure]} limit: {spent}.", steering=[_RAISE]
        )
    is_raised = state.budget_hit and state.budget_hit.budget in state.limits
    why = "Its limit has been raised." if is_raised else state.ended.reason
    return News(why or "Its work is kept.", steering=[_RESUME])


def _result(feed: Feed) -> News:
    state = feed.state
    if state.applied:
        landed = outcome.landing(state, state.applied[-1])
        return News(f"{landed}.", look.GOOD, reading=[("o", "overview")])
    if (output := state.published.get("output")) is not None:
        return News(f"Answer: {as_text(output)}", look.GOOD, reading=[_READ])
    return News("Nothing was landed." * bool(state.submissions), reading=[("c", "candidates")])
