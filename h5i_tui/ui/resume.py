"""Asking before a worker is started for a run that has none."""

from collections.abc import Callable

from h5i_tui.control.runs import Repository
from h5i_tui.errors import NeedsConsent
from h5i_tui.ui.app import Cockpit
from h5i_tui.ui.dialogs import Confirm
lazy from h5i_tui.control import start


def offer_resume(
    app: Cockpit, repository: Repository, run: str, then: Callable[[], object], consent_to: str = ""
) -> None:
    """A run that came from another clone is asked about twice: then with what it would execute."""

    def resume() -> None:
        try:
            start.resume(repository, run, confirmed=bool(consent_to))
        except NeedsConsent as question:
            app.call_later(offer_resume, app, repository, run, then, str(question))

    explanation = consent_to or "Finished steps will not run again."
    app.ask(
        Confirm(f"Resume {run}?", explanation, "Resume it"),
        lambda _: app.attempt(resume, lambda _: then()),
    )
