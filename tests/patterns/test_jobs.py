import asyncio
from contextlib import suppress

import pytest

from h5i_tui import ApplyRefused, BadInput, Conductor, OrchestraError, RunStopped
from h5i_tui.control.gates import answer
from h5i_tui.control.runs import Repository, open_run
from h5i_tui.engine.directions import Directions, directed
from h5i_tui.engine.errand import Errand
from h5i_tui.model.events import TaskAmended
from h5i_tui.patterns.job_options import Job, Seat, command_argv
from h5i_tui.patterns.jobs import NoWinner, run_job
from h5i_tui.testing import Decision, rehearse
from tests.support.repos import git
from tests.support.runs import until
from tests.support.teams import (
    FIX,
    WRONG,
    agent,
    crash,
    notes_of,
    prompts_of,
    state_of,
    turns_of,
)

REGRESSION_TEST = {"tests/test_more.sh": "test -s answer.txt\n" * 20}
GUTTED_TEST = {"tests/test_answer.sh": 'echo "found $(head -1 answer.txt)"\n'}


def job_for(names, **options):
    seats = tuple(Seat(name=name, runtime="claude") for name in names)
    pattern = "single" if len(seats) == 1 else "ensemble"
    defaults = {"pattern": pattern, "task": "Fix the answer", "verify": "sh tests/test_answer.sh"}
    return Job(agents=seats, **defaults | options)


async def do(project, agents, *, gates=True, resuming=False, **options):
    job = job_for(["runs-every-part"] if "parts" in options else agents, **options)

    async def score():
        async with Conductor(project, "trial") as c:
            await run_job(c, job)

    return await rehearse(
        score, agents=agents, gates=gates, isolation="process", resume_after_every_step=resuming
    )


def answers(*decisions):
    queue = iter(decisions)
    return lambda question: next(queue)


def amend(project, text):
    with open_run(Repository.around(project), "trial") as opened:
        opened.record(TaskAmended(by="tester", text=text))


def landed(project, branch="main"):
    return git(project, "diff", "--name-only", state_of(project).base, branch).split()


def remarks(project):
    state = state_of(project)
    ranked = [state.submissions[name] for name in state.verdict.ranking]
    return {one.owner_agent: state.verdict.remarks[one.id] for one in ranked}


async def test_one_agent_is_tested_repaired_once_gated_and_landed(project):
    done = await do(project, {"al": agent(work=WRONG, revise=FIX)}, resuming=True)

    assert done.steps.index("baseline#1") < done.steps.index("work/al#1")
    assert "Before any change, `sh tests/test_answer.sh` failed (exit 1)" in notes_of(project)[0]
    assert "found 43" in prompts_of(done, "al", "revise")[0]
    assert turns_of(done) == ["revise/al", "work/al"] and len(done.questions) == 1
    assert (project / "answer.txt").read_text() == "42\n"


async def test_tests_that_cannot_run_stop_the_job_before_any_turn_until_they_can(project):
    agents = {"al": agent(work=FIX)}
    with pytest.raises(OrchestraError, match="no-such-runner"):
        await do(project, agents, verify="no-such-runner --all")
    assert not state_of(project).spend.turns

    await do(project, agents)

    assert landed(project) == ["answer.txt"]


async def test_a_job_that_stays_red_fails_with_the_reason_and_an_amendment_revives_it(project):
    agents = {"al": agent(work=WRONG, revise=[{"answer.txt": "44\n"}, FIX])}
    with pytest.raises(NoWinner, match=r"failed \(exit 1\)"):
        await do(project, agents)
    assert state_of(project).spend.turns == 2 and not landed(project)

    amend(project, "The answer is 42.")
    done = await do(project, agents)

    assert "The answer is 42." in prompts_of(done, "al", "revise")[0]
    assert landed(project) == ["answer.txt"]


async def test_a_repair_that_crashed_is_tried_again_on_resume(project):
    agents = {"al": agent(work=WRONG, revise=[crash, FIX])}
    with pytest.raises(NoWinner):
        await do(project, agents)

    assert turns_of(await do(project, agents)) == ["revise/al"]
    assert landed(project) == ["answer.txt"]


async def test_a_fix_with_a_test_beats_a_bare_fix_and_a_gutted_test_comes_last(project):
    agents = {
        "gutter": agent(work=GUTTED_TEST),
        "bare": agent(work=FIX),
        "thorough": agent(work=FIX | REGRESSION_TEST),
        "idle": agent(work=crash),
    }

    await do(project, agents, pattern="arena", landing="apply")

    assert [*remarks(project)] == ["thorough", "bare", "gutter"]
    assert "removes an assertion from tests/test_answer.sh" in remarks(project)["gutter"]
    assert landed(project) == ["answer.txt", "tests/test_more.sh"]


async def test_a_rejecting_review_that_was_not_answered_ranks_a_smaller_change_last(project):
    agents = {
        "small": agent(work=FIX, review="Say why."),
        "large": agent(work=FIX | {"why": "Because.\n"}, review="Wrong.", revise={"why": "So.\n"}),
    }

    done = await do(project, agents, landing="none")

    assert [*remarks(project)] == ["large", "small"]
    assert "unanswered rejecting review by large" in remarks(project)["small"]
    assert not done.questions and not landed(project)


async def test_work_that_weakened_a_test_never_lands_without_a_person(project):
    with pytest.raises(ApplyRefused, match="removes an assertion"):
        await do(project, {"al": agent(work=GUTTED_TEST)}, landing="apply")

    assert not landed(project)


async def test_an_amendment_in_mid_run_reaches_every_rival_before_one_is_chosen(project):
    def rejecting(turn):
        amend(project, "Say why, too.")
        return "Wrong."

    agents = {
        "al": agent(work=WRONG, revise=FIX | {"why": "Because,\nat length.\n"}),
        "bo": agent(work=FIX, review=rejecting, revise={"why": "Because.\n"}),
    }

    await do(project, agents)

    assert (project / "why").read_text() == "Because.\n"


async def test_a_rejection_with_a_note_brings_a_revision_a_test_and_a_new_gate(project):
    al = agent(work=FIX | REGRESSION_TEST, revise=["It is fine as it is.", {"why": "Because.\n"}])
    gates = answers(Decision(False, "Say why."), Decision(False, "I insist."), True)

    done = await do(project, {"al": al, "bo": agent(work=FIX)}, gates=gates, resuming=True)

    assert "Say why." in prompts_of(done, "al", "revise")[0]
    assert "changed nothing, and said: It is fine as it is." in done.questions[1]
    state = state_of(project)
    assert state.verification_of(state.latest_submission("al")).tests_passed
    assert landed(project) == ["answer.txt", "tests/test_more.sh", "why"]


async def test_a_rejection_without_a_note_ends_the_job(project):
    done = await do(project, {"al": agent(work=FIX)}, gates=False)

    assert turns_of(done) == ["work/al"] and not landed(project)


async def test_with_no_verify_command_the_gate_says_that_nothing_was_tested(project):
    done = await do(project, {"al": agent(work=WRONG)}, verify=None)

    assert "Not tested" in done.questions[0] and landed(project) == ["answer.txt"]


async def test_an_amendment_after_landing_builds_on_what_landed_on_the_same_branch(project):
    agents = {
        "al": agent(work=FIX | REGRESSION_TEST),
        "bo": agent(work=FIX, revise={"why": "Because.\n"}),
    }
    await do(project, agents, branch="fix")

    amend(project, "Say why, too.")
    done = await do(project, agents, branch="fix", resuming=True)

    assert turns_of(done) == ["revise/al", "revise/bo"]
    assert landed(project, "fix") == ["answer.txt", "tests/test_more.sh", "why"]
    assert git(project, "rev-list", "--count", "main..fix") == "2" and not landed(project)
    assert (await do(project, agents, branch="fix")).steps == []


@pytest.mark.parametrize("stop_after", [None, "follow-up#1", "race#1"])
async def test_an_amendment_closes_an_open_gate_and_opens_one_on_the_revision(
    project, configure, stop_after
):
    script = 'if [ "$H5I_TURN" = work ]; then echo 42 > answer.txt; else echo So. >> why; fi'
    configure(f"[runtimes.claude]\ncommand = ['sh', '-c', '{script}']")

    async def score(stop_after=None):
        directions = Directions(announce=None, stop_after=lambda key: key == stop_after)
        with directed(directions), suppress(RunStopped):
            async with Conductor(project, "trial", isolation="process") as c:
                await run_job(c, job_for(["al"]))

    async def resumed_once():
        await score(stop_after)
        await score()

    async def gate(key):
        await until(project, "trial", lambda run: key in run.gates or job.done())
        assert not job.done(), job.result()

    job = asyncio.create_task(resumed_once())
    await gate("gate#1")
    amend(project, "Say why, too.")
    await gate("gate#2")
    assert state_of(project).gates["gate#1"].state == "withdrawn"
    answer(Repository.around(project), "trial", approved=True, branch="fix")
    await job
    assert landed(project, "fix") == ["answer.txt", "why"]

    amend(project, "Say more.")
    job = asyncio.create_task(score())
    await gate("gate#3")
    answer(Repository.around(project), "trial", approved=True)
    await job

    assert git(project, "show", "fix:why") == "So.\nSo." and not landed(project)


async def test_a_persons_own_edits_are_tested_and_gated_like_any_revision(project, configure):
    configure("[runtimes.claude]\ncommand = ['sh', '-c', 'echo 43 > answer.txt']")

    async def score():
        async with Conductor(project, "trial", isolation="process") as c:
            await run_job(c, job_for(["al"], landing="apply"))

    with pytest.raises(NoWinner):
        await score()
    async with Errand(project, "trial", isolation="process") as errand:
        await errand.shell("al", ["sh", "-c", "echo 42 > answer.txt"])
        edit = await errand.submit_edits("al")

    await score()

    state = state_of(project)
    assert state.verification_of(edit).tests_passed and state.spend.turns == 2
    assert state.applied[0].submission_id == edit.id


async def test_a_split_merges_its_parts_and_the_integrator_repairs_a_red_merge(project):
    agents = {
        "code": agent(work=WRONG),
        "docs": agent(work={"why": "Because.\n"}),
        "integrator": agent(revise=FIX),
    }
    parts = {"code": "Change the answer", "docs": "Explain it"}

    done = await do(project, agents, pattern="split", parts=parts)

    assert turns_of(done) == ["revise/integrator", "work/code", "work/docs"]
    assert prompts_of(done, "docs", "work")[0].startswith("Explain it")
    assert landed(project) == ["answer.txt", "why"]

    async with Errand(project, "trial", isolation="process") as errand:
        await errand.shell("docs", ["sh", "-c", "echo By hand. > more"])
        await errand.submit_edits("docs")

    assert not (await do(project, agents, pattern="split", parts=parts)).turns
    assert landed(project) == ["answer.txt", "more", "why"]


@pytest.mark.parametrize(
    ("names", "options", "problem"),
    [
        (["al"], {"task": " "}, "task is empty"),
        (["al"], {"pattern": "arena"}, "at least two agents"),
        (["al", "bo"], {"pattern": "single"}, "cannot run on 2 agents"),
        (["al", "al"], {}, "2 agents would be named 'al'"),
        (["a l"], {}, "cannot be an agent id"),
        (["al", "bo"], {"rounds": -1}, "rounds"),
        (["al"], {"verify": None, "landing": "apply"}, "needs a verify command"),
        (["al"], {"verify": "pytest 'unclosed"}, "no closing quotation"),
        (["al"], {"verify": ""}, "command is empty"),
        (["al"], {"pattern": "split"}, "needs parts"),
        (["al"], {"parts": {"api": "Add it"}}, "Only a split"),
        (["al"], {"pattern": "split", "parts": {"integrator": "x"}}, "named 'integrator'"),
    ],
)
def test_a_job_that_cannot_run_is_refused_with_a_remedy(names, options, problem):
    with pytest.raises(BadInput, match=problem) as refusal:
        job_for(names, **options)
    assert refusal.value.remedy


def test_a_verify_command_gets_a_shell_only_when_it_needs_one():
    assert command_argv("pytest -k 'a or (b)'") == ("pytest", "-k", "a or (b)")
    for command in ("make && make test", "CI=1 npm test", "pytest tests/*.py", 'test "$HOME"'):
        assert command_argv(command) == ("sh", "-c", command)
