"""The fold: the same state from the same events, however they are reached."""

import asyncio
import random
from contextlib import suppress
from uuid import uuid4

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from h5i_tui import Conductor
from h5i_tui.model import events, timeline
from h5i_tui.model.codec import encode
from h5i_tui.model.fold import fold
from h5i_tui.model.state import RunState
from h5i_tui.model.timeline import Timeline
from h5i_tui.store.journal import Journal
from h5i_tui.store.repository import Repository
from tests.support.repos import make_repo

plans = st.recursive(
    st.sampled_from(["value", "fail", "note", "now", "drop"]),
    lambda inner: st.tuples(st.sampled_from(["chain", "gather", "nest"]), st.lists(inner)),
    max_leaves=8,
)


async def play(c, plan, label):
    match plan:
        case "value":
            return await c.step(label, random.random)
        case "fail":
            with suppress(ZeroDivisionError):
                await c.step(label, lambda: 1 / 0)
        case "note":
            await c.note(label)
        case "now":
            return str(await c.now())
        case "drop":
            lost = c.step(label, lambda: asyncio.sleep(60))
            return await c.race(lost, c.step(f"{label}.won", random.random))
        case "chain", parts:
            return [await play(c, part, f"{label}.{n}") for n, part in enumerate(parts)]
        case "gather", parts:
            return await asyncio.gather(*(play(c, p, f"{label}.{n}") for n, p in enumerate(parts)))
        case "nest", parts:
            return await c.step(label, lambda: play(c, ("gather", parts), label))
    return None


@pytest.fixture(scope="module")
def shared_repo(tmp_path_factory):
    return make_repo(tmp_path_factory.mktemp("fold") / "repo", {})


@settings(max_examples=25)
@given(plans)
def test_any_prefix_folds_to_the_state_seen_live_and_a_resume_gives_the_same(shared_repo, plan):
    seen, run = {}, f"r-{uuid4().hex}"
    append = Journal.append

    def append_and_look(journal, event, **options):
        written = append(journal, event, **options)
        seen[journal.state.length] = journal.state.copy()
        return written

    async def score():
        async with Conductor(shared_repo, run) as c:
            return await play(c, ("chain", [plan, "value"]), "s")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Journal, "append", append_and_look)
        patch.setattr(timeline, "_FIRST_SPACING", 3)
        assert asyncio.run(score()) == asyncio.run(score())
        with Journal.open(Repository.around(shared_repo), run, seekable=True) as read:
            assert {length: read.timeline.state_at(length) for length in seen} == seen
            assert len(seen) == len(read.timeline)


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(1, 3))), st.randoms())
def test_the_order_of_arrival_and_the_clocks_make_no_difference(writes, chance):
    streams = {writer: [] for writer in "abc"}
    for writer, ahead in writes:
        own = streams[writer]
        clock = (own[-1].clock if own else 0) + ahead
        stamp = {"writer": writer, "seq": len(own) + 1, "clock": clock, "at": chance.random()}
        own.append(events.Noted(text=f"{writer}{len(own)}", **stamp))
    expected = RunState()
    for event in sorted((e for own in streams.values() for e in own), key=lambda e: e.order):
        fold(expected, event)
    arrivals = [writer for writer, _ in writes]
    chance.shuffle(arrivals)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(timeline, "_FIRST_SPACING", 1)
        patch.setattr(timeline, "_MOST_CHECKPOINTS", 4)
        follower = Timeline(seekable=True)
        for writer in arrivals:
            event = streams[writer].pop(0)
            follower.extend([(event, encode(event))] * 2)
    assert follower.state == expected


def test_time_counts_only_while_the_driver_lives_and_has_something_to_do():
    state = RunState()
    for at, event in [
        (0, events.WorkerStarted(host="h", pid=1)),
        (5, events.StepStarted(key="s#1")),
        (7, events.StepFinished(key="s#1")),
        (7, events.StepStarted(key="gate#1", op="gate")),
        (7, events.StepStarted(key="sleep#1", op="sleep")),
        (100, events.StepStarted(key="s#2")),
        (101, events.Noted(text="The driver dies after this")),
        (5000, events.Commented(by="tester", text="Anybody there?")),
        (6000, events.WorkerStarted(host="h", pid=2)),
    ]:
        fold(state, event.model_copy(update={"at": at}))
    assert state.seconds_at(7000) == 3
