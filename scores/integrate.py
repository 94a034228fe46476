"""Code and documentation are written at the same time, then merged and made to agree.

Usage: h5i-tui run scores/integrate.py --task "Add an export command"
"""

import asyncio
import sys

from h5i_tui import Conductor, patterns

VERIFY = ["pytest", "-q"]


async def main(task: str) -> None:
    async with Conductor(".", "integrate") as c:
        coder = await c.hire("coder", runtime="codex")
        writer = await c.hire("writer", runtime="claude")
        editor = await c.hire("editor", runtime="claude")
        parts = await asyncio.gather(
            coder.work(f"Implement and test this, and leave the documentation alone: {task}"),
            writer.work(f"Document this as if it existed, and change no code: {task}"),
        )
        outcome = await patterns.integrate(
            c, "Correct the documentation where the code differs.", parts, editor, verify=VERIFY
        )
        if not outcome.verification.tests_passed:
            print("The merged work fails its tests.")
        elif (await c.gate("Land the merged work?", artifact=outcome.merged)).approved:
            await c.apply(outcome.merged)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1] if len(sys.argv) > 1 else sys.exit(__doc__)))
