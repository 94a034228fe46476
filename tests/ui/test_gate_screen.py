"""Reading a gate and answering it."""

from h5i_tui.control import gates
from h5i_tui.model import events
from tests.support.cockpit import cockpit
from tests.support.contest import submits
from tests.support.journals import Story


def answer_of(story, key="gate#1"):
    return story.state.gates[key].answer


async def test_a_newcomer_reads_the_evidence_and_approves(story):
    tree = story.state.selection().tree_oid
    async with cockpit(story.repo, "fix-auth") as user:
        await user.presses("a")
        assert user.sees(f"tree {tree[:10]} on main")
        assert user.sees("passed on this tree · pytest -q")
        assert user.sees("! 1 CI file changed") and user.sees("$4.80 so far")
        assert "+" in user.line_with("EXPIRY > time.time()")
        await user.presses("t")
        assert user.sees("2 passed in 0.1s")

        await user.presses("escape")
        await user.chooses("Approve")

        assert user.sees("Approved gate#1")
    assert (answer_of(story).approved, answer_of(story).tree) == (True, tree)


async def test_a_later_gate_names_the_branch_that_the_job_now_lands_on_and_what_is_there(story):
    story.add(events.WorkerStarted(host="devbox", pid=1, recipe={"job": {"task": "Fix it"}}))
    gates.answer(story.repository, story.run, approved=True, branch="fix/auth")
    story.starts("apply#1", "apply")
    landed = {"submission_id": story.state.selection().id, "target_commit_oid": "f00d" * 10}
    story.finishes("apply#1", landed | {"source_commit_oid": "", "branch": "fix/auth"})
    story.starts("revise/claude#2", "revise", "claude")
    story.asks("More?", submits(story, "revise/claude#2", "claude", {"a.txt": "2\n"}), "gate#2")
    async with cockpit(story.repo, story.run) as user:
        await user.presses("a")
        assert "on fix/auth" in user.line_with("lands  ")
        assert "from the run's start" in user.line_with("f00df00df0")


async def test_a_gate_says_that_the_author_never_got_a_message(story):
    said = {"by": "ann", "agent": "claude"}
    story.add(events.CommandTaken(command=story.add(events.MessageSent(**said, text="Read")).id))
    story.add(events.MessageSent(**said, text="Keep the flag"))
    story.add(events.MessageSent(by="ann", agent="mira", text="Not yours"))
    async with cockpit(story.repo, story.run) as user:
        await user.presses("a")
        assert "Keep the flag" in user.line_with("! claude has not been told")
        assert user.screen.count("has not been told") == 1


async def test_no_stray_key_paste_click_or_held_enter_answers(story):
    async with cockpit(story.repo, "fix-auth") as user:
        for _ in ("before the gate is on screen", "and once it is"):
            await user.types("ajus")
            await user.presses("enter", "a")
        await user.presses("down")
        await user.pastes("yes a A\n")
        await user.presses("enter", "enter", "enter", "escape", "a")
        await user.pilot.click("AnswerMenu", offset=(4, 2))
        await user.settles()
        assert user.app.focused.highlighted == 1
        await user.presses("escape")
    assert story.state.gates["gate#1"].state == "open"


async def test_comments_on_lines_outlive_the_cockpit_and_go_into_the_note(story, home):
    async with cockpit(story.repo, "fix-auth") as user:
        await user.presses("a", "d", "slash")
        await user.types("time.time")
        await user.presses("enter", "c")
        await user.types("Use [monotonic]")
        await user.presses("enter")

    async with cockpit(story.repo, "fix-auth") as user:
        await user.presses("a")
        assert user.sees("┃ Use [monotonic]") and user.sees("Reject with 1 comment")

        await user.chooses("Reject with a note")
        await user.pastes("OK, but do not merge\rNot yet")
        await user.presses("enter")

    assert not answer_of(story).approved and not list(home.rglob("drafts/*"))
    assert answer_of(story).note == (
        "OK, but do not merge\nNot yet\n\napi/session.py:10\n"
        "> return token.issued + EXPIRY > time.time()\nUse [monotonic]"
    )


async def test_a_comment_decides_nothing_and_an_approval_takes_a_branch_and_a_message(story):
    async with cockpit(story.repo, "fix-auth") as user:
        await user.presses("a", "m")
        await user.types("Looks fine")
        await user.presses("enter")
        assert user.sees("tester: Looks fine") and answer_of(story) is None

        await user.presses("e")
        await user.types("!")
        await user.presses("enter")
        await user.chooses("Approve to a branch")
        await user.presses("enter")
        assert user.sees("o shows how")

    answer = answer_of(story)
    assert (answer.approved, answer.branch) == (True, "fix-auth")
    assert answer.message.startswith("Make expired tokens") and answer.message.endswith("!")


async def test_the_answer_goes_to_the_gate_on_screen_and_a_choice_is_offered(story):
    story.starts("gate#2", "gate")
    story.add(events.GateOpened(key="gate#2", question="Which?", choices=("[b]lue", "green")))
    async with cockpit(story.repo, "fix-auth") as user:
        await user.presses("a")
        await user.chooses("gate#2")
        await user.presses("down")
        gates.answer(story.repository, "fix-auth", "gate#1", approved=False)
        await user.settles()
        await user.presses("enter")
    assert answer_of(story, "gate#2").choice == "[b]lue"
    assert len(story.state.gates["gate#1"].answers) == 1


async def test_an_answer_about_a_tree_that_changed_meanwhile_is_refused(story):
    other = story.state.submissions["sub-codex-2"]
    async with cockpit(story.repo, "fix-auth") as user:
        await user.presses("a")
        await user.chooses("Approve to a branch")
        about = {"artifact": other.id, "tree": other.tree_oid}
        story.add(events.GateOpened(key="gate#1", question="Land the fix on main?", **about))
        await user.presses("enter")
        assert user.sees("This gate has changed") and answer_of(story) is None

        await user.chooses("Show the gate as it is now")
        assert user.sees("1 test file deleted")


async def test_an_answer_from_elsewhere_closes_the_menu_and_a_later_one_is_too_late(story):
    about = {"key": "gate#1", "tree": story.state.selection().tree_oid}
    async with cockpit(story.repo, "fix-auth") as user:
        await user.presses("a", "down")
        story.add(events.GateAnswered(by="first", approved=False, note="No.", **about))
        story.add(events.GateAnswered(by="second", approved=True, **about))
        await user.settles()
        assert user.sees("first rejected gate#1 · queued")
        assert user.sees("second approved gate#1 (too late)")
        assert not user.sees("Approve")


async def test_a_read_only_cockpit_offers_no_answer(story):
    length = story.state.length
    async with cockpit(story.repo, "fix-auth", readonly=True) as user:
        await user.presses("a", "m")
        assert user.sees("read-only here") and not user.sees("Approve")
    assert story.state.length == length


async def test_a_phone_reaches_the_end_of_a_long_question_and_of_a_long_line(repo):
    story = Story(repo)
    story.starts("work/a#1", "work", "a")
    files = {"[/bold].py": f"x = '{'wide ' * 8}END' # \u202e \x1b[2J\n"}
    question = "\n".join(f"Point {number} of the plan" for number in range(1, 501))
    story.asks(question, submits(story, "work/a#1", "a", files))
    async with cockpit(repo, "fix-auth", size=(40, 14)) as user:
        await user.presses("a")
        assert user.sees("Approve") and user.sees("more")
        await user.presses("tab", "G")
        assert user.sees("Point 500 of")

        await user.presses("d")
        assert user.sees("[/bold].py") and user.sees("END") and user.sees("U+202E")
        await user.resizes(120, 36)
        assert user.sees("␛[2J") and user.sees("! hidden characters")
