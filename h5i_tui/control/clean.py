"""Freeing the disk that checkouts and agent homes take. Journals, candidates and logs stay."""

import os
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

import anyio

from h5i_tui.control.runs import Repository
from h5i_tui.engine.errand import Errand
from h5i_tui.errors import OrchestraError
from h5i_tui.model.events import ShellOpened
from h5i_tui.sandbox.workspace import remove_workspace
from h5i_tui.store.bookmark import BOOKMARK_FILE
from h5i_tui.store.locks import DriverLock

_DISCARDED = ".discarded"
"""Beside the workspaces. No run id begins with a dot."""
_DELETERS = 16
"""They mostly wait for the disk."""


class Cleaned(NamedTuple):
    run: str
    size: int
    """In bytes."""
    kept_because: str = ""


def discard(
    repository: Repository, run: str | None = None, *, dry_run: bool = False
) -> Iterator[Cleaned]:
    """One run's workspace, or those of every run that no worker drives.

    Each is moved aside in one step, since a checkout that was half deleted would pass for an
    agent's work. `delete_discarded` then takes as long as it needs.
    """
    if run is not None:
        names = [repository.existing_run(run)]
    else:
        names = sorted(path.name for path in repository.local_state.glob("runs/*"))
    for name in names:
        if (directory := repository.workspace_directory(name)).exists():
            size = _size(directory)
            yield Cleaned(name, size, _discard_run(repository, name, dry_run))


def discarded_size(repository: Repository) -> int:
    """With what an interrupted clean left behind."""
    return _size(repository.workspace_directory(_DISCARDED))


def delete_discarded(repository: Repository) -> Iterator[int]:
    """Yields the bytes freed, a folder at a time and the deepest first."""
    by_depth = defaultdict(list)
    for folder, _, _ in os.walk(repository.workspace_directory(_DISCARDED)):
        by_depth[folder.count(os.sep)].append(folder)
    with ThreadPoolExecutor(_DELETERS) as deleters:
        for depth in sorted(by_depth, reverse=True):
            yield from deleters.map(_delete, by_depth[depth])


def _delete(folder: str) -> int:
    with suppress(PermissionError):  # Its parent is read-only, and will take it along.
        return remove_workspace(Path(folder))
    return 0


def _discard_run(repository: Repository, run: str, dry_run: bool) -> str:
    """Returns why it did not."""
    lock = DriverLock(repository.run_directory(run))
    if not lock.acquire():
        return "a worker is using them"
    try:
        if dry_run:
            return ""
        if run in repository.run_tips() and (reason := anyio.run(_save_work, repository, run)):
            return reason
        (aside := repository.workspace_directory(_DISCARDED)).mkdir(mode=0o700, exist_ok=True)
        repository.workspace_directory(run).rename(aside / uuid4().hex)
        (repository.run_directory(run) / BOOKMARK_FILE).unlink(missing_ok=True)
    except OrchestraError as error:
        return str(error)
    finally:
        lock.release()
    return ""


async def _save_work(repository: Repository, run: str) -> str:
    async with Errand(repository.root, run) as errand:
        visited = {visit.agent for visit in errand.state.commands_of(ShellOpened)}
        for agent in visited.intersection(errand.state.agents):
            async with errand.visiting(agent):
                if await errand.edited_paths(agent):
                    return f"edits made in `h5i-tui shell {run} {agent}` were not submitted"
        await errand.save_drafts()
    return ""


def _size(directory: Path) -> int:
    total = 0
    for folder, _, files in os.walk(directory):
        for name in files:
            with suppress(OSError):
                total += Path(folder, name).lstat().st_blocks * 512
    return total
