"""Hiring, a sandboxed turn and the verifier, beside plain git and the host, on 5,000 files."""

import asyncio
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from h5i_tui import Conductor
from tests.support.repos import git, make_repo

EDIT = ["sh", "-c", "date +%N >> d0/f0.txt"]
TESTS = [sys.executable, "-m", "pytest", "-q", "test_sum.py"]
MODULE = "".join(f"def f{n}(x):\n    return [x + {n} for _ in range(x)]\n" for n in range(100))
SUITE = (
    "".join(f"import app.m{n}\n" for n in range(100))
    + "def test_sum():\n    assert sum(n * n for n in range(30_000_000))\n"
)


async def seconds(action):
    began = time.perf_counter()
    await action()
    return time.perf_counter() - began


async def medians(*actions, times):
    """They take turns, so that a change in the machine's load falls on all alike."""
    rounds = [[await seconds(action) for action in actions] for _ in range(times)]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def large_repo(scratch):
    files = {f"d{n % 100}/f{n}.txt": f"line {n}\n" * 400 for n in range(4900)}
    files |= {f"app/m{n}.py": MODULE for n in range(100)}
    repo = make_repo(scratch / "repo", {**files, "test_sum.py": SUITE})
    git(repo, "gc", "-q")
    return repo


async def measure(repo, scratch):
    async def add_worktree():
        git(repo, "worktree", "add", "-q", "--detach", tempfile.mkdtemp(dir=scratch))

    async def test_on_host():
        subprocess.run(TESTS, cwd=repo, check=True, capture_output=True)

    async with Conductor(repo, "bench") as c:
        agents, candidates = [], []

        async def hire():
            agents.append(await c.hire(f"a{len(agents)}", runtime="command", command=EDIT))

        async def work():
            candidates.append(await agents[-1].work("Edit"))

        async def verify():
            assert (await c.verify(candidates.pop(), TESTS)).tests_passed

        first = await seconds(hire)
        opening = await seconds(work)
        worktree, hired, turn, next_turn = await medians(add_worktree, hire, work, work, times=15)
        rows = [("first hire, with the base pack", first, worktree), ("hire", hired, worktree)]
        rows.append(("the run's first turn, which looks at the toolchain", opening, worktree))
        rows += [("an agent's first turn", turn, worktree), ("its next turn", next_turn, worktree)]
        await c.freeze()
        await test_on_host()
        cold = await seconds(verify)
        warm, host = await medians(verify, test_on_host, times=5)
        rows += [("first check, beside the host", cold, host), ("check, once warm", warm, host)]
    return rows


async def megabytes_with_32_agents(repo):
    """The most that this process has ever taken."""
    command = ["sh", "-c", f"sleep 3; {EDIT[2]}"]
    async with Conductor(repo, "crowd") as c:
        hires = (c.hire(f"a{n}", runtime="command", command=command) for n in range(32))
        agents = await asyncio.gather(*hires)
        await asyncio.gather(*(agent.work("Edit") for agent in agents))
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for role in ("AUTHOR", "COMMITTER"):
            os.environ |= {f"GIT_{role}_NAME": "bench", f"GIT_{role}_EMAIL": "bench@example.org"}
        os.environ |= {"XDG_STATE_HOME": f"{folder}/state", "XDG_CONFIG_HOME": f"{folder}/config"}
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        repo = large_repo(Path(folder))
        print("| Measure | h5i-tui | Baseline | Ratio |\n|---|---|---|---|")
        for title, ours, baseline in asyncio.run(measure(repo, Path(folder))):
            print(f"| {title} | {ours:.3f} s | {baseline:.3f} s | {ours / baseline:.2f}x |")
        memory = asyncio.run(megabytes_with_32_agents(repo))
        print(f"\nOther baselines are one `git worktree add`. 32 agents at once: {memory:.0f} MB.")
