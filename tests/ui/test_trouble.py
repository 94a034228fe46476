"""What the Run screen says when a run is not simply running."""

from h5i_tui.model import events
from tests.support.cockpit import cockpit
from tests.support.journals import Story, busy_run

PHONE = (40, 14)


async def test_a_lost_workers_clocks_stand_still_when_a_person_writes_later(repo):
    story = Story(repo)
    story.hires("a")
    story.starts("work/a#1", "work", "a", "Work.")
    story.spends("work/a#1", "a", 90, cost_usd=0.5)
    story.dies()
    story.add(events.MessageSent(by="tester", agent="a", text="Hello?"), after=1200)
    async with cockpit(repo, story.run) as user:
        assert "1m30" in user.line_with("work/a#1") and user.sees(" 1m / 2h")
        assert not user.sees("Nothing is waiting")
        await user.presses("R")
        assert user.sees(" 1m / 2h")


async def test_damage_is_named_beside_the_state_and_the_rest_is_shown(repo):
    story = busy_run(repo)
    story.add(events.StepFinished(key="never-started#1"))
    story.dies()
    async with cockpit(repo, story.run, size=(80, 24)) as user:
        assert user.sees("journal is unreadable") and user.sees("The worker died")
        assert user.sees("Land the merged") and user.sees("work/mira#2")
        await user.presses("o")
        assert user.sees("unknown step")


async def test_an_overruled_rejection_and_a_parted_history_are_told(repo):
    story = Story(repo)
    story.asks("Land it?")
    first = story.add(events.GateAnswered(by="here", key="gate#1", approved=True))
    story.add(events.CommandTaken(command=first.id))
    story.finishes("gate#1", {"sender": "here", "approved": True, "answer_id": first.id})
    story.add(events.GateAnswered(by="there", key="gate#1", approved=False))
    story.add(events.HistoryForked(of_writer="laptop", first=1, last=2, fork="fix-auth-laptop"))
    async with cockpit(repo, story.run) as user:
        assert user.sees("there rejected gate#1 too late: it was approved by here")
        await user.presses("o")
        assert user.sees("in the run fix-auth-laptop")


async def test_a_scores_note_stands_where_it_was_made_and_opens_in_full(repo):
    story = Story(repo)
    story.starts("one#1")
    story.add(events.Noted(text="Going on without [b]: " + "because " * 30 + "it crashed"), after=1)
    story.starts("two#1", after=1)
    async with cockpit(repo, story.run, size=PHONE) as user:
        screen = user.screen
        assert screen.index("one#1") < screen.index("Going on without [b]") < screen.index("two#1")
        await user.presses("k", "enter")
        assert user.sees("crashed")


async def test_a_long_answer_leaves_a_phone_its_panes_and_can_be_read_and_copied(repo):
    story = Story(repo)
    story.starts("ask/a#1")
    answer = "\n".join(f"Finding {number}." for number in range(60))
    story.add(events.Published(name="output", value=answer))
    story.add(events.WorkerEnded(outcome="finished"))
    async with cockpit(repo, story.run, size=PHONE) as user:
        assert user.sees("ask/a#1")
        await user.clicks("o read")
        await user.presses("G")
        assert user.sees("Finding 59.")
        await user.presses("y")
        assert answer in user.app.clipboard


async def test_a_permission_is_allowed_or_denied_and_lapses_with_its_turn(repo):
    story = Story(repo)
    for key in ("permission#1", "permission#2"):
        story.starts(key, "gate")
        question = f"May a do this?\n\nrm -r build/{key}"
        story.add(events.GateOpened(key=key, question=question, permission=True))
    async with cockpit(repo, story.run, size=PHONE) as user:
        await user.presses("a", "enter")
        assert user.sees("rm -r build/permission#1") and not user.sees("Approve")
        await user.chooses("Deny")
        await user.presses("a")
        assert user.sees("Allow")
        story.fails("permission#2", "Its turn ended.")
        await user.waits_for("withdrawn")
        assert not user.sees("Allow")
    assert [gate.state for gate in story.state.gates.values()] == ["rejected", "withdrawn"]


async def test_a_warning_from_the_start_of_the_run_is_on_the_first_screen(repo):
    async with cockpit(repo, Story(repo).run, warnings=["Agents will not see [a].txt"]) as user:
        await user.waits_for("Agents will not see [a].txt")
