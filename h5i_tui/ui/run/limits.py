"""The dialog that changes a run's limits."""

import re

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.widgets import Input, Label

from h5i_tui.model import format
from h5i_tui.model.budget import Measure
from h5i_tui.ui.dialogs import Dialog, LineInput
from h5i_tui.ui.feed import Feed
from h5i_tui.ui.run.budget import nearest_limit, shown_measures, standing

_AMOUNT = re.compile(r"\$?(\d+(?:\.\d*)?|\.\d+) ?([a-z]?)")
_COUNTS = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9}
_UNITS: dict[Measure, dict[str, float]] = {
    "seconds": {"s": 1, "m": 60, "h": 3600, "d": 86400},
    "cost_usd": {"": 1},
}
_EXAMPLES: dict[Measure, str] = {"cost_usd": "12.50", "tokens": "2M", "seconds": "90m"}


def parse_amount(measure: Measure, text: str) -> float | None:
    """None if it is no such amount. A time needs its unit."""
    units = _UNITS.get(measure, _COUNTS)
    found = _AMOUNT.fullmatch(re.sub(r",(?=\d{3}\b)", "", text.strip().lower()))
    return round(float(found[1]) * units[found[2]], 6) if found and found[2] in units else None


class LimitsDialog(Dialog[dict[str, float]]):
    DEFAULT_CSS = """
    LimitsDialog Horizontal { height: 1; }
    LimitsDialog Label { margin-right: 1; }
    LimitsDialog Input { width: 1fr; }
    """
    BINDINGS = [
        Binding("down", "app.focus_next", show=False),
        Binding("up", "app.focus_previous", show=False),
    ]

    def __init__(self, feed: Feed) -> None:
        super().__init__("Change the limits", "Leave one empty to keep it.")
        self._feed = feed
        self._fields = {
            measure: LineInput(placeholder=f"e.g. {_EXAMPLES.get(measure, '100')}")
            for measure in shown_measures(feed.state)
        }

    def fields(self) -> ComposeResult:
        names = max(len(format.MEASURE_NAMES[measure]) for measure in self._fields)
        labels = [
            f"{format.MEASURE_NAMES[measure]:<{names}} {standing(self._feed, measure).plain}"
            for measure in self._fields
        ]
        for label, field in zip(labels, self._fields.values(), strict=True):
            yield Horizontal(Label(label.ljust(max(map(len, labels))), markup=False), field)

    def on_mount(self) -> None:
        self._fields[nearest_limit(self._feed)].focus()

    def on_input_submitted(self, _: Input.Submitted) -> None:
        limits: dict[str, float] = {}
        for measure, field in self._fields.items():
            if not field.value.strip():
                continue
            if (limit := parse_amount(measure, field.value)) is None:
                name = format.MEASURE_NAMES[measure]
                self.complain(f"{field.value!r} is no limit on {name}: {field.placeholder}.")
                return
            limits[measure] = limit
        self.dismiss(limits or None)
