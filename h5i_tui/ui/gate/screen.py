"""Lays out a gate. Where there is no room for all of it, the diff is a second page."""

from collections.abc import Sequence
from typing import Any

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.widget import Widget

from h5i_tui.control.attention import Concern
from h5i_tui.model.events import GateOpened
from h5i_tui.model.format import plural
from h5i_tui.model.outcome import describe_verification
from h5i_tui.model.records import Artifact, Verification
from h5i_tui.model.state import RunState
from h5i_tui.ui import look
from h5i_tui.ui.app import cockpit_of
from h5i_tui.ui.background import is_open
from h5i_tui.ui.concerns import Concerns
from h5i_tui.ui.diff.pane import DIFF_HINTS, DiffPane
from h5i_tui.ui.feed import Feed
from h5i_tui.ui.gate.answering import Answering
from h5i_tui.ui.gate.evidence import asks_the_same, evidence
from h5i_tui.ui.gate.menu import AnswerMenu, Offer
from h5i_tui.ui.keys import Hint
from h5i_tui.ui.page import BACK_HINTS, Page, TextScreen
from h5i_tui.ui.prose import Prose
from h5i_tui.ui.words import waited


class GateScreen(Page[None]):
    DEFAULT_CSS = """
    GateScreen #asking { layout: horizontal; height: 35vh; max-height: 16; }
    GateScreen #evidence { width: 1fr; height: 1fr; }
    GateScreen AnswerMenu { width: 32; height: 1fr; max-height: 100%; }
    GateScreen DiffPane { height: 1fr; }
    GateScreen.-asking #asking { layout: vertical; height: 1fr; max-height: 100%; }
    GateScreen.-asking AnswerMenu { width: 1fr; height: auto; max-height: 50vh; }
    GateScreen.-asking.-low #asking AnswerMenu { border: none; padding: 0 2; }
    GateScreen.-asking DiffPane, GateScreen.-reading #asking { display: none; }
    """
    AUTO_FOCUS = "AnswerMenu"
    BINDINGS = [
        Binding("a", "answer", "Go to the answers"),
        Binding("d", "diff", "Read the diff"),
        Binding("c", "comment_on_line", "Comment on this line of the diff"),
        Binding("m", "comment", "Comment without deciding"),
        Binding("e", "message", "Edit the commit message"),
        Binding("t", "tests", "Read the output of the tests"),
        Binding("plus", "zoom", "Zoom the pane, or back"),
        Binding("tab", "next_pane(1)", "Next pane"),
        Binding("shift+tab", "next_pane(-1)", "Previous pane"),
        Binding("pagedown", "page(1)", "Page down the question", priority=True),
        Binding("pageup", "page(-1)", "Page up the question", priority=True),
    ]

    def __init__(self, feed: Feed, key: str) -> None:
        super().__init__()
        self.feed = feed
        self._key = key
        self._evidence, self._menu = Prose(id="evidence"), AnswerMenu()
        self._diff = DiffPane(feed.repository)
        self._evidence.border_title, self._menu.border_title = "Question", "Your answer"
        self._current: Widget = self._menu
        self._answering: Answering | None = None
        self._concerns = Concerns(self, feed, self._draw)
        self._drawn: RunState | None = None
        self._zoomed = False

    def panes(self) -> ComposeResult:
        yield Container(self._evidence, self._menu, id="asking")
        yield self._diff

    def on_mount(self) -> None:
        self.feed.watch(self, self._changed)
        self.set_interval(30, self._draw_heading)

    def on_resize(self) -> None:
        self._arrange()

    def on_descendant_focus(self) -> None:
        self._current = self.focused or self._current
        self._arrange()

    # The gate as it was shown

    @property
    def _shown(self) -> GateOpened | None:
        return self._answering.shown if self._answering else None

    @property
    def _artifact(self) -> Artifact | None:
        return self.feed.state.submissions.get((self._shown and self._shown.artifact) or "")

    @property
    def _check(self) -> Verification | None:
        return self.feed.state.verification_of(self._artifact) if self._artifact else None

    @property
    def _has_diff(self) -> bool:
        return bool(self._shown and self._shown.tree)

    @property
    def _can_answer(self) -> bool:
        gate = self.feed.state.gates.get(self._key)
        if gate is None or self._shown is None or self.feed.readonly:
            return False
        return gate.state == "open" and asks_the_same(gate, self._shown)

    def _changed(self) -> None:
        if self._answering is None and self._key in self.feed.state.gates:
            self._show_as_it_is_now()
        elif self.feed.state is not self._drawn or not self._can_answer:
            self._draw()

    def _show_as_it_is_now(self) -> None:
        """Only the person moves the screen on to another tree."""
        state, app = self.feed.state, cockpit_of(self)
        shown = state.gates[self._key].opened
        self._answering = Answering(app, self.feed, shown, self._drafted, self._leave)
        if shown.tree:
            self._diff.load(state.base, shown.tree)
        self._draw()

    def on_diff_pane_opened(self) -> None:
        self._drafted()

    def _drafted(self) -> None:
        if self._answering and is_open(self):
            self._diff.view.show_comments(self._answering.draft.comments)
            self._draw()

    def _leave(self) -> None:
        if self.is_active:
            self.dismiss()

    # Drawing

    def _draw(self) -> None:
        self._drawn = self.feed.state
        self._draw_heading()
        if answering := self._answering:
            message = answering.message if self._can_answer else ""
            # Not before the diff is in: finding them would hold up its first paint.
            concerns: Sequence[Concern] | None = ()
            if self._artifact:
                concerns = None if self._diff.is_loading else self._concerns.about(self._artifact)
            self._diff.flag(concerns)
            self._evidence.update(evidence(self.feed, answering.shown, concerns, message))
            self._menu.offer(self._offers(answering))
        self._arrange()

    def _draw_heading(self) -> None:
        gate = self.feed.state.gates.get(self._key)
        state = gate.state if gate else "queued"
        waiting = f"waiting {waited(self.feed.since(gate.opened.at))}" if gate else ""
        name = Text.assemble(look.glyph(state), " ", look.label(self._key, look.STRONG))
        self.heading.show(look.joined(name, self.feed.run, waiting if state == "open" else state))

    def _offers(self, answering: Answering) -> list[Offer]:
        gate = self.feed.state.gates.get(self._key)
        if gate and not asks_the_same(gate, answering.shown):
            return [Offer("Show the gate as it is now", self._show_as_it_is_now)]
        read = Offer("Read the diff", self.action_diff)
        if not self._has_diff:
            read = Offer("Read the question", self._evidence.focus)
        if self._can_answer:
            return [read, *answering.offers()]
        is_waiting = gate is not None and gate.state == "open"
        return [read, Offer("Back (read-only here)" if is_waiting else "Back", self._leave)]

    def _arrange(self) -> None:
        paged = self._zoomed or not look.is_roomy(self.app.size)
        reading = self._current in self._diff.children and self._has_diff
        self.set_class(paged and reading, "-reading")
        self.set_class(not reading if paged else not self._has_diff, "-asking")
        self.key_line.show([*self._hints(reading), *BACK_HINTS])

    def _hints(self, reading: bool) -> list[Hint]:
        count = len(self._answering.draft.comments) if self._answering else 0
        answer = ("a", f"answer ({plural(count, 'comment')})" if count else "answer")
        if reading:
            own = [answer, ("c", "comment")] if self._can_answer else []
            return [*own, *DIFF_HINTS, *[("+", "zoom")] * look.is_roomy(self.app.size)]
        on_menu = self._current is self._menu
        offered = [
            (("↓ enter", "to answer"), on_menu and self._can_answer),
            (answer, not on_menu and self._can_answer),
            (("d", "diff"), self._has_diff),
            (("tab", "question"), on_menu),
            (("m", "comment"), not self.feed.readonly),
            (("t", "tests"), self._check),
            (("e", "commit message"), self.check_action("message", ())),
        ]
        return [hint for hint, applies in offered if applies]

    # Keys

    def check_action(self, action: str, parameters: tuple[Any, ...]) -> bool:
        conditions = {
            "diff": self._has_diff,
            "comment_on_line": self._can_answer and self._has_diff,
            "comment": self._answering and not self.feed.readonly,
            "message": self._can_answer and self._artifact,
            "tests": self._check,
            "page": self._current is self._menu,
        }
        return bool(conditions.get(action, True))

    def _go_to(self, pane: Widget) -> None:
        self._current = pane
        self._arrange()
        self.set_focus(pane)

    def action_answer(self) -> None:
        self._go_to(self._menu)

    def action_diff(self) -> None:
        self._go_to(self._diff.view)

    def action_next_pane(self, direction: int) -> None:
        diff = [self._diff.files] * self._diff.files.display + [self._diff.view]
        panes: list[Widget] = [self._menu, self._evidence, *(diff if self._has_diff else ())]
        at = panes.index(self._current) if self._current in panes else 0
        self._go_to(panes[(at + direction) % len(panes)])

    def action_page(self, direction: int) -> None:
        self._evidence.action_page(direction)

    def action_zoom(self) -> None:
        self._zoomed = not self._zoomed
        self._arrange()

    def action_back(self) -> None:
        if self.has_class("-reading"):
            self.action_answer()
        else:
            self.dismiss()

    def action_comment_on_line(self) -> None:
        if self._current is self._diff.view:
            self._diff.view.action_choose()
        else:
            self.action_diff()

    def on_diff_pane_line_chosen(self, event: DiffPane.LineChosen) -> None:
        if self._answering and self._can_answer:
            self._answering.comment_on_line(event.place, event.code)

    def action_comment(self) -> None:
        if self._answering:
            self._answering.comment()

    def action_message(self) -> None:
        if self._answering:
            self._answering.edit_message()

    def action_tests(self) -> None:
        if check := self._check:
            output = look.lines(check.output or check.failure or "It printed nothing.", colour=True)
            self.app.push_screen(TextScreen(describe_verification(check), output))
