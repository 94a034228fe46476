"""Type a task and press Enter twice. Every other field has a default, which it shows."""

from functools import partial

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, VerticalScroll
from textual.widgets import Button, Label, Static

from h5i_tui.control.runs import Repository
from h5i_tui.errors import OrchestraError
from h5i_tui.model.format import plural
from h5i_tui.model.text import one_line
from h5i_tui.ui import look
from h5i_tui.ui.app import cockpit_of
from h5i_tui.ui.background import is_open, or_error, read
from h5i_tui.ui.dialogs import LineInput
from h5i_tui.ui.editor import Paragraphs
from h5i_tui.ui.page import Page
from h5i_tui.ui.prose import error_lines
from h5i_tui.ui.start.choice import Choice
from h5i_tui.ui.start.form import FIELDS, JOBS, LANDINGS
lazy from h5i_tui.control import start
lazy from h5i_tui.control.start import Choices
lazy from h5i_tui.control.worktree import UNKNOWN_TO_GIT
lazy from h5i_tui.ui.start.recipe import recipe_from


class Form(VerticalScroll, can_focus=False):
    """The arrows move the focus, which scrolls it."""

    BINDINGS = [
        Binding("down", "app.focus_next", "Next field"),
        Binding("up", "app.focus_previous", "Previous field"),
    ]


class StartScreen(Page[str]):
    """Backing out gives the task as typed, so that it can be offered again."""

    DEFAULT_CSS = """
    StartScreen { align-horizontal: center; }
    StartScreen #form {
        max-width: 110; height: 1fr; padding: 0 1; scrollbar-size-vertical: 1;
    }
    StartScreen #form > Horizontal { height: auto; }
    StartScreen.-roomy #form > Horizontal { margin-top: 1; }
    StartScreen #form Label { width: 11; text-style: dim; }
    StartScreen #form > Horizontal:focus-within Label { text-style: bold reverse; color: $primary; }
    StartScreen #form .field { width: 1fr; }
    StartScreen #form Input { border: none; height: 1; padding: 0 1; background: $panel; }
    StartScreen #advice {
        max-width: 110; height: auto; min-height: 2; max-height: 40vh;
        padding: 0 2;
    }
    StartScreen #form Button { width: 13; min-width: 13; color: $primary; background: $panel; }
    StartScreen #form Button:focus { text-style: bold reverse; }
    """
    VERTICAL_BREAKPOINTS = [(0, "-low"), (34, "-roomy")]
    AUTO_FOCUS = "Paragraphs"
    BINDINGS = [Binding("ctrl+s", "start", "Start the run")]

    def __init__(self, repository: Repository, task: str = "") -> None:
        super().__init__()
        self._repository = repository
        self._texts = {
            "task": Paragraphs(task, "Fix the failing login test"),
            "parts": Paragraphs("", "api=Add the endpoint"),
        }
        self._choices = {
            "what": Choice("What to run", JOBS),
            "landing": Choice("At the end", LANDINGS),
            "isolation": Choice("Isolation", {"": "The strongest here"}),
            "include_dirty": Choice("Uncommitted edits", {"": "Agents see only commits"}),
        }
        defaults = {
            "agents": "", "verify_cmd": "", "rounds": "1", "branch": "the current one",
            "cost_usd": "the limit in your settings", "base": "HEAD", "run": "named after the task",
        }  # fmt: skip
        self._lines = {name: LineInput(placeholder=text) for name, text in defaults.items()}
        self._rows: dict[str, Horizontal] = {}
        self._advice, self._button = Static(id="advice"), Button("Start", compact=True)
        self._found: Choices | None = None
        self._starting = False

    def panes(self) -> ComposeResult:
        widgets = self._texts | self._choices | self._lines
        for field in FIELDS:
            self._rows[field.name] = Horizontal(
                Label(field.label), widgets[field.name].add_class("field")
            )
        button = Horizontal(Static(classes="field"), self._button)
        yield Form(*self._rows.values(), button, id="form", classes="framed")
        yield self._advice

    def on_mount(self) -> None:
        self.heading.show(
            look.joined(Text("Start a run", look.STRONG), look.label(self._repository.root.name))
        )
        self.key_line.show([("tab", "next field"), ("ctrl+s", "start"), ("esc", "back")])
        self._fit_to_job()
        self.call_after_refresh(read, self, or_error(self._find), self._offer, group="choices")

    def _find(self) -> Choices:
        return start.choices(self._repository)

    def _offer(self, found: Choices | OrchestraError) -> None:
        if isinstance(found, OrchestraError):
            self._advise(found)
            return
        self._found = found
        self._choices["what"].offer({file: file for file in found.files})
        words = {"workspace": "workspace (unconfined)"}
        self._choices["isolation"].offer({tier: words.get(tier, tier) for tier in found.tiers})
        if found.dirty:
            self._choices["include_dirty"].offer(
                {"yes": f"Include {plural(len(found.dirty), 'uncommitted file')}"}
            )
        self._lines["verify_cmd"].placeholder = one_line(found.verify_cmd or "none is set")
        self._fit_to_job()

    def on_choice_changed(self) -> None:
        self._fit_to_job()

    def on_descendant_focus(self) -> None:
        self._advise()

    def _fit_to_job(self) -> None:
        what = self._choices["what"].value
        for field in FIELDS:
            self._rows[field.name].display = field.suits(what)
        self._rows["include_dirty"].display = bool(self._found and self._found.dirty)
        self._lines["agents"].placeholder = self._default_agents() or "the default"
        self._advise()

    def _default_agents(self) -> str:
        """Rivals come from different runtimes where there are two."""
        what, runtimes = self._choices["what"].value, self._found.runtimes if self._found else ()
        wanted = 2 if what in ("ensemble", "arena") else int(what in JOBS)
        return " ".join((runtimes * 2)[:wanted])

    def _advise(self, problem: OrchestraError | None = None) -> None:
        focused = [one for one in FIELDS if self.focused in self._rows[one.name].children]
        lines = [Text(focused[0].help if focused else "Enter starts the run.", look.MUTED)]
        if found := self._found:
            if not found.runtimes:
                lines.append(Text("! No agent was found: see h5i-tui doctor.", look.ATTENTION))
            if not found.can_commit and self._choices["landing"].value != "none":
                lines.append(Text(f"! {UNKNOWN_TO_GIT}", look.ATTENTION))
            if found.dirty and not self._choices["include_dirty"].value:
                lines.append(
                    look.label(
                        f"! Agents will not see your edits to {', '.join(found.dirty)}",
                        look.ATTENTION,
                        120,
                    )
                )
        self._advice.update(Text("\n").join(error_lines(problem) if problem else lines))

    def on_paragraphs_done(self) -> None:
        self._button.focus()

    def on_input_submitted(self) -> None:
        self._button.focus()

    def on_button_pressed(self) -> None:
        self.action_start()

    def action_back(self) -> None:
        self.dismiss(self._texts["task"].text)

    def action_start(self) -> None:
        values = {name: field.value for name, field in (self._choices | self._lines).items()}
        values |= {name: field.text for name, field in self._texts.items()}
        values["agents"] = values["agents"].strip() or self._default_agents()

        def launch() -> str:
            return start.start(self._repository, *recipe_from(values))

        if not self._starting:
            self._starting = True
            self._advice.update(Text("● Starting…", look.ACTIVE))
            app = cockpit_of(self)
            app.attempt(launch, partial(app.open_run, self._repository), failed=self._refused)

    def _refused(self, error: OrchestraError) -> None:
        self._starting = False
        if is_open(self):
            self._advise(error)
        else:
            cockpit_of(self).show_error(error)
