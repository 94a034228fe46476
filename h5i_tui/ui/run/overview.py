"""The run in words and in full: what was asked, what came of it, and what was said on the way."""

from collections.abc import Iterator

from rich.text import Text

from h5i_tui.control.summary import branch_commands
from h5i_tui.model import format as fmt
from h5i_tui.model import outcome
from h5i_tui.model.events import Commented, TaskAmended
from h5i_tui.model.records import ApplyResult
from h5i_tui.model.state import RunState
from h5i_tui.model.text import as_text
from h5i_tui.ui import look, words
from h5i_tui.ui.feed import Feed
from h5i_tui.ui.page import TextScreen
from h5i_tui.ui.prose import section
from h5i_tui.ui.run.banner import doubts


def overview_page(feed: Feed) -> TextScreen:
    state = feed.state
    amendments = state.commands_of(TaskAmended)
    lines = [
        look.joined(look.status(feed.status), fmt.spent(state.spend), *_origin(state)),
        *section("Take note", (look.label(one, look.BAD, 2000) for one in doubts(feed))),
        *section("Why it ended", _ending(state)),
        *section("Answer", _published(state, "output")),
        *section("Landed", _landings(feed)),
        *section("Task", _published(state, "task")),
        *section("Amendments", (*_said(one) for one in amendments)),
        *section("Comments", (*_said(one) for one in state.commands_of(Commented))),
        *section("Notes", (*look.lines(f"• {note.text}") for note in state.notes)),
    ]
    return TextScreen(f"Overview · {feed.run}", lines)


def _origin(state: RunState) -> Iterator[Text]:
    if created := state.created:
        yield look.label(f"from {words.origin(created)}")
        yield look.label(f"forked from {created.forked_from}" if created.forked_from else "")


def _ending(state: RunState) -> list[Text]:
    ended = state.ended
    return look.lines(f"{ended.reason}\n{ended.remedy}") if ended else []


def _published(state: RunState, name: str) -> list[Text]:
    return look.lines(as_text(state.published.get(name, ""), indent=2))


def _landings(feed: Feed) -> Iterator[Text]:
    for result in feed.state.applied:
        yield from landing_lines(feed, result)


def landing_lines(feed: Feed, result: ApplyResult) -> Iterator[Text]:
    """Where it went; and for a new branch, the commands that make a pull request of it."""
    created = feed.state.created
    yield look.label(outcome.landing(feed.state, result), look.GOOD)
    if result.branch and created and result.branch != created.branch:
        for command in branch_commands(feed.repository, feed.run, result.branch):
            yield look.label(command, look.ACTIVE, 1000)


def _said(command: TaskAmended | Commented) -> list[Text]:
    return look.lines(f"{command.by}: {command.text}")
