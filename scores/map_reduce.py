"""A lead divides the task, two agents share out the pieces, and the lead joins them up.

Usage: h5i-tui run scores/map_reduce.py --task "Add type hints to every module"
"""

import asyncio
import sys
from itertools import cycle

from pydantic import BaseModel, Field

from h5i_tui import Conductor, patterns

VERIFY = ["pytest", "-q"]


class Plan(BaseModel):
    pieces: list[str] = Field(min_length=1, max_length=6)


async def main(task: str) -> None:
    async with Conductor(".", "map-reduce") as c:
        lead = await c.hire("lead", runtime="claude")
        crew = [await c.hire(name, runtime=name) for name in ("claude", "codex")]
        plan = await lead.ask(f"Divide this into pieces that can each be done alone: {task}", Plan)
        outcome = await patterns.map_reduce(
            c,
            list(zip(cycle(crew), plan.pieces)),
            reduce=(lead, f"Make the pieces consistent with each other. The whole task: {task}"),
        )
        if not (await c.verify(outcome.merged, VERIFY)).tests_passed:
            print("The merged work fails its tests.")
        elif (await c.gate("Land the merged work?", artifact=outcome.merged)).approved:
            await c.apply(outcome.merged)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1] if len(sys.argv) > 1 else sys.exit(__doc__)))
