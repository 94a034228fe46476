"""Recording a policy's verdict."""

import inspect

from h5i_tui.engine.results import Result
from h5i_tui.engine.session import Session
from h5i_tui.engine.steps import Request
from h5i_tui.errors import BadInput
from h5i_tui.model.records import Verdict
from h5i_tui.model.state import RunState
from h5i_tui.policy import Policy


async def judge(session: Session, policy: Policy) -> Verdict:
    async def decide(_: str) -> Result:
        decided = policy(session.state.run_record())
        if inspect.isawaitable(decided):
            decided = await decided
        return Result(_checked(decided, session.state).to_payload())

    state = session.state
    checks = {check.tree_oid: check for check in state.verifications.values()}
    evidence = (checks.get(one.tree_oid, one).id for one in state.submissions.values())
    request = Request("judge", "judge", uses=tuple(state.produced_by[one] for one in evidence))
    return Verdict.model_validate((await session.steps.run(request, decide)).value)


def _checked(decided: object, state: RunState) -> Verdict:
    if not isinstance(decided, Verdict | dict):
        raise BadInput(
            f"The policy returned a {type(decided).__name__}.", remedy="Return a Verdict."
        )
    verdict = Verdict.model_validate(decided)
    if verdict.selected_submission not in (None, *state.submissions):
        raise BadInput(
            f"The policy selected {verdict.selected_submission!r}, which is no submission.",
            remedy="Select the id of one of run.submissions, or None.",
        )
    return verdict
