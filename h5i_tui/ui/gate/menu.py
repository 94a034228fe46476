"""The answers on offer. Giving one takes two deliberate acts: going to it, then Enter."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from textual import events
from textual.widgets import OptionList

from h5i_tui.ui import look


class Offer(NamedTuple):
    words: str
    take: Callable[[], object]


class AnswerMenu(OptionList, inherit_bindings=False):
    """The first offer must answer nothing: the menu rests there, and returns when in doubt."""

    DEFAULT_CSS = """
    AnswerMenu { padding: 0 1; scrollbar-size-vertical: 1; }
    AnswerMenu:focus { background-tint: transparent; }
    AnswerMenu:blur > .option-list--option-highlighted {
        background: $background; color: $foreground; text-style: none;
    }
    """

    def __init__(self) -> None:
        super().__init__(classes="framed")
        self._offers: Sequence[Offer] = ()

    def offer(self, offers: Sequence[Offer]) -> None:
        changed = [one.words for one in offers] != [one.words for one in self._offers]
        self._offers = offers
        if changed:
            self.set_options(look.label(one.words, limit=2000) for one in offers)
            self.rest()

    def action_cursor_up(self) -> None:
        """It does not wrap round to the last answer."""
        self.highlighted = max(0, (self.highlighted or 0) - 1)

    def rest(self) -> None:
        self.highlighted = 0

    def on_blur(self) -> None:
        self.rest()

    def on_paste(self) -> None:
        self.rest()

    def on_key(self, event: events.Key) -> None:
        # Not bindings: those also act on keys that were typed before this screen was there.
        moves = {"j": self.action_cursor_down, "k": self.action_cursor_up}
        moves |= {"down": moves["j"], "up": moves["k"], "enter": self.action_select}
        if move := moves.get(event.key):
            event.prevent_default().stop()
            move()
        elif event.is_printable:  # Words that were meant for somewhere else may hold a j or a k.
            self.rest()

    def on_click(self, event: events.Click) -> None:
        clicked = event.style.meta.get("option")
        if clicked is not None and clicked != self.highlighted:
            self.highlighted = clicked
            event.prevent_default()

    def action_select(self) -> None:
        if self._offers:
            offer = self._offers[self.highlighted or 0]
            self.rest()
            offer.take()
