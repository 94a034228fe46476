"""A field of one line that holds one of several values."""

from collections.abc import Mapping

from rich.text import Text
from textual.binding import Binding
from textual.message import Message
from textual.widget import Widget

from h5i_tui.ui import look
from h5i_tui.ui.app import cockpit_of
from h5i_tui.ui.dialogs import Pick


class Choice(Widget, can_focus=True):
    DEFAULT_CSS = "Choice { height: 1; padding: 0 1; background: $panel; }"
    BINDINGS = [
        Binding("right,l,space", "turn(1)", "Next value", show=False),
        Binding("left,h", "turn(-1)", "Previous value", show=False),
        Binding("enter", "pick", "List the values", show=False),
    ]

    class Changed(Message):
        pass

    def __init__(self, question: str, options: Mapping[str, str]) -> None:
        super().__init__()
        self._question = question
        self.options = options
        """Value -> its words."""
        self._index = 0

    @property
    def value(self) -> str:
        return list(self.options)[self._index]

    def offer(self, options: Mapping[str, str]) -> None:
        """More options, after the ones that it has."""
        self.options = {**self.options, **options}
        self.refresh()

    def render(self) -> Text:
        place = Text(f"‹ {self._index + 1}/{len(self.options)} ›", look.MUTED)
        return look.spread(look.label(self.options[self.value]), place, self.size.width)

    def action_turn(self, by: int) -> None:
        self._choose((self._index + by) % len(self.options))

    def action_pick(self) -> None:
        menu = Pick(self._question, list(self.options.values()), first=self._index)
        cockpit_of(self).ask(menu, self._choose)

    def on_click(self) -> None:
        self.action_pick()

    def _choose(self, index: int) -> None:
        self._index = index
        self.refresh()
        self.post_message(self.Changed())
