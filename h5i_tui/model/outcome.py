"""What a step came to, in the same words in the cockpit, on the command line and in a report."""

import shlex
from collections import Counter

from h5i_tui.model.format import change, confinement, cost, duration, short_id
from h5i_tui.model.records import ApplyResult, Artifact, Review, RunAgent, Verdict, Verification
from h5i_tui.model.state import RunState
from h5i_tui.model.steps import TURN_OPS, Step
from h5i_tui.model.text import one_line


def _field(step: Step, name: str) -> str:
    """A score's own step may return anything, so its result names no record."""
    is_record = isinstance(step.result, dict) and step.op != "step"
    return str(step.result.get(name) or "") if is_record else ""


def verification(state: RunState, step: Step) -> Verification | None:
    return state.verifications.get(_field(step, "id")) if step.op == "verify" else None


def candidate(state: RunState, step: Step) -> Artifact | None:
    """The one that the step made, tested, selected or landed."""
    name = _field(step, "submission_id") or _field(step, "selected_submission")
    return state.submissions.get(name or _field(step, "id"))


def is_paid(step: Step) -> bool:
    """An agent took a turn in it. A person's own revision is free."""
    spend = step.spend
    spent = spend.turns or spend.tokens or spend.cost_usd is not None
    return bool(spent) or (step.op in TURN_OPS and not step.by)


def is_bookkeeping(step: Step) -> bool:
    """It is recorded only so that a resume takes the same path, and nothing went wrong in it."""
    return step.op in ("observe", "race") and step.state != "failed"


def price(step: Step) -> list[str]:
    """Its time, once it has ended, and its cost, if it took a turn."""
    took = [] if step.ended_at is None else [duration(step.seconds(step.ended_at))]
    return [*took, cost(step.spend)] if is_paid(step) and not step.reused else took


def standing(state: RunState, step: Step, *, worker_lost: bool = False) -> str:
    """One word: a gate's or a step's state, `queued` or `lost`. Red tests count as `failed`."""
    if gate := state.gates.get(step.key):
        return gate.state
    if step.state == "running":
        return "lost" if worker_lost else "queued" if step.activity == "queued" else "running"
    check = verification(state, step)
    return "failed" if check and not check.tests_passed else step.state


def brief(state: RunState, step: Step) -> str:
    """A few words on how a step stands, or what came of it."""
    if gate := state.gates.get(step.key):
        answer = gate.answer
        return f"chose {answer.choice}" if answer and answer.choice else gate.state
    if step.state != "done":
        return step.activity or step.state
    if review := state.reviews.get(step.key):
        return _opinion(review)
    if check := verification(state, step):
        return "tests failed" if tests_word(check) == "failed" else tests_word(check)
    artifact = candidate(state, step)
    if step.op == "judge":
        return f"{artifact.owner_agent} wins" if artifact else "no winner"
    if step.op == "apply":
        return f"on {branch}" if (branch := _field(step, "branch")) else "done"
    return f"+{artifact.insertions} -{artifact.deletions}" if artifact else "done"


def describe(state: RunState, step: Step) -> str:
    """A line on what came of a step. It is empty where the step's state says it all."""
    if step.failure:
        return one_line(step.failure.message)
    if step.state != "done":
        return step.activity
    try:
        return _describe_result(state, step)
    except KeyError, ValueError:
        return "an unreadable result"


def _describe_result(state: RunState, step: Step) -> str:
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
            return f"{_opinion(review)}{'' if review.approved else ' from'} {review.target}"
        case "verify":
            return describe_verification(Verification.from_raw(step.result))
        case "judge":
            return describe_verdict(Verdict.from_raw(step.result))
        case "gate" if answer := state.gates[step.key].answer:
            return f"{state.gates[step.key].state} by {answer.by}"
        case "apply":
            return landing(state, ApplyResult.from_raw(step.result))
    return ""


def size(artifact: Artifact) -> str:
    return change(artifact.files_changed, artifact.insertions, artifact.deletions)


def describe_artifact(artifact: Artifact) -> str:
    return f"{artifact.id}, {size(artifact)}"


def tests_word(check: Verification | None) -> str:
    if check is None:
        return "not tested"
    if not (check.could_run and check.applies_cleanly):
        return "could not run"
    return "passed" if check.tests_passed else "failed"


def describe_verification(check: Verification) -> str:
    said = f"{one_line(shlex.join(check.command), 80)} {tests_word(check)}"
    cause = one_line(check.failure or f"exit {check.exit_code}")
    return said if check.tests_passed else f"{said}: {cause}"


def describe_verdict(verdict: Verdict) -> str:
    choice = f"selects {verdict.selected_submission or 'nothing'}"
    return f"{choice}: {one_line(verdict.reasons[0], 100)}" if verdict.reasons else choice


def _opinion(review: Review) -> str:
    return "approves" if review.approved else "asks for changes"


def review_line(review: Review) -> str:
    is_reflection = review.reviewer == review.target
    return f"{review.reviewer} {'reflects' if is_reflection else _opinion(review)}"


def landing(state: RunState, result: ApplyResult) -> str:
    """Such as `Landed the work of codex on main as 3f9a1c2`."""
    artifact = state.submissions.get(result.submission_id)
    work = f"the work of {artifact.owner_agent}" if artifact else result.submission_id
    where = f" on {result.branch}" if result.branch else ""
    override = ", overriding the verdict" if result.overrode_verdict else ""
    return f"Landed {work}{where} as {short_id(result.target_commit_oid)}{override}"
