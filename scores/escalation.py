"""Review in stages, cheapest first: the tests, a small model, a large one, and then you.

Each stage may send the work back once. If that does not satisfy it, the large model takes over.

Usage: h5i-tui run scores/escalation.py --task "Validate the upload's size"
"""

import asyncio
import sys

from h5i_tui import Agent, Artifact, Conductor, Review, patterns

VERIFY = ["pytest", "-q"]


async def first_objection(c: Conductor, work: Artifact, reviewers: list[Agent]) -> Review | None:
    """A dearer stage is paid for only once the cheaper ones are content."""
    if not (check := await c.verify(work, VERIFY)).tests_passed:
        return patterns.failure_review(check)
    for reviewer in reviewers:
        if not (review := await reviewer.review(work)).approved:
            return review
    return None


async def main(task: str) -> None:
    async with Conductor(".", "escalation") as c:
        author = await c.hire("author", runtime="claude", model="haiku")
        peer = await c.hire("peer", runtime="claude", model="haiku")
        senior = await c.hire("senior", runtime="claude", model="opus")
        work = await author.work(task)
        sent_back_by = set()
        while objection := await first_objection(c, work, [peer, senior]):
            if objection.reviewer in sent_back_by:
                await c.note(f"{objection.reviewer} is still not satisfied, so senior takes over.")
                work = await senior.revise(work, objection)
                await c.verify(work, VERIFY)
                break
            sent_back_by.add(objection.reviewer)
            work = await author.revise(work, objection)
        if (await c.gate(f"Land the work of {work.owner_agent}?", artifact=work)).approved:
            await c.apply(work)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1] if len(sys.argv) > 1 else sys.exit(__doc__)))
