"""Events in, state out. The live view, a resume and a replay all use this one function."""

from h5i_tui.model import events
from h5i_tui.model.rules import RULES, on
from h5i_tui.model.state import RunState
from h5i_tui.model.step_rules import interrupt_all
from h5i_tui.model.steps import BY_HAND


def fold(run: RunState, event: events.Event) -> None:
    """Apply one event in place. It costs the same however long the run is."""
    if isinstance(event, events.Command):
        run.commands.append(event)
    if rule := RULES.get(type(event)):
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
# The life of a run


@on(events.RunCreated)
def _created(run: RunState, event: events.RunCreated) -> None:
    run.created = run.created or event


@on(events.WorkerStarted)
def _worker_started(run: RunState, event: events.WorkerStarted) -> None:
    interrupt_all(run, run.ticking_since or run.updated_at)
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


@on(events.WorkerEnded)
def _worker_ended(run: RunState, event: events.WorkerEnded) -> None:
    interrupt_all(run, event.at)
    run.ended = event


on(events.HistoryForked)(lambda run, event: run.forks.append(event))
on(events.Noted)(lambda run, event: run.notes.append(event))
on(events.Published)(lambda run, event: run.published.update({event.name: event.value}))
on(events.Patched)(lambda run, event: run.patches.update({event.change: event.applies}))


# What people do


@on(events.GateAnswered)
def _gate_answered(run: RunState, event: events.GateAnswered) -> None:
    gate = run.gates.get(event.key)
    if gate and gate.opened.tree == event.tree:
        run.gates[event.key] = gate._replace(answers=(*gate.answers, event))


@on(events.CommandTaken)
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


@on(events.PauseSet)
def _pause_set(run: RunState, event: events.PauseSet) -> None:
    run.paused = event.paused


@on(events.ArchiveSet)
def _archive_set(run: RunState, event: events.ArchiveSet) -> None:
    run.archived = event.archived


on(events.TaskAmended)(lambda run, event: run.follow_ups.append(event.text))
on(events.BudgetSet)(lambda run, event: run.limits.update(event.limits.limits()))
