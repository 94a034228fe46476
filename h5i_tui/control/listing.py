"""All the runs of a repository, or of this person, with those that need somebody first."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from h5i_tui.errors import BadInput, OrchestraError
from h5i_tui.model.budget import NOTHING_SPENT, Spend
from h5i_tui.model.events import Op
from h5i_tui.model.state import RunState, Status
from h5i_tui.store import wal
from h5i_tui.store.locks import DriverLock
from h5i_tui.store.repository import Repository

_CACHE_FILE = "listing-2.json"
_TITLE_LENGTH = 200


class OpenGate(NamedTuple):
    key: str
    question: str


class RunSummary(NamedTuple):
    id: str
    root: str
    """Its repository."""
    title: str = ""
    """The run's title, else the first line of its task."""
    state: Status = "failed"
    reason: str = ""
    """Why it stopped or failed."""
    gates: tuple[OpenGate, ...] = ()
    spend: Spend = NOTHING_SPENT
    agents: tuple[str, ...] = ()
    steps: int = 0
    budget_hit: bool = False
    applied: bool = False
    created_at: float = 0.0
    updated_at: float = 0.0
    archived: bool = False
    damage: tuple[str, ...] = ()
    host: str = ""
    """Where it was last driven."""
    driven_here: bool = False
    session: str = ""
    """The id of the event that started a session which has not ended."""
    landed_by_hand: bool = False
    """Since it ended. Whatever stopped it no longer matters to that person."""

    @property
    def needs_person(self) -> bool:
        is_stuck = self.budget_hit or self.state in ("failed", "lost")
        return bool(self.gates) or (is_stuck and not self.landed_by_hand)

    def as_json(self) -> dict[str, object]:
        fields = {name: value for name, value in self._asdict().items() if name != "session"}
        return fields | {
            "needs_person": self.needs_person,
            "gates": [gate._asdict() for gate in self.gates],
            "spend": spend_json(self.spend),
        }


def spend_json(spend: Spend) -> dict[str, object]:
    return {"tokens": spend.tokens, **spend._asdict()}


def done_by_hand_since_end(state: RunState, op: Op) -> bool:
    """Whether a person has done such a step since the last worker ended."""
    ended = state.ended
    return ended is not None and any(
        step.by and step.op == op and step.state == "done" and step.started_at >= ended.at
        for step in state.steps.values()
    )


def list_runs(
    repository: Repository,
    *,
    archived: bool = False,
    readonly: bool = False,
    skip: str | None = None,
) -> list[RunSummary]:
    """With `archived`, those too. Only runs that have changed are read, and never `skip`."""
    cache_file = repository.local_state / _CACHE_FILE
    cached = _read_cache(cache_file)
    fresh: dict[str, list[Any]] = {}
    summaries = []
    for run, tip in repository.run_tips().items():
        if run == skip:
            fresh |= {run: cached[run]} if run in cached else {}
            continue
        stamp = _stamp(repository, run, tip)
        if (entry := cached.get(run)) and entry[0] == stamp:
            summary = _restore(entry[1])
        else:
            summary = _read_run(repository, run)
        fresh[run] = [stamp, summary]
        if _has_no_driver(repository, summary):
            if _stamp(repository, run, tip) == stamp:
                summary = _as_lost(repository, summary, readonly)
            else:  # It has ended properly a moment ago.
                summary = _read_run(repository, run)
        summaries.append(summary)
    if _stamps(fresh) != _stamps(cached):
        _write_cache(cache_file, fresh)
    return _in_order([one for one in summaries if archived or not one.archived])


def list_everywhere(*, archived: bool = False, readonly: bool = False) -> list[RunSummary]:
    """The runs of every repository in which this person has driven one."""
    from h5i_tui.store.launches import known_repositories

    repositories = {}
    for root in known_repositories():
        with suppress(BadInput):  # It has moved or gone.
            repository = Repository.around(root)
            repositories[repository.common_dir] = repository
    return _in_order(
        [
            summary
            for repository in repositories.values()
            for summary in list_runs(repository, archived=archived, readonly=readonly)
        ]
    )


def _in_order(summaries: list[RunSummary]) -> list[RunSummary]:
    return sorted(summaries, key=lambda one: (not one.gates, not one.needs_person, -one.updated_at))


def _stamp(repository: Repository, run: str, tip: str) -> list[object]:
    """Changes whenever the run's summary may."""
    marks: list[object] = [tip, str(repository.root)]
    directory = repository.run_directory(run)
    for name in (wal.CURRENT, wal.SEALING):
        with suppress(FileNotFoundError):
            found = os.stat(f"{directory}/{name}")  # noqa: PTH116 - Path costs more than the stat
            marks += [name, found.st_ino, found.st_size]
    return marks


def _read_run(repository: Repository, run: str) -> RunSummary:
    from h5i_tui.store.journal import Journal

    with Journal(repository, run) as journal:
        try:
            journal.refresh()
        except OrchestraError as error:  # One unreadable run must hide no other.
            return RunSummary(run, str(repository.root), reason=str(error), damage=(str(error),))
        state, created, worker = journal.state, journal.state.created, journal.state.worker
        title = (created and created.title) or str(state.published.get("task") or "")
        landed_by_hand = bool(state.applied) and done_by_hand_since_end(state, "apply")
        return RunSummary(
            id=run,
            root=str(repository.root),
            title=title.strip().partition("\n")[0][:_TITLE_LENGTH],
            state=state.status() if created else "failed",
            reason=state.ended.reason if state.ended and not landed_by_hand else "",
            gates=tuple(OpenGate(gate.key, gate.question) for gate in state.open_gates()),
            spend=state.spend,
            agents=tuple(state.agents),
            steps=len(state.steps),
            budget_hit=state.budget_hit is not None,
            applied=bool(state.applied),
            created_at=created.at if created else 0.0,
            updated_at=state.updated_at,
            archived=state.archived,
            damage=tuple(journal.damage[:3]),
            host=worker.host if worker else "",
            driven_here=journal.driven_here,
            session=worker.id if worker and state.is_driven else "",
            landed_by_hand=landed_by_hand,
        )


def _has_no_driver(repository: Repository, summary: RunSummary) -> bool:
    """A death leaves no event, so it cannot be cached."""
    is_driven_here = bool(summary.session) and summary.driven_here
    return is_driven_here and not DriverLock(repository.run_directory(summary.id)).is_held()


def _as_lost(repository: Repository, summary: RunSummary, readonly: bool) -> RunSummary:
    if not readonly:
        from h5i_tui.control.lost import report_lost_worker

        report_lost_worker(repository, summary.id, summary.session)
    return summary._replace(state="lost")


def _stamps(entries: dict[str, list[Any]]) -> dict[str, object]:
    return {run: entry[0] for run, entry in entries.items()}


def _restore(fields: list[Any]) -> RunSummary:
    flat = RunSummary(*fields)
    return flat._replace(
        gates=tuple(OpenGate(*gate) for gate in flat.gates),
        spend=Spend(*flat.spend),
        agents=tuple(flat.agents),
        damage=tuple(flat.damage),
    )


def _read_cache(path: Path) -> dict[str, list[Any]]:
    try:
        entries: dict[str, list[Any]] = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return entries


def _write_cache(path: Path, entries: dict[str, list[Any]]) -> None:
    """A reader who meets it half written takes it as empty, which only costs time."""
    with suppress(OSError):  # The repository may be somebody else's.
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(entries))
