"""What `status` and `list` tell a person."""

import os
import sys

import pytest

from h5i_tui import Conductor
from h5i_tui.cli import reading
from h5i_tui.cli.status_text import status_text
from h5i_tui.control import gates
from h5i_tui.control.runs import Repository, open_run
from h5i_tui.store.journal import Journal
from tests.support.repos import git
from tests.support.sharing import answer, pull, push, waiting_at_gate


async def gated(clone):
    async with Conductor(clone, "r") as c:
        await c.publish("task", "Ask")
        await c.step("a-step-with-a-rather-long-label", lambda: 1)
        await c.gate("Does this question go on for longer than a narrow terminal does?")


def status_of(clone):
    with open_run(Repository.around(clone), "r") as opened:
        return status_text(opened)


async def test_somebody_whose_rejection_came_too_late_is_told(repo, tmp_path):
    git(tmp_path, "clone", "-q", "--bare", repo, "hub")
    git(tmp_path, "clone", "-q", "hub", "laptop")
    git(repo, "remote", "add", "origin", tmp_path / "hub")
    laptop = tmp_path / "laptop"
    git(laptop, "config", "user.name", "reviewer")
    worker = await waiting_at_gate(repo, gated)
    push(repo), pull(laptop)
    answer(laptop, False), answer(repo, True)
    await worker
    push(repo), push(laptop)

    assert "reviewer rejected gate#1 too late: it stands approved." in status_of(laptop)


async def test_forty_columns_hold_every_fact(repo, capsys, monkeypatch):
    worker = await waiting_at_gate(repo, gated)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setitem(os.environ, "COLUMNS", "40")
    reading.list_(repo=repo)
    answer(repo, True)
    await worker

    listed, status = capsys.readouterr().out, status_of(repo)

    assert max(map(len, (listed + status).splitlines())) <= 40
    assert "waiting" in listed and "gate#1: Does this question" in listed
    assert "approved by tester" in " ".join(status.split())


async def test_steps_that_only_keep_a_resume_on_its_path_are_not_listed(repo):
    async with Conductor(repo, "r") as c:
        await c.race(c.step("quick", lambda: 1))
        await c.status()

    listed = [line.split()[0] for line in status_of(repo).splitlines() if "#" in line]
    assert listed == ["quick#1"]


async def test_gates_of_all_runs_come_from_the_cache_and_follow_new_comments(repo, capsys):
    worker = await waiting_at_gate(repo, gated)
    reading.gates(repo=repo)
    gates.comment(Repository.around(repo), "r", "Looks risky")
    reading.gates(repo=repo)
    _, _, fresh = capsys.readouterr().out.rpartition("r  gate#1 asks")
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(Journal, "skim")
        reading.gates(repo=repo)
    answer(repo, True)
    await worker

    assert "comment  tester: Looks risky" in fresh
    assert capsys.readouterr().out == f"r  gate#1 asks{fresh}"
