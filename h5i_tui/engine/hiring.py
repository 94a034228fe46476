"""The terms on which an agent is hired."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Hiring:
    """What the score asked for in an agent. No command or tier comes from the journal."""

    name: str
    runtime: str | None = None
    model: str | None = None
    effort: str | None = None
    isolation: str | None = None
    command: tuple[str, ...] | None = None
    scripted: bool = False
    turn_timeout: float | None = None
