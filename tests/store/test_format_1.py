"""A stored run of format 1, which every later version must open whole. Never regenerate it."""

import asyncio
from contextlib import suppress

import pytest
from pydantic import BaseModel

from h5i_tui import Conductor
from h5i_tui.store.journal import Journal
from h5i_tui.store.logs import log_files
from h5i_tui.store.repository import Repository
from tests.support.repos import git
from tests.support.runs import restore_format_1, state_of

LENGTH = 72
AGENT = """echo '{"input_tokens": 90, "output_tokens": 10, "cost_usd": 0.25}' >> "$H5I_USAGE"
case $H5I_TURN in
work | revise) echo "$H5I_TURN" >> "$H5I_AGENT.txt"; echo "Did the $H5I_TURN";;
review) echo "REQUEST CHANGES: one more line";;
ask) echo '{"points": 7}';;
esac"""


class Score(BaseModel):
    points: int


async def score(repo):
    """What wrote the stored run. A person sent a message and a comment, and approved."""
    async with Conductor(repo, "stored", title="Every kind of step") as c:
        a, b = [await c.hire(name, command=["sh", "-c", AGENT]) for name in "ab"]
        ours, theirs = await asyncio.gather(a.work("Write"), b.work("Write"))
        await c.freeze()
        merged = await c.merge([await a.revise(ours, await b.review(ours)), theirs])
        await c.verify(merged, ["grep", "revise", "a.txt"])
        await c.judge()
        await c.note("Nearly there")
        await c.publish("output", "done")
        with suppress(KeyError):
            await c.step("fails", lambda: {}["missing"], inputs={"key": "missing"})
        rolled = await c.race(roll=c.step("roll", lambda: (1, "two")), late=c.sleep(600))
        facts = [await c.patched("change"), rolled, await b.ask("Score it", Score)]
        answer = await c.gate("Land it?")
        return [*facts, answer.body, (await c.apply(merged)).branch]


@pytest.fixture
def stored(tmp_path):
    return restore_format_1(tmp_path / "stored")


def test_it_opens_whole(stored):
    state = state_of(stored, "stored")
    assert (state.status(), state.phase, state.length) == ("finished", "applied", LENGTH)
    assert (state.spend.tokens, state.spend.cost_usd, state.spend.turns) == (500, 1.25, 5)
    assert [one.independent for one in state.submissions.values()] == [True, True, False, False]
    assert git(stored, "show", f"{state.selection().commit_oid}:a.txt") == "work\nrevise"
    assert state.gates["gate#1"].state == "approved"
    assert "Did the revise" in log_files(Repository.around(stored), "stored")[0].read_text()


async def test_its_score_resumes_with_no_step_run_again(stored):
    assert await score(stored) == [True, ("roll", [1, "two"]), Score(points=7), "Fine", "main"]
    with Journal.open(Repository.around(stored), "stored") as journal:
        added = [event.kind for event in journal.timeline.events(LENGTH)]
    assert added == ["worker.started", "worker.ended"]
