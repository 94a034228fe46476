"""What `status` and `list` tell a person."""

import os
import sys

from h5i_tui import Conductor
from h5i_tui.cli import reading
from h5i_tui.cli.status_text import status_text
from h5i_tui.control.runs import Repository, open_run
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
