"""Looking at runs, and steering them, from outside the score."""

import asyncio
from pathlib import Path

from h5i_tui.store.journal import Journal
from h5i_tui.store.repository import Repository
from tests.support.repos import git


def state_of(repo, run):
    with Journal.open(Repository.around(repo), run) as journal:
        assert journal.damage == []
        return journal.state


def send(repo, run, command):
    with Journal.open(Repository.around(repo), run) as journal:
        return journal.append(command)


async def until(repo, run, condition):
    """The first true value of the condition, which is given the run's state."""
    with Journal(Repository.around(repo), run) as journal:
        async with asyncio.timeout(60):
            while True:
                journal.refresh()
                if found := condition(journal.state):
                    return found
                await asyncio.sleep(0.01)


def restore_format_1(repo):
    """A repository that holds the stored run of format 1, whose id is "stored"."""
    git(repo.parent, "init", "-q", "-b", "empty", repo.name)
    git(
        repo,
        "fetch",
        "-q",
        str(Path(__file__).parents[1] / "store/format-1.bundle"),
        "refs/*:refs/*",
    )
    return repo
