"""Any program as an agent."""

import sys

import pytest

from h5i_tui import Budget, Conductor
from h5i_tui.errors import RunStopped, TurnFailed
from tests.support.agents import Watched
from tests.support.repos import commit, git


async def work(repo, command, task="Do it", **options):
    async with Conductor(repo, "r", **options) as c:
        return await (await c.hire("a", runtime="command", command=command)).work(task)


def sh(script):
    return ["sh", "-c", f"touch new.txt; {script}"]


async def test_it_gets_the_prompt_and_its_facts_and_replies_on_stdout(repo):
    script = 'cat > prompt.txt; echo "$H5I_AGENT does $H5I_TURN"; echo grumble >&2'
    artifact = await work(repo, sh(script), "Fix the naïve parser")

    assert "Fix the naïve parser" in git(repo, "show", f"{artifact.commit_oid}:prompt.txt")
    assert artifact.summary == "a does work"
    assert Watched(repo, "r").log("err") == "grumble"


async def test_a_failing_command_fails_the_turn_with_its_last_words(repo):
    with pytest.raises(TurnFailed, match="status 7: out of ideas"):
        await work(repo, sh("echo half done; echo out of ideas >&2; exit 7"))


async def test_it_need_not_read_a_long_prompt(repo):
    assert (await work(repo, sh("echo done"), "x" * 500_000)).summary == "done"


@pytest.mark.parametrize("isolation", [None, "process", "workspace"])
async def test_a_child_left_in_the_background_does_not_hold_the_turn(repo, isolation):
    assert (await work(repo, sh("sleep 900 & echo done"), isolation=isolation)).summary == "done"


async def test_usage_lines_add_up_and_bad_ones_are_named(repo):
    lines = """
        {"input_tokens": 900, "output_tokens": 80, "cost_usd": 0.01}
        {"input_tokens": -900}
        {"cost_usd": NaN}
        {"output_tokens": 20, "tool_calls": 2}"""
    await work(repo, sh(f"printf '%s' '{lines}' >> $H5I_USAGE"))

    seen = Watched(repo, "r")
    spend = seen.state.spend
    assert (spend.tokens, spend.cost_usd, spend.unpriced_tokens) == (1000, 0.01, 20)
    assert spend.tool_calls == 2
    assert seen.log("error").count("was not counted") == 2


async def test_usage_counts_while_the_command_still_runs(repo):
    script = """echo '{"input_tokens": 2000}' >> $H5I_USAGE; sleep 900"""
    with pytest.raises(RunStopped, match="tokens"):
        await work(repo, sh(script), budget=Budget(tokens=1000))


async def test_a_link_in_place_of_the_usage_file_is_not_followed(repo, tmp_path):
    (tmp_path / "private").write_text("not for agents\n")
    await work(repo, sh(f"ln -sf {tmp_path}/private $H5I_USAGE; sleep 0.1"))

    assert "not for agents" not in Watched(repo, "r").log()


async def test_a_script_outside_the_repository_is_readable_but_not_its_neighbours(repo, tmp_path):
    (tmp_path / "private").write_text("not for agents\n")
    script = tmp_path / "agent.py"
    script.write_text(
        "open('new.txt', 'w')\n"
        f"try: print(open('{tmp_path}/private').read())\nexcept OSError: print('out of reach')"
    )

    assert (await work(repo, [sys.executable, str(script)])).summary == "out of reach"


async def test_a_script_that_misses_a_hidden_neighbour_is_told_the_setting(
    repo, tmp_path, configure
):
    (folder := tmp_path / "agent").mkdir()
    (folder / "helper.py").write_text("open('new.txt', 'w'); print('helped')")
    (folder / "main.py").write_text("import helper")
    command = [sys.executable, str(folder / "main.py")]

    with pytest.raises(TurnFailed, match="No module named") as failed:
        await work(repo, command)
    assert "`readable` under [sandbox]" in failed.value.remedy

    configure(f'[sandbox]\nreadable = ["{folder}"]')
    assert (await work(repo, command)).summary == "helped"


@pytest.mark.parametrize("spelling", ["agent.sh", "{repo}/agent.sh"])
async def test_an_uncommitted_script_runs_without_joining_the_candidate(repo, spelling):
    (repo / "notes.txt").write_text("private\n")
    (repo / "agent.sh").write_text("ls; echo two > a.txt\n")
    artifact = await work(repo, ["sh", spelling.format(repo=repo)])

    assert artifact.summary.split() == ["README.md", "a.txt"]
    assert git(repo, "diff", "--name-only", "HEAD", artifact.commit_oid) == "a.txt"


async def test_a_committed_file_in_the_command_is_the_checkouts_own(repo):
    commit(repo, {"b.txt": "old\n"})
    artifact = await work(repo, ["sed", "-i", "s/old/new/", str(repo / "b.txt")])

    assert git(repo, "show", f"{artifact.commit_oid}:b.txt") == "new"
    assert (repo / "b.txt").read_text() == "old\n"


async def test_settings_hand_on_variables_and_their_values_are_redacted(
    repo, configure, monkeypatch
):
    monkeypatch.setenv("VENDOR_PASS", "dummy-0123456789-abcdefghij")
    configure("""
        [runtimes.mine]
        command = ["sh", "-c", "touch b; echo $STYLE $H5I_MODEL ${#VENDOR_PASS} $VENDOR_PASS"]
        env = { STYLE = "terse" }
        pass_env = ["VENDOR_PASS"]
        model = "small"
    """)
    async with Conductor(repo, "r") as c:
        artifact = await (await c.hire("a", runtime="mine")).work("Do it")

    assert artifact.summary.startswith("terse small 27 ")
    assert "0123456789" not in artifact.summary + Watched(repo, "r").log()
