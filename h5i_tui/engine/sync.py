"""Keeping a run and a remote in step, and keeping both histories where two clones drove apart."""

import threading
from contextlib import suppress

import pygit2

from h5i_tui.engine.fork import fork_timeline
from h5i_tui.errors import OrchestraError
from h5i_tui.model import events
from h5i_tui.model.timeline import Timeline
from h5i_tui.store.journal import Journal
from h5i_tui.store.remote import Remote
from h5i_tui.store.repository import Repository
from h5i_tui.store.sharing import exchange, receive, sync_state

_SYNC_SECONDS = 3.0
_LONGEST_PAUSE = 60.0
_LAST_PUSH_SECONDS = 10.0


def sync(remote: Remote, run: str, *, push: bool = True) -> None:
    if not push:
        receive(remote, run)
        return
    last = sync_state(remote.repository, run)
    received, _ = exchange(remote, run, logs=last is None or last.with_logs)
    if received.met_another_driver:
        keep_apart_histories(remote.repository, run)


def keep_apart_histories(repository: Repository, run: str) -> list[events.HistoryForked]:
    """Make a fork of each history that finished steps apart from the one that stands."""
    with Journal.open(repository, run) as journal:
        timeline = journal.timeline
        apart: dict[str, list[int]] = {}
        for event in timeline.events():
            is_news = not any(
                fork.of_writer == event.writer and event.seq <= fork.last
                for fork in journal.state.forks
            )
            is_paid = isinstance(event, events.StepFinished | events.TurnDrafted)
            if is_paid and is_news and not timeline.lineage.counts(event):
                apart.setdefault(event.writer, []).append(event.seq)
        forks = []
        for writer, seqs in apart.items():
            name = f"{run[:40]}-{writer}-{seqs[-1]}"
            if (view := _as_seen_by(timeline, writer, seqs[-1])) is None:
                continue
            if name not in repository.run_tips():
                fork_timeline(repository, run, view, name, length=None, at="end")
            fork = events.HistoryForked(of_writer=writer, first=seqs[0], last=seqs[-1], fork=name)
            forks.append(journal.append(fork))
        journal.seal()
    return forks


def _as_seen_by(timeline: Timeline, writer: str, last: int) -> Timeline | None:
    sessions = [
        one
        for one in timeline.lineage.beginnings
        if isinstance(one, events.WorkerStarted) and one.writer == writer and one.seq <= last
    ]
    if not sessions:
        return None
    seen, view = {**sessions[-1].follows, writer: last}, Timeline()
    view.extend(
        (event, line)
        for event, line in zip(timeline.events(), timeline.lines, strict=True)
        if isinstance(event, events.Command) or event.seq <= seen.get(event.writer, 0)
    )
    return view


class Syncer:
    """Syncs a driven run from a thread, so that a remote which is down holds nothing up."""

    def __init__(self, repository: Repository, run: str, remote: str) -> None:
        self._remote = Remote.named(repository, remote, unattended=True)
        self._run = run
        self._due = threading.Event()
        self._is_last = False
        self._thread = threading.Thread(target=self._keep_syncing, name="syncer", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def hurry(self) -> None:
        self._due.set()

    def finish(self) -> None:
        """One last push, which gets a few seconds."""
        self._is_last = True
        self.hurry()
        self._thread.join(_LAST_PUSH_SECONDS)

    def _keep_syncing(self) -> None:
        pause = _SYNC_SECONDS
        while True:
            self._due.clear()
            is_last, pause = self._is_last, min(2 * pause, _LONGEST_PAUSE)
            with suppress(
                OrchestraError, OSError, pygit2.GitError
            ):  # `sync_state` tells people of it.
                sync(self._remote, self._run)
                pause = _SYNC_SECONDS
            if is_last:
                return
            self._due.wait(pause)
