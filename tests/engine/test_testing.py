import itertools

import pytest

from h5i_tui import Conductor, Diverged, patterns
from h5i_tui.testing import Decision, make_repository, rehearse


def coder(turn):
    if turn.kind == "review":
        return "APPROVE"
    turn.write("answer.txt", "42\n" * len(turn.agent))
    return "Wrote the answer."


async def test_a_score_is_rehearsed_with_a_resume_after_every_step(tmp_path):
    repo = make_repository(tmp_path / "repo", {"answer.txt": "?\n"})

    async def score():
        async with Conductor(repo, "r") as c:
            team = [await c.hire(name, runtime=name) for name in ("claude", "codex")]
            outcome = await patterns.ensemble(
                c, "Answer", team, verify=["grep", "42", "answer.txt"]
            )
            answer = await c.gate("Land it?")
            [winner] = [
                one for one in outcome.artifacts if one.id == outcome.verdict.selected_submission
            ]
            await c.apply(winner)
            return winner.owner_agent, answer.body

    rehearsal = await rehearse(
        score,
        agents=coder,
        gates=lambda question: Decision(True, note="Fine"),
        resume_after_every_step=True,
    )
    assert rehearsal.result == ("codex", "Fine")
    assert sorted(turn.kind for turn in rehearsal.turns) == ["review", "review", "work", "work"]
    assert len(set(rehearsal.steps)) == len(rehearsal.steps) >= rehearsal.resumes >= 9
    assert (repo / "answer.txt").read_text() == "42\n" * 5


async def test_a_rehearsal_shows_up_a_choice_made_outside_of_a_step(repo):
    counter = itertools.count()

    async def score():
        async with Conductor(repo, "r") as c:
            await (await c.hire("a")).ask(f"Is {next(counter)} even?")

    with pytest.raises(Diverged, match="ask/a#1"):
        await rehearse(score, agents={"a": lambda turn: True}, resume_after_every_step=True)
