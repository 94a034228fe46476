import pytest

from h5i_tui import NotIndependent, Review, TurnFailed, patterns
from tests.support.teams import (
    FIX,
    VERIFY,
    WRONG,
    agent,
    conduct,
    crash,
    notes_of,
    prompts_of,
    state_of,
    turns_of,
)

LONG_FIX = {"answer.txt": "42\n", "notes.txt": "Why it is 42.\n"}


def ensemble(**options):
    return lambda c, *team: patterns.ensemble(c, "Fix it", team, verify=VERIFY, **options)


def arena(c, *team):
    return patterns.arena(c, "Fix it", team, verify=VERIFY)


def winner(outcome):
    selected = outcome.verdict.selected_submission
    return next((one.owner_agent for one in outcome.artifacts if one.id == selected), None)


async def test_an_ensemble_revises_what_was_rejected_and_tests_the_revision(project):
    agents = {
        "bo": agent(work=LONG_FIX, review=["It is 42, not 43.", "APPROVE"]),
        "al": agent(work=WRONG, revise=FIX),
    }

    done = await conduct(project, ensemble(rounds=5), agents, resume_after_every_step=True)

    al, bo = done.result.artifacts
    assert (winner(done.result), done.result.rounds_run) == ("al", 2)
    assert "[bo]\nIt is 42, not 43." in prompts_of(done, "al", "revise")[0]
    assert not prompts_of(done, "bo", "revise")
    assert {one.submission_id for one in state_of(project).verifications.values()} == {al.id, bo.id}
    assert bo.independent and not al.independent
    assert bo.id in al.influence_artifact_ids


async def test_an_arena_shows_nobody_a_rivals_work_and_picks_the_smallest_green_diff(project):
    agents = {"al": agent(work=LONG_FIX), "bo": agent(work=FIX), "cy": agent(work=WRONG)}

    done = await conduct(project, arena, agents)

    assert winner(done.result) == "bo"
    assert [row.last_result for row in done.result.rows] == ["passed", "passed", "failed"]
    assert all(one.independent for one in done.result.artifacts)
    assert not state_of(project).influences


async def test_no_green_candidate_means_no_winner_and_each_reason(project):
    done = await conduct(project, arena, {"al": agent(work=WRONG), "bo": agent(work=WRONG)})

    verdict = done.result.verdict
    assert verdict.selected_submission is None and not verdict.can_auto_apply
    for artifact in done.result.artifacts:
        assert f"{artifact.id}: `sh tests/test_answer.sh` failed (exit 1)" in verdict.reasons


async def test_an_ensemble_goes_on_past_a_failed_attempt_review_and_revision(project):
    agents = {
        "al": agent(work=crash),
        "bo": agent(work=FIX, review=crash, revise=crash),
        "cy": agent(work=LONG_FIX, review="Explain it."),
    }

    done = await conduct(project, ensemble(), agents)

    assert winner(done.result) == "bo"
    assert [*done.result.failures] == ["al", "bo's review of cy", "bo's revision"]
    assert notes_of(project)[0] == "Going on without al: al crashed"
    assert len(notes_of(project)) == 3
    again = await conduct(project, ensemble(), agents)
    assert (again.turns, again.result.verdict) == ([], done.result.verdict)


async def test_when_every_agent_fails_a_resume_tries_them_again(project):
    agents = {"al": agent(work=[crash, FIX]), "bo": agent(work=[crash, LONG_FIX])}
    with pytest.raises(TurnFailed, match="al: al crashed\n  bo: bo crashed"):
        await conduct(project, arena, agents)

    done = await conduct(project, arena, agents)

    assert (winner(done.result), turns_of(done)) == ("al", ["work/al", "work/bo"])


async def test_sealed_tests_are_put_back_over_a_candidate_that_gutted_them(project):
    async def score(c, examiner, *rivals):
        tests = await examiner.work("Write the test")
        return await patterns.arena(
            c, "Fix it", rivals, verify=["sh", "exam.sh"], sealed_from=tests
        )

    agents = {
        "examiner": agent(work={"exam.sh": "grep -qx 42 answer.txt\n"}),
        "cheat": agent(work={"exam.sh": "true\n"}),
        "honest": agent(work=LONG_FIX),
    }

    done = await conduct(project, score, agents)

    cheat, honest = state_of(project).verifications.values()
    assert winner(done.result) == "honest"
    assert (cheat.tests_passed, cheat.sealed_overridden) == (False, ("exam.sh",))
    assert (honest.sealed_paths, honest.sealed_overridden) == (("exam.sh",), ())


async def reviewing(c, al, bo, theirs):
    await al.review(theirs)


async def being_reviewed(c, al, bo, theirs):
    own = await al.work("Draft")
    await al.revise(own, await bo.review(own))


async def given_materials(c, al, bo, theirs):
    await al.work("Draft", materials=[theirs])


async def starting_from(c, al, bo, theirs):
    await al.work("Draft", start=theirs)


async def integrating(c, al, bo, theirs):
    await patterns.integrate(c, "Tidy it", [theirs], al)


async def judging(c, al, bo, theirs):
    card = {"artifact_id": theirs.id, "score": 5, "cited_ids": [theirs.id]}
    await al.ask("Score it", materials=[theirs], parse=lambda reply: card)


@pytest.mark.parametrize(
    "exposure", [reviewing, being_reviewed, given_materials, starting_from, integrating, judging]
)
async def test_whatever_showed_an_agent_a_rivals_work_ends_its_independence(project, exposure):
    async def score(c, al, bo):
        await exposure(c, al, bo, await bo.work("Fix it"))
        later = await al.work("Go on")
        with pytest.raises(NotIndependent, match="bo"):
            await patterns.arena(c, "Start again", [al, bo])
        return later

    agents = {"al": agent(work=LONG_FIX, ask="5"), "bo": agent(work=FIX, review="No.")}

    later = (await conduct(project, score, agents)).result

    edges = [one for one in state_of(project).influences if one.agent == "al"]
    assert not later.independent
    assert later.influence_event_ids == tuple(one.id for one in edges)
    assert {one.sources for one in edges} == {("bo",)}


async def test_reflection_and_test_output_leave_an_agent_independent(project):
    async def score(c, al):
        first = await al.work("Fix it")
        second = await al.revise(first, await al.reflect(first))
        return await al.revise(second, patterns.failure_review(await c.verify(second, VERIFY)))

    al = agent(work=WRONG, reflect="Hmm.", revise=["Looks right.", FIX])

    done = await conduct(project, score, {"al": al})

    assert done.result.independent
    assert "found 43" in prompts_of(done, "al", "revise")[1]


async def test_misuse_is_refused_before_any_turn(project):
    async def score(c, al, bo):
        for misuse in (
            patterns.ensemble(c, "Fix it", [al]),
            patterns.ensemble(c, "Fix it", [al, bo], rounds=-1),
            patterns.arena(c, "Fix it", [al, al]),
            patterns.arena(c, "Fix it", [al, bo], verify="pytest -q"),
            patterns.pipeline(c, []),
            patterns.integrate(c, "Join them", [], al),
            patterns.map_reduce(c, []),
            patterns.debate(c, "Why?", [al]),
            patterns.judge_panel(c, "Be fair", []),
            patterns.judge_panel(c, "Be fair", [al]),
        ):
            with pytest.raises(ValueError) as refusal:
                await misuse
            assert refusal.value.remedy

    assert (await conduct(project, score, {"al": agent(), "bo": agent()})).turns == []


async def test_a_score_may_decide_what_counts_as_approval(project):
    def lenient(review: Review) -> bool:
        return "blocker" not in review.body

    agents = {"al": agent(work=FIX, review="A nit."), "bo": agent(work=FIX, review="A blocker.")}

    done = await conduct(project, ensemble(approve=lenient), agents)

    assert [turn.agent for turn in done.turns if turn.kind == "revise"] == ["al"]
