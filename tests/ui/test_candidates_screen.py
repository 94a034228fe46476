"""Weighing candidates, and landing one."""

from tests.support.cockpit import cockpit
from tests.support.repos import git


async def test_each_candidate_has_its_case(story):
    async with cockpit(story.repo, "fix-auth") as user:
        await user.presses("c")
        assert all(part in user.line_with("1  claude v2") for part in ("winner", "9.0/10"))
        assert user.sees("claude was reviewed by codex")

        await user.presses("j")
        assert user.sees("! 1 test file deleted")
        await user.presses("]", "]", "]")
        assert user.sees("Hides the bug.") and user.sees("cites tests of codex (passed)")
        await user.presses("]")
        assert user.sees("claude wins") and user.sees("Let the client do it.")
        await user.presses("G", "[")
        assert user.sees("codex asks for changes") and user.sees("a [fresh] token")
        await user.presses("enter")
        assert user.sees("EXPIRY > time.time()")


async def test_a_loser_goes_on_a_branch_and_the_winner_lands(story):
    start = git(story.repo, "rev-parse", "main")
    async with cockpit(story.repo, "fix-auth") as user:
        await user.presses("c", "j", "j", "B")
        assert user.sees("Tests: failed") and user.sees("The verdict did not select it")
        await user.presses("enter")
        assert user.sees("git push -u origin fix-auth")
        assert git(story.repo, "show", "fix-auth:a.txt") == "two"

        await user.presses("g", "L", "enter")
        assert git(story.repo, "rev-parse", "main") == start
        await user.presses("L")
        await user.chooses("Land it")
    assert "time.time()" in (story.repo / "api/session.py").read_text()
    assert [one.overrode_verdict for one in story.state.applied] == [True, False]
