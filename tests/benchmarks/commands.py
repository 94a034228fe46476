"""Every command on a small run and on a large one, beside a bare Textual app that starts and exits.

The small runs are the demo and a job, each waiting at its gate, and a score that has failed. The
large ones are the same with 10,000 more steps, in a repository of 500 runs that each have an open
gate; the medium ones have a tenth of both. Times are those of whole processes.
The cockpit's benchmark has `attach` and `replay`.
"""

import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import typer

from h5i_tui.cli.app import build_app
from h5i_tui.control.demo import score
from h5i_tui.control.demo.project import demo_repository
from h5i_tui.control.listing import LISTING_FILE
from h5i_tui.model import events
from h5i_tui.store.bookmark import BOOKMARK_FILE
from h5i_tui.store.git import git
from h5i_tui.store.journal import Journal
from tests.support.commandline import PROGRAM, CommandLine, command_runtimes

ROUNDS = 3
STEPS = 10_000
MOST_STEPS = 100_000
NEW_STEPS = 200
RUNS = 500
FLOW = min((Path(__file__).parents[2] / "scores/flows").glob("*.json"))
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
    "status demo",
    "status demo --json",
    "gates",
    "events demo",
    "logs demo",
    "diff demo",
    "trace demo",
    "report demo",
    "compare demo job",
    "comment demo Hello",
    "say demo vat Hello",
    "budget demo --turns 20",
    "allow demo example.invalid",
]
IN_ORDER = [
    "check ../flow.json",
    "resolve ours theirs {file}",
    "doctor",
    "verify demo",
    "resume demo --dry-run",
    "share push demo",
    "share pull demo",
    "share accept demo",
    "share remove demo",
    "fork demo --at gate#1 --as twin",
    "pause demo",
    "cancel demo",
    "approve demo",
    "resume demo --headless",
    "apply demo",
    "shell demo vat -- true",
    "archive demo",
    "list --json",
    "gates --json",
    "trace demo --dot",
    "clean --dry-run",
    "clean",
    "init --force",
]
"""Timed once: most are slow, or change the run."""


def seconds(argv, directory):
    began = time.perf_counter()
    subprocess.run(argv, cwd=directory, check=True, stdin=subprocess.DEVNULL, capture_output=True)
    return time.perf_counter() - began


class Bench:
    """A repository, and the time of each command that was run in it."""

    def __init__(self, cli):
        self.cli, self.repository = cli, cli.repository
        self.times = {}
        self.bare = []
        """Taken all along, so that a machine whose speed drifts does not skew the ratios."""

    def time(self, line, remark="", *, rounds=1, before=lambda: None, **words):
        if len(self.times) % 5 == 0:
            self.bare.append(seconds([sys.executable, "-c", BARE_APP], self.cli.repo))
        argv = [*PROGRAM, *shlex.split(line.format(**words))]
        taken = [before() or seconds(argv, self.cli.repo) for _ in range(rounds)]
        self.times[line.replace("{file}", "FILE"), remark] = statistics.median(taken)

    def grow(self, run, steps):
        """The steps are a person's own, so that the run can still be resumed."""
        with Journal.open(self.repository, run) as journal:
            for _ in range(steps):
                key = f"by-hand/item#{len(journal.timeline)}"
                journal.append(events.StepStarted(key=key, by="benchmark"), sync=False)
                journal.append(events.StepFinished(key=key, result={"key": key}), sync=False)
            journal.seal()

    def start_runs(self, steps, runs):
        cli, root = self.cli, self.repository.root
        cli("run", score.__file__, "--detach", "--", "0", "auto")
        cli.at_gate("demo")
        if runs:
            tip = self.repository.tip("refs/h5i/team/demo")
            copies = "".join(f"create refs/h5i/team/run-{n} {tip}\n" for n in range(3, runs))
            git(root, "update-ref", "--stdin", stdin=copies.encode())
        self.time("run --task Edit --agent edit --run job --verify-cmd true --detach")
        cli.at_gate("job")
        cli("run", cli.score("await c.step('risky', lambda: 1 / 0)", "failed"), status=1)
        for run in ("demo", "job", "failed") if steps else ():
            self.grow(run, steps)

    def time_first_reading(self):
        def forget():
            (self.repository.run_directory("demo") / BOOKMARK_FILE).unlink(missing_ok=True)
            (self.repository.local_state / LISTING_FILE).unlink(missing_ok=True)

        self.time("status demo", "the first time", rounds=ROUNDS, before=forget)
        self.time("list", "the first time", before=forget)

    def time_reading(self):
        self.time_first_reading()
        for line in REPEATABLE:
            self.time(line, rounds=ROUNDS)
        for line in ("status demo", "list"):
            remark = f"after {NEW_STEPS} new steps"
            self.time(line, remark, rounds=ROUNDS, before=lambda: self.grow("demo", NEW_STEPS))

    def time_changing(self):
        self.time("reject job -m Again")
        self.cli.at_gate("job", "gate#2")
        self.time("amend job More")
        self.cli.at_gate("job", "gate#3")
        self.time("retry failed risky#1")
        self.cli.ended("failed")
        file = self.prepare_the_rest()
        for line in IN_ORDER:
            self.time(line, file=file)

    def prepare_the_rest(self):
        """A remote, a flow, and the two sides of the demo's merge. Returns a file of both."""
        root, state = self.repository.root, self.cli.state("demo")
        git(root, "clone", "-q", "--bare", ".", "../hub")
        git(root, "remote", "add", "origin", "../hub")
        (root.parent / "flow.json").write_bytes(FLOW.read_bytes())
        git(root, "branch", "ours", state.latest_commit("coupons"))
        git(root, "branch", "theirs", state.latest_commit("vat"))
        return next(one.path for one in state.merge_files.values() if one.rung == "resolve")


def measure(directory, steps=0, runs=0):
    with CommandLine(demo_repository(directory / "project").root) as cli:
        bench = Bench(cli)
        bench.start_runs(steps, runs)
        bench.time_reading()
        bench.time_changing()
        if not steps:
            bench.time("demo --dir ../again --headless --yes")
        return bench


def measure_longest(cli):
    bench = Bench(cli)
    bench.grow("failed", MOST_STEPS - STEPS)
    (bench.repository.run_directory("failed") / BOOKMARK_FILE).unlink(missing_ok=True)
    bench.time("status failed", "the first time")
    for line in ("status failed", "status failed --json", "list", "comment failed Hello"):
        bench.time(line, rounds=ROUNDS)
    return bench


def check_that_every_command_was_timed(times):
    group = typer.main.get_command(build_app())
    names = {*group.commands, *(f"share {name}" for name in group.commands["share"].commands)}
    missing = {name for name in names if not any(line.startswith(name) for line, _ in times)}
    assert missing == {"attach", "replay"}, missing


def print_table(columns, bare):
    print(f"\n| Command | {' | '.join(columns)} |\n|---{'|---' * len(columns)}|")
    for row in next(iter(columns.values())).times:
        taken = (bench.times.get(row) for bench in columns.values())
        cells = (f"{one:.2f} s, {one / bare:.1f}x" if one else "" for one in taken)
        print(f"| {', '.join(filter(None, (f'`{row[0]}`', row[1])))} | {' | '.join(cells)} |")


def main():
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"XDG_CONFIG_HOME": scratch, "XDG_STATE_HOME": scratch}
        settings = Path(scratch, "h5i-tui/config.toml")
        settings.parent.mkdir()
        settings.write_text(command_runtimes(edit="echo line >> notes.txt"))
        small = measure(Path(scratch, "small"))
        check_that_every_command_was_timed(small.times)
        medium = measure(Path(scratch, "medium"), STEPS // 10, RUNS // 10)
        large = measure(Path(scratch, "large"), STEPS, RUNS)
        longest = measure_longest(large.cli)
    bare = statistics.median([*small.bare, *medium.bare, *large.bare, *longest.bare])
    print(f"A bare Textual app starts and exits in {bare:.2f} s.")
    sizes = [f"{STEPS // part:,} steps, {RUNS // part} runs" for part in (10, 1)]
    print_table(dict(zip(["Small run", *sizes], (small, medium, large), strict=True)), bare)
    print_table({f"{MOST_STEPS:,} steps": longest}, bare)


if __name__ == "__main__":
    main()
