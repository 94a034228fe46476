"""Every action of a screen, found by its name."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import Screen
from textual.widgets import Input, OptionList

from h5i_tui.ui import look, themes
from h5i_tui.ui.app import Cockpit, cockpit_of
from h5i_tui.ui.dialogs import Dialog, LineInput, Menu
from h5i_tui.ui.help import actions, key_rows

_KEYS_WIDTH = len("shift+tab")


class Entry(NamedTuple):
    name: str
    keys: str
    run: Callable[[], object]


def _entries(app: Cockpit, screen: Screen[Any]) -> Iterator[Entry]:
    for one in actions(screen):
        if one.action != "palette":
            yield Entry(one.description, one.keys, partial(app.run_action, one.action, one.node))
    for name in () if app.no_color else themes.THEMES:
        yield Entry(f"Theme: {name}", "", partial(setattr, app, "theme", name))
    yield Entry("Draw in ASCII, or in Unicode", "", app.toggle_ascii)


class Palette(Dialog[Entry]):
    DEFAULT_CSS = "Palette { align: center top; } Palette > Vertical { margin-top: 1; }"
    BINDINGS = [
        Binding("down", "move(1)", show=False),
        Binding("up", "move(-1)", show=False),
    ]
    confirm_hint = "do it"

    def __init__(self, about: Screen[Any]) -> None:
        super().__init__("Actions")
        self._entries = self._found = list(_entries(cockpit_of(about), about))
        self._field, self._menu = LineInput(placeholder="Type to narrow the list"), Menu()
        self._menu.can_focus = False

    def fields(self) -> ComposeResult:
        yield from (self._field, self._menu)

    def type_ahead(self, character: str) -> None:
        self._field.type_ahead(character)

    def on_mount(self) -> None:
        self._offer(self._field.value)

    def on_input_changed(self, event: Input.Changed) -> None:
        self._offer(event.value)

    def _offer(self, typed: str) -> None:
        words = typed.lower().split()
        self._found = [one for one in self._entries if all(w in one.name.lower() for w in words)]
        rows = key_rows(((one.keys, one.name) for one in self._found), _KEYS_WIDTH)
        self._menu.set_options(rows or [Text("No action has that name.", look.MUTED)])
        self._menu.highlighted = 0 if rows else None

    def action_move(self, by: int) -> None:
        if self._found:
            self._menu.highlighted = ((self._menu.highlighted or 0) + by) % len(self._found)

    def on_input_submitted(self) -> None:
        self._menu.action_select()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if self._found:
            self.dismiss(self._found[event.option_index])
