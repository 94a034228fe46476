"""The table in which the fold finds what to do with each kind of event."""

from collections.abc import Callable
from typing import Any

from h5i_tui.model.events import Event
from h5i_tui.model.state import RunState

type Rule[SomeEvent: Event] = Callable[[RunState, SomeEvent], None]

RULES: dict[type[Event], Rule[Any]] = {}


def on[SomeEvent: Event](kind: type[SomeEvent]) -> Callable[[Rule[SomeEvent]], Rule[SomeEvent]]:
    def register(rule: Rule[SomeEvent]) -> Rule[SomeEvent]:
        RULES[kind] = rule
        return rule

    return register
