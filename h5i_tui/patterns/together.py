"""Turns side by side, where one agent's failure does not cost the others their work."""

import asyncio
from collections.abc import Awaitable, Mapping, Sequence
from typing import NoReturn

from h5i_tui.errors import BadInput, OrchestraError, SandboxError, StepCancelled, TurnFailed
lazy from h5i_tui import Agent, Conductor

type Failures = dict[str, OrchestraError]
"""What was attempted, such as an agent's id -> how it failed."""

# Anything else is the score's or the run's trouble, not one agent's.
_OF_ONE_AGENT = (TurnFailed, StepCancelled, SandboxError)


class PatternMisuse(BadInput, ValueError):
    """A pattern was given too few agents, or the like. Scores written for h5i catch ValueError."""


def require_team(pattern: str, agents: Sequence[Agent], *, least: int) -> None:
    names = [agent.id for agent in agents]
    if len(names) < least or len(set(names)) < len(names):
        raise PatternMisuse(
            f"{pattern} needs at least {'one agent' if least == 1 else 'two agents'}, "
            f"none of them twice, and was given {names}.",
            remedy="Hire each under a name of its own; they may share a runtime.",
        )


async def side_by_side[Result](
    turns: Mapping[str, Awaitable[Result]],
) -> tuple[dict[str, Result], Failures]:
    """Wait for every one of them, whatever becomes of the others."""
    results: dict[str, Result] = {}
    failures: Failures = {}
    outcomes = await asyncio.gather(*turns.values(), return_exceptions=True)
    for name, outcome in zip(turns, outcomes, strict=True):
        if isinstance(outcome, _OF_ONE_AGENT):
            failures[name] = outcome
        elif isinstance(outcome, BaseException):
            raise outcome
        else:
            results[name] = outcome
    return results, failures


async def with_the_rest[Result](
    c: Conductor, turns: Mapping[str, Awaitable[Result]]
) -> tuple[dict[str, Result], Failures]:
    """`side_by_side`, saying who dropped out. Raises when nobody is left."""
    results, failures = await side_by_side(turns)
    if failures and not results:
        give_up("No agent's turn succeeded", failures)
    await say_who_failed(c, failures)
    return results, failures


async def say_who_failed(c: Conductor, failures: Failures) -> None:
    for name, failure in failures.items():
        await c.note(f"Going on without {name}: {failure}")


def give_up(problem: str, failures: Failures) -> NoReturn:
    """Raise from the failures, which is what makes a resume try those turns again."""
    first, *others = failures.values()
    if not others:
        raise first
    kind = type(first) if all(type(other) is type(first) for other in others) else TurnFailed
    raise kind(
        "".join([f"{problem}:", *(f"\n  {name}: {error}" for name, error in failures.items())]),
        remedy="Put right what their logs show, then resume: only the failed turns run again.",
    ) from ExceptionGroup(problem, [first, *others])
