"""A gauge for each limit and, when the pane has the screen to itself, who spent what."""

from collections.abc import Iterable
from statistics import fmean

from rich.text import Text

from h5i_tui.model import format as fmt
from h5i_tui.model.budget import Measure, Spend
from h5i_tui.ui import look
from h5i_tui.ui.keys import Hint
from h5i_tui.ui.run.pane import ListPane, Row
from h5i_tui.ui.run.spending import (
    burn,
    limit_hit,
    nearest_limit,
    seconds_left,
    share_used,
    shown_measures,
    used_of_limit,
)

_NEAR = 0.9


class BudgetPane(ListPane):
    number, heading = 5, "Budget"
    has_cursor = False

    @property
    def needs_attention(self) -> bool:
        is_near = share_used(self.feed, nearest_limit(self.feed)) >= _NEAR
        return is_near and self.feed.status != "finished"

    @property
    def hints(self) -> list[Hint]:
        return [("b", "change")] * (not self.feed.readonly)

    def rows(self, width: int) -> Iterable[Row]:
        state = self.feed.state
        measures = shown_measures(state)
        names = max(len(fmt.MEASURE_NAMES[measure]) for measure in measures)
        amounts = max(used_of_limit(self.feed, measure).cell_len for measure in measures)
        gauge = max(6, min(30, width - names - amounts - 27, width // 3))
        for measure in measures:
            row = Text.assemble(
                f"{fmt.MEASURE_NAMES[measure]:<{names}} ",
                look.gauge(share_used(self.feed, measure), gauge),
                " ",
                look.fit(used_of_limit(self.feed, measure), amounts),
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
            per_minute = fmt.amount(measure, max(0.0, fmean(rates)) * 60)
            trend += [
                Text(f"+{per_minute}/min".ljust(11)),
                look.label(look.sparkline(rates), look.ACTIVE),
            ]
        if left and left.get(measure) == min(left.values()):  # Only the first to run out says so.
            trend.append(Text(f"~{fmt.age(left[measure])} left"))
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
        for name, spent in sorted(state.spend_by_agent.items(), key=_dearest_first):
            amounts = f" {fmt.cost(spent):>8} {fmt.tokens(spent):>6} tokens"
            yield Text.assemble(look.fit(look.label(name), width), amounts)
        yield from (Text(), look.label("Tokens", look.STRONG))
        for kind, tokens in kinds.items():
            yield Text(f"{kind:<{width}} {fmt.count(tokens):>8}")


def _dearest_first(entry: tuple[str, Spend]) -> tuple[float, int]:
    return -(entry[1].cost_usd or 0), -entry[1].tokens
