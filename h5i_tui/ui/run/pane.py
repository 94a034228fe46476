"""What the Run screen's panes share: a numbered frame, and a way to shrink when empty."""

from collections.abc import Callable, Iterable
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

    def frame(
        self, beside: Text | None = None, below: Text | None = None, *, bare: bool = False
    ) -> None:
        """Label the border. Setting a label repaints the pane, so equal ones are left alone."""
        name = Text.assemble((f"{self.number} ", look.KEY), (self.heading, look.STRONG))
        title = look.joined(name, beside or "", by="  ")
        if bare:  # A line with no corners, whose title Textual does not set off.
            title = Text.assemble("  ", title, " ")
        labels = title, below or Text()
        if labels != self._frame:
            self._frame = labels
            self.border_title, self.border_subtitle = labels[0], labels[1] or None

    def on_resize(self) -> None:
        self.draw()


class Row(NamedTuple):
    text: Text | Callable[[], Text]
    """Where there can be many rows, a function: it is called only for those on screen."""
    subject: object = None
    """What Enter acts on."""


class ListPane(Pane, LineView):
    """A pane that is as tall as its rows."""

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
        self._take(list(self.rows(self.row_width - 1)) if self.feed.loaded else [])
        self.set_class(not self._rows, "-empty")
        if self._rows or self.screen.has_class("-single"):
            self.frame(below=self.summary())
        else:
            self.frame(Text(self.empty * self.feed.loaded, look.MUTED), bare=True)
        self.show(len(self._rows))

    def _take(self, rows: list[Row]) -> None:
        """Once a person is on a subject, the cursor stays with it as rows come and go."""
        before, self._rows = self.selected, rows
        is_placed = self.cursor or self.has_focus
        if is_placed and (self.cursor >= len(rows) or self.selected != before):
            self.cursor = next((at for at, row in enumerate(rows) if row.subject == before), 0)

    def row(self, index: int, width: int) -> Text:
        text, subject = self._rows[index]
        if not isinstance(text, Text):
            self._rows[index] = Row(text := text(), subject)
        return text

    def line(self, y: int, width: int) -> tuple[Text, bool]:
        text, selected = super().line(y, width)
        return text if self.feed.loaded else Text(), selected and self.has_focus
