"""Sharing a run through a git remote, and saying what that moved."""

from collections.abc import Iterator

from h5i_tui.engine import sync as syncing
from h5i_tui.engine import vetting
from h5i_tui.errors import BadInput, JournalError
from h5i_tui.model.format import plural
from h5i_tui.model.names import run_id
from h5i_tui.store import sharing
from h5i_tui.store.journal import Journal
from h5i_tui.store.launches import recall_launch, remember_repository
from h5i_tui.store.locks import DriverLock
from h5i_tui.store.remote import Remote
from h5i_tui.store.repository import Repository
from h5i_tui.store.sharing import SyncState as SyncState
from h5i_tui.store.sharing import sync_state as sync_state


def push(
    repository: Repository,
    run: str,
    remote: str | None = None,
    *,
    logs: bool = True,
    dry_run: bool = False,
) -> list[str]:
    run, there = repository.existing_run(run), _remote(repository, run, remote)
    is_first = sync_state(repository, run) is None
    received, sent = sharing.exchange(there, run, logs=logs, dry_run=dry_run)
    lines = _describe_received(there, run, received) if any(received) else []
    if received.met_another_driver:  # The record of a fork has just been added.
        sharing.exchange(there, run, logs=logs)
    parts = [
        plural(sent.events, "event") + " with their prompts and replies" if sent.events else "",
        plural(sent.candidates, "candidate commit") if sent.candidates else "",
        f"{_size(sent.log_bytes)} of logs" if sent.log_bytes else "",
        plural(sent.own_commits, "commit") + " of yours that it builds on"
        if sent.own_commits
        else "",
    ]
    if not any(parts):
        return [*lines, f"{there.shown} has all of {run} already."]
    verb = "would send" if dry_run else "sent"
    lines.append(f"{run}: {verb} to {there.shown} {', '.join(filter(None, parts))}.")
    if is_first:
        lines.append(
            "Anyone who can push there can answer its gates and steer it, unless you list "
            "allowed_signers under [sharing]."
        )
    return lines


def pull(
    repository: Repository, run: str | None = None, remote: str | None = None
) -> Iterator[str]:
    """One run, or all that the remote has. One that cannot be taken holds up none of the others."""
    there = _remote(repository, run, remote)
    runs = [run_id(run)] if run else there.runs()
    if not runs:
        yield f"{there.shown} has no runs. `h5i-tui share push RUN` puts one there."
    refusals: list[JournalError] = []
    for name in runs:
        try:
            yield from _describe_received(there, name, sharing.receive(there, name))
            remember_repository(repository)
        except JournalError as error:
            refusals.append(error)
    if refusals:
        raise JournalError("\n".join(map(str, refusals)), remedy=refusals[0].remedy)


def remove(repository: Repository, run: str, remote: str | None = None) -> list[str]:
    run = run_id(run)
    there = _remote(repository, run, remote)
    is_driven = DriverLock(repository.run_directory(run)).is_held()
    if is_driven and (recall_launch(repository, run) or {}).get("remote"):
        raise BadInput(
            f"The worker of {run} syncs by itself, and would push it again.",
            remedy=f"Stop it first: h5i-tui cancel {run}",
        )
    received = sharing.remove(there, run)
    lines = _describe_received(there, run, received) if any(received) else []
    return [*lines, f"{run} is off {there.shown}. This clone keeps it, as does any that pulled it."]


def accept(repository: Repository, run: str) -> bool:
    """Agree to build on the step results that other clones have recorded so far, if any."""
    with Journal.open(repository, run) as journal:
        return vetting.accept(journal)


def sync(repository: Repository, run: str, remote: str, *, push: bool = True) -> None:
    """One exchange that never asks for a password and never hangs. `sync_state` has its outcome."""
    syncing.sync(Remote.named(repository, remote, unattended=True), run, push=push)


def _remote(repository: Repository, run: str | None, named: str | None) -> Remote:
    """The one named; else the one that the run was last shared through; else origin."""
    last = sync_state(repository, run_id(run)) if run else None
    return Remote.named(repository, named or (last.remote if last else None))


def _describe_received(remote: Remote, run: str, received: sharing.Received) -> list[str]:
    parts = [
        plural(received.events, "event") if received.events else "",
        f"{_size(received.log_bytes)} of logs" if received.log_bytes else "",
    ]
    lines = [f"{run}: {' and '.join(filter(None, parts)) or 'nothing new'} from {remote.shown}."]
    if received.met_another_driver:
        lines += [
            f"Two clones drove {run} while apart. The later session stands, and the other's work "
            f"is kept as run {fork.fork}."
            for fork in syncing.keep_apart_histories(remote.repository, run)
        ]
    return lines


def _size(size: int) -> str:
    return f"{size / 1e6:.1f} MB" if size >= 1e6 else f"{-(-size // 1000)} kB"
