"""What the screens around the run have in common: a heading, framed panes and a way back."""

from collections.abc import Sequence

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import Screen
from textual.widget import Widget

from h5i_tui.ui import look
from h5i_tui.ui.keys import KeyLine
from h5i_tui.ui.prose import Prose

BACK_HINTS = [("?", "keys"), ("esc", "back")]


class Heading(Widget):
    """The top line of a screen. The text at its right gives way on a narrow one."""

    DEFAULT_CSS = "Heading { dock: top; height: 1; padding: 0 1; }"

    def __init__(self) -> None:
        super().__init__()
        self._left = self._right = Text()

    def show(self, left: Text, right: Text | None = None) -> None:
        if (left, right := right or Text()) != (self._left, self._right):
            self._left, self._right = left, right
            self.refresh()

    def render(self) -> Text:
        fits = self._right.cell_len + self._left.cell_len < self.size.width
        return look.spread(self._left, self._right if fits else Text(), self.size.width)


class Page[Result](Screen[Result | None]):
    """Give `panes`. The classes -narrow, -medium and -wide, -low and -tall follow the size."""

    SCOPED_CSS = False
    DEFAULT_CSS = """
    Page .framed {
        background: $background;
        border: round $border-blurred;
        border-title-color: $foreground; border-subtitle-color: $foreground;
    }
    Page .framed:focus, Page .framed:focus-within {
        border: round $primary; border-title-color: $primary; border-title-style: bold;
    }
    Page:ansi .framed:focus, Page:ansi .framed:focus-within { border: heavy $primary; }
    Page Lines { background: $background; }
    """
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (60, "-medium"), (100, "-wide")]
    VERTICAL_BREAKPOINTS = [(0, "-low"), (20, "-tall")]
    BINDINGS = [Binding("escape", "back", "Back", show=False)]

    def __init__(self) -> None:
        super().__init__()
        self.heading = Heading()
        self.key_line = KeyLine(BACK_HINTS)

    def panes(self) -> ComposeResult:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        yield self.heading
        yield from self.panes()
        yield self.key_line

    def on_mount(self) -> None:
        self.app.clear_notifications()  # They were about the screen below.

    def action_back(self) -> None:
        self.dismiss()


class TextScreen(Page[None]):
    """Any long text, on a screen of its own."""

    def __init__(self, title: str, lines: Sequence[Text]) -> None:
        super().__init__()
        self.heading.show(look.label(title, look.STRONG))
        self.key_line.show([("/", "search"), ("y", "copy"), *BACK_HINTS])
        self._text = Prose()
        self._text.update(lines)

    def panes(self) -> ComposeResult:
        yield self._text
