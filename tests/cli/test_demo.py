"""The demo, and what the reading commands make of it."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from h5i_tui.control.demo import start
from h5i_tui.control.demo.project import demo_repository
from h5i_tui.errors import BadInput
from tests.support.forked import ForkedCommandLine
from tests.support.repos import git


def test_the_demo_goes_from_task_to_one_commit_for_somebody_who_never_set_git_up(tmp_path, home):
    (home / ".gitconfig").unlink()
    only_git = tmp_path / "bin"
    only_git.mkdir()
    for program in filter(None, map(shutil.which, ("git", "bwrap"))):
        (only_git / Path(program).name).symlink_to(program)
    with ForkedCommandLine(tmp_path / "demo") as cli:
        environment = {**os.environ, "PATH": str(only_git)}
        cli("demo", "--dir", "demo", "--headless", "--yes", cwd=tmp_path, env=environment)
        status = cli.json("status", "demo")
        events = [json.loads(line) for line in cli("events", "demo").stdout.splitlines()]
        patch = cli("diff", "demo").stdout
        assert cli("trace", "demo", "--dot").stdout.startswith("digraph")
        assert "VAT" in cli("report", "demo").stdout

    assert status["state"] == "finished"
    assert all(agent["scripted"] for agent in status["agents"])
    assert [check["tests_passed"] for check in status["verifications"]].count(False) == 1
    assert {file["rung"] for file in status["merges"][0]["files"]} == {"git", "resolve", "agent"}
    assert [gate["state"] for gate in status["gates"]] == ["approved"]
    assert status["spend"]["tokens"] > 0 and status["spend"]["cost_usd"] > 0
    is_proxied = status["agents"][0]["isolation_claim"] == "supervised"
    assert status["refused_hosts"] == ["vat-rates.invalid:443"] * is_proxied
    assert events[-1]["kind"] == "worker.ended"

    assert git(cli.repo, "rev-list", "--count", "main") == "2"
    assert git(cli.repo, "status", "--porcelain") == ""
    subprocess.run(
        ["git", "apply", "-R", "--check"], input=patch, text=True, cwd=cli.repo, check=True
    )
    subprocess.run([sys.executable, "-m", "unittest", "-q"], cwd=cli.repo, check=True)


def test_on_a_host_with_no_confinement_the_demo_runs_unconfined_and_says_so(tmp_path, monkeypatch):
    def no_tier(requested):
        raise BadInput("This host cannot confine agents.")

    monkeypatch.setattr(start, "choose_tier", no_tier)
    repository = demo_repository(tmp_path / "demo")
    with ForkedCommandLine(repository.root) as cli:
        start.start_demo(repository, paced=False).detach()
        cli.at_gate("demo")

        assert "unconfined, scripted" in cli("status", "demo").stdout


def test_the_demo_leaves_a_folder_of_the_users_alone(repo):
    with pytest.raises(BadInput, match="not an empty folder"):
        demo_repository(repo)

    assert git(repo, "status", "--porcelain") == ""
