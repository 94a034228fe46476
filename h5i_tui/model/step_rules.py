"""What the events of steps do to a run's state."""

from typing import Any

from h5i_tui.model import events
from h5i_tui.model.budget import NOTHING_SPENT
from h5i_tui.model.records import (
    ApplyResult,
    Artifact,
    GateAnswer,
    Review,
    RunAgent,
    Verdict,
    Verification,
)
from h5i_tui.model.rules import on
from h5i_tui.model.state import RunState
from h5i_tui.model.steps import FOLLOW_UP, TURN_OPS, Gate, Step, StepState

_RECENT_TURNS = 40


def _change(run: RunState, key: str, **changes: Any) -> Step:
    return _put(run, run.steps[key]._replace(**changes))


def _put(run: RunState, step: Step) -> Step:
    key = step.key
    run.steps[key] = step
    run.busy.pop(key, None)
    run.waiting.pop(key, None)
    if step.state == "running":
        if step.op == "gate" or step.activity == "limited":
            run.waiting[key] = None
        elif not (step.running_children or step.activity == "queued" or step.op == "sleep"):
            run.busy[key] = None
    return step


def interrupt_all(run: RunState, at: float) -> None:
    for key in list(run.running):
        _end(run, key, "interrupted", at)


# The life of a step


@on(events.StepStarted)
def _step_started(run: RunState, event: events.StepStarted) -> None:
    key = event.key
    step = Step(
        key, event.op, event.agent, event.parent, event.digest, event.inputs, event.uses, event.by,
        event.reused, event.at, run.length, "queued" if event.op in TURN_OPS else "",
        optional=event.optional,
    )  # fmt: skip
    if earlier := run.steps.get(key):
        step = _continued(run, earlier, step)
    else:
        run.step_keys.append(key)
    _put(run, step)
    if event.parent in run.steps and key not in run.running:
        _count_child(run, event.parent, +1)
    run.running[key] = None
    run.past_replay = True


def _continued(run: RunState, earlier: Step, step: Step) -> Step:
    """A new attempt keeps the spend of earlier ones, and an interrupted one's conversation."""
    run.failed.pop(step.key, None)
    run.done_count -= earlier.state == "done"
    if step.key in run.gates:
        run.gates[step.key] = run.gates[step.key]._replace(withdrawn=False)
    failures = earlier.failures + (earlier.state == "failed")
    step = step._replace(spend=earlier.spend, attempts=earlier.attempts + 1, failures=failures)
    if earlier.digest != step.digest:
        return step
    step = step._replace(draft=earlier.draft)
    if earlier.state != "interrupted":
        return step
    return step._replace(
        start_position=step.start_position if earlier.optional else earlier.start_position,
        prompts=earlier.prompts,
        replies=earlier.replies,
    )


def _count_child(run: RunState, parent: str, change: int) -> None:
    _change(run, parent, running_children=run.steps[parent].running_children + change)


def _end(run: RunState, key: str, state: StepState, at: float, **outcome: Any) -> Step:
    step = _change(
        run, key, state=state, ended_at=at, end_position=run.length, activity="", **outcome
    )
    if run.running.pop(key, True) is None and step.parent in run.steps:
        _count_child(run, step.parent, -1)
    if (gate := run.gates.get(key)) and state != "done":
        lapses = gate.opened.permission or step.dropped or state == "failed"
        run.gates[key] = gate._replace(withdrawn=lapses)
    return step


@on(events.StepFinished)
def _step_finished(run: RunState, event: events.StepFinished) -> None:
    step = _end(run, event.key, "done", event.at, result=event.result, typed=event.typed)
    run.done_count += 1
    if step.op != "step":
        _file_result(run, step)


def _file_result(run: RunState, step: Step) -> None:
    """A record and its step are one event, so no crash can leave one without the other."""
    match step.op:
        case "hire":
            seat = RunAgent.model_validate(step.result)
            run.agents.setdefault(seat.agent_id, seat)
        case "work" | "revise" | "merge":
            _file_submission(run, Artifact.model_validate(step.result), step.key)
            if step.by:
                run.follow_ups.append("")
        case "observe" if step.label == FOLLOW_UP:
            run.follow_ups.clear()
        case "review" | "reflect":
            run.reviews[step.key] = Review.model_validate(step.result)
        case "freeze":
            run.phase = "sealed_submit"
        case "verify":
            check = Verification.model_validate(step.result)
            run.verifications[check.id] = check
            run.produced_by[check.id] = step.key
            run.phase = "verified"
        case "judge":
            run.verdict = Verdict.model_validate(step.result)
            run.produced_by["verdict"] = step.key
            run.phase = "verdict"
        case "gate":
            answer = GateAnswer.model_validate(step.result)
            run.gates[step.key] = run.gates[step.key]._replace(acted_on=answer.answer_id)
        case "apply":
            run.applied.append(ApplyResult.model_validate(step.result))
            run.phase = "applied"


def _file_submission(run: RunState, artifact: Artifact, key: str) -> None:
    run.submissions.pop(artifact.id, None)  # Submitted again, it is the newest again.
    run.submissions[artifact.id] = artifact
    run.produced_by[artifact.id] = key
    if seat := run.agents.get(artifact.owner_agent):
        update = {"state": "submitted", "latest_submission_id": artifact.id}
        run.agents[seat.agent_id] = seat.model_copy(update=update)


@on(events.StepFailed)
def _step_failed(run: RunState, event: events.StepFailed) -> None:
    _end(run, event.key, "failed", event.at, failure=event.failure)
    run.failed[event.key] = None


@on(events.StepInterrupted)
def _step_interrupted(run: RunState, event: events.StepInterrupted) -> None:
    _end(run, event.key, "interrupted", event.at)


@on(events.StepDropped)
def _step_dropped(run: RunState, event: events.StepDropped) -> None:
    _end(run, event.key, "interrupted", run.steps[event.key].ended_at or event.at, dropped=True)
    if event.in_doubt:
        run.doubtful_drops.append(event.key)


@on(events.StepReleased)
def _step_released(run: RunState, event: events.StepReleased) -> None:
    failed = _change(run, event.key, released=True, optional=True)
    for key in reversed(run.step_keys):
        if key == failed.key:
            break
        is_later = run.steps[key].start_position > (failed.end_position or run.length)
        if is_later or key.startswith(f"{failed.key}/"):
            _change(run, key, optional=True)


# Inside a step


@on(events.TurnBegan)
def _turn_began(run: RunState, event: events.TurnBegan) -> None:
    step = run.steps[event.key]
    began = {"prompts": (*step.prompts, event.prompt), "began_at": step.began_at or event.at}
    _change(run, event.key, activity="working", agent=event.agent, **began)
    run.seated_at[event.agent] = event.writer
    turns = run.recent_turns.get(event.agent, ())
    if event.key not in turns:
        run.recent_turns[event.agent] = (*turns[-_RECENT_TURNS:], event.key)
    if step.op in ("work", "revise") and len(run.seated_at) == 1:  # No rival has missed them.
        run.follow_ups[:] = [text for text in run.follow_ups if not text]
    seat = run.agents.get(event.agent)
    if seat and event.isolation not in (None, seat.isolation_claim):
        run.agents[event.agent] = seat.model_copy(update={"isolation_claim": event.isolation})


@on(events.TurnDrafted)
def _turn_drafted(run: RunState, event: events.TurnDrafted) -> None:
    _change(run, event.key, draft=event.commit)


@on(events.TurnReplied)
def _turn_replied(run: RunState, event: events.TurnReplied) -> None:
    _change(run, event.key, replies=(*run.steps[event.key].replies, event.reply))


@on(events.TurnChanged)
def _turn_changed(run: RunState, event: events.TurnChanged) -> None:
    _change(run, event.key, activity=event.activity, activity_moment=event.moment)


@on(events.SpendReported)
def _spend_reported(run: RunState, event: events.SpendReported) -> None:
    spend = event.spend
    run.spend = run.spend.plus(spend)
    run.spend_history.append((run.seconds_at(event.at), run.spend))
    if agent := event.agent:
        run.spend_by_agent[agent] = run.spend_by_agent.get(agent, NOTHING_SPENT).plus(spend)
    if step := run.steps.get(event.key):
        _change(run, step.key, spend=step.spend.plus(spend), model=event.model or step.model)


@on(events.GateOpened)
def _gate_opened(run: RunState, event: events.GateOpened) -> None:
    run.gates[event.key] = Gate(event)


@on(events.BudgetHit)
def _budget_hit(run: RunState, event: events.BudgetHit) -> None:
    run.budget_hit = event


on(events.Influenced)(lambda run, event: run.influences.append(event))
on(events.HostRefused)(lambda run, event: run.refused_hosts.update({event.host: event}))
on(events.MergeFileSettled)(
    lambda run, event: run.merge_files.update({(event.key, event.path): event})
)
