"""A new run that starts with the finished steps of another, at no cost."""

from collections.abc import Iterator

from h5i_tui.errors import BadInput, suggest
from h5i_tui.model import events, names
from h5i_tui.model.state import RunState
from h5i_tui.model.timeline import Timeline
from h5i_tui.store.journal import Journal
from h5i_tui.store.repository import Repository
from h5i_tui.store.segments import seal
from h5i_tui.store.trust import Trust

_NOT_CARRIED = (
    events.SpendReported,
    events.StepInterrupted,
    events.TurnChanged,
    events.HostRefused,
)
_CARRIED = (events.Noted, events.Patched, events.Published, events.TaskAmended)


def fork_run(repository: Repository, run: str, *, at: str | int | None, new: str) -> str:
    """Fork before the step `at` began, or after that many events, or else at the end."""
    with Journal.open(repository, run) as source:
        length = _length_before(source.state, at) if isinstance(at, str) else at
        return fork_timeline(
            repository, source.run, source.timeline, new, length=length, at=str(at or "end")
        )


def fork_timeline(
    repository: Repository, run: str, timeline: Timeline, new: str, *, length: int | None, at: str
) -> str:
    new = names.run_id(new)
    created = timeline.state.created
    if created is None:
        raise BadInput("The run's first event cannot be read.", remedy="Start a new run.")
    length = len(timeline) if length is None else max(1, min(length, len(timeline)))
    past = timeline.state_at(length)
    with Journal(repository, new) as fork:
        if repository.tip(fork.ref) or not fork.driver_lock.acquire():
            raise BadInput(f"There is a run {new!r} already.", remedy="Choose another id.")
        try:
            origin = {"run": new, "forked_from": run, "forked_at": at, "at": 0.0}
            # A fork that was killed half-way has no ref yet; its lines must not count twice.
            fork.discard_unsealed()
            fork.append(created.model_copy(update=origin), sync=False)
            _copy(_carried(timeline, past, length), fork)
            commits = {created.base, *(one.commit_oid for one in past.submissions.values())}
            if Trust.of(repository, run).unaccepted(timeline.authors):
                # Copying them under this clone's name must not make others' results its own.
                Trust(repository, new, fetched_as_ours=len(fork.timeline)).save()
            seal(repository, new, keep=sorted(commits))
        finally:
            fork.driver_lock.release()
    return new


def _length_before(state: RunState, key: str) -> int:
    if key not in state.steps:
        raise BadInput(
            f"There is no step {key!r} in that run.",
            remedy=f"{suggest(key, state.step_keys[-2000:])} `h5i-tui trace RUN` lists the steps.",
        )
    return state.steps[key].start_position


def _carried(timeline: Timeline, past: RunState, length: int) -> Iterator[events.Event]:
    settled = {key: step for key, step in past.steps.items() if step.is_settled}
    acted_on = {gate.acted_on for key, gate in past.gates.items() if key in settled}
    amendments = {one.id for one in past.commands_of(events.TaskAmended) if one.id in past.taken}
    for position, event in enumerate(map(timeline.effective, timeline.events(0, length))):
        if isinstance(event, events.StepEvent):
            step = settled.get(event.key)
            # A gate keeps its first opening through any number of attempts.
            if step is None or isinstance(event, _NOT_CARRIED):
                continue
            if position < step.start_position and not isinstance(event, events.GateOpened):
                continue
            if isinstance(event, events.StepStarted):
                event = event.model_copy(update={"reused": True, "optional": step.optional})
            yield event
        elif isinstance(event, events.Command):
            if event.id in acted_on or event.id in amendments:
                yield event
        elif isinstance(event, _CARRIED):
            yield event


def _copy(carried: Iterator[events.Event], fork: Journal) -> None:
    new_ids: dict[str, str] = {}
    for event in carried:
        if isinstance(event, events.StepFinished) and event.key in fork.state.gates:
            answer = {**event.result, "answer_id": new_ids.get(event.result["answer_id"], "")}
            event = event.model_copy(update={"result": answer})
        copy = fork.append(event, sync=False)
        if isinstance(event, events.GateAnswered):
            new_ids[event.id] = copy.id
