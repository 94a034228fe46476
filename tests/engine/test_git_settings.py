"""What people really have in their git configuration and environment."""

import sys

from h5i_tui import Conductor
from tests.support.repos import commit, git

SETTINGS = {
    "safe.bareRepository": "explicit",
    "init.defaultObjectFormat": "sha256",
    "init.defaultRefFormat": "reftable",
    "pack.packSizeLimit": "1m",
    "core.splitIndex": "true",
    "diff.noprefix": "true",
    "color.ui": "always",
}
VARIABLES = {"GIT_LITERAL_PATHSPECS": "1", "GIT_DEFAULT_HASH": "sha256"}
WORK = "import os; open('big', 'wb').write(os.urandom(3 << 20)); open('sub/x.log', 'w')"


async def test_a_task_lands_whatever_the_users_git_settings(repo, monkeypatch):
    commit(repo, {"sub/kept.txt": ""})
    (repo / "sub/.gitignore").write_text("*.log\n.gitignore\n")
    for name, value in SETTINGS.items():
        git(repo, "config", "--global", name, value)
    for name, value in VARIABLES.items():
        monkeypatch.setenv(name, value)

    async with Conductor(repo, "r") as c:
        agent = await c.hire("a", command=[sys.executable, "-c", WORK])
        work = await agent.work("Add it")
        await c.freeze()
        assert (await c.verify(work, ["test", "-s", "big"])).tests_passed
        await c.judge()
        await c.apply(work)

    assert git(repo, "diff", "--name-only", "--no-color", "HEAD^", "HEAD") == "big"
    git(repo, "merge-base", "--is-ancestor", work.commit_oid, "refs/h5i/team/r")
