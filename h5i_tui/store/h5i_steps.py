"""The steps of a run that h5i wrote.

h5i records a fact (`submitted`, `verified`...), then the step that caused it if a score did, and
never a start. The prompt is in a message. This puts the three together.
"""

import re
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel, Field

from h5i_tui.model.events import Op
from h5i_tui.model.records import (
    ApplyResult,
    Artifact,
    Record,
    Review,
    RunAgent,
    Verdict,
    Verification,
)
from h5i_tui.store.h5i_refs import H5iRefs, Message, TeamEvent

_OUTPUT_CHARACTERS = 8000
_FACTS: dict[str, tuple[Op, type[Record], tuple[str, ...]]] = {
    # kind: (the operation, its record, the fields that complete its label)
    "agent_added": ("hire", RunAgent, ("agent_id",)),
    "submitted": ("work", Artifact, ("owner_agent",)),
    "review_submitted": ("review", Review, ("reviewer", "target")),
    "reflection_submitted": ("reflect", Review, ("reviewer",)),
    "frozen": ("freeze", Record, ()),
    "verified": ("verify", Verification, ("owner_agent",)),
    "verdict": ("judge", Verdict, ()),
    "no_verdict": ("judge", Verdict, ()),
    "applied": ("apply", ApplyResult, ()),
}
TOLD_AS_STEPS = {*_FACTS, "orch_step", "orch_gate_asked", "apply_conflict"}
_TURNS: dict[str, Op] = {"work": "work", "revise": "revise", "ask": "ask", "reflect": "reflect"}


class _Recorded(BaseModel, defer_build=True):
    key: str
    label: str
    result: Any = None
    duration_ms: int = Field(default=0, ge=0, lt=1 << 53)


class _Question(BaseModel, defer_build=True):
    question: str
    message_id: str
    to: str | None = None


@dataclass
class Span:
    """One step. It has no end if h5i never recorded one."""

    op: Op
    label: str
    agent: str | None
    start: float
    end: float | None
    result: Any = None
    key: str = ""
    failure: str | None = None
    prompts: list[Message] = field(default_factory=list)
    question: _Question | None = None


def read_spans(refs: H5iRefs) -> list[Span]:
    """In h5i's order; then the turns that were asked for and never answered."""
    reader = _Reader(refs)
    for event in refs.events:
        try:
            reader.take(event)
        except ValueError, KeyError, TypeError, AttributeError:
            refs.damage.append(f"{refs.ref}: event {event.id} ({event.kind}) is incomplete")
    reader.add_replies()
    spans = reader.spans + _attach_prompts(reader.spans, refs.messages)
    _give_keys(spans)
    return spans


def h5i_approves(body: str) -> bool:
    """h5i's own looser rule, by which its score went on: "OK, but..." was an approval there."""
    label = r"((verdict|decision|result|review|status)\s*:\s*)?"
    word = r"[^\w\s]*(approved?|lgtm|yes|ok)[^\w\s]*(\s|$)"
    return bool(re.match(label + word, body.strip().partition("\n")[0], re.IGNORECASE))


class _Reader:
    def __init__(self, refs: H5iRefs) -> None:
        self.spans: list[Span] = []
        self._refs = refs
        self._unclaimed: dict[str, Span] = {}
        """Label -> its latest fact, until a recorded step claims it."""
        self._gates: dict[str, Span] = {}
        self._owners: dict[str, str] = {}

    def take(self, event: TeamEvent) -> None:
        payload = event.fields
        if event.kind in _FACTS:
            self._take_fact(event, payload)
        elif event.kind == "orch_step":
            self._take_step(event, _Recorded.model_validate(payload))
        elif event.kind == "apply_conflict":
            label = self._apply_label(payload)
            self._add("apply", label, None, event).failure = str(payload["failure"])
        elif event.kind == "orch_gate_asked":
            question = _Question.model_validate(payload)
            gate = Span("gate", "gate", None, event.ts, None, question=question)
            self._gates[question.message_id] = gate
            self.spans.append(gate)

    def add_replies(self) -> None:
        """A gate is answered by a message, whether or not a score was there to record that."""
        latest = {message.reply_to: message for message in self._refs.messages}
        for asked, gate in self._gates.items():
            if gate.end is None and (reply := latest.get(asked)):
                gate.end = max(gate.start, reply.ts)
                gate.result = {"from": reply.sender, "body": reply.body}

    def _add(self, op: Op, label: str, agent: str | None, event: TeamEvent) -> Span:
        self.spans.append(Span(op, label, agent, event.ts, event.ts))
        return self.spans[-1]

    def _apply_label(self, payload: dict[str, Any]) -> str:
        owner = self._owners.get(payload["submission_id"])
        return f"apply/{owner}" if owner else "apply"

    def _take_fact(self, event: TeamEvent, payload: dict[str, Any]) -> None:
        op, kind, naming = _FACTS[event.kind]
        record = kind.model_validate(payload)
        if isinstance(record, Artifact):
            self._owners[record.id] = record.owner_agent
        elif isinstance(record, Verification):
            record = self._with_output(record)
        names = [payload[name] for name in naming]
        label = self._apply_label(payload) if op == "apply" else "/".join([op, *names])
        span = self._unclaimed[label] = self._add(op, label, names[0] if names else None, event)
        span.result = record.to_payload()

    def _with_output(self, check: Verification) -> Verification:
        capture = self._refs.verifier_capture(check.submission_id, check.capture_id)
        if capture is None:
            return check
        output = self._refs.output(capture)[-_OUTPUT_CHARACTERS:]
        return check.model_copy(update={"output": output, "exit_code": capture.exit_code})

    def _take_step(self, event: TeamEvent, step: _Recorded) -> None:
        verb, _, subject = step.label.partition("/")
        if step.label == "gate_ask" and step.result in self._gates:
            return
        if verb == "gate_wait" and (gate := self._gates.get(subject)):
            gate.result = {name: str(step.result[name]) for name in ("from", "body")}
            gate.end = max(gate.start, event.ts)
            return
        span = self._unclaimed.pop(f"work/{subject}" if verb == "revise" else step.label, None)
        if span is None:
            is_ask = verb == "ask" and bool(subject)
            span = self._add("ask" if is_ask else "step", "", subject if is_ask else None, event)
            span.result = step.result
        elif verb == "revise":
            span.op = "revise"
        span.label, span.key = step.label, step.key
        span.start = min(span.start, event.ts - step.duration_ms / 1000)


def _asked_for(message: Message) -> tuple[Op, str] | None:
    """The operation that a message starts, and its label."""
    if message.kind == "REVIEW_REQUEST":
        return "review", f"review/{message.to}/{message.link('target')}"
    if message.link("agent_id") and (op := _TURNS.get(str(message.link("turn") or "work"))):
        return op, f"{op}/{message.to}"
    return None


def _attach_prompts(spans: list[Span], messages: list[Message]) -> list[Span]:
    """Give each message to the next step of its kind to end. Returns steps for those left over."""
    waiting: dict[str, deque[Span]] = defaultdict(deque)
    for span in spans:
        waiting[span.label.replace("revise/", "work/", 1)].append(span)
    unanswered: dict[str, Span] = {}
    for message in messages:
        if asked := _asked_for(message):
            op, label = asked
            queue = waiting[label.replace("revise/", "work/", 1)]
            while queue and (queue[0].end or 0) < message.ts:
                queue.popleft()
            fresh = Span(op, label, message.to, message.ts, None)
            span = queue[0] if queue else unanswered.setdefault(label, fresh)
            span.prompts.append(message)
            span.start = min(span.start, message.ts)
    return [*unanswered.values()]


def _give_keys(spans: list[Span]) -> None:
    """Keep h5i's key where it has one that no later step took over, else take the next free one."""
    holders = {span.key: span for span in spans if span.key}
    counts: Counter[str] = Counter()
    for span in spans:
        while holders.get(span.key) is not span:
            counts[span.label] += 1
            span.key = f"{span.label}#{counts[span.label]}"
            holders.setdefault(span.key, span)
