"""Every public call of the Conductor and of an agent, on a small input and on a very large one.

Each stands beside the plainest thing that does a like job on the same input. Agents are one-line
scripts, so the time is ours. Figures are wall time; with --cpu, that of this process and its
children, which a busy machine disturbs less.
"""

import argparse
import asyncio
import inspect
import json
import os
import resource
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from h5i_tui import Agent, Artifact, Conductor, Verification
from h5i_tui.engine.directions import Directions, directed
from h5i_tui.model import events
from h5i_tui.model.steps import BY_HAND
from h5i_tui.store.journal import Journal
from h5i_tui.store.repository import Repository
from tests.support.repos import git, make_repo

FSYNC = "one fsync"


def cpu_seconds():
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


class Stopwatch:
    def __init__(self, clock):
        self.clock = clock
        self.calls = defaultdict(list)
        """(call, baseline) -> its seconds and the baseline's, at each size."""
        self.baselines = {}

    async def seconds(self, act, times):
        taken = []
        for _ in range(times):
            began = self.clock()
            if inspect.isawaitable(result := act()):
                result = await result
            taken.append(self.clock() - began)
        return statistics.median(taken), result

    async def baseline(self, name, act, times=1):
        self.baselines[name], _ = await self.seconds(act, times)

    async def call(self, name, baseline, act, times=1):
        seconds, result = await self.seconds(act, times)
        self.calls[name, baseline].append((seconds, self.baselines[baseline]))
        return result


def write_and_sync(path, value):
    with path.open("a") as file:
        file.write(json.dumps(value) + "\n")
        file.flush()
        os.fsync(file.fileno())


async def long_run(watch, directory, steps):
    repo = make_repo(directory / "repo", {"a.txt": "one\n"})

    async def earlier_steps():
        for number in range(steps):
            await c.step("earlier", lambda n=number: {"number": n, "text": "x" * 170})

    async with Conductor(repo, "calls") as c:
        await earlier_steps()
        lines = list(map(json.dumps, await c.events()))
    await watch.baseline(FSYNC, lambda: write_and_sync(directory / "plain", 1), 21)
    await watch.baseline(parse := "parsing the journal", lambda: list(map(json.loads, lines)), 3)
    await watch.baseline(commit := "git commit", lambda: commit_nothing(repo), 5)
    await watch.call("launch, to resume", parse, c.launch)
    await watch.call("step, all replayed", parse, earlier_steps)
    names = map(str, range(1000))
    for name, act in {
        "step": lambda: c.step("s", lambda: 1),
        "scope, and its step": lambda: c.scope(next(names)).step("s", lambda: 1),
        "now": c.now,
        "sleep": lambda: c.sleep(0),
        "race": lambda: c.race(asyncio.sleep(0), asyncio.sleep(60)),
        "charge, and its step": lambda: c.step("s", lambda: c.charge(tool_calls=1)),
        "patched": lambda: c.patched(next(names)),
        "note": lambda: c.note("A remark"),
        "publish": lambda: c.publish("output", next(names)),
        "follow_up": c.follow_up,
    }.items():
        await watch.call(name, FSYNC, act, 21)
    await watch.call("events", parse, c.events, 3)
    await watch.call("trace", parse, c.trace, 3)
    await watch.call("trace, as Graphviz", parse, lambda: c.trace(dot=True), 3)
    await watch.call("close", commit, c.close)


def commit_nothing(repo):
    git(repo, "-c", "core.fsync=committed", "commit", "-q", "--allow-empty", "-m", "Nothing")


async def large_value(watch, directory, rows):
    value = [{"number": number, "text": "x" * 72} for number in range(rows)]
    repo = make_repo(directory / "repo", {"reply": json.dumps(value, indent=1)})
    plain, cat = "writing it as JSON", "reading it from cat"
    await watch.baseline(plain, lambda: write_and_sync(directory / "plain", value))
    await watch.baseline(cat, lambda: json.loads(subprocess.check_output(["cat", repo / "reply"])))
    async with Conductor(repo, "calls") as c:
        await watch.call("step, returning it", plain, lambda: c.step("s", lambda: value), 3)
        await watch.call("step, as inputs", plain, lambda: c.step("s", list, inputs=value), 3)
        await watch.call("publish", plain, lambda: c.publish("output", value))
        agent = await c.hire("a", command=["cat", "reply"])
        await agent.tell("Warm up")
        await watch.call("tell, as the reply", cat, lambda: agent.tell("Say it"), 3)
        await watch.call("ask, as the reply", cat, lambda: agent.ask("Say it", list[dict]), 3)


def candidate_events(number, base):
    """Those of a verified candidate. Real turns would take most of the benchmark's time."""
    names = {"owner_agent": f"a{number % 12}", "tree_oid": f"{number:040x}"}
    artifact = Artifact(id=f"sub-{number}", commit_oid=base, summary="x" * 500, **names)
    check = Verification(
        id=f"ver-{number}",
        submission_id=artifact.id,
        command=("pytest",),
        tests_passed=True,
        output="A test passed.\n" * 500,
        **names,
    )
    for op, record in (("work", artifact), ("verify", check)):
        key = f"{BY_HAND}{op}#{number + 1}"
        yield events.StepStarted(key=key, op=op, by="bench")
        yield events.StepFinished(key=key, result=record.to_payload())


async def many_candidates(watch, directory, count):
    repo = make_repo(directory / "repo", {"a.txt": "one\n"})
    base = git(repo, "rev-parse", "HEAD")
    await watch.baseline(commit := "git commit", lambda: commit_nothing(repo), 5)
    async with Conductor(repo, "calls") as c:
        for number in range(min(count, 12)):
            await c.hire(f"a{number}", command=["true"])
        with Journal.open(Repository.around(repo), "calls") as journal:
            for number in range(count):
                for event in candidate_events(number, base):
                    journal.append(event, sync=False)
        await c.now()
        whole, plain = (await c.status()).to_payload(), "writing them as JSON"
        await watch.baseline(plain, lambda: write_and_sync(directory / "plain", whole), 5)
        for act in (c.status, c.compare, c.roster, c.freeze, c.judge):
            await watch.call(act.__name__, plain, act, 5)
        await watch.call("gate, answered at once", commit, lambda: c.gate("Land it?"), 5)


def generate_project(repo, files):
    """Returns the paths. Folders hold 100 files each."""
    paths = [f"part{n // 5000}/unit{n // 100}/module{n}.py" for n in range(files)]
    stream = ["commit refs/heads/main\ncommitter bench <bench@localhost> 0 +0000\ndata 0\n"]
    for number, path in enumerate(paths):
        text = f"import os\n\n\ndef rate():\n    return {number}\n"
        stream.append(f"M 100644 inline {path}\ndata {len(text)}\n{text}")
    git(repo.parent, "init", "-q", "-b", "main", repo)
    subprocess.run(
        ["git", "fast-import", "--quiet"], input="".join(stream), text=True, cwd=repo, check=True
    )
    return paths


def editing(paths, edit):
    """An agent that has sed edit those files in each work turn, and approves in any other."""
    script = 'case $H5I_TURN in work|revise) sed -i "$0" "$@";; *) echo APPROVE;; esac'
    return ["sh", "-c", script, edit, *paths]


async def large_project(watch, directory, files, changed, conflicts):
    paths = generate_project(repo := directory / "repo", files)
    patched, clashing = paths[:changed], paths[-conflicts:]
    checkout, status, commit = "git checkout of all", "git status", "editing, git commit -a"
    await watch.baseline(checkout, lambda: git(repo, "reset", "-q", "--hard"))
    git(repo, "switch", "-qc", "plain")

    def edit_and_commit():
        subprocess.run(["sed", "-i", "$a # More", *patched], cwd=repo, check=True)
        git(repo, "commit", "-qam", "Edit")

    await watch.baseline(commit, edit_and_commit, 3)
    await watch.baseline(status, lambda: git(repo, "status", "--porcelain"), 3)
    await watch.baseline(diff := "git diff", lambda: git(repo, "diff", "main", "plain"), 3)
    await watch.baseline(switch := "git switch", lambda: git(repo, "switch", "-q", "main"))
    c = await watch.call("launch, a new run", status, Conductor(repo, "calls").launch)
    ann = await watch.call(
        "hire, the first", checkout, lambda: c.hire("ann", command=editing(patched, "$a # Ann"))
    )
    bob = await watch.call(
        "hire", checkout, lambda: c.hire("bob", command=editing(clashing, "1a import re"))
    )
    cy = await c.hire("cy", command=editing(clashing, "1a import sys"))
    await watch.call("preflight", status, lambda: c.preflight(live=[ann], clean_worktree=True), 3)
    big = await watch.call("work", commit, lambda: ann.work("Edit"), 3)
    left, right = await bob.work("Edit"), await cy.work("Edit")
    await watch.call("diff", diff, lambda: c.diff(big), 3)
    await watch.call("tell", status, lambda: bob.tell("Well?"), 3)
    await watch.call("ask", status, lambda: bob.ask("Well?"), 3)
    await watch.call("ask, with materials", diff, lambda: bob.ask("Well?", materials=[big]))
    await watch.call("reflect", diff, lambda: ann.reflect(big))
    review = await watch.call("review", diff, lambda: cy.review(big))
    big = await watch.call("revise", commit, lambda: ann.revise(big, review))
    await watch.call("baseline", checkout, lambda: c.baseline(["true"]))
    await watch.call("verify", switch, lambda: c.verify(big, ["true"]))
    await watch.call("verify, sealed", switch, lambda: c.verify(left, ["true"], sealed_from=big))
    await merging(watch, c, repo, "merge", [big, left])
    await merging(watch, c, repo, "merge, by rule", [left, right])
    await watch.call("apply, to a new branch", status, lambda: c.apply(big, force=True, branch="b"))
    await watch.call("apply", switch, lambda: c.apply(big, force=True))
    await watch.call("apply, to a moved branch", switch, lambda: c.apply(right, force=True))
    await c.close()


async def merging(watch, c, repo, name, parts):
    command = ["git", "merge-tree", *(part.commit_oid for part in parts)]
    plain = "git merge-tree"
    await watch.baseline(plain, lambda: subprocess.run(command, cwd=repo, capture_output=True))
    await watch.call(name, plain, lambda: c.merge(parts))


SCENES = {
    long_run: ("A run of {:,} steps", (10,), (10_000,)),
    large_value: ("A value of {:,} rows", (10,), (30_000,)),
    many_candidates: ("{:,} verified candidates", (3,), (300,)),
    large_project: (
        "{:,} files, {:,} changed, {:,} in conflict",
        (200, 2, 1),
        (50_000, 2_000, 200),
    ),
}


def approve(gate):
    return events.GateAnswered(by="bench", key=gate.key, tree=gate.tree, approved=True)


def play(scene, clock):
    """Print its table, and return the names of the calls in it."""
    (title, *sizes), watch = SCENES[scene], Stopwatch(clock)
    for size in sizes:
        with tempfile.TemporaryDirectory(prefix="calls-") as name:
            os.environ |= dict.fromkeys(("XDG_STATE_HOME", "XDG_CONFIG_HOME"), f"{name}/home")
            with directed(Directions(answer=approve)):
                asyncio.run(scene(watch, Path(name), *size))
    titles = " | ".join(f"{title.format(*size)} | Ratio" for size in sizes)
    print(f"| Call | Baseline | {titles} |\n{'|---' * 6}|")
    for (call, baseline), timings in watch.calls.items():
        cells = (f"{1000 * ours:,.2f} ms | {ours / plain:.1f}x" for ours, plain in timings)
        print(f"| {call} | {baseline} | {' | '.join(cells)} |")
    print(flush=True)
    return {call.partition(",")[0] for call, _ in watch.calls}


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.calls", description=__doc__)
    parser.add_argument("--cpu", action="store_true")
    parser.add_argument("--only", choices=[scene.__name__ for scene in SCENES])
    options = parser.parse_args()
    for role in ("AUTHOR", "COMMITTER"):
        os.environ |= {f"GIT_{role}_NAME": "bench", f"GIT_{role}_EMAIL": "bench@localhost"}
    clock = cpu_seconds if options.cpu else time.perf_counter
    scenes = [scene for scene in SCENES if options.only in (None, scene.__name__)]
    timed = {call for scene in scenes for call in play(scene, clock)}
    methods = inspect.getmembers(Conductor, callable) + inspect.getmembers(Agent, callable)
    untimed = {name for name, _ in methods if not name.startswith("_")} - timed
    assert options.only or not untimed, f"These calls are not timed: {untimed}"


if __name__ == "__main__":
    main()
