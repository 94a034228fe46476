"""Events in, state out. The live view, a resume and a replay all use this one function."""

from collections.abc import Callable
from typing import Any, TypeVar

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
from h5i_tui.model.state import RunState
from h5i_tui.model.steps import BY_HAND, FOLLOW_UP, TURN_OPS, Gate, Step, StepState

SomeEvent = TypeVar("SomeEvent", bound=events.Event)
Rule = Callable[[RunState, SomeEvent], None]

_RULES: dict[type[events.Event], Rule[Any]] = {}


def fold(run: RunState, event: events.Event) -> None:
    """Apply one event in place. It costs the same however long the run is."""
    if isinstance(event, events.Command):
        run.commands.append(event)
    if rule := _RULES.get(type(event)):
        try:
            rule(run, event)
        except (KeyError, ValueError) as error:
            # A fetched or damaged journal may name a step that never started, or hold a bad record.
            what = "an unknown step" if isinstance(error, KeyError) else "an unreadable result"
            run.problems.append(f"event {event.id} ({event.kind}) has {what}")
    _tick(run, event)
    run.length += 1
    run.updated_at = event.at


def _tick(run: RunState, event: events.Event) -> None:
    """Count time on the driver's own events alone.

    Another clone's clock may be wrong, and a person here may write long after the driver died.
    """
    if not run.sessions or event.writer != run.sessions[-1].writer or type(event) in _BY_OTHERS:
        return
    if isinstance(event, events.StepEvent) and event.key.startswith(BY_HAND):
        return
    run.seconds = run.seconds_at(event.at)
    is_free = run.paused or (run.waiting and not run.busy)
    run.ticking_since = event.at if run.past_replay and not (run.ended or is_free) else None


_BY_OTHERS = frozenset(
    {*events.Command.__subclasses__(), events.HistoryForked, events.TurnDrafted, events.Event}
)
_RECENT_TURNS = 40


def _on(kind: type[SomeEvent]) -> Callable[[Rule[SomeEvent]], Rule[SomeEvent]]:
    def register(rule: Rule[SomeEvent]) -> Rule[SomeEvent]:
        _RULES[kind] = rule
        return rule

    return register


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


# The life of a run


@_on(events.RunCreated)
def _created(run: RunState, event: events.RunCreated) -> None:
    run.created = run.created or event


@_on(events.WorkerStarted)
def _worker_started(run: RunState, event: events.WorkerStarted) -> None:
    _interrupt_all(run, run.ticking_since or run.updated_at)
    if run.steps:
        run.resumes.append((len(run.steps), run.done_count))
    run.sessions.append(event)
    run.doubtful_drops.clear()
    run.ended = run.budget_hit = run.ticking_since = None
    run.paused = run.past_replay = run.archived = False
    _set_limits(run, event)


def _set_limits(run: RunState, worker: events.WorkerStarted) -> None:
    run.limits = worker.limits.limits() if worker.limits else {}
    for change in run.commands_of(events.BudgetSet):
        run.limits |= change.limits.limits()


@_on(events.WorkerEnded)
def _worker_ended(run: RunState, event: events.WorkerEnded) -> None:
    _interrupt_all(run, event.at)
    run.ended = event


def _interrupt_all(run: RunState, at: float) -> None:
    for key in list(run.running):
        _end(run, key, "interrupted", at)


_on(events.HistoryForked)(lambda run, event: run.forks.append(event))
_on(events.Noted)(lambda run, event: run.notes.append(event))
_on(events.Published)(lambda run, event: run.published.update({event.name: event.value}))
_on(events.Patched)(lambda run, event: run.patches.update({event.change: event.applies}))


# Steps


@_on(events.StepStarted)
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


@_on(events.StepFinished)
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


@_on(events.StepFailed)
def _step_failed(run: RunState, event: events.StepFailed) -> None:
    _end(run, event.key, "failed", event.at, failure=event.failure)
    run.failed[event.key] = None


@_on(events.StepInterrupted)
def _step_interrupted(run: RunState, event: events.StepInterrupted) -> None:
    _end(run, event.key, "interrupted", event.at)


@_on(events.StepDropped)
def _step_dropped(run: RunState, event: events.StepDropped) -> None:
    _end(run, event.key, "interrupted", run.steps[event.key].ended_at or event.at, dropped=True)
    if event.in_doubt:
        run.doubtful_drops.append(event.key)


@_on(events.StepReleased)
def _step_released(run: RunState, event: events.StepReleased) -> None:
    failed = _change(run, event.key, released=True, optional=True)
    for key in reversed(run.step_keys):
        if key == failed.key:
            break
        is_later = run.steps[key].start_position > (failed.end_position or run.length)
        if is_later or key.startswith(f"{failed.key}/"):
            _change(run, key, optional=True)


# Inside a step


@_on(events.TurnBegan)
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


@_on(events.TurnDrafted)
def _turn_drafted(run: RunState, event: events.TurnDrafted) -> None:
    _change(run, event.key, draft=event.commit)


@_on(events.TurnReplied)
def _turn_replied(run: RunState, event: events.TurnReplied) -> None:
    _change(run, event.key, replies=(*run.steps[event.key].replies, event.reply))


@_on(events.TurnChanged)
def _turn_changed(run: RunState, event: events.TurnChanged) -> None:
    _change(run, event.key, activity=event.activity, activity_moment=event.moment)


@_on(events.SpendReported)
def _spend_reported(run: RunState, event: events.SpendReported) -> None:
    spend = event.spend
    run.spend = run.spend.plus(spend)
    run.spend_history.append((run.seconds_at(event.at), run.spend))
    if agent := event.agent:
        run.spend_by_agent[agent] = run.spend_by_agent.get(agent, NOTHING_SPENT).plus(spend)
    if step := run.steps.get(event.key):
        _change(run, step.key, spend=step.spend.plus(spend), model=event.model or step.model)


@_on(events.GateOpened)
def _gate_opened(run: RunState, event: events.GateOpened) -> None:
    run.gates[event.key] = Gate(event)


@_on(events.BudgetHit)
def _budget_hit(run: RunState, event: events.BudgetHit) -> None:
    run.budget_hit = event


_on(events.Influenced)(lambda run, event: run.influences.append(event))
_on(events.HostRefused)(lambda run, event: run.refused_hosts.update({event.host: event}))
_on(events.MergeFileSettled)(
    lambda run, event: run.merge_files.update({(event.key, event.path): event})
)


# What people do


@_on(events.GateAnswered)
def _gate_answered(run: RunState, event: events.GateAnswered) -> None:
    gate = run.gates.get(event.key)
    if gate and gate.opened.tree == event.tree:
        run.gates[event.key] = gate._replace(answers=(*gate.answers, event))


@_on(events.CommandTaken)
def _command_taken(run: RunState, event: events.CommandTaken) -> None:
    run.taken[event.command] = event
    if event.refused:
        _undo(run, event.command)


def _undo(run: RunState, command: str) -> None:
    """A refused command must not look as if it held, nor keep others from answering a gate."""
    for key, gate in run.gates.items():
        answers = tuple(one for one in gate.answers if one.id != command)
        run.gates[key] = gate._replace(answers=answers)
    for amendment in run.commands:
        if isinstance(amendment, events.TaskAmended) and amendment.id == command:
            run.follow_ups[:] = [text for text in run.follow_ups if text != amendment.text]
    if worker := run.worker:
        pauses = [one for one in run.commands_of(events.PauseSet) if one.order > worker.order]
        run.paused = bool(pauses) and pauses[-1].paused
        _set_limits(run, worker)


@_on(events.PauseSet)
def _pause_set(run: RunState, event: events.PauseSet) -> None:
    run.paused = event.paused


@_on(events.ArchiveSet)
def _archive_set(run: RunState, event: events.ArchiveSet) -> None:
    run.archived = event.archived


_on(events.TaskAmended)(lambda run, event: run.follow_ups.append(event.text))
_on(events.BudgetSet)(lambda run, event: run.limits.update(event.limits.limits()))
