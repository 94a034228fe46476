"""Two agents attempt a task, review each other and revise. You decide whether the winner lands.

Usage: h5i-tui run scores/ensemble.py --task "Fix the failing test"
"""

import asyncio
import sys

from h5i_tui import Conductor, patterns

VERIFY = ["pytest", "-q"]


async def main(task: str) -> None:
    async with Conductor(".", "ensemble") as c:
        team = [await c.hire(name, runtime=name) for name in ("claude", "codex")]
        outcome = await patterns.ensemble(c, task, team, rounds=2, verify=VERIFY)
        print(*outcome.verdict.reasons, sep="\n")
        for candidate in outcome.artifacts:
            is_winner = candidate.id == outcome.verdict.selected_submission
            if is_winner and (await c.gate("Land the winner?", artifact=candidate)).approved:
                await c.apply(candidate)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1] if len(sys.argv) > 1 else sys.exit(__doc__)))
