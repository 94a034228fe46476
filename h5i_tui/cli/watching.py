"""The commands that open the cockpit."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from h5i_tui.cli import reading
from h5i_tui.cli.options import RemoteOption, RepoOption, RunArgument, repository
from h5i_tui.cli.output import is_interactive, show

if TYPE_CHECKING:
    from h5i_tui.control.runs import Repository


def home(repo: Path | None) -> None:
    """The Runs screen; outside a repository it has the runs of all of them."""
    around = reading.repository_if_any(repo)
    if not is_interactive():
        reading.list_(repo=repo, everywhere=around is None)
        return
    from h5i_tui.ui.app import open_cockpit

    open_cockpit(around)


def attach(
    run: RunArgument,
    readonly: Annotated[bool, typer.Option("--readonly", help="Only watch.")] = False,
    remote: RemoteOption = None,
    repo: RepoOption = None,
) -> None:
    """Open the cockpit on a run.

    Leaving the cockpit never stops the run.

    \b
    Example:
      h5i-tui attach fix-auth
    """
    watch(repository(repo), run, readonly=readonly, remote=remote)


def replay(run: RunArgument, repo: RepoOption = None) -> None:
    """Step through a run's history in the cockpit.

    It costs nothing, and needs neither the score nor any agent.
    """
    around = repository(repo)
    around.existing_run(run)
    from h5i_tui.ui.app import open_cockpit

    open_cockpit(around, run, replay=True)


def watch(
    around: "Repository", run: str, *, readonly: bool = False, remote: str | None = None
) -> None:
    """The cockpit, then a few lines that stay on the screen and say where the run stands."""
    if remote is None:
        around.existing_run(run)
    from h5i_tui.control.runs import open_run
    from h5i_tui.control.summary import headline, next_steps, why_it_ended
    from h5i_tui.ui.app import open_cockpit

    open_cockpit(around, run, readonly=readonly, remote=remote)
    if is_interactive():  # False once the terminal has gone.
        with open_run(around, run, readonly=readonly) as opened:
            lines = [headline(opened), *why_it_ended(opened), *next_steps(opened)]
        show("\n".join(filter(None, lines)))
