"""What each agent is doing, how it is confined, and what it has cost."""

from collections import Counter
from collections.abc import Iterable

from rich.text import Text

from h5i_tui.model import format
from h5i_tui.model.budget import NOTHING_SPENT
from h5i_tui.model.records import RunAgent
from h5i_tui.model.steps import Step
from h5i_tui.ui import look
from h5i_tui.ui.feed import Feed
from h5i_tui.ui.keys import Hint
from h5i_tui.ui.run import words
from h5i_tui.ui.run.pane import ListPane, Row

_DOING = {"revise": "revising", "review": "reviewing", "reflect": "reflecting", "ask": "answering"}
_NEEDS_FOR_BOTH_WORDS = 48
_MANY = 5


def turns(feed: Feed) -> dict[str, Step]:
    """Agent -> the turn that it is in."""
    running = (feed.state.steps[key] for key in feed.state.running)
    return {
        step.agent: step for step in running if step.agent and step.activity not in ("", "queued")
    }


def in_trouble(feed: Feed) -> set[str]:
    """The agents that have gone quiet, or whose last turn failed."""
    state, current = feed.state, turns(feed)
    quiet = {agent for agent, step in current.items() if step.activity == "quiet"}
    failures = (state.steps[key] for key in state.failed)
    return quiet | {
        step.agent
        for step in failures
        if step.agent and step.agent not in current and not _submitted_since(feed, step)
    }


def _submitted_since(feed: Feed, failed: Step) -> bool:
    seat = feed.state.agents.get(failed.agent or "")
    key = feed.state.produced_by.get((seat and seat.latest_submission_id) or "")
    return key is not None and feed.state.steps[key].start_position > failed.start_position


class AgentsPane(ListPane):
    number, heading = 6, "Agents"
    empty = "None is hired yet."

    @property
    def needs_attention(self) -> bool:
        return bool(in_trouble(self.feed))

    @property
    def hints(self) -> list[Hint]:
        return [("↵", "its log")] + [("!", "shell")] * (not self.feed.readonly)

    def rows(self, width: int) -> Iterable[Row]:
        current, troubled = turns(self.feed), in_trouble(self.feed)
        table = {
            name: self._cells(seat, current.get(name), name in troubled, width)
            for name, seat in self.feed.state.agents.items()
        }
        widths = [
            max(cell.cell_len for cell in column) for column in zip(*table.values(), strict=True)
        ]
        while len(widths) > 4 and sum(widths) + 2 * len(widths) - 2 > width:
            widths.pop()
        gap = "  " if sum(widths) + 2 * len(widths) - 2 <= width else " "
        # Twenty agents do not all fit, so those in trouble come first, then those at work.
        at_work = current if len(table) >= _MANY else {}
        for name in sorted(table, key=lambda name: (name not in troubled, name not in at_work)):
            cells = enumerate(zip(table[name], widths, strict=False))
            fitted = (look.fit(cell, size, right=at == 2) for at, (cell, size) in cells)
            yield Row(Text(gap).join(fitted), name)

    def summary(self) -> Text:
        if self.feed.moment.worker_lost or len(self.feed.state.agents) < _MANY:
            return Text()
        doing = Counter(step.activity for step in turns(self.feed).values())
        counts = (f"{number} {activity}" for activity, number in doing.items())
        return look.joined(format.plural(len(self.feed.state.agents), "agent"), *counts)

    def _cells(self, seat: RunAgent, turn: Step | None, troubled: bool, width: int) -> list[Text]:
        state, name = self.feed.state, seat.agent_id
        spend = state.spend_by_agent.get(name, NOTHING_SPENT)
        latest = state.submissions.get(seat.latest_submission_id or "")
        is_unconfined = seat.isolation_claim == "workspace"
        held = format.confinement(seat).split(", ")
        if width < _NEEDS_FOR_BOTH_WORDS:
            held = held[:1] if is_unconfined else held[-1:]
        return [
            look.label(name, look.agent_style(list(state.agents), name), limit=16),
            self._doing(turn, troubled),
            Text(format.cost(spend) if turn or latest or name in state.spend_by_agent else "–"),
            look.label(", ".join(held), look.BAD if is_unconfined else look.MUTED),
            look.label(f"{latest.files_changed} changed" if latest else "", look.MUTED),
            look.label(":".join(filter(None, [seat.runtime, seat.model])), look.MUTED, limit=32),
        ]

    def _doing(self, turn: Step | None, troubled: bool) -> Text:
        now = self.feed.now
        if turn is None:
            return (
                look.label("✗ failed", look.BAD) if troubled else look.label("○ idle", look.MUTED)
            )
        if self.feed.moment.worker_lost:
            return look.label("! lost", look.BAD)
        if turn.activity == "quiet":
            since = turn.activity_moment or turn.started_at
            return look.label(f"! quiet {words.waited(now - since)}", look.ATTENTION)
        if turn.activity == "limited":
            until = f" to {format.clock(turn.activity_moment)[:5]}" if turn.activity_moment else ""
            return look.label(f"‖ limited{until}", look.ATTENTION)
        return look.label(f"● {_DOING.get(turn.op, 'working')}", look.ACTIVE)
