"""The cockpit on a real pty, as ratios to a bare Textual app that is measured in the same run."""

import compileall
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import psutil
import pydantic
import pygit2
import rich
import textual
import typer

import h5i_tui
from tests.benchmarks.cockpit_runs import Scale, marathon, one_long_file, tournament
from tests.support.commandline import PROGRAM
from tests.support.journals import busy_run
from tests.support.repos import make_repo
from tests.support.terminal import Terminal

SMALL = Scale(agents=3, steps=20, files=5, runs=3)
LARGE = Scale(agents=120, steps=10_000, files=2_000, runs=500)
KEYS = 100
ESC, ENTER, CTRL_P = "\x1b[27u", "\r", "\x10"
TOUR = [
    # What is timed, the key, and a text that shows once it is done. None: on the way to the next.
    ("Gate, with its diff", "a", "notes_of_agent0"),
    (None, "d", "next file"),
    ("Gate: the last line of the diff", "G", ".py"),
    ("Gate: a comment on a line", "c", "Comment on"),
    (None, ESC, "Question"),
    (None, ESC, "Journal"),
    ("Candidates", "c", "Verdict"),
    ("Candidates: the next one", "j", "sub-agent1"),
    ("Candidates: its diff", "]", "notes_of_agent1"),
    ("Candidates: its reviews", "]", "Needs_a_test"),
    ("Candidates: its tests", "]", "pytest -q"),
    (None, ESC, "Journal"),
    ("Graph", "v", "gate#1"),
    ("Graph: the box above", "k", "wins"),
    ("back to the Run screen", ESC, "Journal"),
    ("Overview", "o", "every limit"),
    (None, ESC, "Journal"),
    ("Journal: the first step", "g", "hire/agent0#1"),
    ("a step's page", ENTER, "Result"),
    (None, ESC, "Journal"),
    ("Logs: one agent's tab", "]", "reading on"),
    ("Logs: the first line", "g", "agent0 begins"),
    ("Logs: no error is found", "e", "no error"),
    ("Merge ladder", "3", "conflict"),
    ("a merged file's page", ENTER, "<<<<<<<"),
    (None, ESC, "Journal"),
    ("Agents", "6", "its log"),
    (None, "5", "change"),
    ("Budget, zoomed", "+", "By agent"),
    (None, "+", "Journal"),
    ("the list of keys", "?", "Review the open gate"),
    (None, ESC, "Journal"),
    ("the palette", CTRL_P, "Review the open gate"),
    (None, ESC, "Journal"),
    ("Replay", "R", "REPLAY"),
    ("Replay: a tenth back", "<", "running"),
    (None, "R", "detach"),
    ("Runs", "i", "finished"),
    ("the start form, with the defaults that it finds", "s", "none is set"),
    (None, ESC, "finished"),
    (None, "cj", "compare with"),
    ("Compare, with both diffs", "c", "notes_of_agent1"),
]
BARE = """
from textual.app import App
from textual.screen import Screen
from textual.widgets import Static

class Page(Screen):
    def compose(self):
        yield Static("some words on a page " * 200 + "opened")

class Bare(App):
    presses = 0
    def compose(self):
        yield Static("ready")
    def on_key(self, event):
        self.presses += 1
        if event.key == "o":
            self.push_screen(Page())
        else:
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


class Bare(NamedTuple):
    """Seconds."""

    start: float
    screen: float
    key: float


def row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def timed(name, seconds, baseline, target):
    row(name, f"{seconds * 1000:.1f} ms", f"{seconds / baseline:.1f}x", f"{target}x")


def medians(measure, times):
    """Of each of the figures that `measure` gives."""
    return [*map(statistics.median, zip(*(measure() for _ in range(times)), strict=True))]


def answer_time(terminal, key, text, pause=0.05):
    terminal.read_for(pause)
    sent = terminal.send(key)
    return terminal.until(text) - sent


def key_time(terminal, keys, text):
    pressed = itertools.islice(itertools.cycle(keys), KEYS)
    return statistics.quantiles([answer_time(terminal, key, text) for key in pressed], n=20)[-1]


def cursor_time(terminal):
    terminal.send("kkkk")
    terminal.read_for(0.5)
    return key_time(terminal, "kj", "▌")  # Only a row that is drawn as selected has this mark.


def first_frames(command, *texts, times=5):
    """The median time from launch to each text."""

    def once():
        with Terminal(command) as terminal:
            return [terminal.until(text) - terminal.started for text in texts]

    return medians(once, times)


def attach(story):
    return [*PROGRAM, "attach", story.run, "--repo", story.repo]


@contextmanager
def attached(story):
    with Terminal(attach(story)) as terminal:
        terminal.until(f"{len(story.state.steps):,} steps")
        terminal.read_for(1.5)  # A person reads before they press a key.
        yield terminal


def measure_bare():
    command = [sys.executable, "-c", BARE]

    def once():
        with Terminal(command) as terminal:
            return terminal.until("ready") - terminal.started, answer_time(terminal, "o", "opened")

    with Terminal(command) as terminal:
        terminal.until("ready")
        key = key_time(terminal, "j", "pressed")
    return Bare(*medians(once, 5), key)


def tour(story):
    """Each screen is opened for the first time in its process, imports and all."""
    with attached(story) as terminal:
        times = []
        for _, key, text in TOUR:
            while terminal.output:  # What the last key still paints must not pass for the answer.
                terminal.send("")
                terminal.read_for(0.06)
            times.append(answer_time(terminal, key, text, pause=0))
    return [seconds for seconds, (name, _, _) in zip(times, TOUR, strict=True) if name]


def measure_screens(small, large, bare):
    print("\nFrom key to painted, as a ratio to the bare app's opening a screen.")
    print(f"\n| Screen | Small: {_described(SMALL)} | Large: {_described(LARGE)} |\n|---|---|---|")
    columns = [medians(lambda story=story: tour(story), 3) for story in (small, large)]
    for name, *times in zip((name for name, _, _ in TOUR if name), *columns, strict=True):
        row(name, *(f"{seconds * 1000:.0f} ms, {seconds / bare.screen:.1f}x" for seconds in times))


def _described(scale):
    return ", ".join(f"{number:,} {name}" for name, number in scale._asdict().items())


@contextmanager
def measuring_idle(**stories):
    """For a minute at least, in which the clocks move once. Other work may go on meanwhile."""
    with ExitStack() as stack:
        terminals = [stack.enter_context(attached(story)) for story in stories.values()]
        terminals[-1].read_for(3)
        processes = [psutil.Process(terminal.process.pid) for terminal in terminals]
        for terminal, process in zip(terminals, processes, strict=True):
            began = terminal.send("")
            process.cpu_percent()
        yield
        time.sleep(max(0, began + 60 - time.perf_counter()))
        for name, terminal, process in zip(stories, terminals, processes, strict=True):
            terminal.read_for(0.2)
            sent = len(terminal.output) / (time.perf_counter() - began)
            used = f"{process.cpu_percent():.1f}% of a core, {sent:.0f} B/s"
            row(f"idle with a gate open, in the {name} run", used, "", "1%, 200 B/s")


def measure_busy_agents(story, bare):
    """Every agent is in a turn, and twenty reports of spend arrive a second."""
    turns = {f"work/{agent}#2": agent for agent in story.state.agents}
    for key, agent in turns.items():
        story.starts(key, "work", agent, "Go on.")
    is_over = threading.Event()

    def report():
        for key, agent in itertools.cycle(turns.items()):
            story.spends(key, agent, input_tokens=10, cost_usd=0.0001)
            if is_over.wait(0.05):
                return

    with attached(story) as terminal:
        (reporter := threading.Thread(target=report)).start()
        try:
            seconds = cursor_time(terminal)
        finally:
            is_over.set()
            reporter.join()
    timed("key to paint (p95) in the large run, with every agent at work", seconds, bare.key, 5)


def measure_long_diff(story, bare):
    def once():
        with attached(story) as terminal:
            return [answer_time(terminal, "a", "value_3")]

    timed("open a 20,000-line diff", *medians(once, 3), bare.start, 1)


def measure_marathon(story, bare):
    loaded = f"{len(story.state.steps):,} steps"
    frame, whole = first_frames(attach(story), "Journal", loaded, times=3)
    timed("first frame, 100,000 events and a 200 MB log", frame, bare.start, 4)
    timed("the same, until all is loaded", whole, bare.start, 12)
    with attached(story) as terminal:
        answer_time(terminal, "R", "REPLAY")
        seeks = [answer_time(terminal, key, f"/{story.state.length:,}") for key in "<<<<<<>>>"]
        timed("seek in that replay, slowest of nine", max(seeks), bare.start, 1)
        answer_time(terminal, "R", "detach")

        def appended():
            terminal.read_for(0.31)
            key, sent = f"new#{story.state.length}", terminal.send("")
            story.starts(key)
            seconds = terminal.until(key) - sent
            story.finishes(key)
            return [seconds]

        timed("an event from another process is on screen", *medians(appended, 9), bare.start, 1)
        with subprocess.Popen([sys.executable, "-c", CHATTER, story.log_file]) as chatter:
            try:
                seconds = cursor_time(terminal)
            finally:
                chatter.kill()
        timed("key to paint (p95) in that run, at 5,000 lines a second", seconds, bare.key, 5)
        megabytes = psutil.Process(terminal.process.pid).memory_info().rss / 1e6
        row("memory with that run", f"{megabytes:.0f} MB", "", "250 MB")


def main(directory):
    os.environ |= {"XDG_CONFIG_HOME": str(directory), "XDG_STATE_HOME": str(directory)}
    for package in (h5i_tui, pydantic, pygit2, rich, textual, typer):  # As pip leaves them.
        compileall.compile_dir(package.__path__[0], quiet=1)
    small, large = tournament(directory / "small", SMALL), tournament(directory / "large", LARGE)
    subprocess.run([*PROGRAM, "list", "--repo", large.repo], check=True, capture_output=True)
    bare = measure_bare()
    print(
        f"A bare Textual app: {bare.start * 1000:.0f} ms to a first frame, "
        f"{bare.screen * 1000:.0f} ms to open a screen of text, {bare.key * 1000:.1f} ms a key."
    )
    measure_screens(small, large, bare)
    print("\nKeys are set against the bare app's key, and other times against its first frame.")
    print("\n| Measure | Measured | Ratio | Target |\n|---|---|---|---|")
    ordinary = busy_run(make_repo(directory / "ordinary", {"a.txt": "one\n"}))
    (frame,) = first_frames(attach(ordinary), "11 steps")
    timed("first frame with an ordinary run", frame, bare.start, 3)
    measure_long_diff(one_long_file(directory / "diff", 20_000), bare)
    with measuring_idle(small=small, large=large):
        longest = marathon(directory / "marathon", 100_000, 200_000_000)
    measure_busy_agents(large, bare)
    measure_marathon(longest, bare)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
