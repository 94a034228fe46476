"""Two runs side by side: their figures above, and below what each of them made."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.widget import Widget

from h5i_tui.control.compare import Comparison, Row, Side, compare
from h5i_tui.control.runs import Repository, open_run
from h5i_tui.errors import OrchestraError
from h5i_tui.ui import look
from h5i_tui.ui.background import or_error, read
from h5i_tui.ui.diff import DiffPane, DiffScreen
from h5i_tui.ui.page import BACK_HINTS, Page
from h5i_tui.ui.prose import Prose, error_lines, wrap_within

type Place = tuple[Repository, str]

_NAMES, _MOST_ROWS = 9, 3
_FIGURE, _BAR = 14, 20


class CompareScreen(Page[None]):
    DEFAULT_CSS = """
    CompareScreen #figures { height: auto; max-height: 60vh; }
    CompareScreen #results, CompareScreen #results > * { height: 1fr; width: 1fr; }
    CompareScreen.-low #figures { max-height: 80vh; }
    CompareScreen.-low #figures:blur { max-height: 3; }
    CompareScreen.-narrow #results { layout: vertical; }
    CompareScreen.-narrow #results > *:focus-within { height: 100fr; }
    """
    AUTO_FOCUS = "#figures"
    BINDINGS = [Binding("d", "between", "Diff from the first result to the second")]

    def __init__(self, left: Place, right: Place) -> None:
        super().__init__()
        self._places = left, right
        self._figures, self._results = Prose(id="figures"), Horizontal(id="results")
        self._comparison: Comparison | None = None

    def panes(self) -> ComposeResult:
        yield from (self._figures, self._results)

    def on_mount(self) -> None:
        left, right = self._places
        self.heading.show(look.joined(Text("Compare", look.STRONG), f"{left[1]} and {right[1]}"))
        self._figures.update([Text("Reading both runs…", look.MUTED)])

        def both() -> Comparison:
            with open_run(*left, readonly=True) as one, open_run(*right, readonly=True) as other:
                return compare(one, other)

        read(self, or_error(both), self._show, group="runs")

    def _show(self, comparison: Comparison | OrchestraError) -> None:
        if isinstance(comparison, OrchestraError):
            self._figures.update(error_lines(comparison))
            return
        self._comparison = comparison
        self._draw_figures()
        between = [("d", "diff between them")] * self.check_action("between", ())
        self.key_line.show([("tab", "pane"), *between, *BACK_HINTS])
        for (repository, _), side in zip(self._places, comparison, strict=True):
            self._results.mount(_result(repository, side))

    def on_resize(self) -> None:
        self._draw_figures()

    def _draw_figures(self) -> None:
        if comparison := self._comparison:
            column = max(8, (self.app.size.width - 4 - _NAMES) // 2)
            names = (look.fit(Text(side.id, f"bold {look.ACCENT}"), column) for side in comparison)
            lines = [Text.assemble(" " * _NAMES, *names)]
            lines += [*_row_lines(row, column) for row in comparison.rows]
            if comparison.same_result:
                lines.append(Text("Both ended with the same tree.", look.GOOD))
            self._figures.update(lines)

    def _trees(self) -> list[str]:
        return [side.result.tree_oid for side in self._comparison or () if side.result]

    def check_action(self, action: str, parameters: tuple[Any, ...]) -> bool:
        (here, _), (there, _) = self._places
        return action != "between" or (len(set(self._trees())) == 2 and here == there)

    def action_between(self) -> None:
        (repository, left), (_, right) = self._places
        first, second = self._trees()
        self.app.push_screen(DiffScreen(repository, first, second, f"From {left} to {right}"))


def _result(repository: Repository, side: Side) -> Widget:
    if side.result and side.answer is None:
        return DiffPane(repository, side.id, (side.state.base, side.result.tree_oid))
    pane = Prose()
    pane.border_title = look.label(side.id)
    pane.update(look.lines(side.answer) if side.answer else [Text("It has no result.", look.MUTED)])
    return pane


def _row_lines(row: Row, column: int) -> Iterator[Text]:
    cells = [Text(row.left), Text(row.right)]
    if row.amounts and (top := max(row.amounts)) and column >= _FIGURE + 14:
        longest = min(_BAR, column - _FIGURE - 8)
        cells = [
            Text.assemble(
                look.fit(cell, _FIGURE), ("━" * round(longest * max(0, amount) / top), look.ACCENT)
            )
            for cell, amount in zip(cells, row.amounts, strict=True)
        ]
    cells[1] = look.joined(cells[1], Text(row.difference, look.ATTENTION), by=" ")
    columns = (
        [Text(row.name, look.MUTED)],
        *(wrap_within(cell, column - 2, _MOST_ROWS) for cell in cells),
    )
    for name, left, right in zip_longest(*columns, fillvalue=Text()):
        yield Text.assemble(look.fit(name, _NAMES), look.fit(left, column), right)
