"""The application: which screen is open, the theme, and the way that screens call `control`."""

import gc
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

from textual import events
from textual.app import App
from textual.binding import Binding
from textual.filter import LineFilter
from textual.notifications import SeverityLevel
from textual.screen import Screen
from textual.widget import AwaitMount
lazy from rich.traceback import Traceback
lazy from textual.dom import DOMNode

from h5i_tui.control.runs import Repository
from h5i_tui.errors import BadInput, OrchestraError
from h5i_tui.model.text import safe
from h5i_tui.ui import look, terminal, themes
from h5i_tui.ui.background import or_error
from h5i_tui.ui.dialogs import Dialog
lazy from h5i_tui.ui.help import KeysScreen
lazy from h5i_tui.ui.palette import Palette
lazy from h5i_tui.ui.run.screen import RunScreen
lazy from h5i_tui.ui.runs import RunsScreen

_VERBS = "verbs"
_WARNING_SECONDS = 20
OBJECTS_PER_COLLECTION = 100_000
"""At the default, the collector walks a long run's state again and again, and keys wait."""
_THREAD_SLICE_SECONDS = 0.0005
"""A key waits several times for a thread that is reading, each time for a whole slice."""


class Cockpit(App[None]):
    TITLE = "h5i-tui"
    ENABLE_COMMAND_PALETTE = False
    CSS = """
    Toast { width: 56; max-width: 90%; padding: 0 1; margin-top: 0; background: $surface; }
    Toast.-information { border: round $primary; }
    Toast.-warning { border: round $warning; }
    Toast.-error { border: round $error; }
    /* With no columns to wrap in, Textual raises, or lays the text out for ever. */
    OptionList, #explanation { min-width: 8; }
    """
    BINDINGS = [
        Binding("question_mark", "keys", "Show the keys", show=False),
        Binding("ctrl+p", "palette", "Every action, by name", show=False, priority=True),
        Binding("q", "quit", "Detach; the run goes on", show=False),
        Binding("ctrl+c", "quit", "Detach; the run goes on", show=False, priority=True),
        Binding("ctrl+q", "quit", show=False, priority=True),
    ]

    def __init__(
        self,
        repository: Repository | None,
        run: str | None = None,
        *,
        replay: bool = False,
        readonly: bool = False,
        remote: str | None = None,
        warnings: Sequence[str] = (),
    ) -> None:
        super().__init__(ansi_color=True if "NO_COLOR" in os.environ else None)
        self.repository = repository
        self.readonly = readonly
        self._remote = remote
        self._first_run = run
        self._replay = replay
        self._warning = "\n".join(warnings)
        self._runs: Screen[Any] | None = None
        self._ascii = themes.Ascii(enabled=themes.wants_ascii())
        self.animation_level = "none"
        self.scroll_sensitivity_y = 3
        self.set_reactive(App.ansi_theme_dark, themes.DARK_COLOURS)
        self.set_reactive(App.ansi_theme_light, themes.LIGHT_COLOURS)
        for theme in themes.THEMES.values():
            self.register_theme(theme)
        self.theme = themes.starting_theme(self.console.color_system)

    def get_line_filters(self) -> Sequence[LineFilter]:
        filters = super().get_line_filters()
        return [*filters, self._ascii] if self._ascii.enabled else filters

    def on_mount(self) -> None:
        if self.repository and self._first_run:
            self.open_run(self.repository, self._first_run, replay=self._replay)
        else:
            self.open_runs()
        if self._warning:
            self.screen.call_after_refresh(
                self.notify, self._warning, severity="warning", timeout=_WARNING_SECONDS
            )

    def open_run(self, repository: Repository, run: str, *, replay: bool = False) -> None:
        """Show a run. Esc comes back to the list of runs."""
        self._back_to_runs()
        # Only the run that was named is synced: merely opening another must not publish it.
        is_named = (repository, run) == (self.repository, self._first_run)
        remote = self._remote if is_named else None
        self.push_screen(RunScreen(repository, run, replay=replay, remote=remote))

    def open_runs(self) -> None:
        if not self._back_to_runs():
            self._runs = RunsScreen(self.repository)
            self.push_screen(self._runs)

    def _back_to_runs(self) -> bool:
        """Close all that is above the list of runs. False if that was never opened."""
        while len(self.screen_stack) > 1 and self.screen is not self._runs:
            self.pop_screen()
        return self.screen is self._runs

    def ask[Result](self, dialog: Dialog[Result], then: Callable[[Result], Any]) -> None:
        """Call `then` with the answer, unless the person backs out."""
        self.push_screen(dialog, lambda answer: None if answer is None else then(answer))

    async def on_key(self, event: events.Key) -> None:
        """Keys that arrive together with the one that opens a screen get here before it is ready.

        Textual would run that screen's actions without its widgets, and drop what was typed.
        """
        if not self.screen.is_mounted:
            await AwaitMount(self.screen, [self.screen])
        if isinstance(self.screen, Dialog) and event.is_printable and event.character:
            self.screen.type_ahead(event.character)

    def attempt[Result](
        self,
        verb: Callable[[], Result],
        then: Callable[[Result], object] | str | None = None,
        *,
        failed: Callable[[OrchestraError], object] | None = None,
    ) -> None:
        """Change something, in a thread, and call or show `then`. By default an error is shown."""
        if self.readonly:
            self.notify("This cockpit is read-only.", severity="warning")
            return

        def done(result: Result | OrchestraError) -> None:
            if isinstance(result, OrchestraError):
                (failed or self.show_error)(result)
            elif isinstance(then, str):
                self.notify(then)
            elif then:
                then(result)

        self.run_worker(lambda: self.call_later(done, or_error(verb)()), group=_VERBS, thread=True)

    def show_error(self, error: OrchestraError) -> None:
        self.notify(f"{error}\n{error.remedy}".strip(), severity="error", timeout=12)

    def notify(
        self,
        message: str,
        *,
        title: str = "",
        severity: SeverityLevel = "information",
        timeout: float | None = None,
        markup: bool = False,
    ) -> None:
        """No toast is ever read as markup, whoever asks. Two would hide a small screen."""
        if not look.is_roomy(self.size):
            self.clear_notifications()
        text, title = safe(message[:1000]), safe(title)
        super().notify(text, title=title, severity=severity, timeout=timeout, markup=False)

    def call_person(self, text: str) -> None:
        """One bell and one desktop notification."""
        self.bell()
        if self._driver and not self.is_headless:
            self._driver.write(terminal.notification(text))

    async def action_quit(self) -> None:
        """The process outlives the screen for as long as a verb takes, such as a run of tests."""
        is_busy = any(worker.group == _VERBS and not worker.is_finished for worker in self.workers)
        self.exit(message="Finishing what you asked for…" if is_busy else None)

    def _fatal_error(self) -> None:
        """Textual's own report prints every local variable, and those can hold secrets."""
        self.panic(Traceback())

    def action_keys(self) -> None:
        self.push_screen(KeysScreen(self.screen))

    def action_palette(self) -> None:
        if not self.screen.is_modal:
            self.ask(Palette(self.screen), lambda entry: entry.run())

    @property
    def draws_ascii(self) -> bool:
        return self._ascii.enabled

    def toggle_ascii(self) -> None:
        self._ascii.enabled = not self._ascii.enabled
        self.refresh_css()


def cockpit_of(node: DOMNode) -> Cockpit:
    """`node.app`, with its type."""
    assert isinstance(node.app, Cockpit)
    return node.app


def open_cockpit(
    repository: Repository | None,
    run: str | None = None,
    *,
    replay: bool = False,
    readonly: bool = False,
    remote: str | None = None,
    warnings: Sequence[str] = (),
) -> None:
    """Take over the terminal until the person detaches. `warnings` show on the first screen."""
    if repository and run:
        run = repository.existing_run(run)
    if not (sys.stdin.isatty() and os.isatty(2)):
        raise BadInput(
            "The cockpit needs a terminal.",
            remedy="Over SSH, use `ssh -t`. In a script, use `status`, `list` or `--headless`.",
        )
    terminal.exit_when_it_dies()
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    sys.setswitchinterval(_THREAD_SLICE_SECONDS)
    app = Cockpit(
        repository, run, replay=replay, readonly=readonly, remote=remote, warnings=warnings
    )
    app.run()
    if app.return_code:
        raise SystemExit(app.return_code)
