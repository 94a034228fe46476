import pytest

from h5i_tui import TurnFailed, patterns
from tests.support.repos import git
from tests.support.teams import FIX, VERIFY, WRONG, agent, conduct, crash, prompts_of, turns_of


def files_in(project, artifact):
    return set(git(project, "diff", "--name-only", "main", artifact.commit_oid).split())


def copying(source, target):
    return lambda turn: turn.write(target, (turn.checkout / source).read_text())


async def test_each_stage_of_a_pipeline_builds_on_the_files_before_it(project):
    def score(c, al, bo):
        return patterns.pipeline(c, [(al, "Plan"), (bo, "Build"), (al, "Check")])

    agents = {
        "al": agent(work=[{"plan": "42\n"}, copying("built", "checked")]),
        "bo": agent(work=copying("plan", "built")),
    }

    plan, built, checked = (await conduct(project, score, agents)).result

    assert files_in(project, checked) == {"plan", "built", "checked"}
    assert git(project, "rev-parse", f"{checked.commit_oid}^") == built.commit_oid
    assert plan.independent and built.influence_artifact_ids == (plan.id,)


def integrating(task, **options):
    async def score(c, al, bo, integrator):
        parts = [await al.work("One part"), await bo.work("Another")]
        return await patterns.integrate(c, task, parts, integrator, verify=VERIFY, **options)

    return score


async def test_a_pure_merge_that_passes_costs_no_turn(project):
    agents = {"al": agent(work=FIX), "bo": agent(work={"b": "b\n"}), "mira": agent()}

    done = await conduct(project, integrating(None), agents)

    assert turns_of(done) == ["work/al", "work/bo"]
    assert files_in(project, done.result.merged) == {"answer.txt", "b"}
    assert done.result.verification.tests_passed
    assert done.result.verification.submission_id == done.result.merged.id


async def test_the_integrator_gets_its_task_and_the_conflict_in_one_turn(project):
    agents = {"al": agent(work=FIX), "bo": agent(work=WRONG), "mira": agent(work=FIX)}

    done = await conduct(project, integrating("Keep it short"), agents)

    [prompt] = prompts_of(done, "mira", "work")
    assert "Keep it short" in prompt and "answer.txt" in prompt
    assert done.result.verification.tests_passed
    assert len(done.result.merged.influence_artifact_ids) == 2


async def test_the_integrator_is_shown_tests_that_fail_after_a_clean_merge(project):
    mira = agent(work=FIX)
    agents = {"al": agent(work=WRONG), "bo": agent(work={"b": "b\n"}), "mira": mira}

    done = await conduct(project, integrating(None), agents)

    assert "found 43" in done.turns[-1].prompt
    assert done.result.verification.tests_passed


async def test_a_merge_that_stays_red_comes_back_with_its_verification(project):
    agents = {"al": agent(work=WRONG), "bo": agent(work={"b": "b\n"}), "mira": agent(work="No.")}

    done = await conduct(project, integrating(None), agents)

    assert not done.result.verification.tests_passed
    assert files_in(project, done.result.merged) == {"answer.txt", "b"}


def mapping(c, al, bo, mira):
    assignments = [(bo, "First"), (al, "Other"), (bo, "Second")]
    return patterns.map_reduce(c, assignments, reduce=(mira, "Write an index"))


async def test_one_agents_assignments_run_in_turn_and_the_reducer_gets_its_task(project):
    agents = {
        "al": agent(work={"other": "o\n"}),
        "bo": agent(work=[{"first": "f\n"}, copying("first", "second")]),
        "mira": agent(work=copying("second", "index")),
    }

    done = await conduct(project, mapping, agents)

    assert [part.task for part in done.result.parts] == ["First", "Second", "Other"]
    assert files_in(project, done.result.merged) == {"first", "second", "other", "index"}
    assert "Write an index" in prompts_of(done, "mira", "work")[0]


async def test_a_failed_part_stops_the_merge_and_a_resume_pays_only_for_that_part(project):
    agents = {
        "al": agent(work=[crash, {"other": "o\n"}]),
        "bo": agent(work=[{"first": "f\n"}, {"second": "s\n"}]),
        "mira": agent(work="No index is needed."),
    }
    with pytest.raises(TurnFailed, match="al crashed"):
        await conduct(project, mapping, agents)

    done = await conduct(project, mapping, agents)

    assert turns_of(done) == ["work/al", "work/mira"]
    assert files_in(project, done.result.merged) == {"first", "second", "other"}
