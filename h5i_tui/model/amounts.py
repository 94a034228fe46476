"""Limits as people type them: 12.50, 2M, 90m."""

import re

lazy from h5i_tui.model.budget import Measure

_AMOUNT = re.compile(r"\$?(\d+(?:\.\d*)?|\.\d+) ?([a-z]?)")
_COUNTS = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9}
_UNITS: dict[Measure, dict[str, float]] = {
    "seconds": {"s": 1, "m": 60, "h": 3600, "d": 86400},
    "cost_usd": {"": 1},
}


def parse_amount(measure: Measure, text: str) -> float | None:
    """None if it is no such amount. A time needs its unit."""
    units = _UNITS.get(measure, _COUNTS)
    found = _AMOUNT.fullmatch(re.sub(r",(?=\d{3}\b)", "", text.strip().lower()))
    return round(float(found[1]) * units[found[2]], 6) if found and found[2] in units else None
