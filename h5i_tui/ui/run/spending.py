"""What a run has used of each limit, how fast, and how long that leaves."""

from bisect import bisect_right
from itertools import pairwise

from rich.text import Text

from h5i_tui.model import format as fmt
from h5i_tui.model.budget import Measure
from h5i_tui.model.state import RunState
from h5i_tui.ui import look
from h5i_tui.ui.feed import Feed

_ALWAYS_SHOWN: tuple[Measure, ...] = ("cost_usd", "tokens", "seconds")
_RATE_WINDOW = 300.0
_SHORTEST_WINDOW = 5.0
_SLICES = 8


def shown_measures(state: RunState) -> list[Measure]:
    return list(dict.fromkeys([*_ALWAYS_SHOWN, *state.limits]))


def share_used(feed: Feed, measure: Measure) -> float:
    limit, used = feed.state.limits.get(measure), feed.state.used(measure, feed.now)
    if limit is None or used is None:
        return 0.0
    return used / limit if limit else float(used > 0)


def used_of_limit(feed: Feed, measure: Measure) -> Text:
    """Such as `$6.20 / $10`."""
    state = feed.state
    counted = {"cost_usd": fmt.cost(state.spend), "tokens": fmt.tokens(state.spend)}
    used = counted.get(measure) or fmt.amount(measure, state.used(measure, feed.now))
    limit = state.limits.get(measure)
    of = "" if limit is None else f" / {fmt.amount(measure, limit)}"
    return Text.assemble(used, (of, look.MUTED))


def nearest_limit(feed: Feed) -> Measure:
    """Cost, while next to nothing of any other is used."""
    shares = {measure: share_used(feed, measure) for measure in feed.state.limits}
    return max(["cost_usd", *shares], key=lambda measure: round(shares.get(measure, 0), 2))


def limit_hit(feed: Feed) -> Measure | None:
    """The limit that stopped the run, until it is raised."""
    hit = feed.state.budget_hit
    for measure, limit in feed.state.limits.items():
        if hit and hit.budget == measure and (limit <= hit.limit or share_used(feed, measure) >= 1):
            return measure
    return None


def _spent_by(state: RunState, measure: Measure, seconds: float) -> float:
    reports = bisect_right(state.spend_history, seconds, key=lambda report: report[0])
    return (getattr(state.spend_history[reports - 1][1], measure) or 0.0) if reports else 0.0


def burn(state: RunState, measure: Measure, now: float) -> list[float]:
    """The spend per second in each slice of the last few counted minutes; nothing if too early."""
    end = state.seconds_at(now)
    window = min(end, _RATE_WINDOW)
    if window < _SHORTEST_WINDOW:
        return []
    moments = (end - window * slices / _SLICES for slices in range(_SLICES, -1, -1))
    totals = [_spent_by(state, measure, moment) for moment in moments]
    return [(after - before) * _SLICES / window for before, after in pairwise(totals)]


def seconds_left(state: RunState, now: float) -> dict[Measure, float]:
    """Until each limit runs out, at the present rate. Nothing while it is too early to tell."""
    if state.seconds_at(now) < _SHORTEST_WINDOW:
        return {}
    times = {}
    for measure, limit in state.limits.items():
        rate = 1.0 if measure == "seconds" else sum(burn(state, measure, now)) / _SLICES
        if rate > 0:
            times[measure] = max(0.0, limit - (state.used(measure, now) or 0)) / rate
    return times
