"""What an ACP agent reports of its tokens and its quota."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from h5i_tui.model.budget import Spend
from h5i_tui.runtimes.fields import Json, count, string, tables


def read_tokens(usage: Json) -> Spend:
    """By the protocol, input includes the cache and output the thoughts. Not all agents keep to
    that, and their own total tells which do."""
    parts = ("inputTokens", "cachedReadTokens", "cachedWriteTokens", "outputTokens")
    fresh, read, written, output = (count(usage, part) for part in parts)
    total = count(usage, "totalTokens")
    if total == fresh + output:
        fresh = max(fresh - read - written, 0)
    unlisted = max(total - (fresh + read + written + output), 0)
    thoughts = min(count(usage, "thoughtTokens"), unlisted)
    return Spend(fresh + unlisted - thoughts, read, written, output + thoughts)


def quota_resets(status: Json) -> float | None:
    """When the first of the pools that are used up can be used again."""
    ends = (max(_full_until(pool), default=0) for pool in tables(status.get("pools")))
    return min(filter(None, ends), default=None)


def _full_until(pool: Json) -> Iterator[float]:
    for meter in tables(pool.get("meters")):
        if meter.get("status") == "exceeded" or count(meter, "usedPercent") >= 100:
            with suppress(ValueError, OverflowError):
                yield datetime.fromisoformat(string(meter.get("resetsAt"))).timestamp()
