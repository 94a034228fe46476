"""What the Run screen tells somebody who only looks."""

import re

from h5i_tui.model import events
from tests.support.cockpit import cockpit
from tests.support.journals import Story, busy_run

HOSTILE = "[/bold] [b \x1b[2J\x1b]52;c;QQ==\x07 a\rb \0"


async def test_one_look_tells_what_waits_what_agents_do_and_the_cost(repo):
    story = busy_run(repo)
    async with cockpit(repo, story.run) as user:
        assert user.sees("Land the merged API change on main?")
        assert user.sees("pytest -q passed on this tree")
        assert user.sees("! quiet") and user.sees("● working") and user.sees("○ idle")
        assert user.sees("$5.58 / $10")
        assert "exit 1" in user.line_with("verify/codex#1")
        assert user.sees("6 steps reused")
        assert user.sees("git 11 → resolve 1 → agent 1")


async def test_a_dead_worker_unknown_cost_and_no_sandbox_are_said_plainly(repo):
    story = Story(repo)
    story.hires("a", isolation="workspace", scripted=True)
    story.starts("work/a#1", "work", "a", "Work.")
    story.spends("work/a#1", "a", input_tokens=900)
    async with cockpit(repo, story.run) as user:
        assert user.sees("● running") and user.sees("unconfined, scripted")
        assert user.sees("? / $10") and not user.sees("$0.00")
        story.dies()
        await user.waits_for("worker lost")
        assert not user.sees("running") and not user.sees("working")


async def test_a_step_leads_to_its_output_and_its_prompt(repo):
    story = busy_run(repo)
    story.logs("mira", "\n".join(["later"] * 200), after=1)
    async with cockpit(repo, story.run) as user:
        assert not user.sees("FAILED tests/test_login.py")
        await user.presses("e")
        assert user.sees("FAILED tests/test_login.py")
        await user.presses("k", "enter")
        assert user.sees("Make expired tokens log the user out.") and user.sees("$1.41")
        await user.presses("d")
        await user.waits_for("import session")


async def test_a_merged_file_shows_its_conflict(repo):
    async with cockpit(repo, busy_run(repo).run) as user:
        await user.presses("3", "enter")
        assert user.sees("<<<<<<< ours") and user.sees("api/session.py")


async def test_a_log_scrolled_up_stays_put_and_can_be_searched(repo):
    story = Story(repo)
    story.hires("a")
    story.logs("a", "\n".join(f"line {number}." for number in range(5000)))
    async with cockpit(repo, story.run, size=(80, 24)) as user:
        await user.presses("2", "pageup", "pageup")
        before = re.findall(r"line \d+\.", user.screen)
        story.logs("score", "x" * (1 << 20) + "\nnewest")
        await user.waits_for("5,002 lines")
        assert re.findall(r"line \d+\.", user.screen) == before != []
        await user.presses("/")
        await user.types("LINE 77.")
        await user.presses("enter")
        assert "▌" in user.line_with("line 77.")
        await user.presses("G")
        assert user.sees("newest") and user.sees("characters in all")
        await user.presses("]")
        assert user.sees("line 4999.") and not user.sees("newest")


async def test_markup_and_escapes_show_as_text_in_every_pane(repo):
    story = Story(repo)
    story.hires("a")
    story.starts("[/bold]#1", "work", "a", HOSTILE)
    story.fails("[/bold]#1", HOSTILE)
    story.logs("a", HOSTILE.encode() + b"\xff \x1b[3")
    story.asks(HOSTILE)
    async with cockpit(repo, story.run, size=(160, 40)) as user:
        assert user.screen.count("[/bold] [b ␛]52;c;QQ==␇ a␍b ␀") == 3
        for keys in (["k", "enter"], ["escape", "r"], ["escape", "y"]):
            await user.presses(*keys)
            assert user.sees("[/bold]#1")
            assert not re.search("[\0\x07\r\x1b]", user.screen)


async def test_a_resize_keeps_the_selection_and_the_draft(repo):
    async with cockpit(repo, busy_run(repo).run) as user:
        await user.presses("g", "j", "j", "j", "m")
        await user.types("keep the flag")
        await user.resizes(40, 14)
        assert user.sees("Message to claude") and user.sees("keep the flag")
        await user.presses("escape")
        assert "▌" in user.line_with("work/claude#1")
        assert user.sees("4!") and user.sees("$5.58 / $10") and user.sees("a review")


async def test_a_window_dragged_down_to_nothing_and_back_does_no_harm(story):
    async with cockpit(story.repo, story.run) as user:
        for key, words in (("a", "Your answer"), ("m", "Comment without deciding")):
            await user.presses(key)
            for size in ((4, 3), (3, 2), (120, 36)):
                await user.resizes(*size)
            assert user.sees(words)


async def test_of_twenty_agents_the_quiet_one_is_in_sight(repo):
    story = Story(repo)
    for number in range(20):
        story.hires(f"agent{number}")
        story.starts(f"work/{number}#1", "work", f"agent{number}", "Work.")
    story.add(events.TurnChanged(key="work/17#1", activity="quiet"))
    async with cockpit(repo, story.run, size=(80, 24)) as user:
        assert "quiet" in user.line_with("agent17 ")
        assert user.sees("20 agents · 19 working · 1 quiet")


async def test_ascii_mode_draws_nothing_else(repo, monkeypatch):
    monkeypatch.setenv("H5I_ASCII", "1")
    async with cockpit(repo, busy_run(repo).run) as user:
        assert user.sees("Land the merged API change") and user.screen.isascii()


async def test_help_and_palette_offer_the_same_actions(repo):
    async with cockpit(repo, busy_run(repo).run) as user:
        await user.presses("?")
        assert user.sees("b  Change the budget")
        await user.presses("escape", "ctrl+p")
        await user.types("no such")
        await user.presses("pageup", "down", "enter")
        assert user.sees("No action has that name")
        await user.presses("ctrl+u")
        await user.types("budget change")
        assert user.sees("b  Change the budget") and not user.sees("Message an agent")
        await user.presses("enter")
        await user.waits_for("Change the budget ─")


async def test_the_limit_that_runs_out_first_says_when(repo, monkeypatch):
    story = Story(repo)
    monkeypatch.setattr("h5i_tui.ui.feed.wall_clock", lambda: story.at)
    story.starts("work/a#1", "work", "a", "Work.")
    for _ in range(4):
        story.spends("work/a#1", "a", 60, cost_usd=0.75)
    async with cockpit(repo, story.run) as user:
        assert "+$0.75/min   ~9m left" in user.line_with("$3.00 / $10")
        assert user.screen.count(" left") == 1


async def test_a_conflict_is_unresolved_only_once_its_merge_has_ended(repo):
    story = Story(repo)
    story.starts("merge#1", "merge")
    story.add(events.MergeFileSettled(key="merge#1", path="a.py", rung="unresolved"))
    async with cockpit(repo, story.run) as user:
        assert "● open" in user.line_with("a.py") and not user.sees("unresolved")
        story.fails("merge#1", "Conflicts remain.")
        await user.waits_for("resolve ✗  unresolved")


async def test_time_in_an_agents_queue_is_not_shown_as_work(repo):
    story = Story(repo)
    story.starts("review/a#1", "review", "a", "Review.")
    story.starts("review/a#2", "review", "a")
    story.finishes("review/a#1", {"reviewer": "a", "target": "b", "body": "OK"}, after=40)
    story.add(events.TurnBegan(key="review/a#2", agent="a", prompt="Review."))
    story.finishes("review/a#2", {"reviewer": "a", "target": "c", "body": "OK"}, after=20)
    async with cockpit(repo, story.run, size=(80, 24)) as user:
        assert re.search(r" 20s .* ·{20,}▆{10,}", user.line_with("review/a#2"))


async def test_the_agents_pane_names_each_ones_step_or_why_it_failed(repo):
    story = Story(repo)
    for name in ("a", "b"):
        story.hires(name)
        story.starts(f"work/{name}#1", "work", name, "Work.")
    story.fails("work/b#1", "API overloaded")
    async with cockpit(repo, story.run, size=(80, 24)) as user:
        assert "work/a#1" in user.line_with("● working")
        assert "API overloaded" in user.line_with("✗ failed")


async def test_enter_on_the_approvals_opens_a_gate_that_came_after_a_refusal(repo):
    story = Story(repo)
    story.starts("work/a#1", "work", "a")
    story.add(events.HostRefused(key="work/a#1", agent="a", host="example.org:443"))
    async with cockpit(repo, story.run) as user:
        story.asks("Land it?")
        await user.waits_for("Land it?")
        await user.presses("4", "enter")
        assert user.sees("Your answer")


async def test_a_replay_plays_to_its_end_and_stops(repo):
    story = Story(repo)
    story.starts("one#1")
    async with cockpit(repo, story.run, replay=True) as user:
        await user.presses(",", "space")
        await user.waits_for(lambda: user.sees("3/3") and user.sees("space play"))
