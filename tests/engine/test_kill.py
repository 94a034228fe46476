"""Kill the driver anywhere and run it again: the same outcome, and nothing finished runs twice.

A few cases run by default; `make chaos` runs them all.
"""

import os
import random
import time
from collections import Counter

import pytest

from h5i_tui.model import events
from h5i_tui.store.journal import Journal
from h5i_tui.store.repository import Repository
from tests.engine import killable
from tests.support.repos import git

FULL = os.environ.get("CHAOS") == "full"
EVENTS = 49


def finish_and_check(repo):
    assert killable.run(repo) == 0
    with Journal.open(Repository.around(repo), "r") as journal:
        assert (journal.status, journal.damage) == ("finished", [])
        history = list(journal.timeline.events())
        assert {step.state for step in journal.state.steps.values()} == {"done"}
    paid_for, finished = set(), set()
    for event in history:
        assert not (isinstance(event, events.TurnBegan) and event.key in paid_for), event
        assert not (isinstance(event, events.StepStarted) and event.key in finished), event
        if isinstance(event, events.TurnReplied):
            paid_for.add(event.key)
        if isinstance(event, events.StepFinished):
            finished.add(event.key)
    assert Counter(key.partition("/")[0] for key in paid_for) == Counter(work=2, review=2, revise=1)
    assert git(repo, "log", "--format=%s").splitlines() == ["Say two", "Start the project"]
    assert git(repo, "ls-files").split() == ["README.md", "a.txt", "b.txt"]
    assert (repo / "a.txt").read_text() == "two\n"
    assert git(repo, "status", "--porcelain") == ""
    git(repo, "fsck", "--strict")
    return history


def test_the_boundaries_below_are_those_of_an_undisturbed_run(repo):
    assert len(finish_and_check(repo)) == EVENTS


@pytest.mark.parametrize("count", range(1, EVENTS + 1, 1 if FULL else 8))
def test_a_kill_at_an_event_boundary(repo, count):
    assert killable.run(repo, count) == -9
    finish_and_check(repo)


@pytest.mark.parametrize("seed", range(200 if FULL else 4))
def test_a_kill_at_a_random_moment(repo, seed):
    chance = random.Random(seed)
    after_event, then_seconds = chance.randrange(1, EVENTS - 2), chance.expovariate(1 / 0.03)
    worker = killable.start(repo)
    with Journal(Repository.around(repo), "r") as journal:
        while len(journal.timeline) < after_event and worker.is_alive():
            journal.refresh()
            time.sleep(0.001)
    worker.join(then_seconds)
    worker.kill()
    worker.join()
    finish_and_check(repo)
