"""The candidates, best first, one line each."""

from collections.abc import Sequence

from rich.text import Text

from h5i_tui.control.standings import Standing
from h5i_tui.ui import look
from h5i_tui.ui.lines import LineView

_SHORTEST_REMARK = 12
_STATUS = {
    "landed": ("✓ landed", look.GOOD),
    "winner": ("★ winner", look.ATTENTION),
    "rejected": ("✗ rejected", look.BAD),
    "superseded": ("superseded", look.MUTED),
    "": ("", ""),
}


class Ranking(LineView):
    empty = "No agent has submitted work yet."

    def __init__(self) -> None:
        super().__init__(classes="framed")
        self.standings: Sequence[Standing] = ()
        self._cells: list[list[Text]] = []
        self._widths: list[int] = []

    @property
    def selected(self) -> Standing | None:
        return self.standings[self.cursor] if self.standings else None

    def update(self, standings: Sequence[Standing]) -> None:
        """The cursor stays on its candidate when the order changes."""
        places = {one.artifact.id: at for at, one in enumerate(standings)}
        cursor = places.get(self.selected.artifact.id) if self.selected else None
        self.standings, self._cells = standings, [_cells(one) for one in standings]
        self._widths = [
            max(cell.cell_len for cell in column) for column in zip(*self._cells, strict=True)
        ]
        self.styles.height = max(1, len(standings)) + 2
        self.show(len(standings), cursor=None if cursor == self.cursor else cursor)

    def row(self, index: int, width: int) -> Text:
        """Whole columns drop off the right edge, but for the last, which is cut."""
        row, gap = Text(), " " if width < 60 else "  "
        *cells, remark = self._cells[index]
        for cell, cell_width in zip(cells, self._widths, strict=False):
            if row.cell_len + cell_width > width:
                return row
            if cell_width:
                row = Text.assemble(row, look.fit(cell, cell_width), gap)
        room = width - row.cell_len
        return Text.assemble(row, look.fit(remark, room)) if room >= _SHORTEST_REMARK else row


def _cells(one: Standing) -> list[Text]:
    reviews = [review.approved for review in one.reviews if review.reviewer != review.target]
    return [
        Text(str(one.rank or ""), look.MUTED),
        look.label(one.name, look.MUTED if one.superseded else look.STRONG, 22),
        look.tests(one.tests),
        Text(*_STATUS[one.status]),
        Text("" if one.score is None else f"{one.score:.1f}/10", look.ACTIVE),
        Text(one.size),
        Text(
            f"{sum(reviews)}/{len(reviews)} approve" if reviews else "",
            "" if all(reviews) else look.ATTENTION,
        ),
        Text("independent" if one.artifact.independent else "influenced", look.MUTED),
        look.label(one.remark),
    ]
