"""A plan, then the code, then harder tests. Each agent starts from the files of the one before.

Usage: h5i-tui run scores/pipeline.py --task "Add a --json option"
"""

import asyncio
import sys

from h5i_tui import Conductor, patterns

VERIFY = ["pytest", "-q"]


async def main(task: str) -> None:
    async with Conductor(".", "pipeline") as c:
        planner = await c.hire("planner", runtime="claude")
        builder = await c.hire("builder", runtime="codex")
        tester = await c.hire("tester", runtime="claude")
        *_, result = await patterns.pipeline(
            c,
            [
                (planner, f"Write PLAN.md for this task, and change nothing else: {task}"),
                (builder, "Carry out PLAN.md."),
                (tester, "Test the edge cases of what PLAN.md describes, and fix what breaks."),
            ],
        )
        if not (await c.verify(result, VERIFY)).tests_passed:
            print("The result fails its tests.")
        elif (await c.gate("Land the result?", artifact=result)).approved:
            await c.apply(result)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1] if len(sys.argv) > 1 else sys.exit(__doc__)))
