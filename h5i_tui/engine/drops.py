"""Telling a step that the score cancelled on purpose from one that was cut short with the score."""

from contextlib import suppress
from typing import TYPE_CHECKING

from h5i_tui.errors import JournalError
from h5i_tui.model.events import StepDropped, StepInterrupted

if TYPE_CHECKING:
    from h5i_tui.engine.session import Session


class Drops:
    def __init__(self, session: "Session") -> None:
        self._session = session
        self._unconfirmed: dict[str, None] = {}
        self._suspect: dict[str, int] = {}
        """Dropped while the score's own task was being cancelled -> how many times over."""

    def interrupted(self, key: str, *, by_exit: bool = False) -> None:
        """`by_exit`: by KeyboardInterrupt or SystemExit, not by a cancellation."""
        session = self._session
        session.log.end_step(key)
        if key in session.state.running:
            with suppress(JournalError):  # It has halted the run.
                session.record(StepInterrupted(key=key))
        if key in session.state.steps:
            self._unconfirmed[key] = None
            if by_exit or session.tasks.cancel_depth:
                self._suspect[key] = session.tasks.cancel_depth

    def confirm(self) -> None:
        """The score is going on without them, so they will not run again."""
        tasks = self._session.tasks
        if self._suspect:  # A timeout takes its cancellation back; Ctrl-C does not.
            depth = tasks.cancel_depth
            self._suspect = {key: was for key, was in self._suspect.items() if was <= depth}
        if self._unconfirmed and not tasks.is_ending:
            for key in self._unconfirmed:
                # A child goes on with its parent if that is resumed, and is skipped with it if not.
                if self._session.state.steps[key].parent not in self._unconfirmed:
                    self._session.record(StepDropped(key=key))
            self._unconfirmed.clear()

    def mistaken(self) -> list[str]:
        """For a score that was interrupted: those taken for dropped only as it ran a clean-up."""
        steps, depth = self._session.state.steps, self._session.tasks.cancel_depth
        return [key for key, was in self._suspect.items() if was >= depth and steps[key].dropped]
