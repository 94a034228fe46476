import pytest

from h5i_tui import AskParseError, patterns
from h5i_tui.control import standings
from tests.support.teams import (
    FIX,
    VERIFY,
    WRONG,
    agent,
    candidates_in,
    conduct,
    notes_of,
    prompts_of,
    scoring,
    state_of,
)

AUTHORS = {"al": agent(work=FIX), "bo": agent(work=WRONG)}


async def panel(c, al, bo, *judges):
    await patterns.arena(c, "Fix it", [al, bo], verify=VERIFY)
    return await patterns.judge_panel(c, "Prefer what is right", judges)


def inventing(turn):
    first, _ = candidates_in(turn.prompt)
    return {"ballots": [{"artifact_id": first, "score": 11, "cited_ids": ["ver-made-up"]}]}


async def test_judges_see_diffs_and_test_output_and_their_ballots_are_on_show(project):
    judges = {"j1": agent(ask=scoring(al=9, bo=2)), "j2": agent(ask=scoring(al=6, bo=7))}

    done = await conduct(project, panel, AUTHORS | judges)

    [prompt] = prompts_of(done, "j2", "ask")
    assert all(text in prompt for text in ("Prefer what is right", "-41\n+42", "+43", "found 43"))
    verdict, state = done.result.verdict, state_of(project)
    assert state.submissions[verdict.selected_submission].owner_agent == "al"
    assert (verdict.method, verdict.can_auto_apply) == ("panel:mean-score(2 judges)", False)
    assert [(one.judge, one.score) for one in standings.ballots(state)] == [
        ("j1", 9), ("j1", 2), ("j2", 6), ("j2", 7),
    ]  # fmt: skip
    assert {one.agent for one in state.influences} == {"j1", "j2"}


async def test_a_bad_card_is_sent_back_with_every_offence_named(project):
    done = await conduct(
        project, panel, AUTHORS | {"judge": agent(ask=[inventing, scoring(al=9, bo=2)])}
    )

    first, second = prompts_of(done, "judge", "ask")
    assert f"the candidate {candidates_in(first)[1]} was skipped" in second
    assert "the score 11" in second and "unknown id 'ver-made-up'" in second
    assert [ballot.score for ballot in done.result.ballots[0][1]] == [9, 2]


async def test_the_panel_goes_on_without_a_judge_who_never_gets_it_right(project):
    judges = {"j1": agent(ask=inventing), "j2": agent(ask=scoring(al=9, bo=2))}

    done = await conduct(project, panel, AUTHORS | judges)

    assert len(prompts_of(done, "j1", "ask")) == 3
    assert [judge for judge, _ in done.result.ballots] == ["j2"]
    assert notes_of(project)[0].startswith("Going on without j1")


async def test_with_no_valid_card_the_panel_gives_no_verdict(project):
    judges = {"j1": agent(ask=inventing), "j2": agent(ask="I like both.")}

    with pytest.raises(AskParseError, match="ver-made-up"):
        await conduct(project, panel, AUTHORS | judges)

    assert state_of(project).verdict.decided_by != "judge-panel"


def debate(c, pro, con, chair):
    return patterns.debate(c, "Tabs?", [pro, con], moderator=chair, rounds=2)


async def test_each_side_hears_the_other_and_the_winner_must_be_a_side(project):
    agents = {
        "pro": agent(ask=['"Tabs scale."', "They still do."]),
        "con": agent(ask=['["Spaces", "align"]']),
        "chair": agent(ask=[{"winner": "both"}, {"winner": "Con", "rationale": "Clearer."}]),
    }

    done = await conduct(project, debate, agents, resume_after_every_step=True)

    listed = ("con", '["Spaces", "align"]')
    assert done.result.transcript == [
        ("pro", "Tabs scale."), listed, ("pro", "They still do."), listed,
    ]  # fmt: skip
    assert "- pro: Tabs scale." in prompts_of(done, "con", "ask")[0]
    assert "'both' is not one of the sides: pro, con" in prompts_of(done, "chair", "ask")[1]
    assert done.result.conclusion == patterns.DebateConclusion("con", "Clearer.")
    [shown] = standings.debates(state_of(project))
    assert (shown.winner, shown.moderator, len(shown.transcript)) == ("con", "chair", 4)
