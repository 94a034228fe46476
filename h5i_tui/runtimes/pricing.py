"""What tokens cost when the agent does not say."""

lazy from genai_prices import Usage, calc_price

from h5i_tui.model.budget import Spend


def price(spend: Spend, model: str | None) -> Spend:
    """One request's spend with a cost: its own, else an estimate, else its tokens as unpriced.

    `model` is a name, or `provider:name` or `provider/name`.
    """
    if spend.cost_usd is not None or not spend.tokens:
        return spend
    cost = _list_price(spend, model) if model else None
    if cost is None:
        return spend._replace(unpriced_tokens=spend.tokens)
    return spend._replace(cost_usd=cost, estimated=True)


def _list_price(spend: Spend, model: str) -> float | None:
    usage = Usage(
        input_tokens=spend.tokens - spend.output_tokens,  # Its input includes the cached kinds.
        cache_read_tokens=spend.cache_read_tokens,
        cache_write_tokens=spend.cache_write_tokens,
        output_tokens=spend.output_tokens,
    )
    name = model.split(":", 1)[-1].rsplit("/", 1)[-1]
    try:
        return float(calc_price(usage, name).total_price)
    except LookupError:
        return None
