"""The commands that start a worker."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Literal

import typer

from h5i_tui.cli.options import (
    DetachOption,
    HeadlessOption,
    RemoteOption,
    RepoOption,
    RunArgument,
    repository,
)
from h5i_tui.cli.output import is_interactive, show, tell
from h5i_tui.cli.watching import pull_first, watch
from h5i_tui.errors import AlreadyDriven, BadInput, NeedsConsent
lazy from h5i_tui.cli.headless import follow
lazy from h5i_tui.control.demo.project import RUN, demo_repository
lazy from h5i_tui.control.demo.start import approve_when_asked, start_demo
lazy from h5i_tui.control.launch import Worker
lazy from h5i_tui.control.prepare import prepare
lazy from h5i_tui.control.recipe import Recipe
lazy from h5i_tui.control.runs import Repository
lazy from h5i_tui.control.start import rehearse, resume_with_worker, spawn
lazy from h5i_tui.control.summary import command
lazy from h5i_tui.control.worktree import caveats
lazy from h5i_tui.settings.files import read_text

Mode = Literal["cockpit", "headless", "detach"]


def _text(metavar: str, help: str, *names: str) -> object:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


def run(
    file: Annotated[
        str | None,
        typer.Argument(metavar="FILE", help="A score (.py), manifest (.toml) or flow (.json)."),
    ] = None,
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="-- ARGS", help="For the score.")
    ] = None,
    task: Annotated[str | None, _text("T", "What to do.")] = None,
    task_file: Annotated[
        Path | None, _text("F", "Read the task from a file, or - (stdin).")
    ] = None,
    run: Annotated[str | None, _text("ID", "The run to start or resume.", "--run")] = None,
    agent: Annotated[
        list[str] | None, _text("A", "[NAME=]RUNTIME[:MODEL]. Several make an ensemble.")
    ] = None,
    pattern: Annotated[str | None, _text("P", "ensemble, arena or split.")] = None,
    part: Annotated[list[str] | None, _text("NAME=TASK", "One part of a split.")] = None,
    verify_cmd: Annotated[str | None, _text("C", "Else `verify` in .h5i-tui.toml.")] = None,
    rounds: Annotated[int | None, _text("N", "Rounds of review and revision.")] = None,
    isolation: Annotated[str | None, _text("I", "supervised, process or workspace.")] = None,
    gate: Annotated[bool, typer.Option("--gate", help="Ask, then land the winner.")] = False,
    apply: Annotated[bool, typer.Option("--apply", help="Land the winner unasked.")] = False,
    branch: Annotated[str | None, _text("B", "Land on this new branch.")] = None,
    base: Annotated[str | None, _text("REF", "Start from this commit, not HEAD.")] = None,
    include_dirty: Annotated[
        bool, typer.Option("--include-dirty", help="Let agents see uncommitted changes.")
    ] = False,
    remote: RemoteOption = None,
    headless: HeadlessOption = False,
    detach: DetachOption = False,
    repo: RepoOption = None,
) -> None:
    """Run a task, a score, a manifest or a flow.

    The worker outlives this terminal. The same command again resumes, and repeats no finished step.

    \b
    Examples:
      h5i-tui run --task "Fix the flaky login test"
      h5i-tui run --task-file bug.md --agent claude --agent codex --branch fix/login
      h5i-tui run --pattern split --part api="Add /export" --part cli="Add --export"
      h5i-tui run score.py --headless -- --strict
    """
    _at_most_one({"--gate": gate, "--apply": apply})
    _at_most_one({"--task": task is not None, "--task-file": task_file is not None})
    mode, here = _mode(headless, detach), repository(repo)
    asked = Recipe(
        file=file,
        task=task if task_file is None else _read_task(task_file),
        arguments=tuple(arguments or ()),
        pattern=pattern,
        agents=tuple(agent or ()),
        parts=_parse_parts(part or []),
        verify_cmd=verify_cmd,
        rounds=rounds,
        isolation=isolation,
        landing="gate" if gate else "apply" if apply else None,
        base=base,
        include_dirty=include_dirty,
        branch=branch,
        remote=remote,
    )
    recipe, run = prepare(here, asked, run)
    if run and remote:
        pull_first(here, run, remote, may_be_new=True)
    warnings = [] if run in here.run_tips() else caveats(here, recipe)
    for warning in warnings:
        tell(warning)
    _drive(
        here,
        run,
        mode,
        lambda agreed: spawn(here, recipe, run, confirmed=agreed),
        warnings=warnings,
    )


def resume(
    run: RunArgument,
    headless: HeadlessOption = False,
    detach: DetachOption = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only say what would be reused and what would run.")
    ] = False,
    yes: Annotated[
        bool, typer.Option("--yes", help="Trust the job or flow stored in a fetched run.")
    ] = False,
    remote: RemoteOption = None,
    repo: RepoOption = None,
) -> None:
    """Continue a run that is paused, stopped, failed or lost.

    \b
    Examples:
      h5i-tui resume fix-auth --dry-run
      h5i-tui resume fix-auth --headless
    """
    mode, here = _mode(headless, detach), repository(repo)
    if remote and not dry_run:
        pull_first(here, run, remote)
    if dry_run:
        plan = _with_consent(yes, lambda agreed: rehearse(here, run, confirmed=agreed))
        lines = [
            *(f"reuse  {key}" for key in plan.reused),
            *(f"run    {key}" for key in plan.would_run),
        ]
        rest = "Later steps depend on these." if plan.would_run else "Nothing is left to run."
        show("\n".join([*lines, rest]))
        return

    def launch(agreed: bool) -> Worker | None:
        return resume_with_worker(here, run, confirmed=agreed, remote=remote)

    # A paused run has its worker. Only a person who can watch it, or asks to, is kept waiting.
    _drive(here, run, mode, launch, agreed=yes, waits_for_older=headless)


def demo(
    directory: Annotated[Path | None, _text("D", "Where to build it.", "--dir")] = None,
    headless: HeadlessOption = False,
    yes: Annotated[bool, typer.Option("--yes", help="Approve its gate.")] = False,
) -> None:
    """See a team at work, with no key and no network.

    It builds a small repository and drives a run there. The agents are scripts; their edits, tests,
    sandboxes and journal are real.

    \b
    Example:
      h5i-tui demo --headless --yes
    """
    mode, here = _mode(headless, detach=False), demo_repository(directory)
    show(f"The demo's repository is {here.root}")

    def launch(_: bool) -> Worker:
        try:
            return start_demo(here, paced=mode == "cockpit")
        finally:  # Also for a demo that is being driven already, to which the cockpit attaches.
            if yes and RUN in here.run_tips():
                approve_when_asked(here, paced=mode == "cockpit")

    _drive(here, RUN, mode, launch)


def _drive(
    here: Repository,
    run: str | None,
    mode: Mode,
    launch: Callable[[bool], Worker | None],
    *,
    agreed: bool = False,
    waits_for_older: bool = False,
    warnings: Sequence[str] = (),
) -> None:
    try:
        worker = _with_consent(agreed, launch)
    except AlreadyDriven as driven:
        if mode != "cockpit" or run is None:
            raise
        tell(str(driven))
        worker = None
    if worker:
        here, run = worker.repository, worker.run
    assert run is not None
    if mode == "headless" and (worker or waits_for_older):
        raise typer.Exit(follow(here, run, worker))
    if worker:
        worker.detach()
    if mode == "cockpit":
        watch(here, run, warnings=warnings)
    else:
        show(run)
        tell(f"It runs in the background. To watch: {command(here, 'attach', run)}")


def _mode(headless: bool, detach: bool) -> Mode:
    _at_most_one({"--headless": headless, "--detach": detach})
    return "detach" if detach else "cockpit" if is_interactive() and not headless else "headless"


def _at_most_one(flags: dict[str, bool]) -> None:
    if all(flags.values()):
        raise BadInput(f"{' and '.join(flags)} cannot be used together.", remedy="Drop one.")


def _with_consent[Value](given: bool, action: Callable[[bool], Value]) -> Value:
    try:
        return action(given)
    except NeedsConsent as question:
        if not is_interactive():
            raise
        show(str(question))
    typer.confirm("Run it?", abort=True)
    return action(True)


def _read_task(path: Path) -> str:
    return read_text(Path("/dev/stdin") if str(path) == "-" else path).strip()


def _parse_parts(given: list[str]) -> dict[str, str]:
    parts = {}
    for part in given:
        name, equals, task = part.partition("=")
        if not equals or name in parts:
            raise BadInput(
                f"Two parts are named {name!r}." if equals else f"{part!r} is not NAME=TASK.",
                remedy="Give each part its own name, as in --part api='Add the endpoint'.",
            )
        parts[name] = task
    return parts
