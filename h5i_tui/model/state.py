"""A run as its events leave it, and the questions that people and scores ask of it."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from h5i_tui.model import events
from h5i_tui.model.budget import NOTHING_SPENT, Measure, Spend
from h5i_tui.model.records import (
    ApplyResult,
    Artifact,
    CompareRow,
    Review,
    Run,
    RunAgent,
    Verdict,
    Verification,
    timestamp,
)
from h5i_tui.model.steps import Gate, Step

Status = Literal["running", "waiting", "paused", "stopped", "lost", "failed", "finished"]
Delivery = Literal["queued", "delivered", "undelivered"]


@dataclass(slots=True)
class RunState:
    """Only `fold` changes this. Every value in its collections is immutable, so `copy` is cheap."""

    length: int = 0
    """How many events have been folded."""
    updated_at: float = 0.0
    created: events.RunCreated | None = None
    sessions: list[events.WorkerStarted] = field(default_factory=list)
    ended: events.WorkerEnded | None = None
    """How the last session ended, if it has."""
    paused: bool = False
    archived: bool = False
    phase: str = "draft"

    steps: dict[str, Step] = field(default_factory=dict)
    step_keys: list[str] = field(default_factory=list)
    """The keys of `steps` in the order they started, for access by row."""
    running: dict[str, None] = field(default_factory=dict)
    busy: dict[str, None] = field(default_factory=dict)
    """The running steps that do something themselves."""
    waiting: dict[str, None] = field(default_factory=dict)
    """Those that wait for a person or a usage limit. With none busy, time does not count."""
    doubtful_drops: list[str] = field(default_factory=list)
    """Those of the last session."""
    failed: dict[str, None] = field(default_factory=dict)
    resumes: list[tuple[int, int]] = field(default_factory=list)
    """For each session after the first: how many steps it found started, and how many done."""
    done_count: int = 0

    agents: dict[str, RunAgent] = field(default_factory=dict)
    seated_at: dict[str, str] = field(default_factory=dict)
    """Agent -> the writer whose clone ran its last turn, and so has its conversation."""
    recent_turns: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """Agent -> the keys of its last turns, oldest first."""
    submissions: dict[str, Artifact] = field(default_factory=dict)
    verifications: dict[str, Verification] = field(default_factory=dict)
    reviews: dict[str, Review] = field(default_factory=dict)
    """By step key. A reflection has its author as both reviewer and target."""
    verdict: Verdict | None = None
    applied: list[ApplyResult] = field(default_factory=list)
    produced_by: dict[str, str] = field(default_factory=dict)
    """A submission's or verification's id, or "verdict" -> the step that gave it."""
    gates: dict[str, Gate] = field(default_factory=dict)
    merge_files: dict[tuple[str, str], events.MergeFileSettled] = field(default_factory=dict)
    """By (step key, path)."""
    influences: list[events.Influenced] = field(default_factory=list)
    refused_hosts: dict[str, events.HostRefused] = field(default_factory=dict)

    spend: Spend = NOTHING_SPENT
    spend_by_agent: dict[str, Spend] = field(default_factory=dict)
    spend_history: list[tuple[float, Spend]] = field(default_factory=list)
    """(counted seconds, total so far) at each report, for burn rates."""
    limits: dict[Measure, float] = field(default_factory=dict)
    budget_hit: events.BudgetHit | None = None
    seconds: float = 0.0
    """Counted time up to `ticking_since`. See `seconds_at`."""
    ticking_since: float | None = None
    past_replay: bool = False

    commands: list[events.Command] = field(default_factory=list)
    taken: dict[str, events.CommandTaken] = field(default_factory=dict)
    follow_ups: list[str] = field(default_factory=list)
    """Amendments that no work has taken up yet; "" stands for edits that a person submitted."""
    notes: list[events.Noted] = field(default_factory=list)
    published: dict[str, Any] = field(default_factory=dict)
    patches: dict[str, bool] = field(default_factory=dict)
    forks: list[events.HistoryForked] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """Events that were well-formed but made no sense."""

    def copy(self) -> RunState:
        twin = copy(self)
        for member in fields(self):
            if isinstance(collection := getattr(self, member.name), dict | list):
                setattr(twin, member.name, collection.copy())
        return twin

    @property
    def worker(self) -> events.WorkerStarted | None:
        return self.sessions[-1] if self.sessions else None

    @property
    def is_driven(self) -> bool:
        """A session has started and not ended. Only the driver lock tells whether it lives."""
        return bool(self.sessions) and self.ended is None

    @property
    def base(self) -> str:
        return self.created.base if self.created else ""

    def status(self, *, worker_lost: bool = False) -> Status:
        if self.ended:
            return self.ended.outcome
        if not self.sessions:
            return "stopped"
        if worker_lost:
            return "lost"
        if self.paused:
            return "paused"
        return "waiting" if self.open_gates() else "running"

    def open_gates(self) -> list[Gate]:
        return [gate for gate in self.gates.values() if gate.state == "open"]

    def commands_of[SomeCommand: events.Command](
        self, kind: type[SomeCommand]
    ) -> Iterator[SomeCommand]:
        """Those that the driver has not refused."""
        for command in self.commands:
            taken = self.taken.get(command.id)
            if isinstance(command, kind) and not (taken and taken.refused):
                yield command

    def delivery(self, command: events.Command, *, worker_lost: bool = False) -> Delivery:
        """Whether an answer or message has arrived. With no worker, nothing is on its way."""
        if taken := self.taken.get(command.id):
            return "undelivered" if taken.refused else "delivered"
        if isinstance(command, events.GateAnswered):
            gate = self.gates.get(command.key)
            if gate is None or gate.acted_on or gate.withdrawn:
                return "delivered" if gate and gate.acted_on == command.id else "undelivered"
        return "queued" if self.is_driven and not worker_lost else "undelivered"

    def done_by_hand_since_end(self, op: events.Op) -> bool:
        """Whether a person has done such a step since the last worker ended."""
        ended = self.ended
        return ended is not None and any(
            step.by and step.op == op and step.state == "done" and step.started_at >= ended.at
            for step in self.steps.values()
        )

    def seconds_at(self, now: float) -> float:
        """Time that counts against the budget, on the driver's clock."""
        since = self.ticking_since
        return self.seconds + (0.0 if since is None else max(0.0, now - since))

    def used(self, measure: Measure, now: float) -> float | None:
        """None: the cost is unknown."""
        amount: float | None = (
            self.seconds_at(now) if measure == "seconds" else getattr(self.spend, measure)
        )
        return amount

    def latest_submission(self, agent: str | None = None) -> Artifact | None:
        newest_first = reversed(self.submissions.values())
        return next((one for one in newest_first if agent in (None, one.owner_agent)), None)

    def latest_commit(self, agent: str) -> str:
        """Where the agent's next work starts."""
        latest = self.latest_submission(agent)
        return latest.commit_oid if latest else self.base

    def selection(self) -> Artifact | None:
        """The candidate that the verdict selects."""
        selected = self.verdict.selected_submission if self.verdict else None
        return self.submissions.get(selected or "")

    def verification_of(self, artifact: Artifact) -> Verification | None:
        """The newest one of exactly this tree."""
        for check in reversed(self.verifications.values()):
            if check.tree_oid == artifact.tree_oid or check.submission_id == artifact.id:
                return check
        return None

    def decisions(self) -> dict[str, events.GateAnswered]:
        """Tree -> the answer that holds for it. Only a gate opened after a rejection lifts it."""
        answered = [(answer, gate) for gate in self.gates.values() if (answer := gate.answer)]
        holding: dict[str, events.GateAnswered] = {}
        for answer, gate in sorted(answered, key=lambda pair: pair[0].order):
            earlier = holding.get(answer.tree or "")
            is_blocked = earlier and not earlier.approved and gate.opened.order < earlier.order
            if answer.tree and not (is_blocked and answer.approved):
                holding[answer.tree] = answer
        return holding

    def run_record(self) -> Run:
        created = self.created
        assert created is not None
        return Run(
            id=created.run,
            name=created.title or created.run,
            base_oid=created.base,
            created_by=created.by,
            created_at=timestamp(created.at),
            phase=self.phase,
            max_rounds=created.max_rounds,
            agents=tuple(self.agents[name] for name in sorted(self.agents)),
            submissions=tuple(self.submissions.values()),
            verifications=tuple(self.verifications.values()),
            reviews=tuple(self.reviews.values()),
            rejected_trees=tuple(
                tree for tree, answer in self.decisions().items() if not answer.approved
            ),
            verdict=self.verdict,
        )

    def compare_rows(self) -> list[CompareRow]:
        return [self._compare_row(self.agents[name]) for name in sorted(self.agents)]

    def _compare_row(self, seat: RunAgent) -> CompareRow:
        row: dict[str, Any] = {"submitted": False, "status": "idle"}
        if artifact := self.latest_submission(seat.agent_id):
            row = artifact.model_dump(include={"files_changed", "insertions", "deletions"})
            row |= {"submitted": True, "status": "proposed", "submission_id": artifact.id}
            if check := self.verification_of(artifact):
                row |= {
                    "last_exit": check.exit_code,
                    "last_tool": check.command[0],
                    "last_result": "passed" if check.tests_passed else "failed",
                }
        return CompareRow(agent_id=seat.agent_id, env_id=seat.env_id, base_commit=self.base, **row)
