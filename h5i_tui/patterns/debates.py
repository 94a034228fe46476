"""Agents argue a question in turns, and a moderator says who prevailed."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, Self

from h5i_tui.model.text import as_text
from h5i_tui.patterns.publishing import topic
from h5i_tui.patterns.together import require_team
lazy from h5i_tui import Agent, Conductor


@dataclass(frozen=True)
class DebateConclusion:
    winner: str
    rationale: str

    @classmethod
    def from_value(cls, value: Any) -> Self:
        if not isinstance(value, Mapping) or "winner" not in value:
            raise ValueError('the reply must be an object with a "winner" and a "rationale"')
        return cls(str(value["winner"]), str(value.get("rationale", "")))


@dataclass
class DebateOutcome:
    transcript: list[tuple[str, str]]
    """(agent id, argument), in the order spoken."""
    conclusion: DebateConclusion | None


async def debate(
    c: Conductor,
    question: str,
    sides: Sequence[Agent],
    *,
    moderator: Agent | None = None,
    rounds: int = 1,
) -> DebateOutcome:
    """Each side speaks once a round, having heard all before it. The winner is one of `sides`."""
    require_team("A debate", sides, least=2)
    rounds = max(1, rounds)
    names = [side.id for side in sides]
    outcome = DebateOutcome([], None)
    name = topic("debate", question, *names)
    for number in range(1, rounds + 1):
        for side in sides:
            prompt = (
                f"You are {side.id}, in a debate between {', '.join(names)}. "
                f"This is round {number} of {rounds}.\n\n{_so_far(question, outcome)}\n\n"
                "Make the best case for your position, and answer what the others have said. "
                "Reply with your argument as one JSON string."
            )
            outcome.transcript.append((side.id, await side.ask(prompt, parse=as_text)))
            await c.publish(name, _for_screens(question, moderator, outcome))
    if moderator:
        outcome.conclusion = await moderator.ask(
            f"You are the moderator of a debate.\n\n{_so_far(question, outcome)}\n\n"
            f"Decide which side argued best. The sides are: {', '.join(names)}.\n"
            'Reply as JSON: {"winner": "<one of the sides>", "rationale": "<why>"}',
            parse=partial(_conclusion, names),
        )
        await c.publish(name, _for_screens(question, moderator, outcome))
    return outcome


def _so_far(question: str, outcome: DebateOutcome) -> str:
    said = "\n".join(f"- {agent}: {argument}" for agent, argument in outcome.transcript)
    return f"The question: {question}\n\n" + (f"Said so far:\n{said}" if said else "You go first.")


def _conclusion(sides: Sequence[str], value: Any) -> DebateConclusion:
    conclusion = DebateConclusion.from_value(value)
    named = conclusion.winner.strip()
    alike = [side for side in sides if side.lower() == named.lower()]
    if named not in sides and len(alike) != 1:
        raise ValueError(f"the winner {named!r} is not one of the sides: {', '.join(sides)}")
    return replace(conclusion, winner=named if named in sides else alike[0])


def _for_screens(question: str, moderator: Agent | None, outcome: DebateOutcome) -> dict[str, Any]:
    return {
        "question": question,
        "transcript": [{"agent": agent, "argument": said} for agent, said in outcome.transcript],
        "moderator": moderator.id if moderator else None,
        **(asdict(outcome.conclusion) if outcome.conclusion else {}),
    }
