"""Views that draw only the lines on screen, and send the terminal only those that changed."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from h5i_tui.model.text import one_line
from h5i_tui.ui import look
from h5i_tui.ui.dialogs import Prompt

LONG_LINE = 4000
_SIDEWAYS = 16


class Lines(ScrollView, can_focus=True):
    """What lists and logs have in common: the keys, the selection mark and the sparing repaint."""

    ALLOW_SELECT = False
    COMPONENT_CLASSES = {"lines--cursor"}
    DEFAULT_CSS = """
    Lines {
        overflow-x: hidden;
        scrollbar-size-vertical: 1;
        &:focus > .lines--cursor { background: $panel; }
        &:ansi:focus > .lines--cursor { text-style: bold; }
    }
    """
    BINDINGS = [
        Binding("j,down", "move(1)", "Down", show=False),
        Binding("k,up", "move(-1)", "Up", show=False),
        Binding("pagedown", "page(1)", "Page down", show=False),
        Binding("pageup", "page(-1)", "Page up", show=False),
        Binding("g,home", "first", "First line", show=False),
        Binding("G,end", "last", "Last line", show=False),
        Binding("slash", "search", "Search", show=False),
        Binding("n", "find(1)", "Next match", show=False),
        Binding("N", "find(-1)", "Previous match", show=False),
        Binding("y", "copy", "Copy", show=False),
    ]

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self.sought = ""
        self._painted: dict[int, tuple[object, Strip]] = {}
        self._bases: dict[bool, Style] = {}

    @property
    def row_width(self) -> int:
        """The cells that a row has, beside the selection mark and the scrollbar."""
        return max(1, self.scrollable_content_region.width - 1)

    def line(self, y: int, width: int) -> tuple[Text, bool]:
        """What is on that line of the screen, and whether it is selected."""
        raise NotImplementedError

    def repaint(self) -> None:
        """Send the lines that would now look different."""
        size, width = self.size, self.row_width
        for y in range(size.height):
            painted = self._painted.get(y)
            if painted is None or painted[1] is not self._strip(y, width):
                self.refresh(Region(0, y, size.width, 1))

    def render_line(self, y: int) -> Strip:
        return self._strip(y, self.row_width)

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._painted.clear()
        self._bases.clear()

    def _base(self, selected: bool) -> Style:
        if selected not in self._bases:
            cursor = self.get_component_rich_style("lines--cursor") if selected else Style()
            self._bases[selected] = self.rich_style + cursor
        return self._bases[selected]

    def _strip(self, y: int, width: int) -> Strip:
        text, selected = self.line(y, width)
        key = (text.plain, text.style, text.spans, selected, self.sought, width)
        if (painted := self._painted.get(y)) and painted[0] == key:
            return painted[1]
        base = self._base(selected)
        row = Text.assemble(
            ("▌", look.ACCENT if self.has_focus else look.MUTED) if selected else " ", text
        )
        if self.sought:
            row.highlight_words([self.sought], look.MATCH, case_sensitive=False)
        strip = Strip(row.render(self.app.console)).apply_style(base)
        strip = strip.adjust_cell_length(width + 1, base + Style(bgcolor=self._row_colour(text)))
        self._painted[y] = key, strip
        return strip

    def _row_colour(self, text: Text) -> str | None:
        """A row's own background reaches to the right edge."""
        colour = self.app.console.get_style(text.style).bgcolor
        return colour.name if colour else None

    def action_search(self) -> None:
        def search(text: str | None) -> None:
            self.sought = text or ""  # Backing out ends the last search.
            self.repaint()
            if self.sought:
                self.action_find(1)

        self.app.push_screen(Prompt("Search", allow_empty=True, classes="-line"), search)

    def action_find(self, direction: int) -> None:
        raise NotImplementedError

    def action_move(self, by: int) -> None:
        raise NotImplementedError

    def action_page(self, direction: int) -> None:
        self.action_move(direction * max(1, self.size.height - 1))

    def copied_text(self) -> str:
        raise NotImplementedError

    def action_copy(self) -> None:
        if text := self.copied_text():
            self.app.copy_to_clipboard(text)
            self.notify(f"Copied: {one_line(text, 60)}", timeout=2)

    def say_not_found(self) -> None:
        problem = f"No match for {one_line(self.sought)}" if self.sought else "Press / to search."
        self.notify(problem, timeout=2)


class LineView(Lines):
    """Numbered rows with a cursor. Give `row`, and call `show` whenever what it gives changes."""

    BINDINGS = [
        Binding("enter", "choose", "Open", show=False),
        Binding("l,right", "sideways(1)", "Scroll right", show=False),
        Binding("h,left", "sideways(-1)", "Scroll left", show=False),
    ]

    has_cursor = True
    """Without one, the keys scroll."""
    empty = ""
    """What to say when there are no rows."""

    @dataclass
    class Moved(Message):
        """The person moved the cursor."""

        view: LineView
        index: int

        @property
        def control(self) -> LineView:
            return self.view

    class Chosen(Moved):
        """Enter, or a double click."""

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self.count = 0
        self.cursor = 0
        self._left = 0

    def row(self, index: int, width: int) -> Text:
        """One line of safe text. It may be wider than `width`: h and l scroll it."""
        raise NotImplementedError

    def plain(self, index: int) -> str:
        """The row as it is copied and, by default, searched."""
        return self.row(index, 400).plain.strip()

    def searched(self, index: int) -> str:
        return self.plain(index)

    def show(self, count: int, *, cursor: int | None = None) -> None:
        self.count = count
        self.virtual_size = Size(0, count)
        self.cursor = max(0, min(self.cursor if cursor is None else cursor, count - 1))
        if cursor is not None:
            self.call_after_refresh(self._reveal)
        self.repaint()

    def move_to(self, index: int, *, top: bool = False) -> None:
        """Select that row and bring it into view, with `top` as the first line."""
        before, self.cursor = self.cursor, max(0, min(index, self.count - 1))
        if top or not self.has_cursor:
            self.scroll_to(y=self.cursor, animate=False, force=True)
        self._reveal()
        self.repaint()
        if self.cursor != before:
            self.post_message(self.Moved(self, self.cursor))

    def line(self, y: int, width: int) -> tuple[Text, bool]:
        index = y + self.scroll_offset.y
        if index >= self.count:
            return Text(self.empty if index == 0 else "", look.MUTED), False
        text = self.row(index, width)
        if self._left or len(text) > LONG_LINE:
            style, text = text.style, text[self._left : self._left + width]
            text.style = style
        return text, self.has_cursor and index == self.cursor

    def _reveal(self) -> None:
        top, height = self.scroll_offset.y, self.size.height
        if self.has_cursor and height and not top <= self.cursor < top + height:
            top = self.cursor if self.cursor < top else self.cursor - height + 1
            self.scroll_to(y=top, animate=False, force=True)

    def on_resize(self) -> None:
        self._reveal()

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if self.has_cursor and offset and (index := offset.y + self.scroll_offset.y) < self.count:
            if index == self.cursor and event.chain > 1:
                self.action_choose()
            self.move_to(index)

    def action_move(self, by: int) -> None:
        self.move_to((self.cursor if self.has_cursor else self.scroll_offset.y) + by)

    def action_first(self) -> None:
        self.move_to(0)

    def action_last(self) -> None:
        self.move_to(self.count - 1)

    def action_sideways(self, direction: int) -> None:
        top = self.scroll_offset.y
        visible = range(top, min(self.count, top + self.size.height))
        widest = max((len(self.row(index, self.row_width)) for index in visible), default=0)
        self._left = max(0, min(self._left + direction * _SIDEWAYS, widest - self.row_width))
        self.repaint()

    def action_choose(self) -> None:
        if self.count and self.has_cursor:
            self.post_message(self.Chosen(self, self.cursor))

    def others(self, direction: int) -> Iterable[int]:
        """Every row, from the one beside the cursor round to the cursor's own."""
        if direction > 0:
            return chain(
                range(self.cursor + 1, self.count), range(min(self.cursor + 1, self.count))
            )
        return chain(range(self.cursor - 1, -1, -1), range(self.count - 1, self.cursor - 1, -1))

    def action_find(self, direction: int) -> None:
        sought = self.sought.lower()
        matches = (one for one in self.others(direction) if sought in self.searched(one).lower())
        if not sought or (found := next(matches, None)) is None:
            self.say_not_found()
        else:
            self.move_to(found)

    def copied_text(self) -> str:
        return self.plain(self.cursor) if self.count else ""
