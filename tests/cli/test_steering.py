"""Gates and steering, from the command line."""

import pytest

from h5i_tui.control import clean, gates, steering
from h5i_tui.errors import BadInput
from tests.support.commandline import command_runtimes, eventually
from tests.support.repos import git


def test_each_answer_goes_to_one_gate_once_and_a_note_never_changes_it(cli):
    body = """
        a, b = await asyncio.gather(c.gate('A?'), c.gate('B?', choices=['red', 'blue']))
        print('answers', a.approved, a.body, b.approved, b.choice)
    """
    cli("run", cli.score(body), "--detach")
    cli.at_gate("job", "gate#2")
    waiting = [(gate["run"], gate["key"], gate["question"]) for gate in cli.json("gates")]
    assert waiting == [("job", "gate#1", "A?"), ("job", "gate#2", "B?")]
    assert "gate#1, gate#2" in cli("approve", "job", status=2).stderr

    cli("reject", "job", "gate#1", "-m", "OK, but do not merge")
    assert "already rejected by tester" in cli("approve", "job", "gate#1", status=2).stderr
    for wrong, said in [
        ({}, "asks for a choice"),
        ({"choice": "green"}, "does not offer"),
        ({"choice": "red", "tree": "0" * 40}, "another tree"),
    ]:
        with pytest.raises(BadInput, match=said):
            gates.answer(cli.repository, "job", "gate#2", approved=True, **wrong)
    cli("approve", "job", "--choice", "blue")

    cli.ended("job")
    assert "answers False OK, but do not merge True blue" in cli("logs", "job", "-f").stdout


def test_a_message_to_a_busy_agent_and_then_a_dead_one_is_reported_truthfully(
    cli, configure, tmp_path
):
    prompts, go = tmp_path / "prompts", tmp_path / "go"
    configure(
        command_runtimes(
            a=f"cat >> {prompts}; until [ -e {go} ]; do sleep 0.05; done; date > a.txt"
        )
    )
    score = cli.score("a = await c.hire('a', runtime='a')\nawait a.work('One')")

    def messages():
        return [message["state"] for message in cli.json("status", "job")["messages"]]

    cli("run", score, "--detach")
    eventually(lambda: prompts.exists() and "One" in prompts.read_text())
    cli("say", "job", "a", "Keep the flag")
    assert messages() == ["queued"]

    cli.kill_worker("job")
    assert messages() == ["undelivered"]

    go.touch()
    cli("resume", "job", "--headless")
    assert messages() == ["delivered"]
    assert prompts.read_text().count("Keep the flag") == 1


def test_a_budget_stop_is_lifted_by_raising_the_limit(cli, configure):
    usage = """echo '{"input_tokens": 900, "cost_usd": 2}' >> $H5I_USAGE; echo two > a.txt"""
    configure("[budget]\ncost_usd = 1\n" + command_runtimes(a=usage))
    score = cli.score("a = await c.hire('a', runtime='a')\nawait a.work('One')\nawait c.freeze()")

    assert "h5i-tui budget job --cost-usd" in cli("run", score, status=3).stderr
    assert "cost_usd" in cli.refuses("budget", "job", "--cost-usd", "-1")
    cli("budget", "job", "--cost-usd", "10", "--tokens", "2M")
    cli("resume", "job", "--headless")

    assert cli.state("job").spend.cost_usd >= 2
    assert cli.state("job").limits["tokens"] == 2_000_000


def test_bad_values_change_nothing(cli):
    body = "await c.hire('a', runtime='command', command=['true'])\nawait c.step('one', lambda: 1)"
    cli("run", cli.score(body))
    here, length = cli.repository, cli.state("job").length

    for verb, said in [
        (lambda: steering.say(here, "job", "b", "Hello"), "no agent 'b'"),
        (lambda: steering.say(here, "job", "a", "Hello"), "has finished"),
        (lambda: steering.say(here, "job", "a", " "), "is empty"),
        (lambda: gates.comment(here, "job", "é" * (1 << 20)), "longer than 1 MB"),
        (lambda: steering.pause(here, "job"), "nothing to pause"),
        (lambda: steering.cancel(here, "job"), "nothing to cancel"),
        (lambda: steering.cancel(here, "job", "one#2"), "Did you mean 'one#1'"),
        (lambda: steering.retry(here, "job", "one#1"), "only a failed step"),
        (lambda: steering.set_budget(here, "job", {"cost_usd": float("nan")}), "finite"),
        (lambda: steering.set_budget(here, "job", {"tokens": 10**400}), "cannot be the limit"),
        (lambda: steering.set_budget(here, "job", {"tokens": 5}), "has finished"),
        (lambda: steering.amend(here, "job", "More"), "no job"),
        (lambda: steering.allow_host(here, "job", "https://example.org/x"), "not a host"),
        (lambda: gates.answer(here, "job", approved=True), "no open gate"),
    ]:
        with pytest.raises(BadInput, match=said):
            verb()

    assert cli.state("job").length == length


def test_a_cancelled_step_is_retried_by_restarting_the_live_worker(cli, tmp_path):
    body = f"""
        async def slow():
            while not pathlib.Path({str(tmp_path / "go")!r}).exists():
                await asyncio.sleep(0.02)
        await asyncio.gather(c.step('slow', slow), c.gate('Go on?'), return_exceptions=True)
    """
    cli("run", cli.score(body), "--detach")
    cli.at_gate("job")
    cli("cancel", "job", "slow#1")
    assert cli.state("job").steps["slow#1"].state == "failed"

    (tmp_path / "go").touch()
    cli("retry", "job", "slow#1")

    state = cli.state("job", lambda opened: opened.state.steps["slow#1"].state == "done")
    assert (len(state.sessions), state.gates["gate#1"].state) == (2, "open")


def test_retry_offers_a_fork_once_the_score_has_gone_on(cli):
    body = """
        await asyncio.gather(c.step('risky', lambda: 1 / 0), return_exceptions=True)
        await c.step('fallback', lambda: 0)
    """
    cli("run", cli.score(body))

    assert "h5i-tui fork job --at 'risky#1'" in cli.refuses("retry", "job", "risky#1")


def test_a_cancelled_and_cleaned_run_keeps_its_unfinished_work(cli, configure, tmp_path):
    started = tmp_path / "started"
    agent = f"[ -e {started} ] && exit; echo draft > new.txt; touch {started}; sleep 600"
    configure(command_runtimes(a=agent))
    cli("run", cli.score("await (await c.hire('a', runtime='a')).work('One')"), "--detach")
    eventually(started.exists)
    assert "a worker is using them" in cli("clean").stdout

    cli("cancel", "job")
    workspace = cli.repository.workspace_directory("job")
    (workspace / "cache/module").mkdir(parents=True)
    (workspace / "cache").chmod(0o500)
    assert [one.kept_because for one in clean.discard(cli.repository)] == [""]
    next(clean.delete_discarded(cli.repository))  # As far as one gets that is interrupted.
    assert not workspace.exists()
    cli("clean")
    assert not list(workspace.parent.iterdir())
    git(cli.repo, "gc", "-q", "--prune=now")
    cli("resume", "job", "--headless")

    assert "+draft" in cli("diff", "job").stdout
