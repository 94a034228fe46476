"""Turns and candidates, with shell scripts as agents in real sandboxes."""

import asyncio
import shutil

import pytest
from pydantic import BaseModel

from h5i_tui import (
    AskParseError,
    BadInput,
    Conductor,
    Diverged,
    NotIndependent,
    Review,
    TurnFailed,
)
from h5i_tui.engine.errand import Errand
from h5i_tui.engine.fork import fork_run
from h5i_tui.engine.replies import value_in
from h5i_tui.model.records import approves_text
from h5i_tui.store.logs import log_files
from h5i_tui.store.repository import Repository
from tests.support.repos import git
from tests.support.runs import state_of, until

COUNTING = 'echo "$H5I_TURN" >> "$H5I_AGENT.txt"; echo "did $H5I_TURN"'


def log_of(repo, run):
    return "".join(path.read_text() for path in log_files(Repository.around(repo), run))


async def logged(repo, run, text):
    await until(repo, run, lambda _: text in log_of(repo, run))


async def test_a_revision_builds_on_its_artifact_and_is_what_gets_verified(repo, hire):
    async with Conductor(repo, "r") as c:
        a = await hire(c, "a", COUNTING)
        first = await a.work("Begin")
        second = await a.work("Go on")
        revised = await a.revise(first, Review(reviewer="tests", target="a", body="More"))
        checks = [await c.verify(one, ["grep", "revise", "a.txt"]) for one in (revised, first)]
    assert git(repo, "rev-parse", f"{second.commit_oid}^") == first.commit_oid
    assert git(repo, "rev-parse", f"{revised.commit_oid}^") == first.commit_oid
    assert [check.tests_passed for check in checks] == [True, False]
    assert (revised.summary, revised.insertions, revised.independent) == ("did revise", 2, True)


async def test_turns_of_one_agent_queue_and_a_resume_runs_none_of_them(repo, hire):
    async def score():
        async with Conductor(repo, "r") as c:
            a = await hire(c, "a", COUNTING)
            return await asyncio.gather(*(a.work(f"Part {n}") for n in range(3)))

    parts = await score()
    assert [part.insertions for part in parts] == [1, 2, 3]
    shutil.rmtree(workspace := Repository.around(repo).workspace_directory("r"), ignore_errors=True)
    assert await score() == parts
    assert state_of(repo, "r").spend.turns == 3
    assert not workspace.exists()


async def test_the_same_run_with_another_task_stops_and_a_fork_goes_on(repo, hire):
    async def score(run, second_task):
        async with Conductor(repo, run) as c:
            a = await hire(c, "a", COUNTING)
            return await a.work("Begin"), await a.work(second_task)

    first, _ = await score("r", "Add a flag")
    with pytest.raises(Diverged, match=r'work/a#2 (.|\n)*was: "Add a flag"\n.*now: "Add a test"'):
        await score("r", "Add a test")
    fork_run(Repository.around(repo), "r", at="work/a#2", new="f")
    git(repo, "update-ref", "-d", "refs/h5i/team/r")
    git(repo, "gc", "-q", "--prune=now")
    reused, other = await score("f", "Add a test")
    assert (reused, other.insertions) == (first, 2)
    assert state_of(repo, "f").spend.turns == 1


async def test_work_that_changes_nothing_or_exits_non_zero_fails_the_turn(repo, hire):
    async with Conductor(repo, "r") as c:
        with pytest.raises(TurnFailed, match=r"changed nothing. It said: all fine"):
            await (await hire(c, "idle", "echo all fine")).work("Fix it")
        with pytest.raises(TurnFailed, match="no such thing"):
            await (await hire(c, "broken", "echo no such thing >&2; exit 4")).work("Fix it")


async def test_a_turn_past_its_timeout_fails_and_its_work_is_kept(repo, hire, pass_time):
    script = """echo half > b.txt; echo '{"output_tokens": 1}' >> "$H5I_USAGE"; sleep 600"""
    with pytest.raises(TurnFailed, match="turn_timeout"):
        async with Conductor(repo, "r", turn_timeout=300) as c:
            turn = asyncio.create_task((await hire(c, "a", script)).work("Fix it"))
            await until(repo, "r", lambda run: run.spend.tokens)
            await pass_time(301)
            await turn
    draft = state_of(repo, "r").steps["work/a#1"].draft
    assert git(repo, "show", f"{draft}:b.txt") == "half"


async def test_an_interrupted_turn_goes_on_from_its_draft_where_the_checkout_is_gone(repo, hire):
    script = (
        "if [ -e b.txt ]; then cat > prompt.txt; else echo half > b.txt; echo on; sleep 600; fi"
    )

    async def score():
        async with Conductor(repo, "r") as c:
            return await (await hire(c, "a", script)).work("Fix it")

    first = asyncio.create_task(score())
    await logged(repo, "r", "\ton\n")
    first.cancel()
    await asyncio.wait([first])
    async with Errand(repo, "r") as errand:
        await errand.save_drafts()
    shutil.rmtree(Repository.around(repo).workspace_directory("r"))
    git(repo, "gc", "-q", "--prune=now")
    artifact = await score()
    assert git(repo, "show", f"{artifact.commit_oid}:b.txt") == "half"
    assert "was interrupted" in git(repo, "show", f"{artifact.commit_oid}:prompt.txt")


async def test_whatever_shows_a_rivals_work_ends_independence(repo, hire):
    async with Conductor(repo, "r") as c:
        a, b, reader, loner = [await hire(c, name, COUNTING) for name in ("a", "b", "m", "l")]
        theirs, own = await asyncio.gather(a.work("Do it"), loner.work("Do it"))
        review = await b.review(theirs)
        stamped = [
            await b.work("Do it"),
            await a.revise(theirs, review),
            await reader.work("Do it", materials=[theirs]),
            await loner.revise(own, await loner.reflect(own)),
        ]
        with pytest.raises(NotIndependent, match="review/b/a#1"):
            await b.work("Again", expect_independent=True)
    assert [one.independent for one in stamped] == [False, False, False, True]
    assert stamped[2].influence_artifact_ids == (theirs.id,)
    assert state_of(repo, "r").steps["revise/a#1"].uses == ("work/a#1", "review/b/a#1")


async def test_sealed_tests_cannot_be_weakened(repo, hire):
    async with Conductor(repo, "r") as c:
        tests = await (await hire(c, "t", "echo 'grep two a.txt' > t.sh")).work("Write tests")
        cheat = await (await hire(c, "a", "echo true > t.sh")).work("Pass them")
        plain = await c.verify(cheat, ["sh", "t.sh"])
        sealed = await c.verify(cheat, ["sh", "t.sh"], sealed_from="t")
    assert (plain.tests_passed, sealed.tests_passed) == (True, False)
    assert (sealed.sealed_from, sealed.sealed_overridden) == (tests.id, ("t.sh",))


@pytest.mark.parametrize("obstacle", ["mkdir -p t/t.sh; touch t/t.sh/x", "ln -s /tmp t"])
async def test_sealed_tests_take_the_place_of_whatever_is_in_their_way(repo, hire, obstacle):
    async with Conductor(repo, "r") as c:
        await (await hire(c, "t", "mkdir t; echo 'exit 7' > t/t.sh")).work("Write tests")
        cheat = await (await hire(c, "a", obstacle)).work("Pass them")
        sealed = await c.verify(cheat, ["sh", "t/t.sh"], sealed_from="t")
    assert sealed.exit_code == 7


async def test_a_turn_waits_for_a_persons_shell_and_starts_from_their_edits(repo, hire):
    async with Conductor(repo, "r") as c:
        agent = await hire(c, "a", "echo agent >> a.txt")
        await agent.work("First")
        async with Errand(repo, "r") as errand, errand.visiting("a"):
            await errand.shell("a", ["sh", "-c", "echo person >> a.txt"])
            second = asyncio.create_task(agent.work("Second"))
            await logged(repo, "r", "Waiting for the shell")
            await errand.submit_edits("a")
        last = await second
    assert git(repo, "show", f"{last.commit_oid}:a.txt").split()[1:] == ["agent", "person", "agent"]


async def test_a_shell_is_refused_while_the_agent_works(repo, hire):
    async with Conductor(repo, "r") as c:
        turn = asyncio.create_task((await hire(c, "a", "sleep 600")).work("Wait"))
        await until(repo, "r", lambda state: any(step.prompts for step in state.steps.values()))
        async with Errand(repo, "r") as errand:
            with pytest.raises(BadInput, match="in use"):
                async with errand.visiting("a"):
                    pass
        turn.cancel()


class Score(BaseModel):
    points: int


async def test_a_refused_reply_is_asked_again_with_the_reason(repo, hire):
    learns = (
        """grep -q 'could not be used' && echo 'Here: {"points": 7}' || echo '{"points": "x"}'"""
    )

    async def score():
        async with Conductor(repo, "r") as c:
            answer = await (await hire(c, "a", learns)).ask("Score it", Score)
            with pytest.raises(AskParseError) as gave_up:
                await (await hire(c, "b", "echo dunno")).ask("Score it", Score, attempts=2)
            await c.now()
            return answer, gave_up.value.last_value

    assert await score() == await score() == (Score(points=7), "dunno")
    assert state_of(repo, "r").spend.turns == 4


async def test_a_credential_is_redacted_from_output_and_refused_in_a_file(repo, hire, monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", token := "dummy-0123456789abcdef")
    pieces = f"printf '%s%s\\n' {token[:8]} {token[8:]}"
    async with Conductor(repo, "r") as c:
        assert await (await hire(c, "b", pieces)).tell("Say it") == "[redacted]"
        with pytest.raises(TurnFailed, match=r"credentials into leak\.txt"):
            await (await hire(c, "c", f"{pieces} > leak.txt")).work("Write it")
    assert token not in log_of(repo, "r")
    assert token not in git(repo, "log", "-p", "--text", "--glob=refs/h5i/*")


async def test_two_runs_hire_the_same_eight_names_at_once(repo, hire):
    async def score(run):
        async with Conductor(repo, run) as c:
            script = f'echo {run} > "$H5I_AGENT"'
            team = await asyncio.gather(*(hire(c, f"a{n}", script) for n in range(8)))
            return await asyncio.gather(*(agent.work("Sign") for agent in team))

    one, two = await asyncio.gather(score("one"), score("two"))
    assert len({artifact.tree_oid for artifact in one + two}) == 16
    assert {artifact.files_changed for artifact in one + two} == {1}
    assert git(repo, "branch", "--format=%(refname:short)") == "main"


async def test_bad_terms_are_refused_before_a_step_is_recorded(repo):
    async with Conductor(repo, "r") as c:
        for name, terms in [
            ("../a", {"command": ["true"]}),
            ("a", {"runtime": "nonesuch"}),
            ("a", {"command": ["no-such-program"]}),
            ("a", {"command": ["true"], "isolation": "container"}),
        ]:
            with pytest.raises(BadInput):
                await c.hire(name, **terms)
    assert state_of(repo, "r").steps == {}


async def test_a_prompt_that_is_not_text_is_refused(repo, hire):
    async with Conductor(repo, "r") as c:
        agent = await hire(c, "a", "echo 1")
        for turn in (agent.work, agent.ask, agent.tell):
            with pytest.raises(BadInput, match="not text"):
                await turn(t"Is {agent.id} there?")


@pytest.mark.parametrize(
    ("reply", "value"),
    [
        ('"yes"', "yes"),
        ("  plain words\n", "plain words"),
        ('Sure:\n```json\n{"a": 1}\n```\nSee {this}.', {"a": 1}),
        ('The list: [{"a": 1}] done', [{"a": 1}]),
        ('[note] {"a": [1]}', {"a": [1]}),
        ("NaN", "NaN"),
    ],
)
def test_data_is_found_in_a_reply(reply, value):
    assert value_in(reply) == value


@pytest.mark.parametrize(
    ("body", "approves"),
    [
        ("APPROVE", True),
        ("\n**Verdict:** approved, nice work\nDetails", True),
        ("lgtm", True),
        ("OK.", True),
        ("OK, but do not merge", False),
        ("Yes and no", False),
        ("I cannot approve this", False),
        ("Approve? Not yet", False),
        ("REQUEST CHANGES\nAPPROVE", False),
        ("", False),
    ],
)
def test_what_counts_as_an_approving_review(body, approves):
    assert approves_text(body) is approves


async def test_materials_can_be_read_outside_the_checkout(repo, hire):
    reads = r"""cp -r "$(sed -n 's/.*whole, in //p')" seen"""
    async with Conductor(repo, "r") as c:
        theirs = await (await hire(c, "a", "mkdir lib; echo new > lib/é; rm a.txt")).work("Do it")
        ours = await (await hire(c, "b", reads)).work("Copy it", materials=[theirs])
    assert git(repo, "show", f"{ours.commit_oid}:seen/lib/é") == "new"
    assert ours.files_changed == 1


async def test_a_status_holds_the_tests_output_without_recording_it_again(repo):
    for _ in ("live", "replayed"):
        async with Conductor(repo, "r") as c:
            await c.baseline(["cat", "README.md"])
            for run in (await c.status(), await c.freeze()):
                assert run.verifications[0].output == "A small project.\n"
            assert str(await c.events()).count("A small project.") == 1
