"""Amounts as people read them, the same in the cockpit and on the command line."""

import time
from collections.abc import Sequence

from h5i_tui.model.budget import Measure, Spend
from h5i_tui.model.records import RunAgent
from h5i_tui.model.state import Status

MEASURE_NAMES: dict[Measure, str] = {
    "cost_usd": "cost",
    "tokens": "tokens",
    "seconds": "time",
    "turns": "turns",
    "tool_calls": "tool calls",
    "delegations": "delegations",
    "remote_calls": "remote calls",
}


def status_word(status: Status) -> str:
    return "worker lost" if status == "lost" else status


def confinement(seat: RunAgent) -> str:
    """How an agent is held, and whether a script stands in for its model."""
    words = {"workspace": "unconfined", "none": "no shell"}
    tier = words.get(seat.isolation_claim, seat.isolation_claim)
    return f"{tier}, scripted" if seat.scripted else tier


def dollars(amount: float) -> str:
    return "<$0.01" if 0 < amount < 0.005 else f"${amount:,.2f}"


def cost(spend: Spend) -> str:
    """`?` is unknown, `~` marks an estimate, and `+?` says that some tokens have no price."""
    if spend.cost_usd is None:
        return "?"
    estimate, partial = "~" * bool(spend.estimated), "+?" * bool(spend.unpriced_tokens)
    return estimate + dollars(spend.cost_usd) + partial


def tokens(spend: Spend) -> str:
    """`?` until any use has been reported, since some agents report none."""
    return count(spend.tokens) if spend.tokens or spend.cost_usd is not None else "?"


def spent(spend: Spend) -> str:
    """Such as `$1.20 · 90k tokens`."""
    return "cost ?" if tokens(spend) == "?" else f"{cost(spend)} · {tokens(spend)} tokens"


def count(number: float) -> str:
    """950, 9.5k, 410k, 1.2M."""
    for unit, size in (("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if number >= size * 0.9995:
            scaled = min(number, 1e18) / size  # A sum of reports may be too large for a float.
            return f"{scaled:.{1 if scaled < 10 else 0}f}".removesuffix(".0") + unit
    return f"{number:.0f}"


def duration(seconds: float) -> str:
    """0.4s, 48s, 6m12, 2h05, 3d04h."""
    if seconds < 9.95:
        return f"{max(0.0, seconds):.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes}m{rest:02d}" if minutes else f"{rest}s"
    hours, minutes = divmod(minutes, 60)
    return f"{hours}h{minutes:02d}" if hours < 48 else f"{hours // 24}d{hours % 24:02d}h"


def age(seconds: float) -> str:
    """Coarser than `duration`, so that it seldom changes: 8s, 31m, 2h, 2h05, 3d."""
    seconds = max(0, int(seconds))
    if seconds < 3600:
        return f"{seconds // 60}m" if seconds >= 60 else f"{seconds}s"
    hours, minutes = divmod(seconds // 60, 60)
    if hours >= 48:
        return f"{hours // 24}d"
    return f"{hours}h{minutes:02d}" if minutes else f"{hours}h"


def amount(measure: Measure, value: float | None) -> str:
    """A limit, or what is used of it."""
    if value is None:
        return "?"
    if measure == "cost_usd":
        return dollars(value).removesuffix(".00")
    return age(value) if measure == "seconds" else count(value)


def clock(moment: float) -> str:
    """The local time of day."""
    return time.strftime("%H:%M:%S", time.localtime(moment))


def inflect(noun: str, number: int) -> str:
    return noun if number == 1 else f"{noun}s"


def plural(number: int, noun: str) -> str:
    return f"{number:,} {inflect(noun, number)}"


def listed(names: Sequence[str], most: int = 10) -> str:
    """Such as `a, b and 3 more`."""
    more = len(names) - most
    return ", ".join(names[:most]) + (f" and {more} more" if more > 0 else "")


def change(files: int, insertions: int, deletions: int) -> str:
    return f"{plural(files, 'file')} +{insertions:,} −{deletions:,}"


def short_id(oid: str) -> str:
    """A commit or a tree. Seven digits are ambiguous in a large repository; git takes these."""
    return oid[:10]
