"""Apply: one commit on the starting branch, or a refusal that costs the user nothing."""

import os

import pytest

from h5i_tui import ApplyRefused, BadInput, Conductor
from h5i_tui.engine.errand import Errand
from tests.support.repos import commit, git
from tests.support.runs import state_of
from tests.support.sshd import make_key

LINES = "one\ntwo\nthree\nfour\n"


@pytest.fixture
def land(repo, hire):
    async def land(script, meanwhile=lambda: None, check=("true",), **options):
        async with Conductor(repo, "r") as c:
            artifact = await (await hire(c, "a", script)).work("Improve the text. Be brief.")
            await c.verify(artifact, check)
            await c.judge()
            meanwhile()
            return await c.apply(artifact, **options)

    return land


def subjects(repo, branch="main"):
    return git(repo, "log", "--format=%s", branch).splitlines()


async def test_a_candidate_lands_byte_for_byte_as_one_commit_by_the_user(repo, land):
    script = r"""printf '\0\1\377' > blob; ln -s a.txt link; echo '#!/bin/sh' > 'é x.sh'
    chmod +x ./*.sh
    git add -A; git -c user.name=a -c user.email=a@a commit -qm mine; echo Added three."""
    result = await land(script, check=["./é x.sh"])
    assert result.target_commit_oid == git(repo, "rev-parse", "HEAD")
    assert subjects(repo) == ["Improve the text", "Start the project"]
    shown = git(repo, "log", "-1", "--format=%an%n%b")
    assert shown.startswith("tester\n") and "Added three." in shown and "H5i-Run: r" in shown
    assert (repo / "blob").read_bytes() == b"\0\1\377"
    assert (repo / "link").is_symlink() and os.access(repo / "é x.sh", os.X_OK)
    assert git(repo, "status", "--porcelain") == ""


async def test_applying_again_makes_no_second_commit(repo, land):
    result = await land("echo two >> a.txt")
    commit(repo, {"a.txt": "rewritten\n"})
    async with Errand(repo, "r") as errand:
        again = await errand.apply(errand.state.selection())
    assert again.target_commit_oid == result.target_commit_oid
    assert len(subjects(repo)) == 3


async def test_a_moved_branch_is_merged_and_tested_before_it_lands(repo, land):
    def move():
        commit(repo, {"b.txt": "theirs\n"})
        (repo / "README.md").write_text("An edit in progress.\n")

    await land("echo two >> a.txt", move)
    assert (repo / "a.txt").read_text() == "one\ntwo\n"
    assert git(repo, "status", "--porcelain") == "M README.md"
    newest = list(state_of(repo, "r").verifications.values())[-1]
    assert newest.tree_oid == git(repo, "rev-parse", "HEAD^{tree}")


def ignore_and_write(repo):
    (repo / ".git/info/exclude").write_text("new.txt\n")
    (repo / "new.txt").write_text("mine\n")


OBSTACLES = [
    (lambda repo: commit(repo, {"a.txt": "mine\n"}), "conflicts with newer commits in a.txt"),
    (lambda repo: commit(repo, {"breaks": ""}), "tests fail on the merged tree"),
    (lambda repo: (repo / "a.txt").write_text("mine\n"), "uncommitted changes in a.txt"),
    (lambda repo: (repo / "a.txt").unlink(), "uncommitted changes in a.txt"),
    (lambda repo: (repo / "new.txt").write_text("mine\n"), "new.txt"),
    (ignore_and_write, "new.txt"),
]


async def test_what_cannot_land_goes_on_a_branch_and_nothing_is_lost(repo, hire):
    def files():
        contents = {path: path.read_bytes() for path in repo.glob("*.*t") if path.is_file()}
        return git(repo, "rev-parse", "HEAD"), contents

    base = git(repo, "rev-parse", "HEAD")
    async with Conductor(repo, "r") as c:
        agent = await hire(c, "a", "echo two >> a.txt; echo agent > new.txt")
        artifact = await agent.work("Improve the text")
        await c.verify(artifact, ["test", "!", "-e", "breaks"])
        await c.judge()
        for obstruct, why in OBSTACLES:
            obstruct(repo)
            before = files()
            with pytest.raises(ApplyRefused, match=f"{why}.*branch h5i/r\\."):
                await c.apply(artifact)
            assert files() == before
            assert git(repo, "show", "h5i/r:new.txt") == "agent"
            git(repo, "reset", "-q", "--hard", base), git(repo, "clean", "-fdx")
            git(repo, "branch", "-D", "h5i/r")


async def test_it_lands_on_the_starting_branch_after_the_user_has_switched(repo, land):
    await land("echo two >> a.txt", lambda: git(repo, "switch", "-qc", "elsewhere"))
    assert (len(subjects(repo)), len(subjects(repo, "elsewhere"))) == (2, 1)
    assert (repo / "a.txt").read_text() == "one\n"


async def test_a_named_branch_leaves_the_current_one_alone(repo, land):
    result = await land("echo two >> a.txt", branch="for-review", message="Add a line")
    assert (result.branch, subjects(repo, "for-review")[0]) == ("for-review", "Add a line")
    assert len(subjects(repo)) == 1


async def test_a_later_revision_lands_on_top_of_the_first(repo, hire):
    async with Conductor(repo, "r") as c:
        a = await hire(c, "a", "head -n 1 > a.txt")
        for task in ("First", "Second"):
            await c.apply(await a.work(task), force=True)
    assert subjects(repo) == ["Second", "First", "Start the project"]
    assert (repo / "a.txt").read_text() == "Second\n"


async def test_apply_needs_a_verdict_an_approval_or_force(repo, land):
    with pytest.raises(ApplyRefused, match="no verdict selects it"):
        await land("echo two >> a.txt", check=["false"])
    await land("echo two >> a.txt", check=["false"], force=True)
    assert state_of(repo, "r").applied[0].overrode_verdict


async def test_none_of_the_users_hooks_runs_on_an_agents_files(repo, land, tmp_path):
    for name in ("post-merge", "reference-transaction", "post-index-change"):
        hook = repo / ".git/hooks" / name
        hook.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
        hook.chmod(0o755)
    await land("echo two >> a.txt")
    assert not (tmp_path / "ran").exists()


async def test_a_persons_other_pick_lands_only_once_the_winner_is_reverted(repo, hire):
    async with Conductor(repo, "r") as c:
        team = [await hire(c, name, 'echo fix > "$H5I_AGENT"') for name in "xy"]
        winner, rival = [await agent.work("Fix it") for agent in team]
        await c.apply(winner, force=True)
    async with Errand(repo, "r") as errand:
        with pytest.raises(ApplyRefused, match=f"its rival {winner.id} has landed"):
            await errand.apply(rival, force=True)
        for pick in (winner, rival):
            git(repo, "revert", "--no-edit", "HEAD")
            await errand.apply(pick, force=True)
            assert git(repo, "rev-parse", "HEAD^{tree}") == pick.tree_oid


SETTINGS = {
    "line endings": {"core.autocrlf": "true", "core.safecrlf": "false"},
    "a split index": {"core.splitIndex": "true"},
    "merge habits": {
        "merge.ff": "false",
        "merge.autoStash": "true",
        "merge.verifySignatures": "true",
        "branch.main.mergeOptions": "--squash -s ours",
        "pull.twohead": "ours",
    },
    "other ways to read commits": {
        "i18n.commitEncoding": "ISO-8859-1",
        "trailer.separators": "=",
        "log.showSignature": "true",
        "diff.noprefix": "true",
        "color.ui": "always",
    },
}


@pytest.mark.parametrize("name", SETTINGS)
async def test_the_users_git_settings_do_not_change_what_lands(repo, land, name):
    def move():
        for setting, value in SETTINGS[name].items():
            git(repo, "config", setting, value)
        commit(repo, {"a.txt": "zero\n" + LINES}, "Move on")

    commit(repo, {"a.txt": LINES})
    result = await land("echo last >> a.txt", move, message="Add café")
    assert (repo / "a.txt").read_text() == f"zero\n{LINES}last\n"
    assert git(repo, "log", "-2", "--encoding=UTF-8", "--format=%s") == "Add café\nMove on"
    assert git(repo, "status", "--porcelain") == ""
    commit(repo, {"a.txt": "rewritten\n"})
    async with Errand(repo, "r") as errand:
        again = await errand.apply(errand.state.selection())
    assert again.target_commit_oid == result.target_commit_oid


async def test_it_lands_outside_of_a_sparse_checkout(repo, land):
    def narrow():
        commit(repo, {"far/text.txt": "zero\n" + LINES})
        git(repo, "sparse-checkout", "set", "--sparse-index", "near")

    commit(repo, {"far/text.txt": LINES})
    await land("echo last >> far/text.txt", narrow)
    assert git(repo, "show", "HEAD:far/text.txt") == f"zero\n{LINES}last"
    assert not (repo / "far").exists()


async def test_a_file_is_not_left_behind_in_a_folder_that_the_user_has_renamed(repo, land):
    commit(repo, {"src/text.txt": LINES})
    with pytest.raises(ApplyRefused, match=r"conflicts with newer commits in lib/new\.txt"):
        await land(
            "echo new > src/new.txt", lambda: (git(repo, "mv", "src", "lib"), commit(repo, {}))
        )


async def test_the_commit_is_signed_if_the_user_signs_commits(repo, land, tmp_path):
    key = make_key(tmp_path / "key")
    for setting in [("commit.gpgSign", "true"), ("gpg.format", "ssh"), ("user.signingKey", key)]:
        git(repo, "config", *setting)
    await land("echo two >> a.txt")
    assert "BEGIN SSH SIGNATURE" in git(repo, "cat-file", "commit", "HEAD")


async def test_a_name_that_cannot_be_a_new_branch_is_refused(repo, hire):
    git(repo, "switch", "-qc", "earlier"), git(repo, "switch", "-q", "main")
    async with Conductor(repo, "r") as c:
        artifact = await (await hire(c, "a", "echo two >> a.txt")).work("Add a line")
        for name in ("@{-1}", "-f", "two words", "main/below"):
            with pytest.raises((BadInput, ApplyRefused), match=r"branch name|could not be made"):
                await c.apply(artifact, force=True, branch=name)
    assert git(repo, "branch", "--format=%(refname:short)").split() == ["earlier", "main"]
