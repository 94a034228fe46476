"""Starting the demo, and answering its gate for somebody who said yes in advance."""

import threading
from contextlib import suppress
from pathlib import Path

from h5i_tui.control import gates
from h5i_tui.control.demo.project import RUN
from h5i_tui.control.launch import Worker
from h5i_tui.control.prepare import local_recipe, prepare
from h5i_tui.control.recipe import Recipe
from h5i_tui.control.runs import Repository, open_run
from h5i_tui.control.start import spawn
from h5i_tui.errors import BadInput, OrchestraError
from h5i_tui.sandbox.tiers import choose_tier

_SECONDS_PER_ACTION = 1.1
_SECONDS_AT_GATE = 4.0


def start_demo(repository: Repository, *, paced: bool) -> Worker:
    """A demo that was left half-way goes on as it began."""
    pace, tier = _SECONDS_PER_ACTION if paced else 0, _strongest_tier()
    recipe = local_recipe(repository, RUN) or Recipe(
        file=str(Path(__file__).with_name("score.py")), arguments=(str(pace), tier), isolation=tier
    )
    return spawn(repository, *prepare(repository, recipe, RUN))


def approve_when_asked(repository: Repository, *, paced: bool) -> None:
    """Returns at once, and answers from a thread that ends with this process."""

    def approve() -> None:
        with open_run(repository, RUN) as opened:
            opened.wait_until(lambda: opened.state.open_gates() or not opened.is_live)
            opened.wait_until(lambda: not opened.state.open_gates(), _SECONDS_AT_GATE * paced)
        with suppress(BadInput):  # The person was quicker, or the run never got there.
            gates.answer(repository, RUN, approved=True, note="Approved in advance with --yes.")

    threading.Thread(target=approve, daemon=True).start()


def _strongest_tier() -> str:
    """Only these agents may go unconfined unasked: they are our own scripts."""
    try:
        return choose_tier(None)
    except OrchestraError:
        return "workspace"
