"""A long run of twelve agents, steered, killed and resumed: what the worker holds as time passes.

The agents are scripts that work, review and are verified in a loop. They run in a clone of REPO,
or of a generated repository, under TMPDIR.
"""

import argparse
import asyncio
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.repos import git, make_repo
lazy from h5i_tui import Conductor

AGENTS, ROWS = 12, 10
AGENT = """
for part in 1 2 3 4; do
    echo "$H5I_AGENT is at part $part of its $H5I_TURN turn" >&2
    echo '{"input_tokens": 90, "output_tokens": 10, "cost_usd": 0.001}' >> "$H5I_USAGE"
    sleep "$0"
done
if [ "$H5I_TURN" = review ]; then echo "REQUEST CHANGES: go on"; exit; fi
echo "A line from $H5I_AGENT" >> "$1"
echo "Added a line."
"""
HEADING = (
    "| Minute | RSS | CPU so far | Open files | Threads | Processes | Packs | .git | Checkouts "
    "| Steps | Then |"
)
SETTINGS = "[budget]\nseconds = 1_000_000\ncost_usd = 1_000_000\n"


async def score(turn_seconds, file):
    async def improve(number):
        agent, reviewer = team[number], team[number - 1]
        artifact = await agent.work(f"Extend {file}")
        for turn in itertools.count(number):
            if turn % 4 == 0:
                await c.verify(artifact, ["grep", "-c", agent.id, file])
            artifact = await agent.revise(artifact, await reviewer.review(artifact))

    command = ["sh", "-c", AGENT, str(turn_seconds / 4), file]
    async with Conductor(".", "soak") as c:
        team = [await c.hire(f"a{n}", command=command, scripted=True) for n in range(AGENTS)]
        await asyncio.gather(*map(improve, range(AGENTS)))


class Soak:
    def __init__(self, scratch, source):
        self.scratch, self.repo = scratch, scratch / "repo"
        git(scratch, "clone", "-q", source, self.repo)
        (scratch / "h5i-tui").mkdir()
        (scratch / "h5i-tui/config.toml").write_text(SETTINGS)

    def command(self, *arguments):
        places = dict.fromkeys(("XDG_STATE_HOME", "XDG_CONFIG_HOME"), str(self.scratch))
        project = str(Path(__file__).resolve().parents[2])
        done = subprocess.run(
            [sys.executable, "-m", "h5i_tui", *map(str, arguments)],
            cwd=self.repo,
            env={**os.environ, **places, "PYTHONPATH": project},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def start(self, turn_seconds):
        listing = git(self.repo, "ls-files", "--stage").splitlines()
        files = [line.partition("\t")[2] for line in listing if line.startswith("100644")]
        deep_file = files[len(files) // 2]
        self.command("run", __file__, "--detach", "--", "score", turn_seconds, deep_file)
        return len(listing)

    @property
    def worker(self):
        return psutil.Process(int((self.repo / ".git/h5i-tui/runs/soak/driver.lock").read_text()))

    def steer(self):
        self.command("say", "soak", "a0", "Keep the lines short.")
        self.command("pause", "soak")
        self.command("resume", "soak", "--detach")

    def kill_and_resume(self):
        (worker := self.worker).kill()
        with suppress(psutil.NoSuchProcess):
            while worker.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.05)
        self.command("resume", "soak", "--detach")

    def figures(self):
        status, worker = json.loads(self.command("status", "soak", "--json")), self.worker
        assert status["state"] == "running", status["state"]
        return [
            f"{worker.memory_info().rss / 1e6:.0f} MB",
            f"{sum(worker.cpu_times()[:4]):.0f} s",
            worker.num_fds(),
            worker.num_threads(),
            len(worker.children(recursive=True)),
            len(list(self.repo.glob(".git/objects/pack/*.pack"))),
            megabytes(self.repo / ".git"),
            megabytes(self.scratch / "h5i-tui"),
            sum(step["state"] == "done" for step in status["steps"]),
        ]


def megabytes(directory):
    # Files come and go while it counts, which makes du fail and still print the sum.
    listing = subprocess.run(["du", "-sk", directory], capture_output=True).stdout
    return f"{int(listing.split()[0]) * 1024 / 1e6:.0f} MB"


def watch(soak, minutes):
    print(f"{HEADING}\n{'|---' * (HEADING.count('|') - 1)}|")
    began = time.monotonic()
    actions = {1: ("say, pause, resume", soak.steer), 2: ("SIGKILL, resume", soak.kill_and_resume)}
    for row in range(1, ROWS + 1):
        time.sleep(max(0, began + 60 * minutes * row / ROWS - time.monotonic()))
        then, action = actions.get(row, ("", None))
        cells = [f"{(time.monotonic() - began) / 60:.1f}", *soak.figures(), then]
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
        if action:
            action()


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.soak", description=__doc__)
    parser.add_argument("repo", nargs="?", type=Path)
    parser.add_argument("--minutes", type=float, default=1)
    parser.add_argument("--turn-seconds", type=float, default=2, help="how long each turn takes")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="soak-") as name:
        scratch = Path(name)
        files = {f"part{n % 40}/file{n}.txt": f"File {n}\n" for n in range(2000)}
        soak = Soak(scratch, (options.repo or make_repo(scratch / "source", files)).resolve())
        print(f"{AGENTS} agents on {soak.start(options.turn_seconds):,} files.\n")
        try:
            watch(soak, options.minutes)
        finally:
            worker = soak.worker
            soak.command("cancel", "soak")
            psutil.wait_procs([worker], timeout=10)


if __name__ == "__main__":
    if sys.argv[1:2] == ["score"]:
        asyncio.run(score(float(sys.argv[2]), sys.argv[3]))
    else:
        main()
