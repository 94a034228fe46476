"""What a step came to: the records that its result names, and a few words for it."""

from h5i_tui.model.format import cost, duration
from h5i_tui.model.records import Artifact, Verification
from h5i_tui.model.state import RunState
from h5i_tui.model.steps import TURN_OPS, Step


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


def brief(state: RunState, step: Step) -> str:
    """A few words on how a step stands, or what came of it."""
    if gate := state.gates.get(step.key):
        answer = gate.answer
        return f"chose {answer.choice}" if answer and answer.choice else gate.state
    if step.state != "done":
        return step.activity or step.state
    if review := state.reviews.get(step.key):
        return "approves" if review.approved else "asks for changes"
    if check := verification(state, step):
        return "passed" if check.tests_passed else "tests failed"
    artifact = candidate(state, step)
    if step.op == "judge":
        return f"{artifact.owner_agent} wins" if artifact else "no winner"
    if step.op == "apply":
        return f"on {branch}" if (branch := _field(step, "branch")) else "done"
    return f"+{artifact.insertions} -{artifact.deletions}" if artifact else "done"


def price(step: Step) -> list[str]:
    """Its time, once it has ended, and its cost, if it took a turn."""
    took = [] if step.ended_at is None else [duration(step.ended_at - step.started_at)]
    return [*took, cost(step.spend)] if is_paid(step) and not step.reused else took
