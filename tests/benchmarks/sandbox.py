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
SUITE = "def test_sum():\n    assert sum(n * n for n in range(60_000_000))\n"


async def median(action, times=5):
    seconds = []
    for number in range(times):
        began = time.perf_counter()
        await action(number)
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds)


async def measure(scratch):
    files = {f"d{n % 100}/f{n}.txt": f"line {n}\n" * 400 for n in range(5000)}
    repo = make_repo(scratch / "repo", {**files, "test_sum.py": SUITE})
    git(repo, "gc", "-q")
    tests = [sys.executable, "-m", "pytest", "-q", "test_sum.py"]

    async def add_worktree(number):
        git(repo, "worktree", "add", "-q", "--detach", str(scratch / f"tree{number}"))

    async def test_on_host(_):
        subprocess.run(tests, cwd=repo, check=True, capture_output=True)

    worktree, host = await median(add_worktree), await median(test_on_host, 3)
    async with Conductor(repo, "bench") as c:
        agents = []

        async def hire(_, command=EDIT):
            agents.append(await c.hire(f"a{len(agents)}", runtime="command", command=command))

        rows = [("first hire, with the base pack", await median(hire, 1), worktree)]
        rows.append(("hire", await median(hire), worktree))
        rows.append(("work turn", await median(lambda _: agents[0].work("Edit"), 9), worktree))
        for number in range(32):
            await hire(number, ["sh", "-c", f"sleep 3; {EDIT[2]}"])
        candidates = await asyncio.gather(*(agent.work("Edit") for agent in agents[-32:]))
        memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        await c.freeze()

        async def verify(number):
            assert (await c.verify(candidates[number], tests)).tests_passed

        rows.append(("verifier, beside the host", await median(verify, 3), host))
    print("| Measure | h5i-tui | Baseline | Ratio |\n|---|---|---|---|")
    for title, ours, baseline in rows:
        print(f"| {title} | {ours:.3f} s | {baseline:.3f} s | {ours / baseline:.2f}x |")
    print(f"\nOther baselines are one `git worktree add`. 32 agents at once: {memory:.0f} MB.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for role in ("AUTHOR", "COMMITTER"):
            os.environ |= {f"GIT_{role}_NAME": "bench", f"GIT_{role}_EMAIL": "bench@example.org"}
        os.environ |= {"XDG_STATE_HOME": f"{folder}/state", "XDG_CONFIG_HOME": f"{folder}/config"}
        asyncio.run(measure(Path(folder)))
