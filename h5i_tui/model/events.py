"""Every fact that a journal can hold."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, FiniteFloat, StringConstraints

from h5i_tui.model.budget import Budget, Spend

FORMAT = 1

ObjectId = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{40}$")]
Moment = Annotated[float, Field(ge=0, lt=1e11)]
"""Seconds since 1970 on the writer's clock. Shown to people, never used for order."""

Op = Literal[
    "hire", "work", "revise", "review", "reflect", "ask", "freeze", "verify", "judge", "merge",
    "gate", "apply", "step", "sleep", "race", "observe",
]  # fmt: skip
Rung = Literal["git", "resolve", "agent", "unresolved"]
Via = Literal["materials", "start", "reviewing", "review", "merge"]
Outcome = Literal["finished", "failed", "stopped"]


class Event(BaseModel, frozen=True, extra="allow", defer_build=True):
    """The envelope, which the journal fills in. An event of an unknown kind is a bare `Event`."""

    kind: str
    writer: str = ""
    seq: int = 0
    clock: int = 0
    at: Moment = 0.0

    @property
    def id(self) -> str:
        return f"{self.writer}:{self.seq}"

    @property
    def order(self) -> tuple[int, str, int]:
        return self.clock, self.writer, self.seq


# The life of a run


class RunCreated(Event, frozen=True):
    kind: Literal["run.created"] = "run.created"
    format: int
    run: str
    base: ObjectId
    branch: str | None = None
    title: str | None = None
    by: str = ""
    max_rounds: int = 1
    forked_from: str | None = None
    forked_at: str | None = None


class WorkerStarted(Event, frozen=True):
    kind: Literal["worker.started"] = "worker.started"
    host: str
    pid: int
    by: str = ""
    follows: dict[str, int] = {}
    """Writer -> the last of its events that this session knew of when it started."""
    limits: Budget | None = None
    recipe: dict[str, Any] | None = None
    """How the run was launched. From a fetched ref it is only data, shown before it is run."""


class WorkerEnded(Event, frozen=True):
    kind: Literal["worker.ended"] = "worker.ended"
    outcome: Outcome
    reason: str = ""
    remedy: str = ""


class HistoryForked(Event, frozen=True):
    """Two clones drove while apart. What one of them did meanwhile was copied to `fork`."""

    kind: Literal["history.forked"] = "history.forked"
    of_writer: str
    first: int
    last: int
    fork: str


class Noted(Event, frozen=True):
    kind: Literal["noted"] = "noted"
    text: str


class Published(Event, frozen=True):
    """A named value for people and screens, such as "task", "output", "flow" or "ballots"."""

    kind: Literal["published"] = "published"
    name: str
    value: Any = None


class Patched(Event, frozen=True):
    kind: Literal["patched"] = "patched"
    change: str
    applies: bool


# Steps


class StepEvent(Event, frozen=True):
    key: str


class StepStarted(StepEvent, frozen=True):
    kind: Literal["step.started"] = "step.started"
    op: Op = "step"
    agent: str | None = None
    parent: str | None = None
    digest: str = ""
    inputs: dict[str, str] | None = None
    """The start of each input, to show what changed when the digest differs."""
    uses: tuple[str, ...] = ()
    """The steps whose results it was given."""
    by: str | None = None
    """The person who asked for it, when no score did."""
    reused: bool = False
    """Copied from the run that this one was forked from."""
    optional: bool = False
    """There, it had followed a failure that was later retried."""


class StepFinished(StepEvent, frozen=True):
    kind: Literal["step.finished"] = "step.finished"
    result: Any = None
    typed: bool = False
    """The result holds pydantic models, each as {"$model": class name, "value": ...}."""


class Failure(BaseModel, frozen=True, extra="allow", defer_build=True):
    """An exception as data. Nothing is ever imported or unpickled to rebuild it."""

    classes: tuple[str, ...]
    """module:qualified name, from its own class up through the bases."""
    message: str
    args: tuple[Any, ...] = ()
    attributes: dict[str, Any] = {}
    members: tuple[Failure, ...] = ()

    @property
    def remedy(self) -> str:
        return str(self.attributes.get("remedy", ""))


class StepFailed(StepEvent, frozen=True):
    kind: Literal["step.failed"] = "step.failed"
    failure: Failure


class StepInterrupted(StepEvent, frozen=True):
    kind: Literal["step.interrupted"] = "step.interrupted"


class StepDropped(StepEvent, frozen=True):
    """The score cancelled the step and went on, so it does not run again."""

    kind: Literal["step.dropped"] = "step.dropped"
    in_doubt: bool = False
    """What the score went on with may have been a clean-up after Ctrl-C."""


class StepReleased(StepEvent, frozen=True):
    """The step's failure no longer stands: the next resume runs it again."""

    kind: Literal["step.released"] = "step.released"


# Inside a step


class TurnBegan(StepEvent, frozen=True):
    kind: Literal["turn.began"] = "turn.began"
    agent: str
    prompt: str
    isolation: str | None = None
    """The tier that it really ran under, which may differ from machine to machine."""


class TurnDrafted(StepEvent, frozen=True):
    """What an unfinished turn had changed, so that it outlives the checkout."""

    kind: Literal["turn.drafted"] = "turn.drafted"
    commit: ObjectId


class TurnReplied(StepEvent, frozen=True):
    """Recorded before the reply is used, so that a crash after it does not pay again."""

    kind: Literal["turn.replied"] = "turn.replied"
    reply: str


class TurnChanged(StepEvent, frozen=True):
    kind: Literal["turn.changed"] = "turn.changed"
    activity: Literal["working", "quiet", "limited"]
    moment: Moment | None = None
    """Since when it is quiet, or until when it waits out a usage limit."""


class SpendReported(StepEvent, frozen=True):
    kind: Literal["spend.reported"] = "spend.reported"
    agent: str | None = None
    model: str | None = None
    amounts: dict[str, FiniteFloat]
    """The fields of `Spend` that are not zero."""

    @property
    def spend(self) -> Spend:
        known: dict[str, Any] = {
            name: amount if name == "cost_usd" else int(amount)
            for name, amount in self.amounts.items()
            if name in Spend._fields
        }
        return Spend(**known)


class Influenced(StepEvent, frozen=True):
    """An agent was shown work or words of its rivals."""

    kind: Literal["influenced"] = "influenced"
    agent: str
    via: Via
    sources: tuple[str, ...]
    artifacts: tuple[str, ...] = ()


class HostRefused(StepEvent, frozen=True):
    kind: Literal["host.refused"] = "host.refused"
    agent: str | None = None
    host: str


class MergeFileSettled(StepEvent, frozen=True):
    """Where one file of a merge stands. A later event for the same path replaces it."""

    kind: Literal["merge.file"] = "merge.file"
    path: str
    rung: Rung
    reason: str = ""
    conflict: str = ""
    """The conflicting hunks, with markers."""
    resolution: str = ""
    """What was made of them, as a unified diff."""


class GateOpened(StepEvent, frozen=True):
    kind: Literal["gate.opened"] = "gate.opened"
    question: str
    to: str | None = None
    artifact: str | None = None
    tree: ObjectId | None = None
    binding: str = ""
    """How the artifact was chosen, when the score named none."""
    choices: tuple[str, ...] = ()
    permission: bool = False
    """An agent asks leave to act. The question lapses with its turn."""


class BudgetHit(Event, frozen=True):
    kind: Literal["budget.hit"] = "budget.hit"
    budget: str
    limit: float
    used: float


# What people do. The driver acts on these, and records that it has.


class Command(Event, frozen=True):
    by: str
    signature: str | None = None


class GateAnswered(Command, frozen=True):
    kind: Literal["gate.answered"] = "gate.answered"
    key: str
    tree: ObjectId | None = None
    approved: bool
    note: str = ""
    choice: str | None = None
    branch: str | None = None
    message: str | None = None


class Commented(Command, frozen=True):
    kind: Literal["commented"] = "commented"
    key: str | None = None
    """The gate, or None for the run as a whole."""
    text: str


class PauseSet(Command, frozen=True):
    kind: Literal["pause.set"] = "pause.set"
    paused: bool


class CancelRequested(Command, frozen=True):
    kind: Literal["cancel.requested"] = "cancel.requested"
    key: str | None = None


class RetryRequested(Command, frozen=True):
    kind: Literal["retry.requested"] = "retry.requested"
    key: str


class BudgetSet(Command, frozen=True):
    kind: Literal["budget.set"] = "budget.set"
    limits: Budget


class MessageSent(Command, frozen=True):
    kind: Literal["message.sent"] = "message.sent"
    agent: str
    text: str


class TaskAmended(Command, frozen=True):
    kind: Literal["task.amended"] = "task.amended"
    text: str


class HostAllowed(Command, frozen=True):
    kind: Literal["host.allowed"] = "host.allowed"
    host: str


class ShellOpened(Command, frozen=True):
    kind: Literal["shell.opened"] = "shell.opened"
    agent: str


class ArchiveSet(Command, frozen=True):
    kind: Literal["archive.set"] = "archive.set"
    archived: bool


class CommandTaken(Event, frozen=True):
    """The driver acted on a command; for a message, that is its delivery."""

    kind: Literal["command.taken"] = "command.taken"
    command: str
    key: str | None = None
    """The turn that a message went into."""
    refused: str = ""
    """Why it did not act after all."""
