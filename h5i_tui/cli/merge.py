"""The `resolve` command."""

import sys
from typing import Annotated

import typer

from h5i_tui.cli.options import RepoOption, repository
from h5i_tui.cli.output import show, tell, write
lazy from h5i_tui.control.resolve import resolve_file


def resolve(
    ours: Annotated[str, typer.Argument(metavar="OURS", help="A branch, a tag or a commit.")],
    theirs: Annotated[str, typer.Argument(metavar="THEIRS", help="The one to merge into it.")],
    file: Annotated[str, typer.Argument(metavar="FILE", help="The file to merge.")],
    repo: RepoOption = None,
) -> None:
    """Merge one file of two commits by rule, and print it.

    If it needs judgement, print it with its conflicts marked and exit with status 1.

    \b
    Example:
      h5i-tui resolve main feature src/app.py
    """
    attempt = resolve_file(repository(repo), ours, theirs, file)
    if sys.stdout.isatty():
        show(attempt.content.decode(errors="replace"))
    else:
        write(attempt.content)
    tell(f"{file}: {'' if attempt.is_settled else 'not settled: '}{attempt.reason}")
    raise typer.Exit(0 if attempt.is_settled else 1)
