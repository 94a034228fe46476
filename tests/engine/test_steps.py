"""Durable steps: what is recorded, what replays, and what stops a resume."""

import asyncio
import json
import multiprocessing
import random
import subprocess
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from itertools import starmap

import anyio
import pytest
from pydantic import BaseModel, ValidationError

from h5i_tui import Conductor, Diverged, OrchestraError
from h5i_tui.engine.results import LARGEST_RESULT
from h5i_tui.errors import AlreadyDriven, BadInput, LabelInUse
from h5i_tui.store.refs import ref_lock
from h5i_tui.store.repository import Repository
from tests.support.runs import state_of, until


class Finding(BaseModel):
    path: str
    lines: tuple[int, ...]


class OutOfStock(Exception):
    def __init__(self, item, *, count):
        super().__init__(f"no {item}")
        self.count = count


def never():
    raise AssertionError("a recorded step ran again")


def raising(error):
    def fail():
        raise error

    return fail


async def slow(seconds, value=None):
    await asyncio.sleep(seconds)
    return value


@pytest.mark.parametrize(
    ("given", "got"),
    [
        ({"a": (1, 2), 3: None}, {"a": [1, 2], "3": None}),
        (None, None),
        ([2**80, 0.1, -0.0, 1e300, "é\u2028\0"], [2**80, 0.1, -0.0, 1e300, "é\u2028\0"]),
        ({"$model": "x", "value": 1}, {"$model": "x", "value": 1}),
        ([Finding(path="a", lines=(1,))], [Finding(path="a", lines=(1,))]),
    ],
)
async def test_a_result_is_the_same_live_and_replayed(repo, given, got):
    async with Conductor(repo, "r") as c:
        live = await c.step("s", lambda: given)
    async with Conductor(repo, "r") as c:
        assert c.replayed_steps == 1
        assert await c.step("s", never) == live == got


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


@pytest.mark.parametrize(
    "value", [object(), float("nan"), {1, 2}, "\ud800", nested(300)], ids=lambda _: ""
)
async def test_a_result_that_is_not_json_is_refused_and_the_journal_stays_readable(repo, value):
    with pytest.raises(OrchestraError, match="cannot be recorded"):
        async with Conductor(repo, "r") as c:
            await c.step("s", lambda: value)
    assert state_of(repo, "r").steps["s#1"].state == "failed"


async def test_the_deepest_result_that_is_accepted_can_be_read_back(repo):
    async with Conductor(repo, "r") as c:
        outcomes = [
            await asyncio.gather(c.step("s", lambda d=depth: nested(d)), return_exceptions=True)
            for depth in range(195, 205)
        ]
    assert {type(outcome) for [outcome] in outcomes} == {list, OrchestraError}
    assert len(state_of(repo, "r").steps) == 10


async def test_a_result_past_the_limit_is_refused(repo):
    with pytest.raises(OrchestraError, match="the limit is 64 MB"):
        async with Conductor(repo, "r") as c:
            await c.step("s", lambda: "x" * LARGEST_RESULT)


async def test_a_credential_is_refused_in_a_result_and_redacted_elsewhere(repo, monkeypatch):
    monkeypatch.setenv("SERVICE_API_KEY", key := "dummy-0123456789abcdef")
    with pytest.raises(OrchestraError, match="holds a credential"):
        async with Conductor(repo, "r") as c:
            await c.note(f"using {key}")
            with pytest.raises(ValueError):
                await c.step("f", raising(ValueError(key)), inputs={"key": key})
            try:
                await c.step("s", lambda: {"key": key})
            finally:
                assert key not in json.dumps(await c.events())


async def test_changed_inputs_stop_the_run_and_show_the_change(repo):
    async with Conductor(repo, "r") as c:
        await c.step("fetch", lambda: 1, inputs={"url": "old", "tags": {"b", "a"}})
    with pytest.raises(Diverged) as stop:
        async with Conductor(repo, "r") as c:
            step = c.step("fetch", never, inputs={"url": "new", "tags": {"a", "b"}})
            await asyncio.gather(step, return_exceptions=True)
            await c.step("later", never)
    assert 'url was: "old"\n  url now: "new"' in str(stop.value)
    assert "tags" not in str(stop.value)
    assert "fork r --at 'fetch#1'" in stop.value.remedy


@pytest.mark.parametrize("in_a_branch", [False, True])
async def test_a_step_that_the_score_no_longer_asks_for_is_a_divergence(repo, in_a_branch):
    async with Conductor(repo, "r") as c:
        await c.step("a", lambda: 1)
        await c.step("b", lambda: 2)
    with pytest.raises(Diverged, match=r"Step a#1 comes next in the journal, but .* b#1"):
        async with Conductor(repo, "r") as c:
            step = c.step("b", never)
            await (asyncio.gather(step, return_exceptions=True) if in_a_branch else step)


async def test_patched_keeps_old_runs_on_the_old_path(repo):
    async def changed(run):
        async with Conductor(repo, run) as c:
            label = "new" if await c.patched("rename") else "old"
            return await c.step(label, lambda: f"ran {label}")

    async with Conductor(repo, "before") as c:
        await c.step("old", lambda: "recorded")
    assert [await changed("before") for _ in "12"] == ["recorded"] * 2
    assert [await changed("after") for _ in "12"] == ["ran new"] * 2


async def test_a_caught_failure_replays_as_its_class_and_keeps_its_key(repo):
    async def score(first):
        async with Conductor(repo, "r") as c:
            try:
                await c.step("order", first)
            except OutOfStock as error:
                return str(error), error.count, await c.step("order", lambda: random.random())

    assert await score(raising(OutOfStock("nails", count=3))) == await score(never)


@pytest.mark.parametrize(
    "error",
    [
        KeyError("k"),
        FileNotFoundError(2, "No such file", "a.txt"),
        ExceptionGroup("both", [ValueError("a"), KeyError("b")]),
        json.JSONDecodeError("bad", "{", 0),
    ],
    ids=lambda error: type(error).__name__,
)
async def test_library_exceptions_replay_with_their_message(repo, error):
    for fn in (raising(error), never):
        async with Conductor(repo, "r") as c:
            with pytest.raises(type(error)) as caught:
                await c.step("s", fn)
        assert str(caught.value) == str(error)


async def test_a_validation_error_replays_as_one(repo):
    messages = []
    for fn in (lambda: Finding(path=1), never):
        async with Conductor(repo, "r") as c:
            with pytest.raises(ValidationError) as caught:
                await c.step("s", fn)
        messages.append(str(caught.value))
    assert messages[0] == messages[1]


async def test_a_failure_that_left_the_block_is_retried_even_after_a_clean_up(repo):
    async def score(fn):
        async with Conductor(repo, "r") as c:
            try:
                value = await c.step("flaky", fn)
            except OSError:
                await c.step("report", lambda: "told")
                raise
            return await c.step("use", lambda: value)

    with pytest.raises(OSError, match="down"):
        await score(raising(OSError("down")))
    assert state_of(repo, "r").status() == "failed"
    assert await score(lambda: 7) == await score(never) == 7


async def test_siblings_that_a_task_group_cancelled_run_again_with_the_failure(repo):
    async def score(fn, seconds):
        async with Conductor(repo, "r") as c:
            try:
                async with asyncio.TaskGroup() as group:
                    sibling = group.create_task(c.step("slow", lambda: slow(seconds, "done")))
                    group.create_task(c.step("flaky", fn))
            finally:
                await c.step("clean up", lambda: None)
            return sibling.result()

    with pytest.raises(ExceptionGroup):
        await score(raising(OSError("down")), 60)
    assert await score(lambda: 1, 0) == "done"


async def test_a_step_that_the_score_timed_out_does_not_run_again(repo):
    started = []

    async def score():
        async with Conductor(repo, "r") as c:
            try:
                await asyncio.wait_for(c.step("slow", lambda: started.append(1) or slow(60)), 0.05)
            except TimeoutError:
                return await c.step("fallback", lambda: "plan b")

    assert [await score(), await score()] == ["plan b"] * 2
    assert started == [1]


async def test_an_interrupted_step_runs_again_but_not_the_steps_inside_it(repo):
    inside = asyncio.Event()

    async def score(inner, seconds):
        async with Conductor(repo, "r") as c:

            async def outer():
                value = await c.step("inner", inner)
                inside.set()
                return await slow(seconds, value)

            return await c.step("outer", outer)

    first = asyncio.create_task(score(lambda: 5, 60))
    await inside.wait()
    first.cancel()
    await asyncio.wait([first])
    assert state_of(repo, "r").steps["outer#1"].state == "interrupted"
    assert await score(never, 0) == 5
    assert state_of(repo, "r").steps["outer#1/inner#1"].parent == "outer#1"


@pytest.mark.parametrize("seed", range(5))
async def test_concurrent_results_come_back_in_their_recorded_order(repo, seed):
    async def score(chance):
        seen = []
        async with Conductor(repo, "r") as c:

            async def branch(name):
                for _ in range(4):
                    pause = chance.choice([0, 0, 0.001, 0.004])
                    await asyncio.create_task(c.scope(name).step("s", lambda p=pause: slow(p)))
                    seen.append((name, (await c.now()).timestamp()))

            await asyncio.gather(*map(branch, "abcde"))
        return seen

    assert await score(random.Random(seed)) == await score(random.Random(-1 - seed))


async def test_a_branch_may_wait_outside_of_steps_on_a_resume(repo):
    async def score():
        async with Conductor(repo, "r") as c:

            async def late():
                await asyncio.sleep(0.6)
                return await c.step("late", random.random)

            return await asyncio.gather(late(), c.step("long", lambda: slow(0.7, 1)))

    assert await score() == await score()


async def test_a_race_has_the_same_winner_on_a_resume(repo):
    async def score(hare, tortoise):
        async with Conductor(repo, "r") as c:
            return await c.race(hare=slow(hare, "h"), tortoise=slow(tortoise, "t"), up=c.sleep(60))

    assert await score(0, 60) == await score(0.02, 0) == ("hare", "h")


async def test_a_sleep_that_ended_is_not_slept_again_and_now_stands_still(repo, monkeypatch):
    async def score():
        async with Conductor(repo, "r") as c:
            before = await c.now()
            await c.sleep(0.05)
            return (await c.now() - before).total_seconds()

    slept = await score()
    assert slept >= 0.05
    assert await score() == slept
    assert state_of(repo, "r").steps["sleep#1"].attempts == 1


async def test_two_steps_at_once_under_one_label_are_refused(repo):
    with pytest.raises(LabelInUse):
        async with Conductor(repo, "r") as c:
            await asyncio.gather(*(c.step("s", lambda: slow(1)) for _ in "12"))


async def test_a_second_driver_is_told_who_drives(repo):
    async with Conductor(repo, "r"):
        with pytest.raises(AlreadyDriven, match=r"process \d+"):
            await Conductor(repo, "r").launch()


async def test_opening_a_run_only_to_look_changes_neither_its_steps_nor_its_outcome(repo):
    with pytest.raises(KeyError):
        async with Conductor(repo, "r") as c:
            await c.step("a", lambda: 1)
            raise KeyError
    async with Conductor(repo, "r") as c:
        assert (await c.status()).id == "r"
    state = state_of(repo, "r")
    assert (list(state.steps), state.status()) == (["a#1"], "failed")


async def test_notes_are_not_repeated_by_a_resume(repo):
    for _ in "12":
        async with Conductor(repo, "r") as c:
            await c.note("again")
            await c.note("again")
    assert [note.text for note in state_of(repo, "r").notes] == ["again"] * 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"run": "Not Valid"}, "cannot be a run id"),
        ({"run": "r", "base": "nowhere"}, "names no commit"),
        ({"run": "r", "watch": True}, r"watch=\.\.\.\) has no meaning"),
        ({"run": "r", "launcher": "herdr"}, "has no meaning"),
    ],
)
async def test_bad_options_are_refused_and_nothing_is_written(repo, options, message):
    with pytest.raises(BadInput, match=message):
        await Conductor(repo, **options).launch()
    assert not (repo / ".git/h5i-tui").exists()


async def test_what_a_score_saw_after_a_failure_is_looked_at_again_when_that_is_retried(repo):
    async def score(fn):
        async with Conductor(repo, "r") as c:
            [outcome] = await asyncio.gather(c.step("flaky", fn), return_exceptions=True)
            seen.append(await c.now())
            if isinstance(outcome, Exception):
                raise RuntimeError("gave up") from outcome

    seen = []
    with pytest.raises(RuntimeError):
        await score(raising(OSError("down")))
    await score(lambda: 1)
    await score(never)
    assert seen[0] < seen[1] == seen[2]


async def test_a_clean_up_step_after_ctrl_c_does_not_keep_the_work_from_resuming(repo):
    async def score(seconds):
        async with Conductor(repo, "r") as c:
            try:
                return await c.step("work", lambda: slow(seconds, "done"))
            finally:
                await c.step("clean up", lambda: None)

    first = asyncio.create_task(score(60))
    await until(repo, "r", lambda run: run.running)
    first.cancel()
    await asyncio.wait([first])
    assert await score(0) == await score(60) == "done"


async def test_a_timeout_is_still_recorded_after_a_caught_task_group_failure(repo):
    async def score():
        async with Conductor(repo, "r") as c:
            with pytest.raises(ExceptionGroup):
                async with asyncio.TaskGroup() as group:
                    group.create_task(c.step("flaky", raising(OSError("down"))))
            await c.race(c.gate("Anybody?"), c.sleep(0.1))

    await score()
    await score()
    assert state_of(repo, "r").open_gates() == []


async def test_waiting_for_one_timeout_does_not_set_off_another_on_a_resume(repo):
    async def score():
        async with Conductor(repo, "r") as c:

            async def never_in_time():
                with anyio.move_on_after(0.9):  # A kind that the resume has to wait for.
                    await c.step("a", lambda: slow(60))
                timed_out.set()
                await c.step("a", lambda: None)

            async def just_in_time():
                await c.step("b", lambda: slow(0.75))
                return await asyncio.wait_for(c.step("b", timed_out.wait), 0.6)

            timed_out = asyncio.Event()
            return await asyncio.gather(never_in_time(), just_in_time())

    assert await score() == await score() == [None, True]


async def test_branches_that_start_in_another_order_get_their_own_results(repo):
    async def score(seconds):
        async with Conductor(repo, "r") as c:
            await asyncio.gather(*map(c.sleep, seconds))
            return c.replayed_steps

    await score([0.01, 0.02, 0.03])
    assert await score([0.03, 0.01, 0.02]) == len(state_of(repo, "r").steps) == 6


async def test_a_retry_loop_cannot_spin_on_a_divergence(repo):
    async def score(task):
        async with Conductor(repo, "r") as c:
            while True:
                with suppress(Exception):
                    return await c.step("s", lambda: 1, inputs=task)

    await score("one")
    with pytest.raises(Diverged):
        await score("two")


async def test_a_failed_process_replays_with_its_output(repo):
    def run():
        subprocess.run(
            ["sh", "-c", "printf '\\377no' >&2; exit 3"], check=True, capture_output=True
        )

    for fn in (run, never):
        async with Conductor(repo, "r") as c:
            with pytest.raises(subprocess.CalledProcessError, match="exit status 3") as caught:
                await c.step("s", fn)
        assert caught.value.stderr == b"\xffno"


async def test_a_value_of_an_env_file_is_refused_before_any_agent_is_hired(repo):
    (repo / ".env").write_text("SERVICE_KEY=dummy-0123456789abcdef\n")
    with pytest.raises(OrchestraError, match="holds a credential"):
        async with Conductor(repo, "r") as c:
            await c.step("read", (repo / ".env").read_text)


async def test_a_timeout_that_left_the_block_is_retried_even_after_a_clean_up(repo):
    async def score(seconds):
        async with Conductor(repo, "r") as c:
            try:
                return await asyncio.wait_for(c.step("work", lambda: slow(0.2, "done")), seconds)
            finally:
                await c.step("clean up", lambda: None)

    with pytest.raises(TimeoutError):
        await score(0.01)
    assert await score(60) == "done"


async def by_wait_for(work, seconds):
    await asyncio.wait_for(work, seconds)


async def by_timeout(work, seconds):
    async with asyncio.timeout(seconds):
        await work


async def around_a_gather(work, seconds):
    await asyncio.wait_for(asyncio.gather(work, slow(1e6)), seconds)


async def around_a_task_group(work, seconds):
    async with asyncio.timeout(seconds), asyncio.TaskGroup() as group:
        group.create_task(asyncio.wait_for(work, 1e6))


@pytest.mark.parametrize("limited", [by_wait_for, by_timeout, around_a_gather, around_a_task_group])
async def test_a_resume_does_not_wait_out_a_timeout_again(repo, limited, pass_time):
    async def score():
        async with Conductor(repo, "r") as c:

            async def two_steps():
                await c.step("first", lambda: pass_time(2000))
                await c.step("second", lambda: pass_time(1601, then_hang=True))

            with pytest.raises(TimeoutError):
                await limited(two_steps(), 3600)
            return await c.step("fallback", random.random)

    assert await score() == await score()


async def test_a_timeout_around_a_pattern_of_steps_replays_what_had_finished(repo, pass_time):
    async def score():
        finished = []
        async with Conductor(repo, "r") as c:

            async def branch(name, fn):
                finished.append(await c.scope(name).step("quick", random.random))
                await c.scope(name).step("slow", fn)

            async def last():
                await until(repo, "r", lambda run: len(run.running) == 3)
                await pass_time(3601, then_hang=True)

            branches = {"a": lambda: slow(1e6), "b": lambda: slow(1e6), "c": last}
            with pytest.raises(TimeoutError):
                await by_timeout(asyncio.gather(*starmap(branch, branches.items())), 3600)
            return finished, await c.step("after", random.random)

    assert await score() == await score()


async def test_of_two_timeouts_the_one_that_ran_out_does_so_on_a_resume(repo, pass_time):
    async def score():
        async with Conductor(repo, "r") as c:
            with suppress(TimeoutError):
                async with asyncio.timeout(3600) as outer:
                    await c.step("first", lambda: pass_time(3000))
                    async with asyncio.timeout(1000) as inner:
                        await c.step("second", lambda: pass_time(601, then_hang=True))
            return outer.expired(), inner.expired()

    assert await score() == await score() == (True, False)


async def test_a_timeout_is_left_alone_if_something_else_cancelled_the_step(repo):
    async def score():
        async with Conductor(repo, "r") as c:
            task = asyncio.create_task(by_timeout(c.step("slow", lambda: slow(60)), 3600))
            await asyncio.sleep(0.05)
            task.cancel()
            await asyncio.wait([task])
            return task.cancelled()

    assert await score() is await score() is True


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
async def test_a_forked_process_does_not_keep_the_runs_locks(repo):
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        async with Conductor(repo, "r"):
            with ref_lock(Repository.around(repo), "r"):  # As the sealer may at any moment.
                pool.submit(int).result()
        async with Conductor(repo, "r"):
            pass
