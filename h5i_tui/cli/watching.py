"""The commands that open the cockpit."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from h5i_tui.cli import reading
from h5i_tui.cli.options import RemoteOption, RepoOption, RunArgument, repository
from h5i_tui.cli.output import is_interactive, show, tell
from h5i_tui.errors import BadInput, RemoteFailed
lazy from h5i_tui.control import share
lazy from h5i_tui.control.runs import Repository, open_run
lazy from h5i_tui.control.summary import headline, next_steps, why_it_ended
lazy from h5i_tui.store.remote import Remote
lazy from h5i_tui.ui.app import open_cockpit


def home(repo: Path | None) -> None:
    """The Runs screen; outside a repository it has the runs of all of them."""
    around = reading.repository_if_any(repo)
    if not is_interactive():
        reading.list_(repo=repo, everywhere=around is None)
        return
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
    around = repository(repo)
    # The cockpit syncs a run that is here by itself, and must not wait for a remote to open.
    if remote and run not in around.run_tips():
        pull_first(around, run, remote)
    elif remote:
        Remote.named(around, remote)
    watch(around, run, readonly=readonly, remote=remote)


def replay(run: RunArgument, repo: RepoOption = None) -> None:
    """Step through a run's history in the cockpit.

    It costs nothing, and needs neither the score nor any agent.

    \b
    Example:
      h5i-tui replay fix-auth
    """
    around = repository(repo)
    around.existing_run(run)
    open_cockpit(around, run, replay=True)


def pull_first(around: Repository, run: str, remote: str, *, may_be_new: bool = False) -> None:
    """A remote that is down does not hold up a run that can go on without it."""
    Remote.named(around, remote)
    if not (may_be_new or run in around.run_tips()):
        tell("\n".join(share.pull(around, run, remote)))
        return
    try:
        with suppress(BadInput):  # The remote does not have it yet.
            share.sync(around, run, remote, push=False)
    except RemoteFailed as error:
        tell(f"Going on without {remote}: {error}")


def watch(
    around: Repository,
    run: str,
    *,
    readonly: bool = False,
    remote: str | None = None,
    warnings: Sequence[str] = (),
) -> None:
    """The cockpit, then a few lines that stay on the screen and say where the run stands."""
    around.existing_run(run)
    open_cockpit(around, run, readonly=readonly, remote=remote, warnings=warnings)
    if is_interactive():  # False once the terminal has gone.
        with open_run(around, run, readonly=readonly) as opened:
            lines = [headline(opened), *why_it_ended(opened), *next_steps(opened)]
        show("\n".join(filter(None, lines)))
