"""A run in plain words: where it stands, what came of a step, and what to type next."""

import re
import shlex
import time
from collections import Counter
from pathlib import Path

from h5i_tui.control.listing import done_by_hand_since_end
from h5i_tui.control.runs import RESUMABLE, OpenRun, Repository
from h5i_tui.model.events import Commented
from h5i_tui.model.format import age, change, confinement, cost, count, plural, status_word
from h5i_tui.model.records import ApplyResult, Artifact, RunAgent, Verdict, Verification
from h5i_tui.model.state import RunState
from h5i_tui.model.steps import Gate, Step
from h5i_tui.model.text import one_line

_PLAIN_WORD = re.compile(r"[\w-][\w./#-]*", re.ASCII)
"""Unlike `shlex.quote`, it knows that `#` starts a comment only at the head of a word."""


def command(repository: Repository, *words: str) -> str:
    """One that can be pasted into a shell here."""
    elsewhere = [] if Path.cwd().is_relative_to(repository.root) else ["--repo", repository.root]
    quoted = [word if _PLAIN_WORD.fullmatch(word) else shlex.quote(word) for word in words]
    return " ".join(["h5i-tui", *quoted, *(shlex.quote(str(word)) for word in elsewhere)])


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
    has_winner = done_by_hand_since_end(state, "judge") and state.selection()
    return state.status() == "failed" and bool(has_winner or done_by_hand_since_end(state, "apply"))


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
    state, here = opened.state, opened.repository
    question, *details = gate.question.strip().split("\n")
    lines = [f"{gate.key} asks: {question}", *(f"  {line}" for line in details if line.strip())]
    if artifact := state.submissions.get(gate.opened.artifact or ""):
        tests = state.verification_of(artifact)
        lines.append(f"  about    {describe_artifact(artifact)}")
        lines.append(f"  tests    {describe_verification(tests) if tests else 'not run on it'}")
        lines.append(f"  read     {command(here, 'diff', opened.id, artifact.id)}")
    for comment in state.commands_of(Commented):
        if comment.key in (None, gate.key):
            lines.append(f"  comment  {comment.by}: {one_line(comment.text)}")
    if opened.journal.written_by_h5i:
        return lines
    for choice in [["--choice", one] for one in gate.opened.choices] or [[]]:
        lines.append(f"  approve  {command(here, 'approve', opened.id, gate.key, *choice)}")
    return [*lines, f"  reject   {command(here, 'reject', opened.id, gate.key)} -m NOTE"]


def landing_lines(opened: OpenRun, result: ApplyResult) -> list[str]:
    created, branch = opened.state.created, result.branch
    lines = [f"Applied {_describe_landing(result)}."]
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


def describe_artifact(artifact: Artifact) -> str:
    size = change(artifact.files_changed, artifact.insertions, artifact.deletions)
    return f"{artifact.id}, {size}"


def describe_verification(check: Verification) -> str:
    ran = one_line(shlex.join(check.command), 80)
    cause = one_line(check.failure or f"exit {check.exit_code}")
    return f"{ran} passed" if check.tests_passed else f"{ran} failed: {cause}"


def describe_verdict(verdict: Verdict) -> str:
    choice = f"selects {verdict.selected_submission or 'nothing'}"
    return f"{choice}: {one_line(verdict.reasons[0], 100)}" if verdict.reasons else choice


def _describe_landing(result: ApplyResult) -> str:
    place = f" on {result.branch}" if result.branch else ""
    override = ", overriding the verdict" * result.overrode_verdict
    return f"{result.submission_id} as {result.target_commit_oid[:7]}{place}{override}"


def outcome(state: RunState, step: Step) -> str:
    """What came of a step, in a few words."""
    if step.failure:
        return one_line(step.failure.message)
    if step.state != "done":
        return step.activity
    try:
        return _result(state, step)
    except (KeyError, ValueError):
        return "an unreadable result"


def _result(state: RunState, step: Step) -> str:
    match step.op:
        case "hire":
            seat = RunAgent.from_raw(step.result)
            return f"{seat.runtime}, {confinement(seat)}"
        case "work" | "revise":
            return describe_artifact(Artifact.from_raw(step.result))
        case "merge":
            rungs = Counter(one.rung for one in state.merge_files.values() if one.key == step.key)
            ladder = " → ".join(f"{rung} {rungs[rung]}" for rung in ("git", "resolve", "agent"))
            return f"{describe_artifact(Artifact.from_raw(step.result))}; {ladder}"
        case "review" | "reflect":
            review = state.reviews[step.key]
            return f"{'approves' if review.approved else 'asks for changes from'} {review.target}"
        case "verify":
            return describe_verification(Verification.from_raw(step.result))
        case "judge":
            return describe_verdict(Verdict.from_raw(step.result))
        case "gate" if answer := state.gates[step.key].answer:
            return f"{state.gates[step.key].state} by {answer.by}"
        case "apply":
            return _describe_landing(ApplyResult.from_raw(step.result))
    return ""
