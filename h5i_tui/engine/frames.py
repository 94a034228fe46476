"""Where in a score a step is asked for, and which key that gives it."""

from collections import defaultdict, deque
from dataclasses import dataclass, field
from typing import NamedTuple

from h5i_tui.engine.inputs import NO_INPUTS, Inputs
from h5i_tui.engine.order import Order
from h5i_tui.errors import BadInput
from h5i_tui.model.events import Op
from h5i_tui.model.secrets import Secrets
from h5i_tui.model.state import RunState
from h5i_tui.model.steps import Step

_LONGEST_LABEL = 500


class Request(NamedTuple):
    label: str
    op: Op = "step"
    inputs: Inputs = NO_INPUTS
    agent: str | None = None
    uses: tuple[str, ...] = ()
    """Steps that it depends on, beside those which made the artifacts among its inputs."""

    def matches(self, step: Step) -> bool:
        return step.digest == self.inputs.digest and step.op == self.op


@dataclass(slots=True)
class Frame:
    """The top of the score, or the inside of one step."""

    owner: object
    key: str | None
    outer: Frame | None = None
    prefix: str = ""
    first_count: int = 1
    order: Order | None = None
    exclusive: set[str] = field(default_factory=set)
    """The labels of the score's own steps that are in flight."""
    counts: dict[str, int] = field(default_factory=dict)
    """Label -> the lowest count that no step has taken."""
    _taken_ahead: set[str] = field(default_factory=set)
    _by_inputs: dict[tuple[str, str], deque[str]] | None = None

    def peek(self, label: str) -> str:
        count = self.counts.get(label, self.first_count)
        while (key := f"{self.prefix}{label}#{count}") in self._taken_ahead:
            count = self.counts[label] = count + 1
        return key

    def take_next(self, label: str) -> str:
        key = self.peek(label)
        self.counts[label] = self.counts.get(label, self.first_count) + 1
        return key

    def take(self, request: Request, state: RunState) -> str:
        """The next key under its label, unless another one was recorded with these very inputs.

        Branches need not start in the same order each time: `as_completed` takes them from a set.
        """
        due = state.steps.get(self.peek(request.label))
        if due and not request.matches(due):
            key = self._recorded_like(request, state)
            if key is None and due.optional and not due.released:
                key = self._unused(request.label, state)  # Another branch may yet ask for `due`.
            if key:
                self._taken_ahead.add(key)
                return key
        return self.take_next(request.label)

    def _recorded_like(self, request: Request, state: RunState) -> str | None:
        if self._by_inputs is None:
            self._by_inputs = defaultdict(deque)
            for step in state.steps.values():
                if step.parent == self.key:
                    self._by_inputs[step.label, step.digest].append(step.key)
        alike = self._by_inputs[self.prefix + request.label, request.inputs.digest]
        while alike:
            key = alike.popleft()
            count = int(key.rpartition("#")[2])
            if count >= self.counts.get(request.label, 1) and key not in self._taken_ahead:
                return key
        return None

    def _unused(self, label: str, state: RunState) -> str:
        count = self.counts.get(label, self.first_count)
        while (key := f"{self.prefix}{label}#{count}") in state.steps or key in self._taken_ahead:
            count += 1
        return key


def check_label(label: str, secrets: Secrets) -> None:
    if not (isinstance(label, str) and 0 < len(label) <= _LONGEST_LABEL and label.isprintable()):
        raise BadInput(
            f"{str(label)[:60]!r} cannot be a step's label.",
            remedy=f"Use 1 to {_LONGEST_LABEL} printable characters; pass data as inputs=.",
        )
    if secrets.found_in(label.encode()):
        raise BadInput("A step's label holds a credential.", remedy="Name the step without it.")
