"""The checks that a score can ask for before it spends anything."""

from collections.abc import Sequence

from h5i_tui.engine.agent import Agent
from h5i_tui.engine.session import Session
from h5i_tui.errors import BadInput, OrchestraError
from h5i_tui.model.format import listed
from h5i_tui.store.git import git
lazy from h5i_tui.sandbox.access import TIERS
lazy from h5i_tui.sandbox.tiers import choose_tier


def check_readiness(
    session: Session,
    live: Sequence[Agent],
    hired: Sequence[Agent],
    min_isolation: str | None,
    clean_worktree: bool,
) -> None:
    problems = []
    for agent in live:
        try:
            agent.desk.describe()
        except BadInput as error:
            problems.append(f"{agent.id}: {error} {error.remedy}")
    if min_isolation:
        try:
            problems += _weaker_than(session, hired, min_isolation)
        except BadInput as error:
            problems.append(f"{error} {error.remedy}")
    if clean_worktree and (changes := git(session.repository.root, "status", "--porcelain")):
        paths = listed([line[3:] for line in changes.splitlines()])
        problems.append(f"The working tree has uncommitted changes: {paths}. Commit or stash them.")
    if problems:
        raise OrchestraError(
            "Preflight failed:\n  " + "\n  ".join(problems), remedy="Fix these, and run it again."
        )


def _weaker_than(session: Session, hired: Sequence[Agent], minimum: str) -> list[str]:
    floor = minimum if minimum in TIERS else choose_tier(minimum)
    tiers = {f"Agent {agent.id}": agent.desk.tier for agent in hired}
    return [
        f"{who} runs under {tier}, which is weaker than {floor}."
        for who, tier in (tiers or {"This run": choose_tier(session.isolation)}).items()
        if tier and TIERS.index(tier) > TIERS.index(floor)
    ]
