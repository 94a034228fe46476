"""The demo's score: two parts in parallel, reviews, a repair, a merge, a gate and one commit."""

import asyncio
import os
import sys
from pathlib import Path

from h5i_tui import Artifact, Budget, Conductor
from h5i_tui.patterns.ranking import safest_that_passes
from h5i_tui.sandbox.tiers import choose_tier

TASK = "Add coupons and VAT to invoices"
PARTS = {
    "coupons": "Let an invoice take a coupon: WELCOME is 10% off and LOYAL is 25% off.",
    "vat": "Add VAT to an invoice: 19% in Germany, 20% in France, 21% in the Netherlands.",
}
TESTS = ["python3", "-m", "unittest"]
BUDGET = Budget(tokens=150_000, cost_usd=1.0, turns=12)


async def main(seconds_per_action: str, tier: str) -> None:
    proxied = ["--proxied"] if choose_tier(tier) == "supervised" else []
    script = [sys.executable, str(Path(__file__).with_name("agent.py")), seconds_per_action]

    async with Conductor(".", "demo", title=TASK, budget=BUDGET) as c:
        await c.publish("task", TASK)
        await c.note("These agents are scripts, and what they spend is made up. The rest is real.")
        coupons, vat, integrator = [
            await c.hire(name, runtime="command", command=script + proxied, scripted=True)
            for name in (*PARTS, "integrator")
        ]
        drafts = await asyncio.gather(coupons.work(PARTS["coupons"]), vat.work(PARTS["vat"]))
        await c.freeze()
        checks = await asyncio.gather(*(c.verify(draft, TESTS) for draft in drafts))
        reviews = await asyncio.gather(vat.review(drafts[0]), coupons.review(drafts[1]))

        parts: list[Artifact] = []
        for author, draft, check, review in zip(
            (coupons, vat), drafts, checks, reviews, strict=True
        ):
            if not (check.tests_passed and review.approved):
                draft = await author.revise(draft, review)
                await c.verify(draft, TESTS)
            parts.append(draft)

        merged = await c.merge(parts, integrator=integrator, verify=TESTS, task=TASK)
        await c.judge(safest_that_passes(c, [merged]))
        if (await c.gate("Land coupons and VAT on main?", artifact=merged)).approved:
            await c.apply(merged)


if __name__ == "__main__":
    # The tests then find a python3 on a host whose only one is that of h5i-tui itself.
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    asyncio.run(main(*sys.argv[1:]))
