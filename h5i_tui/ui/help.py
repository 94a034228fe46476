"""The list of keys. Like the palette it is read from the bindings, so it cannot go stale."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.dom import DOMNode
from textual.keys import key_to_character
from textual.screen import Screen

from h5i_tui.ui import look
from h5i_tui.ui.dialogs import Dialog
from h5i_tui.ui.prose import TextView

_KEY_NAMES = {
    "slash": "/", "plus": "+", "escape": "esc", "pagedown": "pgdn", "pageup": "pgup",
    "up": "↑", "down": "↓", "left": "←", "right": "→",
}  # fmt: skip
_TEXTUALS_OWN = ("scroll_", "page_", "screen.copy_text", "help_quit")


class Action(NamedTuple):
    keys: str
    description: str
    node: DOMNode
    action: str


def key_rows(rows: Iterable[tuple[str, str]], width: int) -> list[Text]:
    """Keys and what they do, with the keys in a column that is so wide."""
    return [Text.assemble((f"{keys:>{width}}  ", look.KEY), words) for keys, words in rows]


def actions(screen: Screen[Any]) -> list[Action]:
    """What can be done there now: the screen's own, the focused widget's, then the app's."""
    keys: dict[tuple[DOMNode, str, str], list[str]] = {}
    for key, (node, binding, *_) in screen.active_bindings.items():
        if (
            binding.description
            and not binding.system
            and not binding.action.startswith(_TEXTUALS_OWN)
        ):
            keys.setdefault((node, binding.action, binding.description), []).append(_key_name(key))
    found = [
        Action(" ".join(names), description, node, action)
        for (node, action, description), names in keys.items()
    ]
    return sorted(found, key=lambda one: (one.node is not screen, one.node is screen.app))


def _key_name(key: str) -> str:
    character = key_to_character(key)
    is_visible = character and character.isprintable() and not character.isspace()
    return character if character and is_visible else _KEY_NAMES.get(key, key)


class KeysScreen(Dialog[None]):
    DEFAULT_CSS = """
    KeysScreen > Vertical { width: 110; padding: 0; }
    KeysScreen TextView { height: auto; max-height: 100vh; }
    """
    AUTO_FOCUS = "TextView"
    BINDINGS = [Binding("question_mark,q", "dismiss", show=False)]
    confirm_hint = ""

    def __init__(self, about: Screen[Any]) -> None:
        super().__init__("Keys")
        self._actions = actions(about)
        self._view = TextView()

    def fields(self) -> ComposeResult:
        yield self._view

    def on_resize(self) -> None:
        width, height = self.size
        rows = list(self._rows())
        if width >= 100:
            half = (len(rows) + 1) // 2
            pairs = zip(rows[:half], [*rows[half:], Text()], strict=False)
            rows = [Text.assemble(look.fit(left, 52), right) for left, right in pairs]
        self._view.styles.max_height = height - 2
        self._view.update(rows)
        more = look.hint("j", "more") if len(rows) > height - 2 else ""
        self.query_one("Vertical").border_subtitle = look.joined(
            more, look.hint("esc", "back"), by="  "
        )

    def _rows(self) -> Iterator[Text]:
        longest = max(len(action.keys) for action in self._actions)
        width = longest if self.size.width >= 60 else 1
        for number, (_, group) in enumerate(groupby(self._actions, key=lambda one: one.node)):
            if number:
                yield Text()
            yield from key_rows(((one.keys, one.description) for one in group), width)
