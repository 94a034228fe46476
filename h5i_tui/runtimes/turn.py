"""The one interface between the engine and any agent: a turn goes in, typed events come out."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Literal, Protocol

from anyio.abc import ObjectReceiveStream

from h5i_tui.model.budget import Spend
from h5i_tui.model.logline import LogKind
from h5i_tui.sandbox.access import Access, Box

TurnKind = Literal["work", "revise", "review", "reflect", "ask"]


@dataclass(frozen=True)
class Turn:
    agent: str
    kind: TurnKind
    prompt: str
    model: str | None = None
    effort: str | None = None
    conversation: str | None = None
    """The last `Conversing.conversation` of this agent on this machine; None starts a new one."""
    recap: str = ""
    """The agent's earlier turns, put before the prompt when the conversation starts anew."""


@dataclass(frozen=True)
class Logged:
    """One or more whole lines for the log, without the last newline."""

    kind: LogKind
    text: str


@dataclass(frozen=True)
class Spent:
    """Spend since the last report. A cost may be negative, to correct an earlier estimate."""

    spend: Spend
    model: str | None = None


@dataclass(frozen=True)
class Conversing:
    """An opaque string from which the runtime can continue this conversation. Send it early."""

    conversation: str


@dataclass(frozen=True)
class Waiting:
    """The turn waits out a usage limit until a time (seconds since 1970). None: it goes on."""

    until: float | None


@dataclass(frozen=True)
class Delivered:
    """A person's message has reached the agent."""

    message_id: str


@dataclass(frozen=True)
class Confided:
    """Credentials that came into use during the turn, to be redacted from now on."""

    secrets: tuple[str, ...] = field(repr=False)


TurnEvent = Logged | Spent | Conversing | Waiting | Delivered | Confided


@dataclass(frozen=True)
class Message:
    id: str
    text: str


@dataclass(frozen=True)
class TurnHost:
    """The engine's side of a running turn."""

    emit: Callable[[TurnEvent], None]
    messages: ObjectReceiveStream[Message]
    """What people say in mid-turn. One not reported `Delivered` comes with the next turn."""
    permit: Callable[[str], Awaitable[bool]]
    """Ask a person, at a gate, whether the agent may do what the text describes."""


class Runtime(Protocol):
    @property
    def access(self) -> Access | None:
        """What its sandbox must offer. None: it needs no checkout, and `run` gets no box."""

    @property
    def secrets(self) -> tuple[str, ...]:
        """Credentials that it uses, to be redacted from all output."""

    @property
    def reports_usage_live(self) -> bool:
        """False when usage comes only at the end of a turn, so that limits apply then."""

    @property
    def scripted(self) -> bool:
        """True when a script plays the agent, which everything that shows the agent must say."""

    async def run(self, turn: Turn, box: Box | None, host: TurnHost) -> str:
        """Run the turn to its end and return the reply, or raise `TurnFailed` with the true cause.

        Cancelling interrupts the agent and still reports what it spent, within two seconds.
        """
