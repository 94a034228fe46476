"""The merge ladder, with real agents that are shell scripts."""

import os

import pytest

from h5i_tui import Conductor, MergeUnresolved, patterns
from h5i_tui.errors import BadInput
from h5i_tui.testing import rehearse
from tests.support.repos import commit, git, make_repo

APP = "import os\n\n\ndef rate():\n    return 1\n"
DROP_MARKERS = "sed -i '/^[<=>]\\{7\\}/d' app.py"


@pytest.fixture
def repo(tmp_path):
    poem = "".join(f"line {number} of a poem\n" for number in range(20))
    files = {"app.py": APP, "poem.txt": poem, "logo.bin": b"\0logo", "docs/a.md": "# A\n"}
    return make_repo(tmp_path / "repo", files)


def conductor(repo):
    return Conductor(repo, "merge", isolation="workspace")


async def hire(c, name, script):
    return await c.hire(name, runtime="command", command=["sh", "-c", script])


async def parts_by(c, **scripts):
    agents = [await hire(c, name, script) for name, script in scripts.items()]
    return [await agent.work(f"The task of {agent.id}") for agent in agents]


async def integrator(c, script="true"):
    """It replies with its prompt, which makes the prompt the merge's summary."""
    return await hire(c, "mira", f"cat; {script}")


def rungs(c):
    return {path: one.rung for (_, path), one in c._session.state.merge_files.items()}


def reasons(c):
    return {path: one.reason for (_, path), one in c._session.state.merge_files.items()}


def read(repo, artifact, path):
    return git(repo, "show", f"{artifact.commit_oid}:{path}")


def returning(value):
    return f"sed -i 's/return 1/return {value}/' app.py"


def importing(module):
    return f"sed -i '1a import {module}' app.py"


async def test_machines_settle_what_they_can_and_no_agent_is_spent(repo):
    async with conductor(repo) as c:
        parts = await parts_by(
            c,
            ann=f"{importing('sys')}; mv poem.txt verse.txt",
            bob=f"{importing('re')}; chmod +x app.py; echo The end >> poem.txt",
            cy=importing("time"),
        )
        mira = await integrator(c, "exit 1")
        merged = await c.merge(parts, integrator=mira, verify=["grep", "-q", "re", "app.py"])

        assert rungs(c) == {"app.py": "resolve", "poem.txt": "git", "verse.txt": "git"}
        assert reasons(c)["app.py"] == "imports joined"
        [check] = (await c.status()).verifications
    assert (check.submission_id, check.tests_passed) == (merged.id, True)
    assert read(repo, merged, "app.py").startswith(
        "import os\nimport re\nimport sys\nimport time\n"
    )
    assert git(repo, "ls-tree", merged.commit_oid, "app.py").startswith("100755")
    assert read(repo, merged, "verse.txt").endswith("The end")
    assert set(merged.influence_artifact_ids) == {part.id for part in parts}
    assert not merged.independent
    assert git(repo, "rev-parse", f"{merged.commit_oid}^@").split() == [p.commit_oid for p in parts]


async def test_the_integrator_gets_only_what_is_left(repo):
    async with conductor(repo) as c:
        parts = await parts_by(
            c,
            ann=f"{returning(2)}; echo '- a' >> docs/a.md",
            bob=f"{returning(3)}; echo '- b' >> docs/a.md",
        )
        mira = await integrator(c, f"{DROP_MARKERS}; sed -i '/return 2/d' app.py")
        merged = await c.merge(parts, integrator=mira)

        assert rungs(c) == {"app.py": "agent", "docs/a.md": "resolve"}
        settled = c._session.state.merge_files["merge/mira#1", "app.py"]
    assert read(repo, merged, "app.py").endswith("def rate():\n    return 3")
    assert merged.owner_agent == "mira"
    for told in ("return 1", "return 2", "return 3", "The task of ann", "The task of bob"):
        assert told in merged.summary
    assert "a.md" not in merged.summary
    assert "||||||| base\n    return 1" in settled.conflict
    assert "-    return 2" in settled.resolution


async def test_three_parts_in_conflict_on_one_line_cost_one_turn(repo):
    async with conductor(repo) as c:
        parts = await parts_by(c, ann=returning(2), bob=returning(3), cy=returning(4))
        merged = await c.merge(parts, integrator=await integrator(c, "echo 'x = 9' > app.py"))
    assert all(f"return {value}" in merged.summary for value in (1, 2, 3, 4))
    assert read(repo, merged, "app.py") == "x = 9"


async def test_without_an_integrator_the_error_lists_what_is_unresolved(repo):
    async with conductor(repo) as c:
        parts = await parts_by(c, ann=f"{returning(2)}; touch new", bob=returning(3))
        with pytest.raises(MergeUnresolved, match=r"app\.py: both sides changed the same place"):
            await c.merge(parts)
        assert rungs(c) == {"app.py": "unresolved", "new": "git"}


async def test_left_over_markers_fail_the_rung_and_name_the_file(repo):
    scripts = {
        "true": "app.py",
        "sed -i '/^[<>]\\{7\\}/d' app.py": "app.py",
        "mv app.py b.py": "b.py",
    }
    async with conductor(repo) as c:
        parts = await parts_by(c, ann=returning(2), bob=returning(3))
        for number, (script, named) in enumerate(scripts.items()):
            with pytest.raises(MergeUnresolved, match=f"markers, in {named}"):
                await c.merge(parts, integrator=await hire(c, f"mira{number}", script))
            assert rungs(c)[named] == "unresolved"
        assert len((await c.status()).submissions) == 2


async def test_a_conflict_is_not_lost_when_a_later_part_renames_the_file(repo):
    async with conductor(repo) as c:
        parts = await parts_by(
            c, ann="echo one >> poem.txt", bob="echo two >> poem.txt", cy="mv poem.txt verse.txt"
        )
        with pytest.raises(MergeUnresolved, match=r"verse\.txt"):
            await c.merge(parts)
        assert rungs(c) == {"poem.txt": "git", "verse.txt": "unresolved"}


async def test_tests_that_fail_after_a_clean_merge_go_to_the_integrator(repo):
    verify = ["sh", "-c", "test -e bridge || { echo there is no bridge; exit 1; }"]
    async with conductor(repo) as c:
        parts = await parts_by(c, ann="touch left", bob="touch right")
        with pytest.raises(MergeUnresolved, match="there is no bridge"):
            await c.merge(parts, verify=verify)
        with pytest.raises(MergeUnresolved, match="After idle's turn"):
            await c.merge(parts, integrator=await hire(c, "idle", "true"), verify=verify)

        merged = await c.merge(parts, integrator=await integrator(c, "touch bridge"), verify=verify)

        assert reasons(c)["bridge"] == "changed by mira to make the tests pass"
    assert "<output>\nthere is no bridge" in merged.summary


async def test_a_retry_after_failing_tests_goes_on_from_the_integrators_edits(repo):
    async def score():
        async with conductor(repo) as c:
            parts = await parts_by(c, ann="touch left", bob="touch right")
            mira = await integrator(c, "test -e half && touch whole; touch half")
            return await c.merge(parts, integrator=mira, verify=["test", "-e", "whole"])

    with pytest.raises(MergeUnresolved, match="After mira's turn"):
        await score()
    assert (await score()).files_changed == 4


async def test_a_verify_command_that_cannot_run_costs_no_turn_and_is_tried_again(repo, tmp_path):
    program = tmp_path / "check"

    async def score():
        async with conductor(repo) as c:
            parts = await parts_by(c, ann="touch left", bob="touch right")
            mira = await integrator(c, "exit 1")
            return await c.merge(parts, integrator=mira, verify=[str(program)])

    with pytest.raises(MergeUnresolved, match="could not be tested"):
        await score()
    program.write_text("#!/bin/sh\n")
    program.chmod(0o755)
    assert (await score()).files_changed == 2


async def test_a_task_gets_its_turn_on_the_merged_tree_and_may_change_nothing(repo):
    async with conductor(repo) as c:
        parts = await parts_by(c, ann="touch left", bob="touch right")
        outcome = await patterns.integrate(c, "Polish it", parts, await integrator(c, "ls"))
    assert outcome.merged.summary.startswith("Polish it")
    assert "\nleft\n" in outcome.merged.summary and "\nright" in outcome.merged.summary
    assert outcome.merged.files_changed == 2


NOT_ABOUT_LINES = {
    # Path: what ann does, what bob does, and the reason given.
    "new": ("echo a > new", "echo b > new", "added on both sides with different contents"),
    "tool": ("echo t > tool", "echo t > tool; chmod +x tool", "with different modes"),
    "app.py": ("rm app.py", returning(3), "changed on one side and deleted on the other"),
    "y": ("mv poem.txt x", "mv poem.txt y", "renamed differently on each side"),
    "z": ("mv prose.txt z", "rm prose.txt", "renamed on one side and deleted on the other"),
    "to": ("ln -s app.py to", "ln -s poem.txt to", "a link that points elsewhere"),
    "logo.bin": ("printf a >> logo.bin", "printf b >> logo.bin", "a binary file"),
    "manual/b.md": ("mv docs manual", "echo b > docs/b.md", "the other side renamed"),
}


async def test_conflicts_that_are_not_about_lines_are_the_integrators_to_decide(repo):
    commit(repo, {"prose.txt": "Nothing like the poem.\n"})
    ann, bob, _ = map("; ".join, zip(*NOT_ABOUT_LINES.values(), strict=True))
    async with conductor(repo) as c:
        parts = await parts_by(c, ann=ann, bob=bob)
        decide = f"for path in {' '.join(NOT_ABOUT_LINES)}; do rm $path; echo decided > $path; done"
        merged = await c.merge(parts, integrator=await integrator(c, decide))
        for path, (_, _, reason) in NOT_ABOUT_LINES.items():
            assert (rungs(c)[path], read(repo, merged, path)) == ("agent", "decided")
            assert reason in reasons(c)[path] and reason in merged.summary


@pytest.mark.parametrize("ann", ["mkdir x; touch x/in", "ln -s app.py x"])
async def test_a_file_that_git_set_aside_must_be_given_a_place(repo, ann):
    async with conductor(repo) as c:
        parts = await parts_by(c, ann=ann, bob="echo text > x")
        with pytest.raises(MergeUnresolved, match="x~theirs-bob"):
            await c.merge(parts, integrator=await hire(c, "idle", "true"))
        merged = await c.merge(parts, integrator=await integrator(c, "mv x~* y"))
    assert read(repo, merged, "y") == "text"


async def test_odd_names_and_encodings_come_through_byte_for_byte(repo):
    name = os.fsdecode(b"caf\xe9 [1].md")
    commit(repo, {name: b"- caf\xe9\r\n"})
    async with conductor(repo) as c:
        add = "for f in caf*; do printf -- '- %s\\r\\n' $H5I_AGENT >> \"$f\"; done"
        merged = await c.merge(await parts_by(c, ann=add, bob=add))
    git(repo, "checkout", "-q", merged.commit_oid)
    assert (repo / name).read_bytes() == b"- caf\xe9\r\n- ann\r\n- bob\r\n"


async def test_no_merge_driver_runs_and_a_candidates_attributes_are_ignored(repo, home, tmp_path):
    ran = tmp_path / "ran"
    commit(repo, {".gitattributes": "*.py merge=mine\npoem.txt merge=union\n"})
    commit(repo, {"docs/.gitattributes": "*.md -merge\n"})
    adding = "echo - $H5I_AGENT | tee -a poem.txt docs/a.md"
    git(repo, "config", "merge.mine.driver", f"touch {ran}")
    git(repo, "config", "--global", "merge.mine.driver", f"touch {ran}")
    async with conductor(repo) as c:
        parts = await parts_by(
            c,
            ann=f"{returning(2)}; {adding}; echo 'app.py merge=union' >> .gitattributes",
            bob=f"{returning(3)}; {adding}",
        )
        with pytest.raises(MergeUnresolved):
            await c.merge(parts)
        assert rungs(c) == {
            ".gitattributes": "git",
            "app.py": "unresolved",
            "docs/a.md": "unresolved",
            "poem.txt": "git",
        }
    assert not ran.exists()


async def test_a_part_that_builds_on_another_does_not_conflict_with_it(repo):
    async with conductor(repo) as c:
        ann = await hire(c, "ann", "echo more >> poem.txt")
        first, second = await ann.work("Begin"), await ann.work("Go on")
        merged = await c.merge([second, first, second])
    assert merged.tree_oid == second.tree_oid


async def test_a_merge_that_is_stopped_at_every_step_pays_for_one_turn(repo):
    async def score():
        async with Conductor(repo, "merge") as c:
            ann, bob, mira = [
                await c.hire(name, runtime="claude") for name in ("ann", "bob", "mira")
            ]
            parts = [await ann.work("left"), await bob.work("right")]
            return await c.merge(parts, integrator=mira, verify=["test", "-e", "mira"])

    rehearsal = await rehearse(
        score,
        agents=lambda turn: turn.write(turn.agent, "here\n"),
        resume_after_every_step=True,
        isolation="workspace",
    )
    assert [turn.agent for turn in rehearsal.turns] == ["ann", "bob", "mira"]
    assert rehearsal.result.files_changed == 3


async def test_a_merge_that_makes_no_sense_is_refused_before_it_starts(repo):
    async with conductor(repo) as c:
        parts = await parts_by(c, ann="touch left")
        for given, options in [
            ([], {}),
            (["ann"], {}),
            (parts, {"task": "Polish it"}),
            (parts, {"verify": "pytest -q"}),
            (parts, {"integrator": "mira"}),
        ]:
            with pytest.raises(BadInput):
                await c.merge(given, **options)
        assert not any(key.startswith("merge") for key in c._session.state.steps)
