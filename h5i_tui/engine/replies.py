"""Finding the data in an agent's reply."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

_FENCE = re.compile(r"^[ \t]*```\w*[ \t]*\r?$", re.MULTILINE)


def value_in(reply: str) -> Any:
    """The JSON in a reply, whatever prose surrounds it; else the reply as a string."""
    for candidate in _candidates(reply):
        with suppress(ValueError):
            value = from_json(candidate, allow_inf_nan=False)
            from_json(f"[{candidate}]")  # It must still be readable one level down, in its event.
            return value
    return reply.strip()


def _candidates(reply: str) -> Iterator[str]:
    yield reply
    yield from reversed(_FENCE.split(reply)[1::2])
    # Whichever opens first, so that an array holding one object is not taken for that object.
    pairs = sorted([("{", "}"), ("[", "]")], key=lambda pair: reply.find(pair[0]))
    for opening, closing in pairs:
        if opening in reply:
            yield reply[reply.find(opening) : reply.rfind(closing) + 1]
