"""The cockpit on a real pty, as ratios to a bare Textual app that is measured in the same run."""

import compileall
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pydantic
import pygit2
import rich
import textual
import typer

import h5i_tui
from h5i_tui.model import events
from tests.support.commandline import PROGRAM
from tests.support.journals import Story, busy_run
from tests.support.repos import make_repo
from tests.support.terminal import Terminal

EVENTS, LOG_BYTES, DIFF_LINES, RUNS, KEYS = 100_000, 200_000_000, 20_000, 500, 200
BARE = """
from textual.app import App
from textual.widgets import Static

class Bare(App):
    presses = 0
    def compose(self):
        yield Static("ready")
    def on_key(self):
        self.presses += 1
        self.query_one(Static).update(f"pressed {self.presses}", layout=False)

Bare().run()
"""
CHATTER = """
import sys, time
with open(sys.argv[1], "ab", buffering=0) as log:
    for tick in range(10**9):
        line = f"{int(time.time() * 1000)}\\tagent{tick % 8}\\tout\\t\\ttest_{tick} passed\\n"
        log.write(line.encode() * 50)
        time.sleep(0.01)
"""


def median(measure, times=5):
    return statistics.median(measure() for _ in range(times))


def answer_time(terminal, key, text):
    terminal.read_for(0.05)
    sent = terminal.send(key)
    return terminal.until(text) - sent


def key_time(terminal, keys, text):
    times = [
        answer_time(terminal, key, text) for key in itertools.islice(itertools.cycle(keys), KEYS)
    ]
    return statistics.quantiles(times, n=20)[-1]


def first_frames(command, *texts):
    """The median time from launch to each text."""

    def once():
        with Terminal(command) as terminal:
            return [terminal.until(text) - terminal.started for text in texts]

    return map(statistics.median, zip(*(once() for _ in range(5)), strict=True))


def attach(story):
    return [*PROGRAM, "attach", story.run, "--repo", story.repo]


def huge_run(repo):
    story = Story(repo, "huge", at=time.time() - 5000)
    for number in range(8):
        story.hires(f"agent{number}")
    steps = EVENTS // 3
    output = "\n".join(["x" * 60] * (LOG_BYTES // steps // 100))
    for number in range(steps):
        key, agent = f"check/agent{number % 8}#{number}", f"agent{number % 8}"
        story.starts(key, agent=agent)
        story.logs(agent, output, step=key)
        story.spends(key, agent, input_tokens=10, cost_usd=0.0001)
        story.finishes(key, number, after=0.125)
    story.journal.seal()
    return story


def measure_long_run(story, timed):
    loaded = f"{len(story.state.steps):,} steps"
    frame, whole = first_frames(attach(story), "Journal", loaded)
    timed("first frame, 100,000 events and a 200 MB log", frame, 4)
    timed("the same, until all is loaded", whole, 12)
    with Terminal(attach(story)) as terminal:
        terminal.until(loaded)
        answer_time(terminal, "R", "REPLAY")
        seeks = [answer_time(terminal, key, f"/{story.state.length:,}") for key in "<<<<<<>>>"]
        timed("seek in that replay, slowest of nine", max(seeks), 1)
        answer_time(terminal, "R", "detach")

        def appended():
            terminal.read_for(0.31)
            key, sent = f"new#{story.state.length}", terminal.send("")
            story.starts(key)
            seconds = terminal.until(key) - sent
            story.finishes(key)
            return seconds

        timed("an event from another process is on screen", median(appended, 9), 1)
        with subprocess.Popen([sys.executable, "-c", CHATTER, story.log_file]) as chatter:
            terminal.send("kkkk")
            terminal.read_for(0.5)
            # Only a row of the journal that is drawn as selected has this mark.
            keys = key_time(terminal, "kj", "▌")
            chatter.kill()
        megabytes = psutil.Process(terminal.process.pid).memory_info().rss / 1e6
    return keys, megabytes


def measure_opening(directory, timed):
    story = Story(make_repo(directory / "diff", {"a.txt": "one\n"}))
    story.hires("a")
    story.starts("work/a#1", "work", "a", "Work.")
    lines = "".join(f"value_{number} = {number}\n" for number in range(DIFF_LINES))
    story.asks("Land it?", story.submits("work/a#1", "a", {"big.py": lines}))
    for number in range(RUNS - 1):
        other = Story(story.repo, f"run-{number}")
        other.add(events.WorkerEnded(outcome="finished"))
        other.dies()
        other.journal.close()
    subprocess.run([*PROGRAM, "list", "--repo", story.repo], check=True, capture_output=True)

    def opened(key, text):
        with Terminal(attach(story)) as terminal:
            terminal.until("Land it?")
            terminal.read_for(2)
            return answer_time(terminal, key, text)

    timed("open a 20,000-line diff", median(lambda: opened("a", "value_3"), 3), 1)
    timed("list 500 runs", median(lambda: opened("i", f"{RUNS} runs"), 3), 1)
    with Terminal(attach(story)) as terminal:
        terminal.until("Land it?")
        terminal.read_for(3)
        process, seconds = psutil.Process(terminal.process.pid), 60  # Clocks move once a minute.
        process.cpu_percent()
        terminal.send("")
        terminal.read_for(seconds)
        return process.cpu_percent(), len(terminal.output) / seconds


def bare_times():
    bare = [sys.executable, "-c", BARE]
    (frame,) = first_frames(bare, "ready")
    with Terminal(bare) as terminal:
        terminal.until("ready")
        return frame, key_time(terminal, "j", "pressed")


def main(directory):
    os.environ |= {"XDG_CONFIG_HOME": str(directory), "XDG_STATE_HOME": str(directory)}
    for package in (h5i_tui, pydantic, pygit2, rich, textual, typer):  # As pip leaves them.
        compileall.compile_dir(package.__path__[0], quiet=1)
    frame, key = bare_times()
    print(f"A bare Textual app: {frame * 1000:.0f} ms to a first frame, {key * 1000:.1f} ms a key.")
    print("\n| Measure | Measured | Ratio | Target |\n|---|---|---|---|")

    def timed(name, seconds, target, baseline=frame):
        row(name, f"{seconds * 1000:.1f} ms", f"{seconds / baseline:.1f}x", f"{target}x")

    ordinary = busy_run(make_repo(directory / "ordinary", {"a.txt": "one\n"}))
    timed("first frame with an ordinary run", *first_frames(attach(ordinary), "11 steps"), 3)
    percent, sent = measure_opening(directory, timed)
    row("idle with a gate open", f"{percent:.1f}% of a core, {sent:.0f} B/s", "", "1%, 200 B/s")
    keys, megabytes = measure_long_run(huge_run(make_repo(directory / "huge", {})), timed)
    timed("key to paint (p95) in that run, at 5,000 lines a second", keys, 5, baseline=key)
    row("memory with that run", f"{megabytes:.0f} MB", "", "250 MB")


def row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
