"""Keys, threads and closing screens that meet at a bad moment."""

import sys
import threading
from dataclasses import replace

from textual import events

from h5i_tui.control import gates
from h5i_tui.control.attention import worth_a_look
from tests.support.cockpit import cockpit
from tests.support.journals import Story, busy_run
from tests.support.terminal import Terminal

CRASHES = """
import os, sys
from h5i_tui.ui.app import Cockpit, open_cockpit

def crash(self):
    key = os.environ["SOME_KEY"]
    raise RuntimeError("a bug")

Cockpit.action_keys = crash
open_cockpit(None)
"""


async def test_news_for_a_screen_that_is_closing_is_dropped(story):
    async with cockpit(story.repo) as user:
        await user.presses("enter")
        closing, feed = user.app.screen, user.app.screen.feed
        user.app.pop_screen()
        await closing.remove_children()  # The moment at which it is still attached, but empty.
        feed._take(replace(feed.moment, state=story.state.copy()), 0, threading.Event())
        await user.settles()
        assert user.sees("1 needs you")


async def test_a_key_for_a_screen_that_is_opening_waits_for_it(story):
    async with cockpit(story.repo, size=(80, 24)) as user:
        key = events.Key("5", "5")
        key._set_forwarded()  # It has been to the screen below, and is on its way back.
        user.app.post_message(key)
        user.app.open_run(story.repository, "fix-auth")
        await user.settles()
        assert user.sees("By agent")


async def test_a_key_for_a_log_tab_that_is_still_being_read_does_no_harm(repo):
    story = Story(repo)
    story.logs("score", "Only the score has spoken.")
    async with cockpit(repo, story.run) as user:
        await user.presses("2")
        logs = user.app.focused
        logs.open_tab("verify")
        logs.action_move(-1)
        await user.waits_for("Nothing from verify yet")


async def test_a_held_enter_closes_only_its_own_dialog(repo):
    story = Story(repo)
    story.hires("a")
    async with cockpit(repo, story.run) as user:
        await user.presses("m")
        await user.types("Once")
        field = user.app.focused
        for _ in range(3):
            await field.action_submit()
        await user.settles()
        assert user.sees("1 Journal")
    assert [one.text for one in story.state.commands] == ["Once"]


async def test_words_that_arrive_with_the_key_that_opens_a_prompt_are_kept(repo):
    async with cockpit(repo, busy_run(repo).run) as user:
        await user.types("/work/claude")
        await user.presses("enter")
        assert "▌" in user.line_with("work/claude#1")


async def test_landing_is_not_offered_before_the_diff_has_been_looked_through(story, monkeypatch):
    may_finish = threading.Event()

    def slow(*arguments):
        may_finish.wait()
        return worth_a_look(*arguments)

    async with cockpit(story.repo, "fix-auth") as user:
        await user.presses("c")
        monkeypatch.setattr("h5i_tui.control.attention.worth_a_look", slow)
        user.sends("j", "L")
        await user.waits_for("Looking through the diff")
        assert not user.sees("Land it")
        may_finish.set()
        await user.waits_for("Land it")
        assert "│ ! 1 test file deleted " in user.screen.partition("Land codex")[2]


async def test_a_full_disk_is_an_error_and_not_the_end_of_the_cockpit(story, monkeypatch):
    def fail(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(gates, "answer", fail)
    async with cockpit(story.repo, "fix-auth") as user:
        await user.presses("a")
        await user.chooses("Approve")
        assert user.sees("No space left") and user.sees("Your answer")


def test_a_crash_report_holds_no_variables(monkeypatch):
    monkeypatch.setenv("SOME_KEY", "sk-secret")
    with Terminal([sys.executable, "-c", CRASHES]) as terminal:
        terminal.until("No runs yet")
        terminal.send("?")
        terminal.until("RuntimeError: ")
    assert b"sk-secret" not in terminal.output
