"""The commands that work on a run's candidates and checkouts by hand."""

import sys
from typing import Annotated

import typer

from h5i_tui.cli.options import (
    AgentArgument,
    OptionalRunArgument,
    RepoOption,
    RunArgument,
    SubmissionArgument,
    repository,
)
from h5i_tui.cli.output import show, tell
lazy from h5i_tui.control import errands
lazy from h5i_tui.control.clean import delete_discarded, discard, discarded_size
lazy from h5i_tui.control.runs import open_run
lazy from h5i_tui.control.summary import command, landing_lines
lazy from h5i_tui.model.format import plural
lazy from h5i_tui.model.outcome import describe_artifact, describe_verdict, describe_verification


def apply(
    run: RunArgument,
    submission: SubmissionArgument = None,
    branch: Annotated[
        str | None, typer.Option("--branch", metavar="B", help="Land on this new branch.")
    ] = None,
    repo: RepoOption = None,
) -> None:
    """Land the winner, or your own pick, as one commit.

    \b
    Examples:
      h5i-tui apply fix-auth
      h5i-tui apply fix-auth codex --branch fix/auth
    """
    result = errands.apply(here := repository(repo), run, submission, branch=branch)
    with open_run(here, run) as opened:
        show("\n".join(landing_lines(opened, result)))


def verify(
    run: RunArgument,
    submission: SubmissionArgument = None,
    cmd: Annotated[
        str | None, typer.Option("--cmd", metavar="C", help="Else the run's last command.")
    ] = None,
    repo: RepoOption = None,
) -> None:
    """Test the candidates and judge them again.

    It exits with 1 if none of those tested passes. After `amend`, a job tests with this command.

    \b
    Example:
      h5i-tui verify fix-auth --cmd "pytest -q tests/auth"
    """
    here = repository(repo)
    if sys.stderr.isatty():
        tell(f"Testing; `h5i-tui logs {run} verify` has the output.")
    checks, verdict = errands.verify(here, run, submission, command=cmd)
    for check in checks:
        show(f"{check.submission_id}: {describe_verification(check)}")
    if verdict:
        show(f"The verdict {describe_verdict(verdict)}")
    raise typer.Exit(0 if any(check.tests_passed for check in checks) else 1)


def fork(
    run: RunArgument,
    new: Annotated[str, typer.Option("--as", metavar="NEW", help="The new run's id.")],
    at: Annotated[
        str | None, typer.Option("--at", metavar="STEP", help="The first step to do anew.")
    ] = None,
    repo: RepoOption = None,
) -> None:
    """Branch a run before a step, reusing all before it.

    \b
    Example:
      h5i-tui fork fix-auth --at revise/codex#1 --as fix-auth-b && h5i-tui resume fix-auth-b
    """
    forked = errands.fork(here := repository(repo), run, at=at, new=new)
    with open_run(here, forked) as opened:
        show(f"Forked {run} as {forked}, which reuses {plural(opened.state.done_count, 'step')}.")
    show(f"To run it: {command(here, 'resume', forked)}")


def shell(
    run: RunArgument,
    agent: AgentArgument,
    argv: Annotated[
        list[str] | None, typer.Argument(metavar="-- COMMAND", help="Instead of a shell.")
    ] = None,
    submit: Annotated[
        bool | None,
        typer.Option("--submit/--no-submit", help="Answer the question about your edits now."),
    ] = None,
    repo: RepoOption = None,
) -> None:
    """Open a shell in an agent's sandbox.

    When you leave, you can submit your edits as a revision. It is recorded as yours, and verified.

    \b
    Example:
      h5i-tui shell fix-auth claude
    """

    def ask(paths: list[str]) -> bool:
        show("\n  ".join(["You changed:", *paths]))
        if submit is None and sys.stdin.isatty():
            return typer.confirm("Submit this as a revision? If not, it is dropped.", default=True)
        if not submit:
            tell("Not submitted, so it is dropped. With --submit, edits are kept.")
        return bool(submit)

    here = repository(repo)
    if revision := errands.shell(here, run, agent, submit=ask, argv=argv or None):
        show(f"Submitted {describe_artifact(revision)}.")
        show(f"To see how it does: {command(here, 'status', run)}")


def clean(
    run: OptionalRunArgument = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say how much.")] = False,
    repo: RepoOption = None,
) -> None:
    """Free the disk that the checkouts of idle runs take.

    Journals, logs, candidates and the work of unfinished turns stay in git, so every run can still
    be resumed. Its agents then start new conversations, with a recap.

    \b
    Example:
      h5i-tui clean --dry-run
    """
    here = repository(repo)
    size = discarded_size(here)
    for cleaned in discard(here, run, dry_run=dry_run):
        kept = cleaned.kept_because and f", kept: {cleaned.kept_because}"
        show(f"{cleaned.run}: {cleaned.size / 1e6:,.1f} MB{kept}")
        size += 0 if kept else cleaned.size
    if not dry_run:
        hidden = not (size and sys.stderr.isatty())
        with typer.progressbar(
            length=size, label="Deleting", width=15, file=sys.stderr, hidden=hidden
        ) as progress:
            for freed in delete_discarded(here):
                progress.update(freed)
    show(f"{'Would free' if dry_run else 'Freed'} {size / 1e6:,.1f} MB.")
