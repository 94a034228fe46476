"""`h5i-tui share`: moving runs between clones."""

from typing import Annotated

import typer

from h5i_tui.cli.options import OptionalRunArgument, PlainHelp, RepoOption, RunArgument, repository
from h5i_tui.cli.output import show
lazy from h5i_tui.control import share

_HELP = """Move runs between clones through a git remote.

\b
Examples:
  h5i-tui share push fix-auth --dry-run
  h5i-tui share pull
  h5i-tui share push fix-auth --remote review --no-logs
"""

Remote = Annotated[
    str | None,
    typer.Option(
        "--remote", metavar="R", help="A remote or URL. Default: the last used, or origin."
    ),
]


def push(
    run: RunArgument,
    remote: Remote = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    no_logs: Annotated[bool, typer.Option("--no-logs", help="Leave the logs here.")] = False,
    repo: RepoOption = None,
) -> None:
    """Send a run's journal, candidates and logs."""
    show("\n".join(share.push(repository(repo), run, remote, logs=not no_logs, dry_run=dry_run)))


def pull(run: OptionalRunArgument = None, remote: Remote = None, repo: RepoOption = None) -> None:
    """Fetch a run, or every run, and merge it with what is here."""
    for line in share.pull(repository(repo), run, remote):
        show(line)


def remove(run: RunArgument, remote: Remote = None, repo: RepoOption = None) -> None:
    """Take a run off the remote. This clone keeps it."""
    show("\n".join(share.remove(repository(repo), run, remote)))


def accept(run: RunArgument, repo: RepoOption = None) -> None:
    """Agree to build on other clones' step results, where signers are listed."""
    if share.accept(repository(repo), run):
        show(f"Accepted. `h5i-tui resume {run}` goes on from them.")
    else:
        show("No step result from another clone is waiting to be accepted.")


def share_commands() -> typer.Typer:
    commands = typer.Typer(help=_HELP, no_args_is_help=True, rich_markup_mode=None)
    for command in (push, pull, remove, accept):
        commands.command(cls=PlainHelp)(command)
    return commands
