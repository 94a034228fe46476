"""The dialog that changes a run's limits."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.widgets import Input, Label

from h5i_tui.model import format as fmt
from h5i_tui.model.amounts import parse_amount
from h5i_tui.model.budget import Measure
from h5i_tui.ui.dialogs import Dialog, LineInput
from h5i_tui.ui.feed import Feed
from h5i_tui.ui.run.spending import nearest_limit, shown_measures, used_of_limit

_EXAMPLES: dict[Measure, str] = {"cost_usd": "12.50", "tokens": "2M", "seconds": "90m"}


class BudgetDialog(Dialog[dict[str, float]]):
    DEFAULT_CSS = """
    BudgetDialog Horizontal { height: 1; }
    BudgetDialog Label { margin-right: 1; }
    BudgetDialog Input { width: 1fr; }
    """
    BINDINGS = [
        Binding("down", "app.focus_next", show=False),
        Binding("up", "app.focus_previous", show=False),
    ]

    def __init__(self, feed: Feed) -> None:
        super().__init__("Change the budget", "Leave one empty to keep it.")
        self._feed = feed
        self._fields = {
            measure: LineInput(placeholder=f"e.g. {_EXAMPLES.get(measure, '100')}")
            for measure in shown_measures(feed.state)
        }

    def fields(self) -> ComposeResult:
        names = max(len(fmt.MEASURE_NAMES[measure]) for measure in self._fields)
        labels = [
            f"{fmt.MEASURE_NAMES[measure]:<{names}} {used_of_limit(self._feed, measure).plain}"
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
                name = fmt.MEASURE_NAMES[measure]
                self.complain(f"{field.value!r} is no limit on {name}: {field.placeholder}.")
                return
            limits[measure] = limit
        self.dismiss(limits or None)
