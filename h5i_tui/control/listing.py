"""All the runs of a repository, or of this person, with those that need somebody first."""

import os
from contextlib import suppress

from h5i_tui.errors import BadInput, OrchestraError
from h5i_tui.model.listed import RunSummary
from h5i_tui.store import cache, wal
from h5i_tui.store.journal import Journal
from h5i_tui.store.locks import DriverLock
from h5i_tui.store.repository import Repository
lazy from h5i_tui.control.lost import report_lost_worker
lazy from h5i_tui.store.launches import known_repositories

LISTING_FILE = "listing"

type Stamp = list[object]
"""Changes whenever a run's summary may."""


def list_runs(
    repository: Repository,
    *,
    archived: bool = False,
    readonly: bool = False,
    skip: str | None = None,
) -> list[RunSummary]:
    """With `archived`, those too. Only runs that have changed are read, and never `skip`."""
    cache_file = repository.local_state / LISTING_FILE
    cached: dict[str, tuple[Stamp, RunSummary]] = cache.load(cache_file) or {}
    fresh = {skip: cached[skip]} if skip in cached else {}
    summaries = []
    for run, tip in repository.run_tips().items():
        if run == skip:
            continue
        stamp = _stamp(repository, run, tip)
        is_known = run in cached and cached[run][0] == stamp
        fresh[run] = cached[run] if is_known else (stamp, _read_run(repository, run))
        summary = fresh[run][1]
        if _has_no_driver(repository, summary):
            if _stamp(repository, run, tip) == stamp:
                summary = _as_lost(repository, summary, readonly)
            else:  # It has ended properly a moment ago.
                summary = _read_run(repository, run)
        summaries.append(summary)
    if fresh != cached:
        cache.save(cache_file, fresh)
    return _in_order([one for one in summaries if archived or not one.archived])


def list_everywhere(*, archived: bool = False, readonly: bool = False) -> list[RunSummary]:
    """The runs of every repository in which this person has driven one."""
    repositories = {}
    for root in known_repositories():
        with suppress(BadInput):  # It has moved or gone.
            repository = Repository.around(root)
            repositories[repository.common_dir] = repository
    return _in_order(
        [
            *list_runs(repository, archived=archived, readonly=readonly)
            for repository in repositories.values()
        ]
    )


def _in_order(summaries: list[RunSummary]) -> list[RunSummary]:
    return sorted(summaries, key=lambda one: (not one.gates, not one.needs_person, -one.updated_at))


def _stamp(repository: Repository, run: str, tip: str) -> Stamp:
    marks: Stamp = [tip, str(repository.root)]
    directory = repository.run_directory(run)
    for name in (wal.CURRENT, wal.SEALING):
        with suppress(FileNotFoundError):
            found = os.stat(f"{directory}/{name}")  # noqa: PTH116 - Path costs more than the stat
            marks += [name, found.st_ino, found.st_size, found.st_mtime_ns]
    return marks


def _read_run(repository: Repository, run: str) -> RunSummary:
    with Journal(repository, run) as journal:
        try:
            journal.skim()
        except OrchestraError as error:  # One unreadable run must hide no other.
            return RunSummary(run, str(repository.root), reason=str(error), damage=(str(error),))
        return summarise(journal)


def summarise(journal: Journal) -> RunSummary:
    return RunSummary.of(journal.run, str(journal.repository.root), journal.state)._replace(
        damage=tuple(journal.damage[:3]),
        driven_here=journal.driven_here,
        written_by_h5i=journal.written_by_h5i,
    )


def _has_no_driver(repository: Repository, summary: RunSummary) -> bool:
    """A death leaves no event, so it cannot be cached."""
    is_driven_here = bool(summary.session) and summary.driven_here
    return is_driven_here and not DriverLock(repository.run_directory(summary.id)).is_held()


def _as_lost(repository: Repository, summary: RunSummary, readonly: bool) -> RunSummary:
    if not readonly:
        report_lost_worker(repository, summary.id, summary.session)
    return summary._replace(state="lost")
