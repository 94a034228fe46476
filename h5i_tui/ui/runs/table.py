"""The list of runs, one line each, with as many columns as there is room for."""

from collections.abc import Sequence
from pathlib import Path

from rich.text import Text

from h5i_tui.model import format as fmt
from h5i_tui.model.listed import RunSummary
from h5i_tui.ui import look
from h5i_tui.ui.feed import wall_clock
from h5i_tui.ui.lines import LineView
from h5i_tui.ui.prose import Fact

_STATE_WIDTH, _TEAM_WIDTH = 13, 24
_COST_FROM, _WORDS_FROM, _AGENTS_FROM = 50, 60, 130


def identity(run: RunSummary) -> tuple[str, str]:
    return run.root, run.id


def news(run: RunSummary) -> Text:
    """What it wants of a person, or else what it is about."""
    if run.gates:
        more = f"({len(run.gates)} gates) " if len(run.gates) > 1 else ""
        return look.label(more + run.gates[0].question, look.ATTENTION)
    if run.needs_person and run.reason:
        return look.label(run.reason, look.STATES[run.state][1])
    if run.damage:
        return look.label("Part of its journal is unreadable.", look.BAD)
    is_hearsay = run.session and not run.driven_here
    heard = f"as last heard from {run.host}" if is_hearsay else ""
    return look.joined(look.label(heard, look.MUTED), look.label(run.title))


def _from_home(root: str) -> str:
    path, home = Path(root), Path.home()
    return str("~" / path.relative_to(home)) if path.is_relative_to(home) else root


def details(run: RunSummary) -> list[Text]:
    driver = f"last driven on {run.host}, in another clone" * bool(run.host and not run.driven_here)
    if run.written_by_h5i:
        driver = "written by h5i, and read-only here"
    facts = [
        *(("asks", look.label(gate.question, look.ATTENTION, 300)) for gate in run.gates[:3]),
        ("why", look.label(run.reason, look.STATES[run.state][1], 300)),
        ("damage", look.label("; ".join(run.damage), look.BAD)),
        ("task", look.label(run.title)),
        ("agents", look.label(", ".join(run.agents))),
        (
            "spent",
            look.joined(
                fmt.spent(run.spend), fmt.plural(run.steps, "step"), "landed" * run.applied
            ),
        ),
        (
            "where",
            look.joined(look.label(_from_home(run.root)), look.label(driver, look.ATTENTION)),
        ),
    ]
    return [Fact(name, text) for name, text in facts if text]


class RunTable(LineView):
    empty = "Reading the runs…"

    def __init__(self, *, everywhere: bool) -> None:
        super().__init__(classes="framed")
        self.runs: Sequence[RunSummary] = ()
        self.marked: RunSummary | None = None
        self._everywhere = everywhere
        self._name_width = 0

    @property
    def selected(self) -> RunSummary | None:
        return self.runs[self.cursor] if self.runs else None

    def update(self, runs: Sequence[RunSummary]) -> None:
        """The cursor stays on its run, wherever that has moved."""
        places = {identity(run): at for at, run in enumerate(runs)}
        cursor = places.get(identity(self.selected)) if self.selected else None
        self.runs = runs
        self._name_width = max((len(self._called(run)) for run in runs), default=0)
        self.show(len(runs), cursor=None if cursor == self.cursor else cursor)

    def _called(self, run: RunSummary) -> str:
        return f"{Path(run.root).name}/{run.id}" if self._everywhere else run.id

    def plain(self, index: int) -> str:
        return self._called(self.runs[index])

    def searched(self, index: int) -> str:
        run = self.runs[index]
        return f"{self._called(run)} {fmt.status_word(run.state)} {run.title} {news(run)}"

    def row(self, index: int, width: int) -> Text:
        run = self.runs[index]
        is_marked = self.marked is not None and identity(self.marked) == identity(run)
        name = look.label(
            "= " * is_marked + self._called(run), look.STRONG if run.needs_person else ""
        )
        state = look.status(run.state)
        if run.archived or (run.state == "finished" and run.applied):
            state = Text("○ archived", look.MUTED) if run.archived else Text("✓ landed", look.GOOD)
        left = Text.assemble(look.fit(state, _STATE_WIDTH), " ")
        right = look.fit(Text(fmt.age(wall_clock() - run.updated_at), look.MUTED), 5, right=True)
        if width >= _COST_FROM:
            right = Text.assemble(look.fit(Text(fmt.cost(run.spend)), 9, right=True), " ", right)
        if width >= _AGENTS_FROM:
            team = " ".join(run.agents)
            team = team if len(team) <= _TEAM_WIDTH else fmt.plural(len(run.agents), "agent")
            right = Text.assemble(" ", look.fit(look.label(team, look.MUTED), _TEAM_WIDTH), right)
        if width >= _WORDS_FROM:
            name = Text.assemble(
                look.fit(name, min(self._name_width + 2, width // 4)), "  ", news(run)
            )
        return look.spread(Text.assemble(left, name), right, width - 1)
