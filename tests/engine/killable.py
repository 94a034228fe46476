"""A full ensemble with a gate and an apply, for the kill tests to run as a process.

Usage: killable.py [N]. With N, it kills itself with SIGKILL right after the run's Nth event.
"""

import asyncio
import os
import signal
import sys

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


if __name__ == "__main__":
    if len(sys.argv) > 1:
        die_after(int(sys.argv[1]))
    with directed(Directions(answer=approve)):
        asyncio.run(score())
