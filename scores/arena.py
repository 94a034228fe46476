"""One agent writes the tests. Two others compete to pass them, and cannot weaken them.

Usage: h5i-tui run scores/arena.py --task "Add slugify() to text.py"
"""

import asyncio
import sys

from h5i_tui import Conductor, patterns

VERIFY = ["pytest", "-q"]


async def main(task: str) -> None:
    async with Conductor(".", "arena") as c:
        examiner = await c.hire("examiner", runtime="claude")
        rivals = [await c.hire(name, runtime=name) for name in ("claude", "codex")]
        tests = await examiner.work(f"Write tests for this task, and no implementation: {task}")
        outcome = await patterns.arena(c, task, rivals, verify=VERIFY, sealed_from=tests)
        for row in outcome.rows:
            print(f"{row.agent_id:<10} +{row.insertions} -{row.deletions} {row.last_result or ''}")
        print(*outcome.verdict.reasons, sep="\n")


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1] if len(sys.argv) > 1 else sys.exit(__doc__)))
