"""All that the screens know of a run at one time. Nothing changes it, so any thread may read it."""

from dataclasses import dataclass, field, replace

from h5i_tui.control.runs import OpenRun
from h5i_tui.model.events import Event
from h5i_tui.model.format import status_word
from h5i_tui.model.state import RunState
lazy from h5i_tui.control.share import SyncState


@dataclass(frozen=True)
class Moment:
    """The run as it is, or as it was at a point of its replay."""

    state: RunState = field(default_factory=RunState)
    total: int = 0
    """How many events the whole run has."""
    position: int | None = None
    """What the replay had asked for."""
    event: Event | None = None
    """In a replay, the latest event."""
    worker_lost: bool = False
    driven_here: bool = True
    heard_at: float = 0.0
    """Of a run that another clone drives: when that clone last wrote."""
    readonly: bool = False
    damage: tuple[str, ...] = ()
    log_end: int = 0
    log_lines: int = 0
    calls: dict[str, str] = field(default_factory=dict)
    """What would have a person called, each under a lasting key. Of the live run, always."""
    sync: SyncState | None = None
    unpushed: int = 0


def moment_of(opened: OpenRun, position: int | None, earlier: Moment) -> Moment:
    """After that many events, or else now. The log and the sync stay as they were `earlier`."""
    timeline, journal = opened.timeline, opened.journal
    common = replace(
        earlier,
        calls=_calls(opened),
        total=len(timeline),
        position=position,
        readonly=opened.readonly,
        damage=tuple(opened.damage),
    )
    if position is None or not len(timeline):
        return replace(
            common,
            state=opened.state.copy(),
            event=None,
            worker_lost=journal.worker_lost,
            driven_here=journal.driven_here,
            heard_at=0.0 if journal.driven_here else _last_heard(opened),
        )
    length = min(position, len(timeline))
    state, event = timeline.state_at(length), timeline.event(length - 1)
    lost = journal.worker_lost and length == len(timeline)
    return replace(common, state=state, event=event, worker_lost=lost)


def _calls(opened: OpenRun) -> dict[str, str]:
    calls = {gate.opened.id: gate.question for gate in opened.state.open_gates()}
    if not opened.is_live:
        calls[f"session {len(opened.state.sessions)}"] = status_word(opened.status)
    return calls


def _last_heard(opened: OpenRun) -> float:
    worker, timeline = opened.state.worker, opened.timeline
    if worker is None:
        return 0.0
    newest_first = map(timeline.event, reversed(range(len(timeline))))
    return next(event.at for event in newest_first if event.writer == worker.writer)
