"""Telling the operator that a worker died. It cannot say so itself, so whoever notices does."""

from contextlib import suppress

from h5i_tui.errors import BadInput
from h5i_tui.store.repository import Repository
lazy from h5i_tui.engine.notify import notify
lazy from h5i_tui.settings.operator import load_settings


def report_lost_worker(repository: Repository, run: str, session: str) -> None:
    """Runs the notify command once for each lost session, however many people look."""
    try:
        (repository.run_directory(run) / f"lost-{session}").touch(exist_ok=False)
    except OSError:
        return
    message = f"The worker of run {run} has died. No finished step is lost."
    with suppress(BadInput):  # A mistake in the settings must not keep a run from being read.
        notify(load_settings(), repository, run, "lost", message, then=("resume", run))
