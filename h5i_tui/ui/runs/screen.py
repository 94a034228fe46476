"""Keeps the list of runs fresh, and starts, resumes, forks, compares and archives them."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Static

from h5i_tui.control.listing import list_everywhere, list_runs
from h5i_tui.control.runs import RESUMABLE, Repository
from h5i_tui.errors import OrchestraError
from h5i_tui.model.format import plural
from h5i_tui.model.listed import RunSummary
from h5i_tui.ui import look
from h5i_tui.ui.app import cockpit_of
from h5i_tui.ui.background import or_error, read
from h5i_tui.ui.keys import Hint
from h5i_tui.ui.page import Page
from h5i_tui.ui.prose import Prose, error_lines
from h5i_tui.ui.runs.table import RunTable, details, identity
lazy from h5i_tui.control.steering import archive
lazy from h5i_tui.ui.compare import CompareScreen
lazy from h5i_tui.ui.gate import GateScreen
lazy from h5i_tui.ui.resume import offer_resume
lazy from h5i_tui.ui.run.screen import RunScreen
lazy from h5i_tui.ui.start import StartScreen

_LOOK_SECONDS = 2


class RunsScreen(Page[None]):
    DEFAULT_CSS = """
    RunsScreen RunTable { height: 1fr; }
    RunsScreen #details { height: 25%; min-height: 8; }
    RunsScreen #welcome { height: 1fr; content-align: center middle; display: none; padding: 0 1; }
    RunsScreen.-empty #welcome { display: block; }
    RunsScreen.-empty RunTable, RunsScreen.-empty #details,
    RunsScreen.-low #details { display: none; }
    """
    AUTO_FOCUS = "RunTable"
    BINDINGS = [
        Binding("s", "start", "Start a run"),
        Binding("a", "gate", "Review the run's open gate"),
        Binding("i", "next_in_need", "Next run that needs you"),
        Binding("r,p", "resume", "Resume the run"),
        Binding("R", "replay", "Replay the run"),
        Binding("F", "fork", "Fork the run"),
        Binding("c", "compare", "Compare: mark one run, then another"),
        Binding("x", "archive", "Archive the run, or bring it back"),
        Binding("A", "archived", "Show or hide archived runs"),
    ]

    def __init__(self, repository: Repository | None) -> None:
        super().__init__()
        self._repository = repository
        self._table, self._details = RunTable(everywhere=repository is None), Prose(id="details")
        self._welcome = Static(id="welcome")
        self._with_archived = False
        self._loading = False
        self._task_draft = ""
        self._gates_seen: set[tuple[str, str, str]] | None = None

    def panes(self) -> ComposeResult:
        yield from (self._table, self._details, self._welcome)

    def on_mount(self) -> None:
        self._draw()
        self.set_interval(_LOOK_SECONDS, self._look_again)

    def on_screen_resume(self) -> None:
        self._gates_seen = None
        self.reload()

    def _look_again(self) -> None:
        if self.is_active and not self._loading:
            self.reload()

    def reload(self) -> None:
        archived, readonly = self._with_archived, cockpit_of(self).readonly
        listing = partial(list_runs, self._repository) if self._repository else list_everywhere
        self._loading = True
        read(
            self,
            or_error(partial(listing, archived=archived, readonly=readonly)),
            self._loaded,
            group="runs",
        )

    def _loaded(self, found: Sequence[RunSummary] | OrchestraError) -> None:
        error, runs = (found, ()) if isinstance(found, OrchestraError) else (None, found)
        self._loading = False
        self._table.update(runs)
        self.set_class(not runs, "-empty")
        if not runs:
            self._welcome.update(
                Text("\n").join(error_lines(error) if error else self._how_to_start())
            )
        elif self.focused is None:
            self._table.focus()
        self._announce(runs)
        self._draw()

    def _announce(self, runs: Sequence[RunSummary]) -> None:
        gates = {(*identity(run), gate.key): gate for run in runs for gate in run.gates}
        if self._gates_seen is not None and (fresh := sorted(gates.keys() - self._gates_seen)):
            cockpit_of(self).call_person(f"{fresh[0][1]}: {gates[fresh[0]].question}")
        self._gates_seen = set(gates)

    def _how_to_start(self) -> list[Text]:
        here = self.check_action("start", ())
        return [
            Text("No runs yet.", look.STRONG),
            Text(),
            look.hint("s", "starts one here") if here else Text("In a git repository:", look.MUTED),
            Text(),
            Text('h5i-tui run --task "Fix the tests"', look.ACTIVE),
            Text("  gives an agent a task", look.MUTED),
            Text("h5i-tui demo", look.ACTIVE),
            Text("  shows a whole run, for free", look.MUTED),
        ]

    def _draw(self) -> None:
        runs, run = self._table.runs, self._table.selected
        needy = sum(one.needs_person and not one.archived for one in runs)
        running = sum(one.state == "running" for one in runs)
        where = self._repository.root.name if self._repository else "all repositories"
        self.heading.show(
            look.joined(
                look.label(where, look.STRONG),
                Text(
                    f"◆ {needy} need{'s' * (needy == 1)} you" if needy else "",
                    f"bold {look.ATTENTION}",
                ),
                Text(f"● {running} running" if running else "", look.ACTIVE),
                by="   ",
            ),
            Text("read-only" if cockpit_of(self).readonly else "h5i-tui", look.MUTED),
        )
        title = plural(len(runs), "run") if runs else "Runs"
        title += ", archived ones too" * self._with_archived
        if self._table.border_title != title:
            self._table.border_title = title
        if run:
            if self._details.border_title != run.id:
                self._details.border_title = look.label(run.id)
            self._details.update(details(run))
        self.key_line.show([*self._hints(), ("?", "keys"), ("q", "quit")])

    def _hints(self) -> list[Hint]:
        run, marked = self._table.selected, self._table.marked
        if marked:
            return [("c", f"compare with {marked.id}"), ("esc", "unmark")]
        offered = {
            "gate": ("a", "gate"),
            "open": ("↵", "open"),
            "resume": ("r", "resume"),
            "start": ("s", "start"),
            "compare": ("c", "compare"),
            "replay": ("R", "replay"),
            "fork": ("F", "fork"),
            "archive": ("x", "unarchive" if run and run.archived else "archive"),
            "archived": ("A", "archived"),
        }
        return [hint for action, hint in offered.items() if self.check_action(action, ())]

    def check_action(self, action: str, parameters: tuple[Any, ...]) -> bool:
        run, writes = self._table.selected, not cockpit_of(self).readonly
        may_change = writes and run and not run.written_by_h5i
        conditions = {
            "start": writes and self._repository,
            "gate": run and run.gates,
            "resume": may_change and run and run.state in RESUMABLE,
            "compare": len(self._table.runs) > 1,
            **dict.fromkeys(("open", "replay"), run),
            **dict.fromkeys(("fork", "archive"), may_change),
        }
        return bool(conditions.get(action, True))

    def on_line_view_moved(self) -> None:
        self._draw()

    # Verbs

    def _locate(self, run: RunSummary | None = None) -> tuple[Repository, str] | None:
        """The selected run, unless its repository has gone since it was listed."""
        if (run := run or self._table.selected) is None:
            return None
        try:
            return self._repository or Repository.around(run.root), run.id
        except OrchestraError as error:
            cockpit_of(self).show_error(error)
            return None

    def on_line_view_chosen(self) -> None:
        if self.is_active and (place := self._locate()):
            cockpit_of(self).open_run(*place)

    def action_replay(self) -> None:
        if place := self._locate():
            cockpit_of(self).open_run(*place, replay=True)

    def action_gate(self) -> None:
        if (run := self._table.selected) and (place := self._locate()):
            cockpit_of(self).open_run(*place)
            opened = self.app.screen
            assert isinstance(opened, RunScreen)
            self.app.push_screen(GateScreen(opened.feed, run.gates[0].key))

    def action_fork(self) -> None:
        self.action_replay()
        self.notify("Go to the point to fork from, then press F.")

    def action_next_in_need(self) -> None:
        table = self._table
        table.move_to(
            next((at for at in table.others(1) if table.runs[at].needs_person), table.cursor)
        )

    def action_resume(self) -> None:
        if place := self._locate():
            offer_resume(cockpit_of(self), *place, self.reload)

    def action_archive(self) -> None:
        def done(_: object) -> None:
            self.notify(f"Archived {name}. A shows it again." if hide else f"{name} is back.")
            self.reload()

        if (run := self._table.selected) and (place := self._locate()):
            name, hide = run.id, not run.archived
            cockpit_of(self).attempt(partial(archive, *place, archived=hide), done)

    def action_archived(self) -> None:
        self._with_archived = not self._with_archived
        self.reload()

    def action_compare(self) -> None:
        first, second = self._table.marked, self._table.selected
        self._mark(None if first else second)
        if not (first and second and identity(first) != identity(second)):
            return
        if (left := self._locate(first)) and (right := self._locate(second)):
            self.app.push_screen(CompareScreen(left, right))

    def action_back(self) -> None:
        self._mark(None)

    def _mark(self, run: RunSummary | None) -> None:
        self._table.marked = run
        self._table.repaint()
        self._draw()

    def action_start(self) -> None:
        def keep(task: str | None) -> None:
            self._task_draft = task or ""

        if self._repository:
            self.app.push_screen(StartScreen(self._repository, self._task_draft), keep)
