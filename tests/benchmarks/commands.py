"""Every command on a small run and on a large one, beside a bare Textual app that starts and exits.

The small run is the demo, waiting at its gate. The large one is the same with 10,000 more steps,
in a repository of 500 runs. Times are those of whole processes.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from h5i_tui.control.demo import score
from h5i_tui.control.demo.project import demo_repository
from h5i_tui.model import events
from h5i_tui.store.git import git
from h5i_tui.store.journal import Journal
from tests.support.commandline import PROGRAM, CommandLine

ROUNDS = 3
STEPS = 10_000
RUNS = 500
BARE_APP = """
from textual.app import App
class Bare(App):
    def on_ready(self):
        self.exit()
Bare().run(headless=True)
"""
REPEATABLE = [
    "--help",
    "list",
    "list --json",
    "status demo",
    "status demo --json",
    "gates",
    "events demo",
    "logs demo",
    "diff demo",
    "trace demo",
    "trace demo --dot",
    "report demo",
    "compare demo demo",
    "comment demo Hello",
    "say demo vat Hello",
    "budget demo --turns 20",
    "allow demo example.invalid",
    "verify demo",
    "resume demo --dry-run",
    "clean --dry-run",
]
IN_ORDER = [
    "fork demo --at gate#1 --as twin",
    "pause demo",
    "cancel demo",
    "approve demo",
    "resume demo --headless",
    "apply demo",
    "shell demo vat -- true",
    "archive demo",
    "clean",
]
"""Each changes the run, so it is timed once."""


def seconds(argv, directory):
    began = time.perf_counter()
    subprocess.run(argv, cwd=directory, check=True, stdin=subprocess.DEVNULL, capture_output=True)
    return time.perf_counter() - began


def median(argv, directory):
    return statistics.median(seconds(argv, directory) for _ in range(ROUNDS))


def grow(repository):
    """The steps are a person's own, so that the demo's score can still be resumed."""
    tip = repository.tip("refs/h5i/team/demo")
    copies = "".join(f"create refs/h5i/team/run-{number} {tip}\n" for number in range(1, RUNS))
    git(repository.root, "update-ref", "--stdin", stdin=copies.encode())
    with Journal.open(repository, "demo") as journal:
        for number in range(1, STEPS + 1):
            key = f"by-hand/item#{number}"
            journal.append(events.StepStarted(key=key, by="benchmark"), sync=False)
            journal.append(events.StepFinished(key=key, result={"n": number}), sync=False)
        journal.seal()


def measure(directory, *, large):
    repository = demo_repository(directory)
    with CommandLine(repository.root) as cli:
        cli("run", score.__file__, "--detach", "--", "0", "auto")
        cli.at_gate("demo")
        if large:
            grow(repository)
        timed = {line: median([*PROGRAM, *line.split()], directory) for line in REPEATABLE}
        return timed | {line: seconds([*PROGRAM, *line.split()], directory) for line in IN_ORDER}


def main():
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"XDG_CONFIG_HOME": scratch, "XDG_STATE_HOME": scratch}
        small = measure(Path(scratch, "small"), large=False)
        bare = median([sys.executable, "-c", BARE_APP], scratch)
        large = measure(Path(scratch, "large"), large=True)
    print(f"A bare Textual app starts and exits in {bare:.2f} s.\n")
    print(f"| Command | Small run | {STEPS:,} steps, {RUNS} runs |\n|---|---|---|")
    for line in small:
        cells = (f"{times[line]:.2f} s, {times[line] / bare:.1f}x" for times in (small, large))
        print(f"| `{line}` | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
