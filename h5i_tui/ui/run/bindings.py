"""The Run screen's keys, and which of them the key line offers when."""

from textual.binding import Binding, BindingType

from h5i_tui.ui.feed import LIVE, Feed
from h5i_tui.ui.keys import Hint
from h5i_tui.ui.run.agents import AgentsPane
from h5i_tui.ui.run.approvals import ApprovalsPane
from h5i_tui.ui.run.budget import BudgetPane
from h5i_tui.ui.run.journal import JournalPane
from h5i_tui.ui.run.ladder import LadderPane
from h5i_tui.ui.run.logs import LogsPane
from h5i_tui.ui.run.pane import Pane
from h5i_tui.ui.run.spending import limit_hit

_PANES = JournalPane, LogsPane, LadderPane, ApprovalsPane, BudgetPane, AgentsPane

BINDINGS: list[BindingType] = [
    Binding("a", "gate", "Review the open gate"),
    Binding("c", "candidates", "Candidates: compare and land"),
    Binding("v", "graph", "Graph of the run"),
    Binding("o", "overview", "Overview: task, answer, notes"),
    Binding("i", "runs", "All runs, those that need you first"),
    Binding("escape", "back", "Back"),
    Binding("m", "steer('message')", "Message an agent"),
    Binding("A", "steer('amend')", "Amend the task"),
    Binding("p", "steer('pause')", "Pause, continue or resume"),
    Binding("r", "steer('retry')", "Retry a failed step"),
    Binding("b", "steer('budget')", "Change the budget"),
    Binding("H", "steer('allow_host')", "Allow a refused host"),
    Binding("V", "steer('verify')", "Verify and judge again"),
    Binding("exclamation_mark", "steer('shell')", "Shell in an agent's sandbox"),
    Binding("ctrl+d", "steer('cancel')", "Cancel the selected turn or the run"),
    Binding("F", "steer('fork')", "Fork from here"),
    Binding("R", "replay", "Replay, or back to live"),
    Binding("comma", "step(-1)", "Replay: one event back"),
    Binding("full_stop", "step(1)", "Replay: one event on"),
    Binding("less_than_sign", "leap(-1)", "Replay: a tenth back"),
    Binding("greater_than_sign", "leap(1)", "Replay: a tenth on"),
    Binding("space", "play", "Replay: play or stop"),
    *(Binding(str(one.number), f"pane({one.number})", f"{one.heading} pane") for one in _PANES),
    Binding("tab", "next_pane(1)", "Next pane"),
    Binding("shift+tab", "next_pane(-1)", "Previous pane"),
    Binding("plus", "zoom", "Zoom the pane, or back"),
    Binding("right_square_bracket", "tab(1)", "Next log tab"),
    Binding("left_square_bracket", "tab(-1)", "Previous log tab"),
    Binding("e", "error(1)", "Next error in the log"),
    Binding("E", "error(-1)", "Previous error in the log"),
]


def live_hints(feed: Feed, pane: Pane, zoom: str) -> list[Hint]:
    """The most useful first, since a narrow terminal shows only those."""
    if not feed.loaded:
        return [("?", "keys"), ("q", "detach")]
    state, status, steers = feed.state, feed.status, not feed.readonly
    offered = [
        (("a", "gate"), state.open_gates()),
        (("b", "budget"), steers and limit_hit(feed)),
        *((hint, True) for hint in pane.hints),
        (("m", "message"), steers and status in LIVE),
        (
            ("p", "pause" if status in ("running", "waiting") else "resume"),
            steers and status != "finished",
        ),
        (("r", "retry"), steers and state.failed),
        (("c", "candidates"), state.submissions),
        (("v", "graph"), True),
        (("R", "replay"), True),
        (("o", "overview"), True),
        (("+", zoom), zoom),
        (("i", "runs"), True),
    ]
    last = ("?", "keys"), ("q", "detach" if status in LIVE else "quit")
    return [*(hint for hint, applies in offered if applies), *last]


def replay_hints(playing: bool, may_fork: bool) -> list[Hint]:
    return [
        ("space", "stop" if playing else "play"),
        (",", "back"),
        (".", "on"),
        *[("F", "fork here")] * may_fork,
        ("<", "far back"),
        (">", "far on"),
        ("?", "keys"),
        ("R", "live"),
    ]
