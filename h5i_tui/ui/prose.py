"""Text for reading: how it is set out, how it wraps, and the views that show it."""

import re
from collections.abc import Iterable, Sequence

from rich.cells import chop_cells
from rich.console import Console
from rich.text import Text
from textual.geometry import Size

from h5i_tui.errors import OrchestraError
from h5i_tui.ui import look
from h5i_tui.ui.lines import LONG_LINE, LineView

NAME_WIDTH = 10
_MARGIN = re.compile(r" *(?:[•!] )?")
_CONSOLE = Console()


class Fact(Text):
    """A line of a table of two columns. It wraps within the second."""

    def __init__(self, name: str, *parts: Text | str) -> None:
        super().__init__()
        self.append(name.ljust(NAME_WIDTH), look.MUTED).append_text(look.joined(*parts))


def section(title: str, lines: Iterable[Text]) -> list[Text]:
    """Nothing, if the lines are empty."""
    body = list(lines)
    return [Text(), look.label(title, f"bold {look.ACCENT}"), *body] if any(body) else []


def indented(lines: Sequence[Text], by: int = 2) -> list[Text]:
    return [Text.assemble(" " * by, line) for line in lines]


def error_lines(error: OrchestraError) -> list[Text]:
    return [*look.lines(str(error), look.BAD), *(look.lines(error.remedy) if error.remedy else ())]


def wrap(text: Text, width: int) -> Sequence[Text]:
    """Break between words, or anywhere in a line too long for that to be quick."""
    if text.cell_len <= width or width < 2:
        return [text]
    if len(text) > LONG_LINE:
        return [Text(piece, text.style) for piece in chop_cells(text.plain, width)]
    return list(text.wrap(_CONSOLE, width))


def wrap_within(text: Text, width: int, most: int) -> list[Text]:
    """In `most` rows. If there is more, the last ends with a sign of that."""
    rows = wrap(text[: width * (most + 1)], width)
    if len(rows) <= most:
        return list(rows)
    return [*rows[: most - 1], look.fit(Text().join(rows[most - 1 :]), width)]


def hang(text: Text, width: int) -> Sequence[Text]:
    """Wrap, with later rows under the start of the words: past an indent, a bullet or a name."""
    margin = NAME_WIDTH if isinstance(text, Fact) else len(_MARGIN.findall(text.plain[:width])[0])
    if text.cell_len <= width or not 0 < margin <= width // 3:
        return wrap(text, width)
    head, words = text.divide([margin])
    first, *rest = wrap(words, width - margin)
    return [Text.assemble(head, first), *indented(rest, margin)]


class TextView(LineView):
    """Prose or output, wrapped to the width, so that every word can be reached at any size."""

    has_cursor = False

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self._lines: Sequence[Text] = ()
        self._rows: list[Text] = []
        self._wrapped_to = 0

    def update(self, lines: Sequence[Text]) -> None:
        self._lines, self._wrapped_to = lines, 0
        self._wrap()

    def row(self, index: int, width: int) -> Text:
        return self._rows[index]

    def copied_text(self) -> str:
        return "\n".join(line.plain for line in self._lines)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        """Lets a stylesheet say `height: auto`."""
        return sum(len(hang(line, width - 2)) for line in self._lines)

    def on_resize(self) -> None:
        self._wrap()

    def _wrap(self) -> None:
        width = self.size.width - 2  # The scrollbar's cell is left free whether or not it shows.
        if width > 0 and width != self._wrapped_to:
            self._wrapped_to = width
            self._rows = [*hang(line, width) for line in self._lines]
            self.show(len(self._rows))


class Prose(TextView):
    """Framed text that says how much of it is out of sight."""

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id, classes="framed")

    def update(self, lines: Sequence[Text]) -> None:
        if [(one, one.style) for one in lines] != [(one, one.style) for one in self._lines]:
            super().update(lines)
            self.refresh(layout=True)

    def repaint(self) -> None:
        super().repaint()
        self._say_what_is_hidden()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self._say_what_is_hidden()

    def on_resize(self) -> None:
        self.call_later(self._say_what_is_hidden)

    def _say_what_is_hidden(self) -> None:
        below = self.count - self.scroll_offset.y - self.size.height
        subtitle = f"↓ {below:,} more" if below > 0 else None
        if subtitle != self.border_subtitle:
            self.border_subtitle = subtitle
