"""What the Run screen's keys write to the journal, and when they write nothing."""

import pytest

from h5i_tui.control.runs import open_run
from h5i_tui.model import events
from h5i_tui.model.amounts import parse_amount
from h5i_tui.sandbox.hosts import remembered_hosts
from tests.support.cockpit import cockpit
from tests.support.journals import Story, busy_run
from tests.support.repos import git


async def test_a_message_is_queued_then_delivered_and_one_to_a_dead_run_is_not(repo):
    story = busy_run(repo)
    async with cockpit(repo, story.run) as user:
        for text in ("keep the flag", "and the docs"):
            await user.presses("m")
            await user.chooses("mira")
            await user.types(text)
            await user.presses("enter")
            assert "queued" in user.line_with(text)
        story.add(events.CommandTaken(command=story.state.commands[0].id))
        story.dies()
        await user.waits_for("worker lost")
        assert " delivered" in user.line_with("keep the flag")
        assert "undelivered" in user.line_with("and the docs")


async def test_a_small_screen_says_that_a_message_or_an_amendment_is_on_its_way(repo):
    story = Story(repo)
    story.hires("mira")
    async with cockpit(repo, story.run, size=(80, 24)) as user:
        await user.presses("m", "x", "enter")
        assert user.sees("Queued for mira")
        await user.presses("A", "x", "enter")
        assert user.sees("The task is amended")


async def test_a_gate_that_opens_during_typing_takes_no_key(repo):
    story = Story(repo)
    story.hires("a")
    async with cockpit(repo, story.run) as user:
        await user.presses("m")
        story.asks("Land it?")
        await user.waits_for("Land it?")
        await user.pastes("yes a A\nand more")
        await user.presses("enter")
    assert [one.text for one in story.state.commands] == ["yes a A and more"]
    assert story.state.open_gates()


async def test_pause_budget_host_and_amendment_are_recorded(repo):
    story = busy_run(repo)
    async with cockpit(repo, story.run) as user:
        await user.presses("p")
        assert user.sees("paused")
        await user.presses("p", "b")
        await user.types("-5")
        await user.presses("enter")
        assert user.sees("'-5' is no limit on cost")
        await user.presses("home", "delete", "2", "enter")
        assert user.sees("$5.58 / $25")
        await user.presses("H")
        await user.chooses("for this run")
        assert not user.sees("refused to mira")
        await user.presses("A")
        await user.types("Also log it")
        await user.presses("enter")
    kinds = [command.kind for command in story.state.commands]
    assert kinds == ["pause.set", "pause.set", "budget.set", "host.allowed", "task.amended"]


async def test_cancel_names_the_turn_and_enter_alone_declines(repo):
    story = busy_run(repo)
    async with cockpit(repo, story.run) as user:
        await user.presses("ctrl+d", "enter")
        assert story.state.commands == []
        await user.presses("ctrl+d", "down")
        user.sends("enter")
        await user.waits_for(lambda: story.state.commands)
        story.fails("work/mira#2", "It was cancelled.")
        await user.waits_for("1 failed")
    assert [command.key for command in story.state.commands] == ["work/mira#2"]


async def test_a_host_allowed_for_the_repository_is_kept_for_later_runs(repo):
    story = busy_run(repo)
    async with cockpit(repo, story.run) as user:
        await user.clicks("example.org:443 refused", times=2)
        await user.chooses("for this repository")
    assert "example.org:443" in remembered_hosts(repo)


async def test_the_mouse_reaches_tabs_steps_keys_and_the_scrubber(repo):
    story = busy_run(repo)
    async with cockpit(repo, story.run) as user:
        await user.clicks("verify  score")
        assert user.sees("FAILED") and not user.sees("pytest tests/cli")
        await user.clicks("work/claude#1", times=2)
        assert user.sees("Make expired tokens")
        await user.clicks("esc back")
        await user.clicks("R replay")
        await user.clicks("━" * 100)
        assert user.sees(f" 1/{story.state.length}")


async def test_readonly_changes_nothing(repo):
    story = busy_run(repo)
    before = git(repo, "for-each-ref"), story.state.length
    async with cockpit(repo, story.run, readonly=True) as user:
        await user.presses(*"mAprbHV!F", "ctrl+d", "4", "G", "enter")
        assert user.sees("read-only") and len(user.app.screen_stack) == 2
    assert (git(repo, "for-each-ref"), story.state.length) == before


async def test_replay_shows_at_each_event_what_the_live_screen_showed(repo, monkeypatch):
    story = Story(repo)
    monkeypatch.setattr("h5i_tui.ui.feed.wall_clock", lambda: story.at)
    story.hires("a")
    happenings = [
        lambda: story.starts("work/a#1", "work", "a", "Work.", after=1),
        lambda: story.spends("work/a#1", "a", 30, cost_usd=0.5),
        lambda: story.submits("work/a#1", "a", {"a.txt": "two\n"}, after=30),
        lambda: story.asks("Land it?"),
    ]

    def panes():
        return user.screen.splitlines()[1:8]

    async with cockpit(repo, story.run) as user:
        live = {}
        for number, happen in enumerate(happenings):
            story.logs("a", f"remark {number}", after=1)
            happen()
            await user.settles()
            live[story.state.length] = panes(), user.screen.count("remark")
        await user.presses("R")
        for length in range(story.state.length, min(live) - 1, -1):
            if length in live:
                assert (panes(), user.screen.count("remark")) == live[length]
            await user.presses(",")
        await user.presses("p")
        assert user.sees("A replay changes nothing") and story.state.commands == []


async def test_a_fork_from_a_replay_keeps_only_what_had_finished(repo):
    story = Story(repo)
    for key in ("one#1", "two#1"):
        story.starts(key)
        story.finishes(key, 1, after=1)
    async with cockpit(repo, story.run, replay=True) as user:
        await user.presses(",", ",", "F", "enter")
        await user.waits_for("reused")
        assert user.sees("fix-auth-fork")
    with open_run(story.repository, "fix-auth-fork") as fork:
        assert list(fork.state.steps) == ["one#1"]


@pytest.mark.parametrize(
    ("measure", "typed", "limit"),
    [
        ("tokens", "1.5M", 1_500_000),
        ("tokens", "2,000", 2000),
        ("seconds", "90m", 5400),
        ("seconds", "90", None),
        ("cost_usd", "$12.50", 12.5),
        ("cost_usd", "12,50", None),
    ],
)
def test_limits_are_read_as_people_type_them(measure, typed, limit):
    assert parse_amount(measure, typed) == limit
