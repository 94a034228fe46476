"""The line of keys at the foot of a screen."""

from collections.abc import Sequence

from rich.text import Text
from textual.widget import Widget

from h5i_tui.ui import look
from h5i_tui.ui.app import cockpit_of

type Hint = tuple[str, str]
"""A key as the person reads it, and what it does."""

_PRESSED_AS = {"esc": "escape", "↵": "enter", "↓": "down", "↓ enter": "down"}
_KEPT = 2
_SPELLED = str.maketrans({"↵": "enter", "↓": "down"})


class KeyLine(Widget):
    """As many hints as fit, first to last, and always the last two. Each can be clicked."""

    ALLOW_SELECT = False
    DEFAULT_CSS = "KeyLine { dock: bottom; height: 1; padding: 0 1; }"

    def __init__(self, hints: Sequence[Hint] = ()) -> None:
        super().__init__()
        self.auto_links = False
        self._hints = list(hints)

    def show(self, hints: Sequence[Hint]) -> None:
        if list(hints) != self._hints:
            self._hints = list(hints)
            self.refresh()

    def render(self) -> Text:
        spelled = cockpit_of(self).draws_ascii
        hints = [key_button(*hint, spelled=spelled) for hint in self._hints]
        while len(hints) > _KEPT and look.joined(*hints, by="  ").cell_len > self.size.width:
            del hints[-_KEPT - 1]
        return look.joined(*hints, by="  ")


def key_button(key: str, action: str, *, spelled: bool = False) -> Text:
    """`spelled` names the keys that have no sign in ASCII."""
    hint = look.hint(key.translate(_SPELLED) if spelled else key, action)
    return look.clickable(hint, "app.simulate_key", _PRESSED_AS.get(key, key))
