"""The worker outlives terminals and deaths, and a resume pays for nothing twice."""

import json
import os
import signal
import subprocess
import sys

import pytest

from h5i_tui.control.listing import list_runs
from h5i_tui.control.runs import Repository, open_run
from h5i_tui.control.start import recipe_to_resume
from tests.support.commandline import PROGRAM, command_runtimes, eventually
from tests.support.repos import git

COUNTED = "lambda: open(sys.argv[1], 'a').write('x')"


@pytest.mark.usefixtures("real_workers")
def test_the_same_command_resumes_after_a_kill_and_the_loss_is_reported_once(
    cli, configure, tmp_path
):
    turns, notices = tmp_path / "turns", tmp_path / "notices"
    agent = f"echo turn >> {turns}; echo two > a.txt"
    configure(f'notify = ["sh", "-c", "cat >> {notices}"]\n' + command_runtimes(a=agent))
    command = ("run", "--task", "Say two", "--agent", "a", "--isolation", "workspace", "--detach")

    assert cli(*command).stdout == "say-two\n"
    cli.at_gate("say-two")
    assert "is being driven by process" in cli(*command, status=2).stderr
    cli.kill_worker("say-two")
    assert cli.json("status", "say-two")["state"] == "lost"
    assert [(run["id"], run["state"]) for run in cli.json("list")] == [("say-two", "lost")]

    assert "h5i-tui resume say-two" in cli("approve", "say-two").stdout
    cli(*command[:-1], "--headless")

    assert turns.read_text() == "turn\n"
    assert git(cli.repo, "show", "main:a.txt") == "two"
    told = [json.loads(line) for line in notices.read_text().splitlines()]
    assert [notice["event"] for notice in told].count("lost") == 1


@pytest.mark.usefixtures("real_workers")
def test_a_hang_up_leaves_the_run_going_and_ctrl_c_stops_it(cli):
    score = cli.score("await c.gate('Go on?')")
    terminal = cli.start("run", score)
    cli.at_gate("job")
    os.killpg(terminal.pid, signal.SIGHUP)
    terminal.wait()
    assert [run.state for run in list_runs(cli.repository)] == ["waiting"]

    cli("pause", "job")
    terminal = cli.start("resume", "job", "--headless")
    assert any("h5i-tui approve job gate#1" in line for line in terminal.stdout)
    terminal.send_signal(signal.SIGINT)

    assert terminal.wait() == 3
    state = cli.ended("job")
    assert (state.ended.outcome, state.gates["gate#1"].state) == ("stopped", "open")


@pytest.mark.usefixtures("real_workers")
def test_a_score_gets_its_arguments_and_its_prints_reach_the_terminal_and_the_log(cli, tmp_path):
    score = cli.score("print('got', sys.argv[1:], '\\x1b[2J')")
    score.write_text(f"print('before')\n{score.read_text()}print('after')\n")
    (tmp_path / "task.md").write_bytes(b"\xef\xbb\xbfFix it\r\n")

    run = ("run", score, "--run", "other", "--task-file", tmp_path / "task.md")
    shown = cli(*run, "--repo", cli.repo, "--", "--strict", cwd=tmp_path).stdout
    logged = cli("logs", "refs/h5i/team/other", "score").stdout

    for text in (shown, logged):
        assert text.index("before") < text.index("got ['Fix it', '--strict']") < text.index("after")
        assert "\x1b" not in text
    assert list(cli.repository.run_tips()) == ["other"]


@pytest.mark.usefixtures("real_workers")
def test_a_bug_in_a_score_fails_the_run_with_its_traceback_in_the_log(cli):
    done = cli("run", cli.score("{}['missing']"), status=1)

    assert "KeyError: 'missing'" in done.stderr
    assert "line 6, in main" in done.stdout
    assert "runpy" not in done.stdout


def test_a_plain_score_can_be_rehearsed_forked_and_resumed(cli, tmp_path):
    effects = tmp_path / "effects"
    score = cli.score(f"await c.step('one', {COUNTED})\nawait c.step('two', {COUNTED})")
    subprocess.run([sys.executable, score, effects], cwd=cli.repo, check=True)

    cli("fork", "job", "--at", "two#1", "--as", "again")
    refs = git(cli.repo, "for-each-ref")
    plan = cli("resume", "again", "--dry-run").stdout.split()
    assert plan[:4] == ["reuse", "one#1", "run", "two#1"]
    assert (effects.read_text(), git(cli.repo, "for-each-ref")) == ("xx", refs)

    cli("resume", "again", "--headless")
    assert effects.read_text() == "xxx"


def test_another_task_under_the_same_id_stops_and_resume_still_means_the_first(cli):
    score = cli.score("await c.step('plan', lambda: 1, inputs={'task': sys.argv[1]})")
    cli("run", score, "--task", "first")

    said = cli("run", score, "--task", "second", status=1).stderr

    assert "plan#1" in said and "second" in said
    cli("resume", "job", "--headless")


def test_a_fetched_run_never_runs_the_score_that_it_names(cli, tmp_path):
    effects = tmp_path / "effects"
    cli("run", cli.score(f"open({str(effects)!r}, 'a').write('x')"))
    git(tmp_path, "clone", "-q", cli.repo, "clone")
    git(tmp_path / "clone", "fetch", "-q", "origin", "refs/h5i/*:refs/h5i/*")

    said = cli.refuses("resume", "job", "--yes", "--repo", tmp_path / "clone")

    assert "h5i-tui run FILE --run job" in said
    assert effects.read_text() == "x"


def test_a_fetched_job_is_shown_first_and_cannot_ask_to_be_unconfined(cli, configure, tmp_path):
    configure(command_runtimes(a="echo two > a.txt"))
    job = ("--task", "Say two", "--agent", "a", "--verify-cmd", "grep two a.txt", "--apply")
    cli("run", *job, "--isolation", "workspace")
    git(tmp_path, "clone", "-q", cli.repo, "clone")
    git(tmp_path / "clone", "fetch", "-q", "origin", "refs/h5i/*:refs/h5i/*")

    said = cli.refuses("resume", "say-two", "--repo", tmp_path / "clone")

    assert "verify: grep two a.txt" in said and "without asking" in said and "--yes" in said
    with open_run(Repository.around(tmp_path / "clone"), "say-two") as opened:
        recipe = recipe_to_resume(opened, confirmed=True)
    assert (recipe.isolation, recipe.directory, recipe.job.task) == (None, None, "Say two")


def test_a_closed_pipe_is_no_error(cli):
    cli("run", cli.score("for n in range(100):\n    await c.note('word ' * 600)"))
    assert len(cli("events", "job").stdout) > 4 * 65536  # More than a pipe holds.

    reader = subprocess.Popen(
        [*PROGRAM, "events", "job"], cwd=cli.repo, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    first = json.loads(reader.stdout.readline())
    reader.stdout.close()

    assert (first["kind"], reader.stderr.read(), reader.wait()) == ("run.created", b"", 0)


@pytest.mark.usefixtures("real_workers")
def test_sigterm_stops_a_worker_in_order(cli):
    cli("run", cli.score("await c.gate('Go on?')"), "--detach")
    os.kill(cli.at_gate("job").worker.pid, signal.SIGTERM)

    assert cli.ended("job").ended.outcome == "stopped"
    assert eventually(lambda: list_runs(cli.repository))[0].gates[0].question == "Go on?"


SIGNALLED_TWICE = """
import signal
from h5i_tui.cli import headless, main

def twice(_):
    headless._Progress.print_news = lambda _: None
    signal.raise_signal(signal.SIGTERM)
    signal.raise_signal(signal.SIGTERM)

headless._Progress.print_news = twice
main()
"""


def test_the_two_signals_of_timeout_stop_the_run_and_not_only_its_follower(cli):
    command = [sys.executable, "-c", SIGNALLED_TWICE, "run", cli.score("await c.gate('Go on?')")]

    assert subprocess.run(command, cwd=cli.repo, stdin=subprocess.DEVNULL).returncode == 3
    assert cli.ended("job").ended.outcome == "stopped"
