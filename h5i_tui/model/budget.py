"""What a run may spend, and what it has spent."""

from typing import Annotated, Literal, NamedTuple, get_args

from pydantic import BaseModel, Field, field_validator

Measure = Literal[
    "tokens", "cost_usd", "seconds", "turns", "tool_calls", "delegations", "remote_calls"
]
MEASURES: tuple[Measure, ...] = get_args(Measure)

_Count = Annotated[int, Field(ge=0, lt=2**63)] | None
_Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)] | None


class Budget(BaseModel, frozen=True, extra="forbid", defer_build=True):
    """Limits for a whole run. A measure left out takes the operator's ceiling."""

    tokens: _Count = None
    cost_usd: _Amount = None
    seconds: _Amount = None
    turns: _Count = None
    tool_calls: _Count = None
    delegations: _Count = None
    remote_calls: _Count = None

    @field_validator("*", mode="before")
    @classmethod
    def _no_switch(cls, limit: object) -> object:
        if isinstance(limit, bool):  # `turns = false` would mean none at all, not no limit.
            raise ValueError("Input should be a number")
        return limit

    def limits(self) -> dict[Measure, float]:
        return {name: limit for name in MEASURES if (limit := getattr(self, name)) is not None}


class Spend(NamedTuple):
    """An amount spent. Time is not here: parallel turns share one clock (see `RunState`)."""

    input_tokens: int = 0
    """Fresh input only; cached input is counted in the next two."""
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None
    """None is unknown, which is not zero."""
    estimated: int = 0
    """How many of the costs summed here come from a price list, not from the agent."""
    unpriced_tokens: int = 0
    """Tokens that `cost_usd` leaves out, which make it a lower bound."""
    turns: int = 0
    tool_calls: int = 0
    delegations: int = 0
    remote_calls: int = 0

    @property
    def tokens(self) -> int:
        return (
            self.input_tokens
            + self.cache_read_tokens
            + self.cache_write_tokens
            + self.output_tokens
        )

    def as_json(self) -> dict[str, object]:
        return {"tokens": self.tokens, **self._asdict()}

    def plus(self, more: Spend) -> Spend:
        known = [cost for cost in (self.cost_usd, more.cost_usd) if cost is not None]
        return Spend(
            self.input_tokens + more.input_tokens,
            self.cache_read_tokens + more.cache_read_tokens,
            self.cache_write_tokens + more.cache_write_tokens,
            self.output_tokens + more.output_tokens,
            sum(known) if known else None,
            self.estimated + more.estimated,
            self.unpriced_tokens + more.unpriced_tokens,
            self.turns + more.turns,
            self.tool_calls + more.tool_calls,
            self.delegations + more.delegations,
            self.remote_calls + more.remote_calls,
        )


NOTHING_SPENT = Spend()
