"""Text of more than one line: a note, a commit message, a task."""

from dataclasses import dataclass

from textual import events
from textual.actions import SkipAction
from textual.app import ComposeResult
from textual.message import Message
from textual.widgets import TextArea

from h5i_tui.model.text import safe
from h5i_tui.ui.dialogs import Dialog


class Paragraphs(TextArea):
    """Enter is done, as in every other field, and ctrl+j breaks the line."""

    DEFAULT_CSS = """
    Paragraphs, Paragraphs:focus {
        border: none; padding: 0 1; background: $panel; scrollbar-size-vertical: 1;
        height: auto; min-height: 3; max-height: 40vh;
    }
    Paragraphs:ansi { border-left: outer $primary; }
    """

    @dataclass
    class Done(Message):
        text: str

    def __init__(self, text: str = "", placeholder: str = "") -> None:
        super().__init__(safe(text), placeholder=placeholder, highlight_cursor_line=False)
        self.cursor_blink = False

    def on_mount(self) -> None:
        self.move_cursor(self.document.end)

    def on_key(self, event: events.Key) -> None:
        if event.key == "enter":
            self.post_message(self.Done(self.text.strip()))
        elif event.key in ("ctrl+j", "shift+enter"):
            self._write("\n")
        else:
            return
        event.prevent_default().stop()

    def action_cursor_down(self, select: bool = False) -> None:
        if self.navigator.is_last_wrapped_line(self.cursor_location) and not select:
            raise SkipAction  # A form then goes to its next field.
        super().action_cursor_down(select)

    def action_cursor_up(self, select: bool = False) -> None:
        if self.navigator.is_first_wrapped_line(self.cursor_location) and not select:
            raise SkipAction
        super().action_cursor_up(select)

    def on_paste(self, event: events.Paste) -> None:
        # Terminals paste a line break as a carriage return.
        self._write(safe(event.text.replace("\r\n", "\n").replace("\r", "\n")))
        event.prevent_default().stop()

    def _write(self, text: str) -> None:
        self.replace(text, *self.selection, maintain_selection_offset=False)


class Editor(Dialog[str]):
    """`field.text` still holds what was typed after the person backs out."""

    AUTO_FOCUS = "Paragraphs"

    def __init__(
        self, title: str, explanation: str, *, text: str, verb: str, allow_empty: bool = False
    ) -> None:
        super().__init__(title, explanation)
        self.confirm_hint = f"{verb}  ^j break"
        self.field = Paragraphs(text)
        self._allow_empty = allow_empty

    def fields(self) -> ComposeResult:
        yield self.field

    def on_paragraphs_done(self, event: Paragraphs.Done) -> None:
        if event.text or self._allow_empty:
            self.dismiss(event.text)
