"""The journal: each step with a bar for when it ran, and between them the resumes and notes."""

import math
from bisect import bisect_left, bisect_right
from functools import partial

from rich.text import Text
from textual.actions import SkipAction
from textual.binding import Binding

from h5i_tui.model import format as fmt
from h5i_tui.model import outcome
from h5i_tui.model.events import Noted
from h5i_tui.model.state import RunState
from h5i_tui.model.steps import Step
from h5i_tui.model.text import safe
from h5i_tui.ui import look, words
from h5i_tui.ui.feed import Feed
from h5i_tui.ui.keys import Hint
from h5i_tui.ui.lines import LineView
from h5i_tui.ui.run.pane import Pane
from h5i_tui.ui.run.waterfall import Waterfall

_TIME, _OUTCOME, _SHORTEST_BAR, _LONGEST_KEY = 6, 9, 6, 44


class JournalPane(Pane, LineView):
    number, heading = 1, "Journal"
    BINDINGS = [
        Binding("e", "failure(1)", "Next failed step", show=False),
        Binding("E", "failure(-1)", "Previous failed step", show=False),
    ]

    def __init__(self, feed: Feed) -> None:
        super().__init__(feed, id="journal")
        self.following = True
        """The cursor keeps to the newest step until the person moves it away."""
        self._asides: dict[int, Noted | str] = {}
        """By row: the score's notes, and the words that mark each resume."""
        self._aside_rows: list[int] = []
        self._asides_from: object = None
        self._view: object = None
        self._rows: dict[int, Text] = {}

    @property
    def selected(self) -> Step | Noted | None:
        aside = self._asides.get(self.cursor)
        return aside if isinstance(aside, Noted) else self.step

    @property
    def step(self) -> Step | None:
        return self.step_at(self.cursor) if self.count else None

    @property
    def needs_attention(self) -> bool:
        return bool(self.feed.state.failed)

    @property
    def hints(self) -> list[Hint]:
        return [("↵", "open")]

    def draw(self) -> None:
        state = self.feed.state
        self.empty = "No step has started yet." if self.feed.loaded else "Reading the journal…"
        if self._asides_from != (source := (state.notes, state.resumes)):
            self._asides_from, self._asides = source, _asides(state)
            self._aside_rows = list(self._asides)
        count = len(state.step_keys) + len(self._asides)
        self._view = None
        self.show(count, cursor=count - 1 if self.following and count != self.count else None)
        failed = look.label(f"{len(state.failed)} failed" if state.failed else "", look.BAD)
        steps = look.label(fmt.plural(len(state.steps), "step") if self.feed.loaded else "")
        self.frame(below=look.joined(steps, failed))

    def step_at(self, index: int) -> Step | None:
        """None for the row of a resume or a note."""
        state = self.feed.state
        position = index - bisect_left(self._aside_rows, index)
        if index in self._asides or position >= len(state.step_keys):
            return None
        return state.steps[state.step_keys[position]]

    def move_to(self, index: int, *, top: bool = False) -> None:
        self.following = index >= self.count - 1
        super().move_to(index, top=top)

    def row(self, index: int, width: int) -> Text:
        if self._view != (view := (self.scroll_offset.y, self.size.height, width)):
            self._view, self._rows = view, self._visible_rows(*view)
        return self._rows.get(index) or Text()

    def plain(self, index: int) -> str:
        if isinstance(note := self._asides.get(index), Noted):
            return safe(note.text)
        step = self.step_at(index)
        return step.key if step else ""

    def action_failure(self, direction: int) -> None:
        for index in self.others(direction):
            if (step := self.step_at(index)) and words.standing(self.feed, step) == "failed":
                return self.move_to(index)
        raise SkipAction  # The screen then looks in the log.

    def _visible_rows(self, top: int, height: int, width: int) -> dict[int, Text]:
        """The columns and the time axis fit the steps on screen, however long the run is."""
        indexes = range(top, min(top + height, self.count))
        steps = {index: step for index in indexes if (step := self.step_at(index))}
        names = {index: _name(step) for index, step in steps.items()}
        outcomes = {index: words.came_to(self.feed, step) for index, step in steps.items()}
        widest = max((one.cell_len for one in outcomes.values()), default=0)
        outcome_width = max(_OUTCOME, min(widest + 1, width // 4))
        room = width - 2 - _TIME - outcome_width
        longest = max((name.cell_len for name in names.values()), default=0)
        name_width = min(longest, _LONGEST_KEY, max(room * 2 // 3, min(room, 18)))
        bar_width = room - name_width - 2
        if bar_width < _SHORTEST_BAR:
            name_width, bar_width = room - 1, 0
        waterfall = Waterfall(list(steps.values()), self.feed.now)
        rows = {at: _aside(self._asides[at], width - 1) for at in indexes if at in self._asides}
        for index, step in steps.items():
            bar = f" {waterfall.bar(step, bar_width)}" if bar_width else ""
            came_to = look.fit(outcomes[index], outcome_width - 1, right=True)
            rows[index] = self._step(step, look.fit(names[index], name_width), came_to, bar)
        return rows

    def _step(self, step: Step, name: Text, came_to: Text, bar: str) -> Text:
        state = words.standing(self.feed, step)
        mark, style = look.STATES[state]
        return Text.assemble(
            (f"{mark} ", style),
            name,
            (f"{words.elapsed(step, self.feed.now):>{_TIME}}", look.MUTED),
            " ",
            came_to,
            (bar, f"dim {look.ACCENT}" if state == "done" else style),
        )


def _asides(state: RunState) -> dict[int, Noted | str]:
    placed: list[tuple[int, float, Noted | str]] = []
    sessions = state.sessions[len(state.sessions) - len(state.resumes) :]
    for (found, reused), session in zip(state.resumes, sessions, strict=True):
        when, steps = fmt.clock(session.at)[:5], fmt.plural(reused, "step")
        placed.append((found, session.at, f"resumed {when} · {steps} reused · $0"))
    for note in state.notes:
        rows = range(len(state.step_keys))
        earlier = bisect_right(rows, (note.at, note.at), key=partial(_span, state))
        placed.append((earlier, note.at, note))
    placed.sort(key=lambda one: one[:2])
    return {steps + asides: aside for asides, (steps, _, aside) in enumerate(placed)}


def _span(state: RunState, position: int) -> tuple[float, float]:
    """A step that was tried again has lost its first start, so the one before it stands in.

    The end tells a step that was over before a note of the same millisecond from one after it.
    """
    steps = (state.steps[state.step_keys[at]] for at in range(position, -1, -1))
    spans = ((one.started_at, one.ended_at or math.inf) for one in steps if one.attempts == 1)
    return next(spans, (0.0, 0.0))


def _aside(aside: Noted | str, width: int) -> Text:
    if isinstance(aside, Noted):
        return look.fit(look.label(f"» {aside.text}", f"italic {look.MUTED}"), width)
    return look.fit(look.label(f"── {aside} ".ljust(width, "─"), look.MUTED), width)


def _name(step: Step) -> Text:
    is_routine = step.op == "hire" or outcome.is_bookkeeping(step)
    return look.label(words.own_key(step), look.MUTED if is_routine else "")
