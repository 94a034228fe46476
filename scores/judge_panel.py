"""Two attempts are tested, then three judges score them for what tests cannot tell.

Usage: h5i-tui run scores/judge_panel.py --task "Simplify the parser"
"""

import asyncio
import sys

from h5i_tui import Conductor, patterns

VERIFY = ["pytest", "-q"]
RUBRIC = "It passes its tests, does all of the task, and a newcomer could maintain it."


async def main(task: str) -> None:
    async with Conductor(".", "judge-panel") as c:
        rivals = [await c.hire(name, runtime=name) for name in ("claude", "codex")]
        judges = [await c.hire(f"judge-{number}", runtime="claude") for number in (1, 2, 3)]
        contest = await patterns.arena(c, task, rivals, verify=VERIFY)
        panel = await patterns.judge_panel(
            c, RUBRIC, judges, aggregate=patterns.median_score_verdict
        )
        print(*panel.verdict.reasons, sep="\n")
        for candidate in contest.artifacts:
            is_winner = candidate.id == panel.verdict.selected_submission
            if is_winner and (await c.gate("Land the panel's pick?", artifact=candidate)).approved:
                await c.apply(candidate)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1] if len(sys.argv) > 1 else sys.exit(__doc__)))
