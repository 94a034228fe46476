"""What each agent is doing, how it is confined, and what it has cost."""

from collections import Counter
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

from rich.cells import cell_len
from rich.text import Text

from h5i_tui.model import format as fmt
from h5i_tui.model import outcome
from h5i_tui.model.budget import NOTHING_SPENT
from h5i_tui.model.records import RunAgent
from h5i_tui.model.steps import Step
from h5i_tui.model.text import one_line
from h5i_tui.ui import look, words
from h5i_tui.ui.feed import Feed
from h5i_tui.ui.keys import Hint
from h5i_tui.ui.run.pane import ListPane, Row

_DOING = {"revise": "revising", "review": "reviewing", "reflect": "reflecting", "ask": "answering"}
_NEEDS_FOR_BOTH_WORDS = 48
_SHORTEST_REMARK, _ROOMY_REMARK = 12, 22
_MANY = 5


def turns(feed: Feed) -> dict[str, Step]:
    """Agent -> the turn that it is in."""
    running = (feed.state.steps[key] for key in feed.state.running)
    return {
        step.agent: step for step in running if step.agent and step.activity not in ("", "queued")
    }


def failures(feed: Feed) -> dict[str, Step]:
    """Agent -> its failed turn, unless it has gone on since."""
    current, failed = turns(feed), (feed.state.steps[key] for key in feed.state.failed)
    return {
        step.agent: step
        for step in failed
        if step.agent and step.agent not in current and not _submitted_since(feed, step)
    }


def in_trouble(feed: Feed) -> set[str]:
    """The agents that have gone quiet or failed."""
    quiet = (agent for agent, step in turns(feed).items() if step.activity == "quiet")
    return {*quiet, *failures(feed)}


def _submitted_since(feed: Feed, failed: Step) -> bool:
    seat = feed.state.agents.get(failed.agent or "")
    key = feed.state.produced_by.get((seat and seat.latest_submission_id) or "")
    return key is not None and feed.state.steps[key].start_position > failed.start_position


class Cell(NamedTuple):
    words: str
    style: str = ""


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
        agents, current, failed = self.feed.state.agents, turns(self.feed), failures(self.feed)
        styles = look.agent_styles(agents)
        table = {
            name: [
                Cell(one_line(name, max(10, width // 4)), styles[name]),
                self._doing(current.get(name), has_failed=name in failed),
                *self._terms(seat, name in current, width),
            ]
            for name, seat in agents.items()
        }
        widths = _column_widths(table.values(), width)

        def row(name: str) -> Text:
            cells = enumerate(zip(table[name], widths, strict=False))
            fitted = (
                look.fit(look.label(*cell), size, right=at == 2) for at, (cell, size) in cells
            )
            line = Text("  " if sum(widths) + 2 * len(widths) <= width + 2 else " ").join(fitted)
            if (room := width - line.cell_len - 2) < _SHORTEST_REMARK:
                return line
            remark = self._remark(agents[name], current.get(name), failed.get(name), room)
            return Text.assemble(line, "  ", look.fit(remark, room))

        def urgency(name: str) -> tuple[bool, ...]:
            turn = current.get(name)
            return not (turn and turn.activity == "quiet"), turn is None, name not in failed

        # Twenty agents do not all fit. A few keep their places.
        names = sorted(agents, key=urgency) if len(agents) >= _MANY else agents
        return (Row(partial(row, name), name) for name in names)

    def summary(self) -> Text:
        agents, failed = self.feed.state.agents, len(failures(self.feed))
        if self.feed.moment.worker_lost or len(agents) < _MANY:
            return Text()
        doing = Counter(step.activity for step in turns(self.feed).values())
        counts = (f"{number} {activity}" for activity, number in doing.items())
        red = look.label(f"{failed} failed" if failed else "", look.BAD)
        return look.joined(fmt.plural(len(agents), "agent"), *counts, red)

    def _doing(self, turn: Step | None, *, has_failed: bool) -> Cell:
        if turn is None:
            return Cell("✗ failed", look.BAD) if has_failed else Cell("○ idle", look.MUTED)
        if self.feed.moment.worker_lost:
            return Cell("! lost", look.BAD)
        if turn.activity == "quiet":
            since = turn.activity_moment or turn.started_at
            return Cell(f"! quiet {words.waited(self.feed.now - since)}", look.ATTENTION)
        if turn.activity == "limited":
            until = f" to {fmt.clock(turn.activity_moment)[:5]}" if turn.activity_moment else ""
            return Cell(f"‖ limited{until}", look.ATTENTION)
        return Cell(f"● {_DOING.get(turn.op, 'working')}", look.ACTIVE)

    def _terms(self, seat: RunAgent, is_in_turn: bool, width: int) -> list[Cell]:
        """Its cost, its confinement and its runtime."""
        spend = self.feed.state.spend_by_agent.get(seat.agent_id)
        has_worked = spend or is_in_turn or seat.latest_submission_id
        is_unconfined = seat.isolation_claim == "workspace"
        held = fmt.confinement(seat).split(", ")
        if width < _NEEDS_FOR_BOTH_WORDS:
            held = held[:1] if is_unconfined else held[-1:]
        return [
            Cell(fmt.cost(spend or NOTHING_SPENT) if has_worked else "–"),
            Cell(", ".join(held), look.BAD if is_unconfined else look.MUTED),
            Cell(words.runtime(seat)[:32], look.MUTED),
        ]

    def _remark(self, seat: RunAgent, turn: Step | None, failed: Step | None, room: int) -> Text:
        """The step that it is in, else why it failed, else what it has made."""
        if turn:
            return look.label(turn.key)
        if failed and failed.failure:
            return look.label(look.tail(failed.failure.message, room), look.BAD)
        latest = self.feed.state.submissions.get(seat.latest_submission_id or "")
        return look.label(outcome.size(latest) if latest else "", look.MUTED)


def _column_widths(table: Iterable[list[Cell]], width: int) -> list[int]:
    """The last column, the runtime, shows only where it leaves the remark its room."""
    columns = zip(*table, strict=True)
    widths = [max(cell_len(cell.words) for cell in column) for column in columns]
    return widths if sum(widths) + 2 * len(widths) + _ROOMY_REMARK <= width else widths[:-1]
