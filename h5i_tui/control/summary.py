"""A run in plain words: where it stands, and what to type next."""

import re
import shlex
import time
from functools import cache
from pathlib import Path

from h5i_tui.control.runs import RESUMABLE, OpenRun, Repository
from h5i_tui.model.format import age, cost, count, plural, status_word
from h5i_tui.model.listed import OpenGate
from h5i_tui.model.outcome import landing
from h5i_tui.model.records import ApplyResult, Artifact
from h5i_tui.model.state import RunState
from h5i_tui.model.steps import Gate

_PLAIN_WORD = re.compile(r"[\w-][\w./#-]*", re.ASCII)
"""Unlike `shlex.quote`, it knows that `#` starts a comment only at the head of a word."""


def command(repository: Repository, *words: str) -> str:
    """One that can be pasted into a shell here."""
    elsewhere = [] if _is_inside(Path.cwd(), repository.root) else ["--repo", repository.root]
    quoted = [word if _PLAIN_WORD.fullmatch(word) else shlex.quote(word) for word in words]
    return " ".join(["h5i-tui", *quoted, *(shlex.quote(str(word)) for word in elsewhere)])


@cache
def _is_inside(directory: Path, root: Path) -> bool:
    return directory.is_relative_to(root)


def headline(opened: OpenRun) -> str:
    state, worker = opened.state, opened.state.worker
    facts = [f"Run {opened.id}: {status_word(opened.status)}", plural(len(state.steps), "step")]
    if state.spend.tokens or state.spend.cost_usd:
        facts += [f"{count(state.spend.tokens)} tokens", f"cost {cost(state.spend)}"]
    if worker and state.is_driven and not opened.driven_here:
        facts.append(f"as last heard from {worker.host}, {age(time.time() - state.updated_at)} ago")
    return " · ".join(facts)


def why_it_ended(opened: OpenRun) -> tuple[str, str]:
    """The reason and the remedy, both empty if it is going on or ended well."""
    ended = opened.state.ended
    if ended and _was_rescued(opened.state):
        first_line = ended.reason.partition("\n")[0]
        return f"It had failed: {first_line}", ""
    return (ended.reason, ended.remedy) if ended else ("", "")


def _was_rescued(state: RunState) -> bool:
    """The run failed, and a person has since landed its work or found a winner."""
    has_winner = state.done_by_hand_since_end("judge") and state.selection()
    return state.status() == "failed" and bool(has_winner or state.done_by_hand_since_end("apply"))


def next_steps(opened: OpenRun) -> list[str]:
    state, here, run = opened.state, opened.repository, opened.id
    lines = []
    for gate in state.open_gates():
        lines += gate_lines(opened, gate)
    if opened.journal.written_by_h5i:
        lines.append("It was written by h5i, and is read-only here.")
    elif opened.status == "finished" or _was_rescued(state):
        lines += _result_lines(opened)
    elif opened.status in RESUMABLE:
        if "h5i-tui " not in why_it_ended(opened)[1]:  # Else its remedy says what to type.
            lines.append(f"To go on: {command(here, 'resume', run)}")
    elif opened.status == "running":
        lines.append(f"To watch: {command(here, 'attach', run)}")
    return lines


def after_steering(opened: OpenRun, *, sets_to_work: bool = False) -> str:
    """What else must happen before the run acts on what a person has just recorded."""
    here, run = opened.repository, opened.id
    if opened.state.worker and not opened.driven_here:
        return f"Not pushed yet; its driver is elsewhere: {command(here, 'share', 'push', run)}"
    if opened.status in RESUMABLE:
        return f"Nothing new starts until: {command(here, 'resume', run)}"
    return f"To watch: {command(here, 'attach', run)}" if sets_to_work else ""


def _result_lines(opened: OpenRun) -> list[str]:
    """What has landed, and what became of a winner that has not."""
    state, here, run = opened.state, opened.repository, opened.id
    lines = landing_lines(opened, state.applied[-1]) if state.applied else []
    winner = state.selection()
    if winner is None or _has_landed_since(state, winner):
        return lines
    decision = state.decisions().get(winner.tree_oid)
    if decision and not decision.approved:
        return [*lines, f"{decision.by} rejected {winner.id} at {decision.key}; it did not land."]
    return [
        *lines,
        f"To read the winner: {command(here, 'diff', run)}",
        f"To land it: {command(here, 'apply', run)}",
    ]


def _has_landed_since(state: RunState, winner: Artifact) -> bool:
    """The winner itself, or a rival that a person preferred. An earlier round does not count."""
    made = state.steps[state.produced_by[winner.id]].start_position
    return any(
        step.op == "apply" and step.state == "done" and step.start_position > made
        for step in state.steps.values()
    )


def gate_lines(opened: OpenRun, gate: Gate) -> list[str]:
    listed = OpenGate.of(opened.state, gate)
    answerable = not opened.journal.written_by_h5i
    return listed_gate_lines(opened.repository, opened.id, listed, answerable=answerable)


def listed_gate_lines(here: Repository, run: str, gate: OpenGate, *, answerable: bool) -> list[str]:
    question, *details = gate.question.strip().split("\n")
    lines = [f"{gate.key} asks: {question}", *(f"  {line}" for line in details if line.strip())]
    if gate.about:
        lines.append(f"  about    {gate.about}")
        lines.append(f"  tests    {gate.tests}")
        lines.append(f"  read     {command(here, 'diff', run, str(gate.artifact))}")
    lines += [f"  comment  {comment}" for comment in gate.comments]
    if answerable:
        for choice in [["--choice", one] for one in gate.choices] or [[]]:
            lines.append(f"  approve  {command(here, 'approve', run, gate.key, *choice)}")
        lines.append(f"  reject   {command(here, 'reject', run, gate.key)} -m NOTE")
    return lines


def landing_lines(opened: OpenRun, result: ApplyResult) -> list[str]:
    created, branch = opened.state.created, result.branch
    lines = [f"{landing(opened.state, result)}."]
    if branch and created and branch != created.branch:
        lines.append("For a pull request:")
        lines += [f"  {line}" for line in branch_commands(opened.repository, opened.id, branch)]
    return lines


def branch_commands(repository: Repository, run: str, branch: str) -> list[str]:
    head = shlex.quote(branch)
    return [
        f"git push -u origin {head}",
        f"{command(repository, 'report', run)} | gh pr create --head {head} --fill --body-file -",
    ]
