"""Small questions. Esc always backs out, and then the answer is None."""

from collections.abc import Sequence

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.await_complete import AwaitComplete
from textual.binding import Binding
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Input, OptionList, Static

from h5i_tui.model.text import safe
from h5i_tui.ui import look

_MOST_OF_HEIGHT = {"#explanation": 0.35, "OptionList": 0.6, "TextArea": 0.4, "FileList": 0.8}


class Dialog[Answer](ModalScreen[Answer | None]):
    """A box with a title, an explanation, the widgets of `fields` and a line of keys."""

    DEFAULT_CSS = """
    Dialog {
        align: center middle;
        background: $background 55%;
        & > Vertical {
            width: 72; max-width: 100%; height: auto; max-height: 100%;
            padding: 0 1; background: $surface;
            border: round $primary; border-title-style: bold; border-subtitle-color: $foreground;
        }
        #explanation { height: auto; margin-bottom: 1; }
        * { scrollbar-size-vertical: 1; }
        #problem { color: $error; display: none; }
        Input, Input:focus { border: none; height: 1; padding: 0 1; background: $panel; }
        &:ansi Input { border-left: outer $primary; }
        OptionList, OptionList:focus {
            border: none; padding: 0; height: auto; background-tint: transparent;
        }
        &.-line { align: left bottom; background: transparent; }
        &.-line > Vertical { width: 100%; }
    }
    """
    BINDINGS = [Binding("escape", "dismiss", "Back", show=False)]
    AUTO_FOCUS = "Input, OptionList"

    confirm_hint = "ok"

    def __init__(self, title: str, explanation: str = "", *, classes: str | None = None) -> None:
        super().__init__(classes=classes)
        self._heading = title
        self._explanation = explanation

    def fields(self) -> ComposeResult:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        with Vertical() as box:
            box.border_title = look.label(self._heading)
            enter = look.hint("enter", self.confirm_hint) if self.confirm_hint else ""
            box.border_subtitle = look.joined(enter, look.hint("esc", "back"), by="  ")
            if self._explanation:
                with VerticalScroll(id="explanation"):
                    yield Static(Text("\n").join(look.lines(self._explanation)))
            yield from self.fields()
            yield Static(id="problem")

    def on_mount(self) -> None:
        self.app.clear_notifications()  # On a small screen they would cover the question.

    def on_resize(self) -> None:
        # In cells, since a box of `height: auto` is sized as if a limit in `vh` were not there.
        for selector, share in _MOST_OF_HEIGHT.items():
            for field in self.query(selector):
                field.styles.max_height = max(3, int(self.size.height * share))

    def dismiss(self, result: Answer | None = None) -> AwaitComplete:
        """Textual closes whichever screen is on top, so a second Enter would close another."""
        return super().dismiss(result) if self.is_active else AwaitComplete()

    def type_ahead(self, character: str) -> None:
        """Take what was typed before the dialog was ready, if it has a line to type in."""

    def complain(self, problem: str) -> None:
        line = self.query_one("#problem", Static)
        line.update(look.label(problem, limit=400))
        line.display = True


class Prompt(Dialog[str]):
    """One line of text."""

    def __init__(
        self,
        title: str,
        explanation: str = "",
        *,
        value: str = "",
        placeholder: str = "",
        allow_empty: bool = False,
        classes: str | None = None,
    ) -> None:
        super().__init__(title, explanation, classes=classes)
        self.field = LineInput(value, placeholder)
        self._allow_empty = allow_empty

    def fields(self) -> ComposeResult:
        yield self.field

    def type_ahead(self, character: str) -> None:
        self.field.type_ahead(character)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        text = event.value.strip()
        if text or self._allow_empty:
            self.dismiss(text)


class LineInput(Input):
    """Takes all of a pasted paragraph, where `Input` keeps only its first line."""

    def __init__(self, value: str = "", placeholder: str = "") -> None:
        super().__init__(value, placeholder, select_on_focus=bool(value))
        self.cursor_blink = False

    def type_ahead(self, character: str) -> None:
        if not self.select_on_focus:
            self.insert_text_at_cursor(character)

    def on_paste(self, event: events.Paste) -> None:
        self.replace(" ".join(safe(event.text).split("\n")).strip(), *self.selection)
        event.prevent_default().stop()


class Menu(OptionList):
    BINDINGS = [
        Binding("j", "cursor_down", show=False),
        Binding("k", "cursor_up", show=False),
        # OptionList's own paging raises KeyError until the list has been laid out.
        Binding("g,pageup", "first", show=False),
        Binding("G,pagedown", "last", show=False),
    ]


class Pick(Dialog[int]):
    """One of several options; the answer is its index."""

    confirm_hint = "choose"

    def __init__(
        self, title: str, options: Sequence[str | Text], explanation: str = "", *, first: int = 0
    ) -> None:
        super().__init__(title, explanation)
        self._menu = Menu(*(look.label(one) if isinstance(one, str) else one for one in options))
        self._menu.highlighted = first

    def fields(self) -> ComposeResult:
        yield self._menu

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(event.option_index)


class Confirm(Pick):
    """Starts on "no", so that a held Enter agrees to nothing. The answer is the index of a yes."""

    def __init__(self, title: str, explanation: str, *yes: str) -> None:
        super().__init__(title, ["No, go back", *yes], explanation)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        event.prevent_default()
        self.dismiss(event.option_index - 1 if event.option_index else None)
