"""One agent works, then is shown its failing tests and revises, until they pass.

Usage: h5i-tui run scores/self_repair.py --task "Upgrade to the new API"
"""

import asyncio
import sys

from h5i_tui import Conductor, patterns

VERIFY = ["pytest", "-q"]
MOST_REPAIRS = 4


async def main(task: str) -> None:
    async with Conductor(".", "self-repair") as c:
        agent = await c.hire("claude", runtime="claude")
        candidate = await agent.work(task)
        check = await c.verify(candidate, VERIFY)
        for _ in range(MOST_REPAIRS):
            if check.tests_passed:
                break
            candidate = await agent.revise(candidate, patterns.failure_review(check))
            check = await c.verify(candidate, VERIFY)
        # This policy says so if the tests only pass because they were weakened.
        verdict = await c.judge(patterns.safest_that_passes(c))
        print(*verdict.reasons, sep="\n")
        if check.tests_passed and (await c.gate("Land it?", artifact=candidate)).approved:
            await c.apply(candidate)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1] if len(sys.argv) > 1 else sys.exit(__doc__)))
