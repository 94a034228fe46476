"""Picking values out of JSON that another program wrote, and that may hold anything."""

import json
import re
from base64 import urlsafe_b64decode
from pathlib import Path
from typing import Any

type Json = dict[str, Any]

_LARGEST_FIGURE = 10**13
"""Past any count of tokens, and any date in milliseconds."""
_STRING_OR_JSONC_EXTRA = re.compile(r'("(?:\\.|[^"\\])*")|//.*|/\*[\s\S]*?\*/|,(?=\s*[]}])')


def parse_object(text: bytes | str) -> Json:
    """Empty for anything but a JSON object."""
    try:
        return table(json.loads(text))
    except ValueError, RecursionError:
        return {}


def read_json(path: Path) -> Json:
    """One of an agent's own files, with any comments. A missing or broken one counts as empty."""
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return {}
    # Twice, since a trailing comma may show only once the comment after it is gone.
    return parse_object(text) or parse_object(_without_extras(_without_extras(text)))


def _without_extras(text: str) -> str:
    return _STRING_OR_JSONC_EXTRA.sub(r"\1", text)


def claims(token: object) -> Json:
    """What a JSON Web Token says."""
    try:
        _, middle, _ = string(token).split(".")
        return parse_object(urlsafe_b64decode(f"{middle}=="))
    except ValueError:
        return {}


def table(value: object, *path: str) -> Json:
    """The object at that path, or an empty one where something else is."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def tables(value: object) -> list[Json]:
    """The objects in a list."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def string(value: object) -> str:
    return value if isinstance(value, str) else ""


def strings(value: object) -> dict[str, str]:
    """The members of an object that are text."""
    return {name: text for name, text in table(value).items() if isinstance(text, str)}


def figure(value: object) -> float | None:
    """A reported amount, unless it is one that would refund or poison a budget."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return value if 0 <= value <= _LARGEST_FIGURE else None
    return None


def count(report: Json, key: str) -> int:
    return int(figure(report.get(key)) or 0)
