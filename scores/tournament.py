"""A knock-out bracket. Everyone attempts the task once; a referee compares two at a time.

Usage: h5i-tui run scores/tournament.py --task "Make the search faster"
"""

import asyncio
import sys

from h5i_tui import Agent, Artifact, Conductor, Verdict, patterns

VERIFY = ["pytest", "-q"]
ENTRANTS = {"claude-1": "claude", "codex-1": "codex", "claude-2": "claude", "codex-2": "codex"}


async def match(c: Conductor, referee: Agent, task: str, pair: list[Artifact]) -> Artifact:
    if len(pair) == 1:
        return pair[0]  # A bye.
    panel = await patterns.judge_panel(c, f"It does this well: {task}", [referee], candidates=pair)
    winner = next(one for one in pair if one.id == panel.verdict.selected_submission)
    await c.note(f"{' against '.join(one.owner_agent for one in pair)}: {winner.owner_agent} wins")
    return winner


async def main(task: str) -> None:
    async with Conductor(".", "tournament") as c:
        entrants = [await c.hire(name, runtime=runtime) for name, runtime in ENTRANTS.items()]
        referee = await c.hire("referee", runtime="claude")
        attempts = (await patterns.arena(c, task, entrants)).artifacts
        left = [one for one in attempts if (await c.verify(one, VERIFY)).tests_passed]
        while len(left) > 1:
            pairs = [left[start : start + 2] for start in range(0, len(left), 2)]
            left = [await match(c, referee, task, pair) for pair in pairs]
        result = f"{left[0].owner_agent} is the champion" if left else "no entrant passed the tests"
        await c.judge(
            lambda run: Verdict(
                method="tournament",
                decided_by="referee",
                selected_submission=left[0].id if left else None,
                reasons=(result,),
            )
        )
        print(result)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1] if len(sys.argv) > 1 else sys.exit(__doc__)))
