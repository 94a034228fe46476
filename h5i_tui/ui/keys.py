"""The line of keys at the foot of a screen."""

from collections.abc import Sequence

from rich.style import Style
from rich.text import Text
from textual.widget import Widget

from h5i_tui.ui import look
from h5i_tui.ui.app import cockpit_of

Hint = tuple[str, str]
"""A key as the person reads it, and what it does."""

_PRESSED_AS = {"esc": "escape", "↵": "enter", "↓": "down", "↓ enter": "down"}
_SPELLED = str.maketrans({"↵": "enter", "↓": "down"})


class KeyLine(Widget):
    """As many hints as fit, first to last, and always the last `kept`. Each can be clicked."""

    ALLOW_SELECT = False
    DEFAULT_CSS = """
    KeyLine {
        dock: bottom; height: 1; padding: 0 1;
        link-style: none; link-style-hover: underline; link-background-hover: $panel;
    }
    """

    def __init__(self, hints: Sequence[Hint] = (), *, kept: int = 2) -> None:
        super().__init__()
        self.auto_links = False
        self._hints = list(hints)
        self._kept = kept

    def show(self, hints: Sequence[Hint]) -> None:
        if list(hints) != self._hints:
            self._hints = list(hints)
            self.refresh()

    def render(self) -> Text:
        spelled = cockpit_of(self).draws_ascii
        hints = [clickable(*hint, spelled=spelled) for hint in self._hints]
        while len(hints) > self._kept and look.joined(*hints, by="  ").cell_len > self.size.width:
            del hints[-self._kept - 1]
        return look.joined(*hints, by="  ")


def clickable(key: str, action: str, *, spelled: bool = False) -> Text:
    """`spelled` names the keys that have no sign in ASCII."""
    hint = look.hint(key.translate(_SPELLED) if spelled else key, action)
    hint.stylize(Style(meta={"@click": ("app.simulate_key", (_PRESSED_AS.get(key, key),))}))
    return hint
