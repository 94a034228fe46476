"""The ranking above, and below it one tab about the selected candidate."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Static

from h5i_tui.control import standings
from h5i_tui.control.standings import Standing
from h5i_tui.model.format import plural
from h5i_tui.model.outcome import landing
from h5i_tui.model.records import ApplyResult
from h5i_tui.model.state import RunState
from h5i_tui.ui import look
from h5i_tui.ui.app import cockpit_of
from h5i_tui.ui.background import read
from h5i_tui.ui.candidates import tabs
from h5i_tui.ui.candidates.ranking import Ranking
from h5i_tui.ui.concerns import Concerns, find_concerns
from h5i_tui.ui.dialogs import Confirm, Prompt
from h5i_tui.ui.diff.pane import DIFF_HINTS, DiffPane
from h5i_tui.ui.feed import Feed
from h5i_tui.ui.page import BACK_HINTS, Page
from h5i_tui.ui.prose import Prose
lazy from h5i_tui.control.errands import apply

_TEXT_TABS = {"reviews": tabs.reviews, "tests": tabs.tests, "ballots": tabs.ballots}


class CandidatesScreen(Page[None]):
    DEFAULT_CSS = """
    CandidatesScreen Ranking { max-height: 36vh; }
    CandidatesScreen.-low Ranking:blur { max-height: 3; }
    CandidatesScreen #tabs { height: 1; padding: 0 1; }
    CandidatesScreen Prose, CandidatesScreen DiffPane { height: 1fr; }
    """
    AUTO_FOCUS = "Ranking"
    BINDINGS = [
        Binding("right_square_bracket", "turn(1)", "Next tab"),
        Binding("left_square_bracket", "turn(-1)", "Previous tab"),
        Binding("d", "diff", "Read the diff"),
        Binding("L", "land", "Land this candidate"),
        Binding("B", "branch", "Put this candidate on a new branch"),
    ]

    def __init__(self, feed: Feed) -> None:
        super().__init__()
        self.feed = feed
        self._ranking, self._text, self._diff = Ranking(), Prose(), DiffPane(feed.repository)
        self._strip = Static(id="tabs")
        self._strip.auto_links = False
        self._ranking.border_title = "Ranking"
        self._tab = "summary"
        self._concerns = Concerns(self, feed, self._draw)
        self._drawn: RunState | None = None

    def panes(self) -> ComposeResult:
        yield from (self._ranking, self._strip, self._text, self._diff)

    def on_mount(self) -> None:
        self.feed.watch(self, self._changed)

    def on_resize(self) -> None:
        self._draw()

    def _changed(self) -> None:
        if (state := self.feed.state) is not self._drawn:
            self._drawn = state
            self._ranking.update(standings.standings(state))
            undecided = "no winner" if state.verdict else "no verdict yet"
            verdict = "" if state.selection() else undecided
            count = Text(plural(len(state.submissions), "candidate"), look.STRONG)
            self.heading.show(look.joined(count, self.feed.run, Text(verdict, look.ATTENTION)))
            self._draw()

    def on_line_view_moved(self) -> None:
        self._draw()

    def on_line_view_chosen(self) -> None:
        self.action_diff()

    def _tabs(self) -> dict[str, int | None]:
        """Those that have something to show, with how many things that is."""
        found: dict[str, int | None] = {}
        if one := self._ranking.selected:
            found = {"summary": None, "diff": None, "reviews": len(one.reviews)}
            found |= {"tests": len(one.verifications), "ballots": len(one.ballots)}
        found["debates"] = len(standings.debates(self.feed.state))
        return {name: count for name, count in found.items() if count != 0} or {"summary": None}

    def _showing(self) -> str:
        offered = self._tabs()
        return self._tab if self._tab in offered else next(iter(offered))

    def _draw(self) -> None:
        one, offered, tab = self._ranking.selected, self._tabs(), self._showing()
        labels = [_tab_label(name, count, active=name == tab) for name, count in offered.items()]
        self._strip.update(look.window(labels, list(offered).index(tab), self.app.size.width - 2))
        reading = self.focused not in (None, self._ranking)
        self._diff.display, self._text.display = tab == "diff", tab != "diff"
        if reading and self.focused is not self._diff.files:
            self.set_focus(self._diff.view if tab == "diff" else self._text)
        if one and tab == "diff":
            self._diff.load(self.feed.state.base, one.artifact.tree_oid)
            self._diff.flag(self._concerns.about(one.artifact))
        else:
            self._text.update(list(self._lines(tab, one)))
        land = [("L", "land"), ("B", "to a branch")] * self.check_action("land", ())
        in_tab = DIFF_HINTS if tab == "diff" and reading else [("d", "diff")] * bool(one)
        self.key_line.show([("]", "next tab"), *land, *in_tab, ("tab", "pane"), *BACK_HINTS])

    def _lines(self, tab: str, one: Standing | None) -> Iterable[Text]:
        if tab == "debates":
            return tabs.debates(self.feed.state)
        if one is None:
            return [Text("Each piece of work shows here once it is submitted.", look.MUTED)]
        if tab == "summary":
            return tabs.summary(self.feed, one, self._concerns.about(one.artifact))
        return _TEXT_TABS[tab](self.feed.state, one)

    def check_action(self, action: str, parameters: tuple[Any, ...]) -> bool:
        if action in ("land", "branch"):
            return bool(self._ranking.selected) and not self.feed.readonly
        return True

    def action_turn(self, by: int) -> None:
        names = list(self._tabs())
        self.action_tab(names[(names.index(self._showing()) + by) % len(names)])

    def action_tab(self, name: str) -> None:
        self._tab = name
        self._text.action_first()
        self._draw()

    def action_diff(self) -> None:
        if self._ranking.selected:
            self.set_focus(self._text)
            self.action_tab("diff")

    def action_back(self) -> None:
        if self.focused in (None, self._ranking):
            self.dismiss()
        else:
            self.set_focus(self._ranking)
            self._draw()

    def action_land(self) -> None:
        def ask(one: Standing, case: str) -> None:
            created = self.feed.state.created
            branch = (created and created.branch) or "a new branch"
            question = Confirm(f"Land {one.name} on {branch}?", case, "Land it")
            cockpit_of(self).ask(question, lambda _: self._apply(one, None))

        self._with_case(ask)

    def action_branch(self) -> None:
        def ask(one: Standing, case: str) -> None:
            question = Prompt(f"Put {one.name} on a new branch", case, value=self.feed.run)
            cockpit_of(self).ask(question, partial(self._apply, one))

        self._with_case(ask)

    def _with_case(self, ask: Callable[[Standing, str], None]) -> None:
        """The question waits until the diff has been looked through, so that it omits nothing."""
        if (one := self._ranking.selected) is None:
            return

        def case() -> str:
            lines = [f"{one.size}. Tests: {one.tests}."]
            lines += [f"! {concern.summary}" for concern in find_concerns(self.feed, one.artifact)]
            if self.feed.state.verdict and not one.selected:
                lines.append("! The verdict did not select it. Your pick is recorded as such.")
            return "\n".join(lines)

        read(self, case, partial(ask, one), group="case")

    def _apply(self, one: Standing, branch: str | None) -> None:
        def landed(result: ApplyResult) -> None:
            self.notify(f"{landing(self.feed.state, result)}.")
            self._tab = "summary"
            self.feed.refresh()

        verb = partial(apply, self.feed.repository, self.feed.run, one.artifact.id, branch=branch)
        cockpit_of(self).attempt(verb, landed)


def _tab_label(name: str, count: int | None, *, active: bool) -> Text:
    words = f"{name} {count}" if count else name
    label = Text.assemble((f" {words} ", f"bold reverse {look.ACCENT}") if active else words)
    return look.clickable(label, "screen.tab", name)
