"""From a commit to an artifact: kept by the run, measured, and stamped with its influences."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import anyio.to_thread
import pygit2

from h5i_tui.engine.session import Session
from h5i_tui.errors import BadInput, TurnFailed
from h5i_tui.model import events
from h5i_tui.model.format import listed
from h5i_tui.model.records import Artifact, timestamp
from h5i_tui.model.secrets import Secrets
from h5i_tui.model.state import RunState
from h5i_tui.store.git import UNCONFIGURED, changed_paths, git_bytes
from h5i_tui.store.holds import hold
from h5i_tui.store.repository import Repository

_LONGEST_SUMMARY = 20_000


class Kept(NamedTuple):
    commit: str
    tree: str
    files_changed: int
    insertions: int
    deletions: int


async def keep(session: Session, source: Path, commit: str) -> Kept:
    """Make a commit of the bare repository at `source` part of the run, on disk and safe from gc.

    One that changes nothing gives way to its only parent.
    """
    return await anyio.to_thread.run_sync(_keep, session, source, commit)


def _keep(session: Session, source: Path, commit: str) -> Kept:
    opened = pygit2.Repository(str(source))
    found = opened[commit].peel(pygit2.Commit)
    parents = [str(parent) for parent in found.parent_ids]
    is_unchanged = len(parents) == 1 and found.parents[0].tree_id == found.tree_id
    base, secrets = session.state.base, session.journal.secrets

    def vet() -> list[tuple[int, int]]:
        options = ("-r", "-z", "-M", "--raw", "--numstat")
        listing = git_bytes(source, "diff-tree", *options, base, commit, env=UNCONFIGURED)
        blobs, sizes = _read_listing(listing)
        if not is_unchanged:
            _refuse_secrets(opened, blobs, secrets)
        return sizes

    with ThreadPoolExecutor(1) as beside:
        vetted = beside.submit(vet)
        if not is_unchanged:
            objects = source / "objects"
            place = (session.repository, session.run)
            hold(*place, commit, objects=objects, known=parents, check=vetted.result)
    sizes = vetted.result()
    added, removed = (sum(column) for column in zip((0, 0), *sizes, strict=True))
    return Kept(
        parents[0] if is_unchanged else commit, str(found.tree_id), len(sizes), added, removed
    )


def _read_listing(listing: bytes) -> tuple[list[tuple[str, str, str]], list[tuple[int, int]]]:
    """(path, old blob, new blob) and (lines added, lines removed) for each changed file."""
    blobs, sizes = [], []
    fields = iter(listing.split(b"\0")[:-1])
    for field in fields:
        if field.startswith(b":"):
            _, _, old, new, status = field.decode().split()
            paths = [next(fields) for _ in range(2 if status[0] == "R" else 1)]
            blobs.append((paths[-1].decode(errors="replace"), old, new))
        else:
            added, removed, path = field.split(b"\t", 2)
            if not path:  # A rename, whose two paths follow.
                next(fields), next(fields)
            sizes.append((0, 0) if added == b"-" else (int(added), int(removed)))
    return blobs, sizes


def _refuse_secrets(
    opened: pygit2.Repository, blobs: list[tuple[str, str, str]], secrets: Secrets
) -> None:
    def held_by(blob: str) -> set[bytes]:
        found = opened.get(blob) if blob.strip("0") else None
        return secrets.found_in(found.data) if isinstance(found, pygit2.Blob) else set()

    leaks = [path for path, old, new in blobs if secrets and held_by(new) - held_by(old)]
    if leaks:
        raise TurnFailed(
            f"The work puts one of your credentials into {listed(leaks)}, so it was not recorded.",
            remedy="It is still in the checkout. Tell the agent with `h5i-tui say`, and retry.",
        )


def stamp(
    state: RunState, owner: str, kept: Kept, *, summary: str, task: str | None = None
) -> Artifact:
    influences = [one for one in state.influences if one.agent == owner]
    seat = state.agents.get(owner)
    return Artifact(
        id=f"sub-{owner}-r1-{kept.commit[:12]}",
        owner_agent=owner,
        env_id=seat.env_id if seat else "",
        commit_oid=kept.commit,
        tree_oid=kept.tree,
        files_changed=kept.files_changed,
        insertions=kept.insertions,
        deletions=kept.deletions,
        submitted_at=timestamp(time.time()),
        summary=summary.strip()[:_LONGEST_SUMMARY] or None,
        task=task,
        independent=not influences,
        influence_event_ids=tuple(one.id for one in influences),
        influence_artifact_ids=tuple(sorted({*one.artifacts for one in influences})),
        human_event_ids=tuple(one.id for one in _human_influences(state, owner)),
    )


def _human_influences(state: RunState, agent: str) -> list[events.Command]:
    messages = [one for one in state.commands_of(events.MessageSent) if one.id in state.taken]
    steered: list[events.MessageSent | events.ShellOpened] = [*messages]
    steered += state.commands_of(events.ShellOpened)
    return [one for one in steered if one.agent == agent]


def check_artifacts(*artifacts: Artifact) -> None:
    for artifact in artifacts:
        if not isinstance(artifact, Artifact):
            raise BadInput(
                f"Expected an Artifact, got {type(artifact).__name__}.",
                remedy="Pass what `work`, `revise` or `merge` returned, after awaiting it.",
            )


def changed_contents(
    repository: Repository, base: str, changers: Sequence[str], version: str
) -> dict[str, bytes]:
    """Path -> content in `version`, of each file that one of the `changers` changed."""
    tree = repository.tree(version)
    paths = {*changed_paths(repository.common_dir, base, one) for one in changers}
    entries = {path: tree[path] for path in paths if path in tree}
    return {path: one.data for path, one in entries.items() if isinstance(one, pygit2.Blob)}


def patch(repository: Repository, old: str, new: str) -> str:
    """Plumbing, so that no attribute in either tree can run a program."""
    text = git_bytes(repository.common_dir, "diff-tree", "-p", "-M", "--end-of-options", old, new)
    return text.decode(errors="replace")
