"""What the Run screen's panes share: a numbered frame, and a way to shrink when empty."""

from collections.abc import Iterable
from typing import ClassVar, NamedTuple

from rich.text import Text

from h5i_tui.ui import look
from h5i_tui.ui.feed import Feed
from h5i_tui.ui.keys import Hint
from h5i_tui.ui.lines import Lines, LineView


class Pane(Lines):
    number: ClassVar[int]
    heading: ClassVar[str]

    def __init__(self, feed: Feed, *, id: str) -> None:
        super().__init__(id=id, classes="pane")
        self.feed = feed
        self._frame: tuple[Text, Text] | None = None

    @property
    def needs_attention(self) -> bool:
        return False

    @property
    def hints(self) -> list[Hint]:
        """The keys worth knowing while it has the focus."""
        return []

    def draw(self) -> None:
        """Show the feed's moment."""
        raise NotImplementedError

    def frame(self, beside: Text | None = None, below: Text | None = None) -> None:
        """Label the border. Setting a label repaints the pane, so equal ones are left alone."""
        name = Text.assemble((f"{self.number} ", look.KEY), (self.heading, look.STRONG))
        labels = look.joined(name, beside or "", by="  "), below or Text()
        if labels != self._frame:
            self._frame = labels
            self.border_title, self.border_subtitle = labels[0], labels[1] or None

    def on_resize(self) -> None:
        self.draw()


class Row(NamedTuple):
    text: Text
    subject: object = None
    """What Enter acts on."""


class ListPane(Pane, LineView):
    """A pane of few rows, as tall as they are."""

    def __init__(self, feed: Feed, *, id: str) -> None:
        super().__init__(feed, id=id)
        self._rows: list[Row] = []

    @property
    def selected(self) -> object:
        return self._rows[self.cursor].subject if self._rows else None

    def rows(self, width: int) -> Iterable[Row]:
        raise NotImplementedError

    def summary(self) -> Text:
        return Text()

    def draw(self) -> None:
        before = self.selected
        self._rows = list(self.rows(self.row_width - 1)) if self.feed.loaded else []
        if self.cursor >= len(self._rows) or self.selected != before:
            # Rows came or went: the cursor stays with its subject, not with its number.
            subjects = [row.subject for row in self._rows]
            self.cursor = subjects.index(before) if before in subjects else 0
        self.set_class(not self._rows, "-empty")
        is_shrunk = self.feed.loaded and not self._rows and not self.screen.has_class("-single")
        self.frame(Text.assemble((self.empty, look.MUTED)) if is_shrunk else None, self.summary())
        self.show(len(self._rows))

    def row(self, index: int, width: int) -> Text:
        return self._rows[index].text

    def line(self, y: int, width: int) -> tuple[Text, bool]:
        text, selected = super().line(y, width)
        return text if self.feed.loaded else Text(), selected and self.has_focus
