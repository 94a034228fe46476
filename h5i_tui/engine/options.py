"""Refusing options by name, with what to use instead. Most come from h5i's SDK."""

from collections.abc import Mapping, Sequence
from typing import Any

from h5i_tui.errors import BadInput

_INSTEAD = {
    "on_turn": 'Hire with runtime="command", or script agents with h5i_tui.testing.',
    "poll_interval": "Remove it: results arrive as soon as they exist.",
    "score_digest": "Remove it: each step's inputs are digested instead.",
    "h5i_bin": "Remove it: no h5i program is needed.",
    "watch": "Remove it, and watch with `h5i-tui attach RUN`.",
    "profile": "Use isolation=, and [sandbox] in config.toml.",
    "env": "Remove it: every agent gets a checkout of its own.",
}


def check_options(
    call: str,
    unsupported: Mapping[str, Any],
    *,
    launcher: str | None = None,
    turn_timeout: float | None = None,
    command: Sequence[str] | None = None,
) -> None:
    for name, value in unsupported.items():
        if name not in _INSTEAD:
            raise TypeError(f"{call}() got an unexpected keyword argument {name!r}")
        if value is not None and value is not False:
            raise BadInput(f"{call}({name}=...) has no meaning here.", remedy=_INSTEAD[name])
    if launcher not in (None, "resident"):
        raise BadInput(
            f"launcher={launcher!r} has no meaning here.",
            remedy='Use launcher="resident" or leave it out: each agent keeps one conversation.',
        )
    if turn_timeout is not None and not turn_timeout > 0:
        raise BadInput(f"turn_timeout is {turn_timeout}.", remedy="Give seconds above zero.")
    if isinstance(command, str) or (command is not None and not command):
        raise BadInput(
            f"{command!r} is not an agent's command.",
            remedy='Give the program and its arguments as a list, such as ["sh", "-c", "..."].',
        )
