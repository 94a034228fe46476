"""What one agent process has spent, from two accounts of it that arrive at different times."""

from collections.abc import Callable, Hashable

from h5i_tui.model.budget import NOTHING_SPENT, Spend
from h5i_tui.runtimes.pricing import price
from h5i_tui.runtimes.turn import Spent

_ROUNDING_USD = 1e-9


class Account:
    """A running total, by model request. A request's later figures replace its earlier ones."""

    def __init__(self, changed: Callable[[str | None], None]) -> None:
        self.total = NOTHING_SPENT
        self._changed = changed
        self._requests: dict[Hashable, Spend] = {}
        self._settled = NOTHING_SPENT

    def record(self, request: Hashable, spend: Spend, model: str | None) -> None:
        priced = price(spend, model)
        self.total = self.total.plus(_less(priced, self._requests.get(request, NOTHING_SPENT)))
        self._requests[request] = priced
        self._changed(model)

    def settle(self, spend: Spend, model: str | None) -> None:
        """Replace all that was recorded since the last settlement."""
        self.total = self._settled = self._settled.plus(spend)
        self._requests.clear()
        self._changed(model)


class Meter:
    """The proxy sees every request at once, but only with an API key; the agent knows its prices.

    So tokens are the higher of the two counts, and the cost is the agent's unless it missed some.
    """

    def __init__(self, emit: Callable[[Spent], None]) -> None:
        self.proxy = Account(self._publish)
        self.agent = Account(self._publish)
        self._emit = emit
        self._published = NOTHING_SPENT

    def _publish(self, model: str | None) -> None:
        agent, proxy = self.agent.total, self.proxy.total
        complete = agent.tokens >= proxy.tokens
        covers_proxy = agent.cost_usd and agent.cost_usd + _ROUNDING_USD >= (proxy.cost_usd or 0)
        counts, cost = agent if complete else proxy, agent if complete or covers_proxy else proxy
        total = counts._replace(
            cost_usd=cost.cost_usd, estimated=cost.estimated, unpriced_tokens=cost.unpriced_tokens
        )
        # Only a cost may be corrected downwards: the agent must not be able to refund tokens.
        if total.tokens >= self._published.tokens and any(more := _less(total, self._published)):
            self._published = total
            self._emit(Spent(more, model))


def _less(spend: Spend, earlier: Spend) -> Spend:
    return spend.plus(Spend(*(None if part is None else -part for part in earlier)))  # type: ignore[arg-type]
