"""The commands that print what a run's journal and logs hold."""

import sys
import time
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from h5i_tui.cli.options import (
    JsonOption,
    OptionalRunArgument,
    RepoOption,
    RunArgument,
    SubmissionArgument,
    repository,
)
from h5i_tui.cli.output import clip, show, show_json, table, tell, wants_colour, width, write
from h5i_tui.errors import BadInput
from h5i_tui.model.text import one_line, safe
lazy from h5i_tui.cli.status_text import status_text
lazy from h5i_tui.control import compare as comparing
lazy from h5i_tui.control import report as reporting
lazy from h5i_tui.control.diffs import patch
lazy from h5i_tui.control.listing import list_everywhere, list_runs, summarise
lazy from h5i_tui.control.logs import line_text, read_log
lazy from h5i_tui.control.runs import OpenRun, Repository, find_submission, open_run
lazy from h5i_tui.control.status import status_json
lazy from h5i_tui.control.summary import listed_gate_lines
lazy from h5i_tui.model.format import age, cost, status_word
lazy from h5i_tui.model.listed import RunSummary
lazy from h5i_tui.model.trace import trace_dot, trace_text

_LINES_A_WRITE = 1000
_TABLE_COLUMNS = 72
"""A narrower terminal gets a few lines for each run."""


def repository_if_any(repo: Path | None) -> Repository | None:
    """None outside a repository. One that was named, or that cannot be read, is still an error."""
    here = Path.cwd()
    try:
        return repository(repo)
    except BadInput:
        if repo or any((folder / ".git").exists() for folder in (here, *here.parents)):
            raise
        return None


def _open(repo: Path | None, run: str) -> OpenRun:
    opened = open_run(repository(repo), run)
    for place in opened.damage[:5]:
        tell(f"The journal is damaged, and this is the rest of it: {place}")
    return opened


def list_(
    as_json: JsonOption = False,
    archived: Annotated[bool, typer.Option("--archived", help="Archived runs too.")] = False,
    everywhere: Annotated[
        bool, typer.Option("--everywhere", help="Your runs in every repository.")
    ] = False,
    repo: RepoOption = None,
) -> None:
    """List the runs, those that need you first.

    \b
    Example:
      h5i-tui list --everywhere
    """
    if everywhere:
        runs = list_everywhere(archived=archived)
    else:
        runs = list_runs(repository(repo), archived=archived)
    if as_json:
        show_json([summary.as_json() for summary in runs])
    elif runs:
        show("\n".join(map(clip, _listing(runs, everywhere))))
    else:
        tell('No runs yet. Try `h5i-tui demo`, or `h5i-tui run --task "..."` in a repository.')


def _listing(runs: list[RunSummary], with_root: bool) -> list[str]:
    rows = [_row(run, with_root) for run in runs]
    if width() >= _TABLE_COLUMNS:
        return table(
            [["RUN", "STATE", "COST", "UPDATED", *["REPOSITORY"] * with_root, "ABOUT"], *rows]
        )
    return [
        *(
            name,
            *(f"  {text}" for text in (f"{state}  {cost}  {updated}", *rest) if text),
        )
        for name, state, cost, updated, *rest in rows
    ]


def _row(run: RunSummary, with_root: bool) -> list[str]:
    state = status_word(run.state) + ", damaged" * bool(run.damage) + ", archived" * run.archived
    about = f"{run.gates[0].key}: {run.gates[0].question}" if run.gates else run.reason or run.title
    updated = f"{age(time.time() - run.updated_at)} ago" if run.updated_at else "?"
    return [run.id, state, cost(run.spend), updated, *[run.root] * with_root, one_line(about, 100)]


def status(run: RunArgument, as_json: JsonOption = False, repo: RepoOption = None) -> None:
    """Show where a run stands, and what it needs.

    \b
    Example:
      h5i-tui status fix-auth --json | jq .spend
    """
    with _open(repo, run) as opened:
        if as_json:
            show_json(status_json(opened))
        else:
            show(status_text(opened))


def gates(
    run: OptionalRunArgument = None, as_json: JsonOption = False, repo: RepoOption = None
) -> None:
    """List the questions that wait for an answer.

    \b
    Example:
      h5i-tui gates --json
    """
    here = repository(repo)
    if run:
        with _open(repo, run) as opened:
            runs = [summarise(opened.journal)]
    else:
        runs = list_runs(here)
    waiting = [(one, gate) for one in runs for gate in one.gates]
    if as_json:
        show_json([{"run": one.id, **gate.as_json()} for one, gate in waiting])
    elif waiting:
        blocks = []
        for one, gate in waiting:
            lines = listed_gate_lines(here, one.id, gate, answerable=not one.written_by_h5i)
            blocks.append(f"{one.id}  " + "\n".join(lines))
        show("\n".join(blocks))
    else:
        tell("Nothing is waiting for you.")


def events(run: RunArgument, repo: RepoOption = None) -> None:
    """Print a run's journal as JSON Lines.

    \b
    Example:
      h5i-tui events fix-auth | grep gate.answered
    """
    with _open(repo, run) as opened:
        lines: Iterable[bytes] = opened.timeline.lines
        if sys.stdout.isatty():
            lines = (safe(line.decode(errors="replace")).encode() for line in lines)
        _stream(lines, _LINES_A_WRITE)


def logs(
    run: RunArgument,
    agent: Annotated[
        str | None, typer.Argument(metavar="AGENT", help="An agent's id, verify or score.")
    ] = None,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Keep printing while the run goes on.")
    ] = False,
    repo: RepoOption = None,
) -> None:
    """Print what the agents, the verifier and the score wrote.

    \b
    Example:
      h5i-tui logs fix-auth claude -f
    """
    colour = wants_colour()
    lines = read_log(repository(repo), run, agent, follow=follow)
    texts = (line_text(line, colour=colour).encode() for line in lines)
    _stream(texts, 1 if follow else _LINES_A_WRITE)


def _stream(lines: Iterable[bytes], at_once: int) -> None:
    remaining = iter(lines)
    while (batch := list(islice(remaining, at_once))) and write(b"\n".join(batch) + b"\n"):
        pass


def diff(run: RunArgument, submission: SubmissionArgument = None, repo: RepoOption = None) -> None:
    """Print a candidate's patch; by default the winner's.

    \b
    Example:
      h5i-tui diff fix-auth codex | git apply --check
    """
    with _open(repo, run) as opened:
        artifact = find_submission(opened.state, submission)
        changes = patch(opened.repository, opened.state.base, artifact.commit_oid)
    if sys.stdout.isatty():
        changes = safe(changes.decode(errors="replace"), exact=True).encode()
    write(changes)


def trace(
    run: RunArgument,
    dot: Annotated[bool, typer.Option("--dot", help="Print a Graphviz graph.")] = False,
    repo: RepoOption = None,
) -> None:
    """Print a run's steps, and what each was given.

    \b
    Example:
      h5i-tui trace fix-auth --dot | dot -Tsvg > run.svg
    """
    with _open(repo, run) as opened:
        show((trace_dot if dot else trace_text)(opened.state))


def report(run: RunArgument, repo: RepoOption = None) -> None:
    """Describe a run in Markdown, for a pull request.

    \b
    Example:
      h5i-tui report fix-auth | gh pr create --title "Fix auth" --body-file -
    """
    with _open(repo, run) as opened:
        show(reporting.report(opened))


def compare(
    run: RunArgument, other: RunArgument, as_json: JsonOption = False, repo: RepoOption = None
) -> None:
    """Show two runs side by side.

    \b
    Example:
      h5i-tui compare fix-auth fix-auth-2
    """
    with _open(repo, run) as left, _open(repo, other) as right:
        comparison = comparing.compare(left, right)
    if as_json:
        show_json(comparison.as_json())
    else:
        show(comparing.comparison_text(comparison))
