"""Moving a run between clones. Nothing is forced, and no branch or tag is touched."""

import json
import time
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from h5i_tui.errors import BadInput, OrchestraError, RemoteFailed, suggest
from h5i_tui.model.names import JOURNAL_REFS, LOG_REFS
from h5i_tui.store.files import write_whole
from h5i_tui.store.git import git
from h5i_tui.store.incoming import Malformed, files_only_in, take
from h5i_tui.store.locks import locked
from h5i_tui.store.logs import seal_logs
from h5i_tui.store.refs import SEALER_DOMAIN, roll_up_packs
from h5i_tui.store.remote import Remote
from h5i_tui.store.repository import Repository
from h5i_tui.store.segments import Segment, last_sealed, seal

_PUSH_ATTEMPTS = 4


class Received(NamedTuple):
    events: int = 0
    log_bytes: int = 0
    met_another_driver: bool = False

    def plus(self, more: Received) -> Received:
        return Received(
            self.events + more.events,
            self.log_bytes + more.log_bytes,
            self.met_another_driver or more.met_another_driver,
        )


class Sent(NamedTuple):
    events: int = 0
    candidates: int = 0
    own_commits: int = 0
    """Commits of the project that the run builds on, and the remote is not known to have."""
    log_bytes: int = 0


class SyncState(NamedTuple):
    remote: str
    synced_at: float | None
    problem: str
    """Why the last attempt failed, if it did."""
    pushed: dict[str, int]
    """Writer -> the last of its events that the remote is known to have."""
    with_logs: bool = True
    """The last push took them along. Syncing that goes on by itself keeps to that."""


def receive(remote: Remote, run: str) -> Received:
    with _exchange(remote, run):
        return _take_all(remote, run, _fetch_existing(remote, run))


def _fetch_existing(remote: Remote, run: str) -> dict[str, str]:
    if JOURNAL_REFS + run not in (there := remote.fetch(run)):
        raise BadInput(
            f"There is no run {run!r} on {remote.shown}.", remedy=suggest(run, remote.runs())
        )
    return there


def exchange(
    remote: Remote, run: str, *, logs: bool = True, dry_run: bool = False
) -> tuple[Received, Sent]:
    """Take what the remote has, since a push may only go forward, and then send what it lacks."""
    repository, received = remote.repository, Received()
    refs = [JOURNAL_REFS + run, *([LOG_REFS + run] if logs else [])]
    with _exchange(remote, run, on_record=not dry_run, logs=logs):
        seal(repository, run)
        seal_logs(repository, run)
        there = remote.fetch(run)
        for attempts_left in reversed(range(_PUSH_ATTEMPTS)):
            if not dry_run:
                received = received.plus(_take_all(remote, run, there))
            tips = {
                ref: tip for ref in refs if (tip := repository.tip(ref)) and tip != there.get(ref)
            }
            sent = _measure(remote, tips, there)
            try:
                if tips and not dry_run:
                    remote.push(tips)
                break
            except RemoteFailed:
                before, there = there, remote.fetch(run)
                if there == before or not attempts_left:  # Else somebody pushed just before us.
                    raise
        return received, sent


def remove(remote: Remote, run: str) -> Received:
    """Take the run off the remote, after taking from it whatever only it had."""
    with _exchange(remote, run, on_record=False):
        there = _fetch_existing(remote, run)
        received = _take_all(remote, run, there)
        remote.push(dict.fromkeys(there))
        _state_file(remote.repository, run).unlink(missing_ok=True)
    return received


def sync_state(repository: Repository, run: str) -> SyncState | None:
    """How the last exchange went; None for a run that was never shared. No network is used."""
    try:
        return SyncState(**json.loads(_state_file(repository, run).read_text()))
    except FileNotFoundError:
        return None


def _state_file(repository: Repository, run: str) -> Path:
    return repository.run_directory(run) / "sync.json"


@contextmanager
def _exchange(
    remote: Remote, run: str, *, on_record: bool = True, logs: bool | None = None
) -> Generator[None]:
    """One at a time for a run, with the outcome left for the cockpit to show."""
    repository, problem = remote.repository, ""
    with locked(repository.run_directory(run) / "sync.lock"):
        try:
            yield
        except OrchestraError as error:
            problem = str(error)
            raise
        finally:
            if on_record and repository.tip(JOURNAL_REFS + run):
                _note_outcome(remote, run, problem, logs)
    roll_up_packs(repository)


def _note_outcome(remote: Remote, run: str, problem: str, logs: bool | None) -> None:
    repository = remote.repository
    state = sync_state(repository, run)
    if logs is None:
        logs = state is None or state.with_logs
    if state is None or state.remote != remote.shown:
        state = SyncState(remote.shown, None, "", {})
    state = state._replace(problem=problem, with_logs=logs)
    if not problem:
        tip = repository.tip(remote.tracking(JOURNAL_REFS + run))
        pushed = last_sealed(repository.tree(tip)) if tip else {}
        state = state._replace(synced_at=time.time(), pushed=pushed)
    write_whole(_state_file(repository, run), json.dumps(state._asdict()))


def _take_all(remote: Remote, run: str, there: dict[str, str]) -> Received:
    received = Received()
    for ref, tip in there.items():
        taken = take(remote.repository, run, ref, tip, source=remote.shown)
        log_bytes = taken.size if ref.startswith(LOG_REFS) else 0
        received = received.plus(Received(taken.events, log_bytes, taken.met_another_driver))
    return received


def _measure(remote: Remote, tips: dict[str, str], there: dict[str, str]) -> Sent:
    opened, sent = remote.repository.open(), Sent()
    for ref, tip in tips.items():
        try:
            files = files_only_in(opened, tip, there.get(ref))
        except Malformed as problem:
            raise OrchestraError(
                f"{ref} cannot be sent to {remote.shown}: {problem}.",
                remedy="Send a fork of it, or leave out the logs with --no-logs.",
            ) from None
        if ref.startswith(LOG_REFS):
            sent = sent._replace(log_bytes=sum(file.size for file in files))
            continue
        segments = [segment for file in files if (segment := Segment.at(file.path))]
        sent = _count_commits(remote, tip, there.get(ref))._replace(
            events=sum(segment.last - segment.first + 1 for segment in segments)
        )
    return sent


def _count_commits(remote: Remote, tip: str, known: str | None) -> Sent:
    committers = git(
        remote.repository.root,
        *("rev-list", "--no-commit-header", "--format=<%ce>", tip),
        *("--not", f"--remotes={remote.name}", *([known] if known else [])),
    ).splitlines()
    candidates = sum(address.endswith("@h5i-tui.invalid>") for address in committers)
    sealings = sum(address.endswith(f"@{SEALER_DOMAIN}>") for address in committers)
    return Sent(candidates=candidates, own_commits=len(committers) - candidates - sealings)
