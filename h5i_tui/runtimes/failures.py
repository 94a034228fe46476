"""Why a coding agent's turn stopped, and how long a failing provider is borne with."""

from dataclasses import dataclass

from h5i_tui.errors import TurnFailed

UNREACHABLE = 502
"""What the key proxy answers when it gets no response. It stands for that without a proxy too."""
REFUSED = (401, 403)

_ATTEMPTS = {UNREACHABLE: 4, 429: 6} | dict.fromkeys(REFUSED, 1)
_ATTEMPTS_WHEN_OVERLOADED = 8


class Setback(Exception):
    """The turn can go on in a new process."""


class ConversationGone(Setback):
    pass


@dataclass(eq=False)
class Overloaded(Setback):
    failure: TurnFailed


@dataclass(eq=False)
class UsageLimit(Setback):
    failure: TurnFailed
    resets_at: float


def attempts_allowed(status: int) -> int:
    return _ATTEMPTS.get(status, _ATTEMPTS_WHEN_OVERLOADED)


def explain(status: int, account: str, how_to_log_in: str) -> tuple[str, str]:
    """The cause that an HTTP status stands for, and the remedy."""
    if status in REFUSED:
        return f"the login was refused (HTTP {status})", f"It used {account}. {how_to_log_in}"
    if status == 429:
        return "it hit a rate limit (HTTP 429)", f"It used {account}. Resume the run later."
    if status == UNREACHABLE:
        remedy = f"It used {account}. Check the network and the base URL, then resume the run."
        return "the model cannot be reached", remedy
    if status >= 500:
        return f"the provider is overloaded or down (HTTP {status})", "Resume the run later."
    return f"the request was refused (HTTP {status})", "Check the model's name and the agent's log."
