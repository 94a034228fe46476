"""The commands that answer a run's gates and correct its course."""

from typing import Annotated

import typer

from h5i_tui.cli.options import AgentArgument, RepoOption, RunArgument, repository
from h5i_tui.cli.output import show
lazy from h5i_tui.cli.status_text import budget_lines
lazy from h5i_tui.control import gates, steering
lazy from h5i_tui.control.gates import answer
lazy from h5i_tui.control.runs import Repository, open_run
lazy from h5i_tui.control.summary import after_steering
lazy from h5i_tui.model.amounts import parse_amount

GateArgument = Annotated[
    str | None, typer.Argument(metavar="GATE", help="Needed only when several are open.")
]
NoteOption = Annotated[
    str, typer.Option("-m", "--note", metavar="NOTE", help="It never changes the decision.")
]
TreeOption = Annotated[
    str | None,
    typer.Option("--tree", metavar="OID", help="Refuse unless the gate is about this tree."),
]
TextArgument = Annotated[str, typer.Argument(metavar="TEXT")]


def approve(
    run: RunArgument,
    gate: GateArgument = None,
    note: NoteOption = "",
    choice: Annotated[
        str | None, typer.Option("--choice", metavar="C", help="For a gate that offers choices.")
    ] = None,
    branch: Annotated[
        str | None, typer.Option("--branch", metavar="B", help="Land on this new branch.")
    ] = None,
    message: Annotated[
        str | None, typer.Option("--commit-message", metavar="M", help="Replaces the draft.")
    ] = None,
    tree: TreeOption = None,
    repo: RepoOption = None,
) -> None:
    """Approve what a gate asks.

    \b
    Examples:
      h5i-tui approve fix-auth
      h5i-tui approve fix-auth --branch fix/auth
    """
    here = repository(repo)
    given = answer(
        here,
        run,
        gate,
        approved=True,
        note=note,
        choice=choice,
        branch=branch,
        message=message,
        tree=tree or "current",
    )
    _confirm(here, run, f"Approved {given.key}.")


def reject(
    run: RunArgument,
    gate: GateArgument = None,
    note: NoteOption = "",
    tree: TreeOption = None,
    repo: RepoOption = None,
) -> None:
    """Reject what a gate asks.

    In a built-in job, a note sends the winner back for a revision and a new gate.

    \b
    Example:
      h5i-tui reject fix-auth -m "Keep the --token flag"
    """
    here = repository(repo)
    given = answer(here, run, gate, approved=False, note=note, tree=tree or "current")
    _confirm(here, run, f"Rejected {given.key}.")


def comment(
    run: RunArgument,
    text: TextArgument,
    gate: Annotated[
        str | None, typer.Option("--gate", metavar="GATE", help="The gate that it is about.")
    ] = None,
    repo: RepoOption = None,
) -> None:
    """Comment on a run without deciding.

    \b
    Example:
      h5i-tui comment fix-auth "Waiting for the security review"
    """
    gates.comment(repository(repo), run, text, gate)
    show("Recorded. It shows at the gate and in the report.")


def say(
    run: RunArgument, agent: AgentArgument, text: TextArgument, repo: RepoOption = None
) -> None:
    """Send a message to one agent.

    It arrives in mid-turn where the agent's runtime allows, else with its next turn.

    \b
    Example:
      h5i-tui say fix-auth claude "Leave the migrations alone"
    """
    steering.say(here := repository(repo), run, agent, text)
    _confirm(here, run, f"Queued for {agent}.")


def amend(run: RunArgument, text: TextArgument, repo: RepoOption = None) -> None:
    """Correct or extend the task for every agent.

    On a job that has finished, it starts another round in the same conversations.

    \b
    Example:
      h5i-tui amend fix-auth "Also reject tokens with no expiry"
    """
    steering.amend(here := repository(repo), run, text)
    _confirm(here, run, "Amended the task.", sets_to_work=True)


def pause(run: RunArgument, repo: RepoOption = None) -> None:
    """Let running steps finish, and start no new one.

    \b
    Example:
      h5i-tui pause fix-auth
    """
    steering.pause(here := repository(repo), run)
    _confirm(here, run, "Paused.")


def cancel(
    run: RunArgument,
    step: Annotated[
        str | None, typer.Argument(metavar="STEP", help="Cancel only this step.")
    ] = None,
    repo: RepoOption = None,
) -> None:
    """Stop a run, or one of its steps. No work is lost.

    \b
    Examples:
      h5i-tui cancel fix-auth
      h5i-tui cancel fix-auth work/codex#1
    """
    request = steering.cancel(here := repository(repo), run, step)
    _confirm(here, run, f"Cancelled {request.key or f'run {run}'}.")


def retry(
    run: RunArgument,
    step: Annotated[str, typer.Argument(metavar="STEP", help="A failed step's key.")],
    repo: RepoOption = None,
) -> None:
    """Run a failed step again.

    It restarts the worker. Finished steps are reused, and interrupted turns continue.

    \b
    Example:
      h5i-tui retry fix-auth work/codex#1
    """
    request = steering.retry(here := repository(repo), run, step)
    _confirm(here, run, f"Running {request.key} again.", sets_to_work=True)


def _count(text: str) -> int:
    if (count := parse_amount("tokens", text)) is None:
        raise typer.BadParameter(f"{text!r} is no number such as 500000, 500k or 2M.")
    return round(count)


def budget(
    run: RunArgument,
    tokens: Annotated[
        int | None, typer.Option(metavar="N", parser=_count, help="Such as 2M. Cached ones count.")
    ] = None,
    cost_usd: Annotated[float | None, typer.Option(metavar="X", help="US dollars.")] = None,
    seconds: Annotated[float | None, typer.Option(metavar="X", help="Waiting is free.")] = None,
    turns: Annotated[int | None, typer.Option(metavar="N")] = None,
    tool_calls: Annotated[int | None, typer.Option(metavar="N")] = None,
    delegations: Annotated[int | None, typer.Option(metavar="N")] = None,
    remote_calls: Annotated[int | None, typer.Option(metavar="N")] = None,
    repo: RepoOption = None,
) -> None:
    """Show a run's limits, or set them.

    Each is a total for the whole run, and replaces the score's own figure.

    \b
    Example:
      h5i-tui budget fix-auth --cost-usd 40 && h5i-tui resume fix-auth
    """
    given = {
        "tokens": tokens,
        "cost_usd": cost_usd,
        "seconds": seconds,
        "turns": turns,
        "tool_calls": tool_calls,
        "delegations": delegations,
        "remote_calls": remote_calls,
    }
    here = repository(repo)
    if limits := {measure: limit for measure, limit in given.items() if limit is not None}:
        steering.set_budget(here, run, limits)
    with open_run(here, run) as opened:
        show("\n".join(budget_lines(opened)))
        if limits and (advice := after_steering(opened)):
            show(advice)


def allow(
    run: RunArgument,
    host: Annotated[str, typer.Argument(metavar="HOST", help="Such as pypi.org or *.npmjs.org.")],
    always: Annotated[
        bool, typer.Option("--always", help="Remember it for this repository.")
    ] = False,
    repo: RepoOption = None,
) -> None:
    """Let a run's sandboxes reach a host.

    \b
    Example:
      h5i-tui allow fix-auth pypi.org
    """
    steering.allow_host(here := repository(repo), run, host, always=always)
    _confirm(here, run, f"Allowed {host} for this {'repository' if always else 'run'}.")


def archive(
    run: RunArgument,
    undo: Annotated[bool, typer.Option("--undo", help="Show it again.")] = False,
    repo: RepoOption = None,
) -> None:
    """Hide a run from lists. Nothing is deleted.

    \b
    Example:
      h5i-tui archive fix-auth --undo
    """
    steering.archive(repository(repo), run, not undo)
    show(f"Restored {run}." if undo else f"Archived {run}. `h5i-tui list --archived` shows it.")


def _confirm(here: Repository, run: str, done: str, *, sets_to_work: bool = False) -> None:
    show(done)
    with open_run(here, run) as opened:
        if advice := after_steering(opened, sets_to_work=sets_to_work):
            show(advice)
