"""What the run has spent against each limit, how fast, and how long that leaves."""

from bisect import bisect_right
from collections.abc import Iterable
from itertools import pairwise

from rich.text import Text

from h5i_tui.model import format
from h5i_tui.model.budget import Measure
from h5i_tui.model.state import RunState
from h5i_tui.ui import look
from h5i_tui.ui.feed import Feed
from h5i_tui.ui.keys import Hint
from h5i_tui.ui.run.pane import ListPane, Row

_ALWAYS_SHOWN: tuple[Measure, ...] = ("cost_usd", "tokens", "seconds")
_RATE_WINDOW = 300.0
_SHORTEST_WINDOW = 5.0
_SPARKS = 8
_NEAR = 0.9


def shown_measures(state: RunState) -> list[Measure]:
    return list(dict.fromkeys([*_ALWAYS_SHOWN, *state.limits]))


def share_used(feed: Feed, measure: Measure) -> float:
    limit, used = feed.state.limits.get(measure), feed.state.used(measure, feed.now)
    if limit is None or used is None:
        return 0.0
    return used / limit if limit else float(used > 0)


def standing(feed: Feed, measure: Measure) -> Text:
    """Such as `$6.20 / $10`."""
    state = feed.state
    counted = {"cost_usd": format.cost(state.spend), "tokens": format.tokens(state.spend)}
    used = counted.get(measure) or format.amount(measure, state.used(measure, feed.now))
    limit = state.limits.get(measure)
    of = "" if limit is None else f" / {format.amount(measure, limit)}"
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
    moments = (end - window * slices / _SPARKS for slices in range(_SPARKS, -1, -1))
    totals = [_spent_by(state, measure, moment) for moment in moments]
    return [(after - before) * _SPARKS / window for before, after in pairwise(totals)]


def seconds_left(state: RunState, now: float) -> dict[Measure, float]:
    """Until each limit runs out, at the present rate. Nothing while it is too early to tell."""
    if state.seconds_at(now) < _SHORTEST_WINDOW:
        return {}
    times = {}
    for measure, limit in state.limits.items():
        rate = 1.0 if measure == "seconds" else sum(burn(state, measure, now)) / _SPARKS
        if rate > 0:
            times[measure] = max(0.0, limit - (state.used(measure, now) or 0)) / rate
    return times


class BudgetPane(ListPane):
    number, heading = 5, "Budget"
    has_cursor = False

    @property
    def needs_attention(self) -> bool:
        is_near = share_used(self.feed, nearest_limit(self.feed)) >= _NEAR
        return is_near and self.feed.status != "finished"

    @property
    def hints(self) -> list[Hint]:
        return [("b", "limits")] * (not self.feed.readonly)

    def rows(self, width: int) -> Iterable[Row]:
        state = self.feed.state
        measures = shown_measures(state)
        names = max(len(format.MEASURE_NAMES[measure]) for measure in measures)
        amounts = max(standing(self.feed, measure).cell_len for measure in measures)
        gauge = max(6, min(30, width - names - amounts - 27, width // 3))
        for measure in measures:
            row = Text.assemble(
                f"{format.MEASURE_NAMES[measure]:<{names}} ",
                look.gauge(share_used(self.feed, measure), gauge),
                " ",
                look.fit(standing(self.feed, measure), amounts),
            )
            trend = self._trend(measure)
            while row.cell_len + sum(2 + extra.cell_len for extra in trend) > width and trend:
                del trend[min(1, len(trend) - 1)]  # The rate and the time left outlast the sparks.
            row = look.joined(row, *trend, by="  ")
            yield Row(row)
        if late := [name for name, seat in state.agents.items() if not seat.reports_usage_live]:
            note = f"Counted only when a turn ends: {', '.join(late)}"
            yield Row(look.fit(look.label(note, look.ATTENTION), width))
        if self.screen.has_class("-single"):
            yield from map(Row, self._breakdown())

    def _trend(self, measure: Measure) -> list[Text]:
        state, now = self.feed.state, self.feed.now
        if measure == limit_hit(self.feed):
            return [look.label("limit hit", f"bold {look.BAD}")]
        if state.ticking_since is None or self.feed.moment.worker_lost:
            return []
        trend, left = [], seconds_left(state, now)
        rates = burn(state, measure, now) if measure in ("cost_usd", "tokens") else []
        if any(rates):
            per_minute = format.amount(measure, max(0.0, sum(rates)) / _SPARKS * 60)
            trend += [
                Text(f"+{per_minute}/min".ljust(11)),
                look.label(look.sparkline(rates), look.ACTIVE),
            ]
        if left and left.get(measure) == min(left.values()):  # Only the first to run out says so.
            trend.append(Text(f"~{format.age(left[measure])} left"))
        return trend

    def _breakdown(self) -> Iterable[Text]:
        state, spend = self.feed.state, self.feed.state.spend
        kinds = {
            "input": spend.input_tokens,
            "cache read": spend.cache_read_tokens,
            "cache write": spend.cache_write_tokens,
            "output": spend.output_tokens,
        }
        width = max(map(len, [*kinds, *state.spend_by_agent]))
        yield from (Text(), look.label("By agent", look.STRONG))
        for name, spent in state.spend_by_agent.items():
            amounts = f" {format.cost(spent):>8} {format.tokens(spent):>6} tokens"
            yield Text.assemble(look.fit(look.label(name), width), amounts)
        yield from (Text(), look.label("Tokens", look.STRONG))
        for kind, tokens in kinds.items():
            yield Text(f"{kind:<{width}} {format.count(tokens):>8}")
