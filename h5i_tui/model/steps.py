"""What the fold knows of one step and of one gate."""

from typing import Any, Literal, NamedTuple

from h5i_tui.model.budget import NOTHING_SPENT, Spend
from h5i_tui.model.events import Failure, GateAnswered, GateOpened, Op

StepState = Literal["running", "done", "failed", "interrupted"]
GateState = Literal["open", "approved", "rejected", "withdrawn"]
Activity = Literal["", "queued", "working", "quiet", "limited"]

TURN_OPS = frozenset({"work", "revise", "review", "reflect", "ask"})
BY_HAND = "by-hand/"
"""Starts the key of a step that a person asked for, and no score."""
FOLLOW_UP = "follow-up"
"""The label of the step in which a score takes what people have added."""


class Step(NamedTuple):
    key: str
    op: Op
    agent: str | None
    parent: str | None
    digest: str
    inputs: dict[str, str] | None
    uses: tuple[str, ...]
    by: str | None
    reused: bool
    started_at: float
    """The start of its latest attempt."""
    start_position: int
    """The index, in folded order, of the event that first started it."""
    activity: Activity = ""
    """What a running turn is doing. It is queued while its agent is in an earlier turn."""
    spend: Spend = NOTHING_SPENT
    attempts: int = 1
    failures: int = 0
    """How many of the earlier attempts failed."""
    prompts: tuple[str, ...] = ()
    replies: tuple[str, ...] = ()
    draft: str | None = None
    """A commit with what the turn had changed when it was cut short."""
    state: StepState = "running"
    ended_at: float | None = None
    end_position: int | None = None
    result: Any = None
    typed: bool = False
    failure: Failure | None = None
    activity_moment: float | None = None
    model: str | None = None
    """The model that answered, where the runtime says."""
    running_children: int = 0
    dropped: bool = False
    """The score cancelled it, so it does not run again."""
    released: bool = False
    """It failed, and the next resume tries it again."""
    optional: bool = False
    """It came after a failure that was released, so the score need not ask for it again."""
    began_at: float | None = None
    """When its agent took up its latest attempt, which had been queued until then."""

    @property
    def label(self) -> str:
        return self.key.rpartition("#")[0]

    def seconds(self, now: float) -> float:
        """How long it took or has taken, less any time in its agent's queue."""
        is_turn = self.op in TURN_OPS
        return (self.ended_at or now) - ((is_turn and self.began_at) or self.started_at)

    @property
    def is_settled(self) -> bool:
        """A resume replays its outcome instead of running it."""
        return self.state == "done" or (
            (self.state == "failed" or self.dropped) and not self.released
        )


class Gate(NamedTuple):
    opened: GateOpened
    answers: tuple[GateAnswered, ...] = ()
    """All that are bound to this gate's tree, in folded order."""
    acted_on: str | None = None
    """The id of the answer that the score was given."""
    withdrawn: bool = False

    @property
    def key(self) -> str:
        return self.opened.key

    @property
    def question(self) -> str:
        return self.opened.question

    @property
    def answer(self) -> GateAnswered | None:
        """The one that stands: the one acted on, else the first rejection, else the first."""
        return min(
            self.answers, key=lambda one: (one.id != self.acted_on, one.approved), default=None
        )

    @property
    def too_late(self) -> tuple[GateAnswered, ...]:
        return tuple(one for one in self.answers if one is not self.answer)

    @property
    def state(self) -> GateState:
        if (answer := self.answer) is not None:
            return "approved" if answer.approved else "rejected"
        return "withdrawn" if self.withdrawn else "open"
