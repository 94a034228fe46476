"""Keys that start a worker or reach another clone."""

from h5i_tui.control import share
from h5i_tui.control.runs import Repository
from tests.support.cockpit import cockpit
from tests.support.commandline import CommandLine, command_runtimes
from tests.support.journals import Story
from tests.support.repos import git

FAILS_ONCE = """
import asyncio, pathlib
from h5i_tui import Conductor

async def main():
    async with Conductor(".", "flaky") as c:
        await c.step("read", lambda: pathlib.Path("late.txt").read_text())

asyncio.run(main())
"""


async def test_a_failed_step_is_retried_from_the_cockpit(repo):
    (repo / "score.py").write_text(FAILS_ONCE)
    with CommandLine(repo) as h5i:
        h5i("run", "score.py", "--headless", status=1)
        (repo / "late.txt").write_text("here now")
        async with cockpit(repo, "flaky") as user:
            assert user.sees("✗ failed") and user.sees("late.txt")
            await user.presses("r")
            await user.chooses("Run it again")
            await user.waits_for("✓ finished")


SPENDS = """echo '{"cost_usd": 2}' >> "$H5I_USAGE"; echo two > a.txt"""


async def test_a_budget_stop_is_raised_and_resumed_and_the_work_tested_again(repo, configure):
    configure(f"[budget]\ncost_usd = 1\n{command_runtimes(spender=SPENDS)}")
    job = "--task", "Count on", "--agent", "spender", "--isolation", "workspace", "--run", "job"
    with CommandLine(repo) as h5i:
        h5i("run", *job, "--headless", status=3)
        async with cockpit(repo, "job", size=(40, 14)) as user:
            assert user.sees("Stopped at its cost limit") and user.sees("b raise it")
            await user.presses("b", "9", "enter")
            await user.chooses("No, go back")
            assert user.sees("has been raised") and user.sees("$2.00 / $9")
            await user.presses("i", "r")
            await user.chooses("Resume it")
            h5i.state("job", lambda opened: opened.status in ("finished", "waiting"))
            await user.presses("enter", "V")
            await user.types("grep -q two a.txt")
            await user.presses("enter")
            assert user.sees("Verified and judged again")
        [check] = h5i.state("job").verifications.values()
        assert check.tests_passed and "a.txt" in " ".join(check.command)


async def test_an_answer_reads_not_pushed_until_a_sync_takes_it_to_the_server(repo, tmp_path):
    remote, laptop = tmp_path / "remote.git", tmp_path / "laptop"
    git(tmp_path, "clone", "-q", "--bare", repo, remote)
    git(tmp_path, "clone", "-q", remote, laptop)
    git(repo, "remote", "add", "origin", remote)
    story = Story(repo)
    story.asks("Land it?")
    share.push(story.repository, story.run)
    list(share.pull(Repository.around(laptop)))
    Story(laptop, "private")

    async with cockpit(laptop, story.run) as user:
        assert user.sees("on devbox, as of")
        await user.presses("a")
        await user.chooses("Approve")
        assert "not pushed yet" in user.line_with("approved gate#1")
        assert user.sees("share push fix-auth") and not user.sees("as of <1m")

    async with cockpit(laptop, story.run, remote="origin") as user:
        await user.waits_for(lambda: user.sees("origin ✓") and not user.sees("not pushed yet"))
        assert "queued" in user.line_with("approved gate#1") and not user.sees("share push")
        user.app.open_run(user.app.repository, "private")
        await user.settles()
    list(share.pull(story.repository))
    assert story.state.gates["gate#1"].state == "approved"
    assert "private" not in git(remote, "for-each-ref")
