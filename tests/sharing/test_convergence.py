"""Three clones write and exchange in any order, with any clocks, and end with the same state."""

import asyncio
import random
import time

import pytest

from h5i_tui import Conductor
from h5i_tui.model.events import Commented, GateAnswered
from tests.support.repos import git
from tests.support.runs import send, state_of
from tests.support.sharing import pull, push, stop, waiting_at_gate


async def loop(clone):
    async with Conductor(clone, "r") as c:
        for _ in range(100):
            await c.step("where", lambda: clone.name)
            await c.gate("Again?")


async def drive_to_next_gate(clone):
    answered = sum(gate.answer is not None for gate in state_of(clone, "r").gates.values())
    await stop(await waiting_at_gate(clone, loop, f"gate#{answered + 1}"))


@pytest.mark.parametrize("seed", range(3))
def test_three_clones_converge_and_lose_nothing(repo, laptop, remote, tmp_path, seed, monkeypatch):
    chance, real = random.Random(seed), time.time
    git(tmp_path, "clone", "-q", "--no-local", str(remote), "phone")
    clones = [repo, laptop, tmp_path / "phone"]
    asyncio.run(stop_after_first_gate(repo))
    push(repo), pull(laptop), pull(clones[2])
    written = set()
    for _ in range(24):
        clone, skew = chance.choice(clones), chance.choice([-3600, 0, 3600])
        monkeypatch.setattr(time, "time", lambda skew=skew: real() + skew)
        match chance.choice(["comment", "answer", "answer", "drive", "drive", "push", "pull"]):
            case "comment":
                written.add(send(clone, "r", Commented(by=clone.name, text="Hm")).id)
            case "answer":
                for gate in state_of(clone, "r").open_gates():
                    given = GateAnswered(
                        by=clone.name, key=gate.key, approved=chance.random() < 0.5
                    )
                    written.add(send(clone, "r", given).id)
            case "drive":
                asyncio.run(drive_to_next_gate(clone))
            case "push":
                push(clone)
            case "pull":
                pull(clone, remote=str(chance.choice([remote, *clones])))
    for clone in [*clones, *clones]:
        push(clone, remote="origin")
    for clone in clones:
        pull(clone)
    first, *others = (state_of(clone, "r") for clone in clones)
    assert others == [first, first]
    assert {command.id for command in first.commands} == written


async def stop_after_first_gate(clone):
    await stop(await waiting_at_gate(clone, loop))
