"""Gates, budgets and steering, as the driver sees them."""

import asyncio
import json
import time

import pytest

from h5i_tui import ApplyRefused, Budget, Conductor, RunStopped, StepCancelled
from h5i_tui.model import events
from tests.support.runs import send, state_of, until

SPENDING = """
echo work >> b.txt
for request in $(seq 20); do
    echo '{"input_tokens": 90, "output_tokens": 10, "cost_usd": 0.25}' >> "$H5I_USAGE"
    [ "$(wc -l < b.txt)" -gt 1 ] && break
    sleep 0.3
done
"""


async def answer(repo, key, approved, **more):
    gate = await until(repo, "r", lambda run: run.gates.get(key))
    fields = {"tree": gate.opened.tree, **more}
    send(repo, "r", events.GateAnswered(by="tester", key=key, approved=approved, **fields))


async def test_an_approval_in_a_loop_survives_a_restart_at_each_gate(repo):
    effects = []

    async def score():
        async with Conductor(repo, "r") as c:
            for number in range(3):
                await c.step("effect", lambda n=number: effects.append(n))
                assert (await c.gate(f"Go on after {number}?")).approved

    for number in (1, 2, 3):
        worker = asyncio.create_task(score())
        await until(repo, "r", lambda run, n=number: f"gate#{n}" in run.gates)
        worker.cancel()
        await asyncio.wait([worker])
        await answer(repo, f"gate#{number}", True)
    await score()
    assert effects == [0, 1, 2]


async def test_a_rejected_tree_cannot_land_until_a_later_gate_approves_it(repo, hire, capsys):
    async with Conductor(repo, "r") as c:
        artifact = await (await hire(c, "a", "echo two >> a.txt")).work("Add")
        gate = asyncio.create_task(c.gate("Land it?"))
        await answer(repo, "gate#1", True, tree="0" * 40)
        await answer(repo, "gate#1", False, note="OK, but do not merge")
        assert ((await gate).approved, (await gate).body) == (False, "OK, but do not merge")
        with pytest.raises(ApplyRefused, match="tester rejected"):
            await c.apply(artifact, force=True)
        await asyncio.gather(c.gate("Now?", artifact=artifact), answer(repo, "gate#2", True))
        await c.apply(artifact)
    said = capsys.readouterr().err
    assert "the latest submission" in said
    assert "h5i-tui approve r 'gate#1'" in said


async def test_two_gates_at_once_get_their_own_answers(repo):
    async with Conductor(repo, "r") as c:
        gates = asyncio.gather(c.gate("Which?", choices=["x", "y"]), c.gate("Sure?"))
        await answer(repo, "gate#2", False)
        await answer(repo, "gate#1", True, choice="y")
        which, sure = await gates
    assert (which.choice, sure.approved) == ("y", False)


async def test_a_budget_stops_a_turn_that_no_score_can_swallow_and_a_resume_goes_on(repo, hire):
    async def score():
        async with Conductor(repo, "r", budget=Budget(cost_usd=1)) as c:
            a = await hire(c, "a", SPENDING)
            try:
                [done] = await asyncio.gather(a.work("Loop"), return_exceptions=True)
            except BaseException:
                done = await c.step("carry on regardless", lambda: "swallowed")
            return done

    with pytest.raises(RunStopped, match="limit on cost") as stop:
        await score()
    assert "h5i-tui budget r --cost-usd" in stop.value.remedy
    stopped = state_of(repo, "r")
    assert (stopped.status(), stopped.budget_hit.limit) == ("stopped", 1)
    assert 1 <= stopped.spend.cost_usd < 5
    with pytest.raises(RunStopped):
        await score()
    send(repo, "r", events.BudgetSet(by="tester", limits=Budget(cost_usd=10)))
    assert (await score()).insertions == 2
    assert state_of(repo, "r").spend.cost_usd == stopped.spend.cost_usd + 0.25


async def test_the_last_allowed_turn_runs_and_failed_ones_count(repo, hire):
    with pytest.raises(RunStopped, match="turns: 2 of 2"):
        async with Conductor(repo, "r", budget=Budget(turns=2)) as c:
            a = await hire(c, "a", "exit 1")
            while True:
                await asyncio.gather(a.ask("Try"), return_exceptions=True)
    assert len(state_of(repo, "r").failed) == 2


async def test_time_runs_out_in_a_step_but_not_at_a_gate(repo, pass_time):
    async def after(seconds):
        await until(repo, "r", lambda run: run.gates)
        await pass_time(seconds)
        await answer(repo, "gate#1", True)

    with pytest.raises(RunStopped, match="limit on time"):
        async with Conductor(repo, "r", budget=Budget(seconds=1000)) as c:
            await asyncio.gather(c.gate("Go?"), after(1200))
            await c.step("long", lambda: pass_time(1000, then_hang=True))
    steps = state_of(repo, "r").steps.values()
    assert [step.state for step in steps] == ["done", "interrupted"]


async def test_limits_are_the_lowest_named_and_exist_with_no_settings(repo, configure):
    async with Conductor(repo, "plain"):
        assert state_of(repo, "plain").limits["cost_usd"] == 25
    configure("[budget]\ntokens = 1000\n")
    (repo / ".h5i-tui.toml").write_text("[budget]\nturns = 3\ncost_usd = 99\n")
    async with Conductor(repo, "r", budget=Budget(tokens=5000, turns=9, seconds=5)):
        limits = state_of(repo, "r").limits
    assert limits == {"tokens": 1000, "turns": 3, "seconds": 5, "cost_usd": 25}


async def test_the_daily_budget_spans_runs(repo, hire, configure):
    configure("[budget]\ndaily_tokens = 150\n")
    spends = """echo '{"input_tokens": 100}' >> "$H5I_USAGE" """
    async with Conductor(repo, "one") as c:
        await (await hire(c, "a", spends)).ask("Spend")
    with pytest.raises(RunStopped, match="tokens a day: 200 of 150"):
        async with Conductor(repo, "two") as c:
            a = await hire(c, "a", spends)
            await a.ask("Spend")
            await a.ask("Spend")


async def test_a_pause_holds_new_steps_until_it_is_lifted(repo):
    async with Conductor(repo, "r") as c:
        pause = send(repo, "r", events.PauseSet(by="tester", paused=True))
        await until(repo, "r", lambda run: pause.id in run.taken)
        step = asyncio.create_task(c.step("held", lambda: 1))
        await asyncio.sleep(0)
        assert (state_of(repo, "r").status(), state_of(repo, "r").steps) == ("paused", {})
        send(repo, "r", events.PauseSet(by="tester", paused=False))
        assert await step == 1


async def test_one_step_can_be_cancelled_and_retried(repo):
    async def score(seconds):
        async with Conductor(repo, "r") as c:
            slow = c.step("slow", lambda: asyncio.sleep(seconds, "done"))
            return await asyncio.gather(slow, c.step("other", lambda: 1), return_exceptions=True)

    worker = asyncio.create_task(score(600))
    await until(repo, "r", lambda run: run.done_count)
    send(repo, "r", events.CancelRequested(by="tester", key="slow#1"))
    assert [type(outcome) for outcome in await worker] == [StepCancelled, int]
    assert isinstance((await score(0))[0], StepCancelled)
    send(repo, "r", events.RetryRequested(by="tester", key="slow#1"))
    assert await score(0) == ["done", 1]


async def test_a_cancelled_run_keeps_its_gate_and_an_old_cancel_stops_no_new_worker(repo):
    async def score():
        async with Conductor(repo, "r") as c:
            return await c.gate("Go?")

    worker = asyncio.create_task(score())
    await until(repo, "r", lambda run: run.gates)
    send(repo, "r", events.CancelRequested(by="tester"))
    with pytest.raises(RunStopped, match="tester cancelled"):
        await worker
    send(repo, "r", events.CancelRequested(by="tester"))
    await answer(repo, "gate#1", True)
    assert (await score()).approved


async def test_a_message_comes_with_the_next_turn_and_is_recorded_as_influence(repo, hire):
    async with Conductor(repo, "r") as c:
        a = await hire(c, "a", "cat > prompt.txt")
        message = send(repo, "r", events.MessageSent(by="tester", agent="a", text="Keep the flag"))
        send(repo, "r", events.TaskAmended(by="tester", text="Also the docs"))
        assert state_of(repo, "r").delivery(message) == "queued"
        first, second = await a.work("Go"), await a.work("Go on")
        assert "+A message from tester" in await c.diff(first)
        assert "Keep the flag" not in await c.diff(second)
        assert "Also the docs" in await c.diff(second)
        late = send(repo, "r", events.MessageSent(by="tester", agent="a", text="Too late"))
    assert (first.human_event_ids, first.independent) == ((message.id,), True)
    state = state_of(repo, "r")
    assert (state.delivery(message), state.delivery(late)) == ("delivered", "undelivered")


async def test_a_finished_run_goes_another_round_for_an_amendment(repo):
    async def score():
        async with Conductor(repo, "r") as c:
            rounds = [await c.step("round", lambda: "first")]
            while (text := await c.follow_up()) is not None:
                rounds.append(await c.step("round", lambda t=text: t))
            return rounds

    assert await score() == ["first"]
    send(repo, "r", events.TaskAmended(by="tester", text="again"))
    assert await score() == await score() == ["first", "again"]


async def test_the_notify_command_hears_of_a_stall_a_gate_a_budget_and_the_end(
    repo, hire, configure, tmp_path
):
    heard = tmp_path / "heard"
    configure(f'notify = ["sh", "-c", "cat >> {heard}"]\nquiet_after = 0.2\n')
    with pytest.raises(RunStopped):
        async with Conductor(repo, "r", budget=Budget(turns=1)) as c:
            a = await hire(c, "a", "sleep 600")
            turn = asyncio.create_task(a.ask("Think"))
            await until(repo, "r", lambda run: "quiet" in {s.activity for s in run.steps.values()})
            turn.cancel()
            await asyncio.gather(c.gate("Go?"), answer(repo, "gate#1", True))
            await a.ask("Think")
    deadline = time.monotonic() + 30
    while len(lines := heard.read_text().splitlines()) < 4 and time.monotonic() < deadline:
        await asyncio.sleep(0.01)
    told = {(payload := json.loads(line))["event"]: payload for line in lines}
    assert told.keys() == {"stalled", "gate", "budget", "ended"}
    assert told["gate"]["question"] == "Go?"
    assert told["gate"]["command"] == f"h5i-tui attach r --repo {repo}"


async def test_an_approval_at_a_gate_that_was_already_open_does_not_lift_a_rejection(repo, hire):
    async with Conductor(repo, "r") as c:
        artifact = await (await hire(c, "a", "echo two >> a.txt")).work("Add")
        gates = asyncio.gather(c.gate("Correct?"), c.gate("Secure?"))
        await answer(repo, "gate#2", False)
        await answer(repo, "gate#1", True)
        await gates
        with pytest.raises(ApplyRefused, match="rejected"):
            await c.apply(artifact)


async def test_a_timeout_that_fires_during_a_pause_takes_the_same_path_on_a_resume(repo):
    async def score(pause):
        async with Conductor(repo, "r") as c:
            if pause:
                sent = send(repo, "r", events.PauseSet(by="tester", paused=True))
                await until(repo, "r", lambda run: sent.id in run.taken)
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(c.step("held", lambda: 1), 0.05)
            send(repo, "r", events.PauseSet(by="tester", paused=False))
            return await c.step("instead", time.time)

    assert await score(True) == await score(False)
