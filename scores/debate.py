"""Two agents argue a design question, and a third says who made the better case. No file changes.

Usage: h5i-tui run scores/debate.py --task "Should the cache move to SQLite?"
"""

import asyncio
import sys

from h5i_tui import Conductor, patterns


async def main(question: str) -> None:
    async with Conductor(".", "debate") as c:
        sides = [await c.hire("for", runtime="claude"), await c.hire("against", runtime="codex")]
        chair = await c.hire("chair", runtime="claude")
        motion = f"{question} Argue the side that you are named after, from this project's code."
        outcome = await patterns.debate(c, motion, sides, moderator=chair, rounds=2)
        ruling = f"{outcome.conclusion.winner}: {outcome.conclusion.rationale}"
        await c.publish("output", ruling)
        print(ruling)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1] if len(sys.argv) > 1 else sys.exit(__doc__)))
