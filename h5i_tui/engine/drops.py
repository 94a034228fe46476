"""Telling a step that the score cancelled on purpose from one that was cut short with the score."""

from contextlib import suppress

from h5i_tui.errors import JournalError
from h5i_tui.model.events import StepDropped, StepInterrupted
lazy from h5i_tui.engine.session import Session


class Drops:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._unconfirmed: dict[str, int | None] = {}

    def interrupted(self, key: str, calm_depth: int | None) -> None:
        """While its `cancel_depth` stays above `calm_depth`, the score itself may be ending.

        A timeout takes its cancellation back, and Ctrl-C does not.
        """
        session = self._session
        session.log.end_step(key)
        if key in session.state.running:
            with suppress(JournalError):  # It has halted the run.
                session.record(StepInterrupted(key=key))
        if key in session.state.steps:
            self._unconfirmed[key] = calm_depth

    def confirm(self) -> None:
        """The score is going on without them, so they will not run again."""
        session = self._session
        if not self._unconfirmed or session.tasks.is_ending:
            return
        for key, calm_depth in self._unconfirmed.items():
            # A child goes on with its parent if that is resumed, and is skipped with it if not.
            if session.state.steps[key].parent not in self._unconfirmed:
                in_doubt = calm_depth is not None and session.tasks.cancel_depth > calm_depth
                session.record(StepDropped(key=key, in_doubt=in_doubt))
        self._unconfirmed.clear()
