"""A full ensemble with a gate and an apply, for the kill tests to run as a process."""

import asyncio
import multiprocessing
import os
import signal

from h5i_tui import Conductor, patterns
from h5i_tui.engine.directions import Directions, directed
from h5i_tui.model.events import GateAnswered
from h5i_tui.store.journal import Journal

# Each turn gives the same files however often it is cut short and continued.
AGENT = """
case $H5I_TURN in
work) echo "$H5I_AGENT" > a.txt; echo new > "$H5I_AGENT.txt"; echo Wrote it;;
revise) echo two > a.txt; echo Fixed it;;
review) [ "$H5I_AGENT" = a ] && echo 'REQUEST CHANGES: say two' || echo APPROVE;;
esac
"""


async def score():
    async with Conductor(".", "r") as c:
        team = await asyncio.gather(*(c.hire(name, command=["sh", "-c", AGENT]) for name in "ab"))
        outcome = await patterns.ensemble(c, "Say two", team, verify=["grep", "two", "a.txt"])
        [winner] = [a for a in outcome.artifacts if a.id == outcome.verdict.selected_submission]
        assert (await c.gate("Land it?", artifact=winner)).approved
        await c.apply(winner)


def die_after(count):
    append = Journal.append

    def append_then_die(journal, event, **options):
        written = append(journal, event, **options)
        if len(journal.timeline) >= count:
            os.kill(os.getpid(), signal.SIGKILL)
        return written

    Journal.append = append_then_die


def approve(gate):
    return GateAnswered(by="tester", key=gate.key, tree=gate.tree, approved=True)


def drive(repo, environment, last_event):
    os.chdir(repo)
    os.environ.clear()
    os.environ.update(environment)
    if last_event:
        die_after(last_event)
    with directed(Directions(answer=approve, announce=None)):
        asyncio.run(score())


def start(repo, last_event=None):
    """With `last_event`, the process sends itself SIGKILL right after the event of that number."""
    # Forked from a process that has done the imports and nothing else.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["pytest", __name__, "h5i_tui.engine.errand"])
    process = context.Process(target=drive, args=(repo, dict(os.environ), last_event))
    process.start()
    return process


def run(repo, last_event=None):
    (process := start(repo, last_event)).join()
    return process.exitcode
