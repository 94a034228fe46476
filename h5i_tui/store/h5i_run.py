"""A run that h5i wrote, told in our own events, so that every screen and command can show it."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from h5i_tui.model import events
from h5i_tui.model.events import Event
from h5i_tui.store.h5i_refs import H5iRefs, TeamEvent
from h5i_tui.store.h5i_steps import TOLD_AS_STEPS, Span, h5i_approves, read_spans
from h5i_tui.store.repository import Repository

WRITER = "h5i"


class _Draft(NamedTuple):
    at: float
    event: Event
    name: str = ""
    """What other records call it, since its id here is known only once all are in order."""


def translate(
    repository: Repository, run: str, on_damage: Callable[[str], object] = lambda place: None
) -> list[Event]:
    """The whole run, stamped. `on_damage` is told each place that could not be read."""
    refs = H5iRefs(repository, run)
    spans = read_spans(refs)
    opening = _opening(refs, spans)
    drafts = [*_remarks(refs, spans), *(*_step(span) for span in spans)]
    drafts.sort(key=lambda draft: draft.at)
    for place in refs.damage:
        on_damage(place)
    if not opening:
        return []
    last = max(draft.at for draft in [*opening, *drafts])
    return _stamped([*opening, *drafts, _Draft(last, _ending(spans))])


def _opening(refs: H5iRefs, spans: list[Span]) -> list[_Draft]:
    try:
        first = next(event for event in refs.events if event.kind == "created")
        created = events.RunCreated(
            format=events.FORMAT,
            run=refs.run,
            base=first.fields["base_oid"],
            title=first.fields.get("name"),
            by=first.actor,
            max_rounds=first.fields.get("max_rounds", 1),
        )
    except StopIteration, KeyError, ValueError:
        refs.damage.append(f"{refs.ref}: h5i's log does not say what the run started from")
        return []
    opening: list[Event] = [created, events.WorkerStarted(host=WRITER, pid=0, by=first.actor)]
    if tasks := [*span.prompts for span in spans if span.op == "work"]:
        opening.append(events.Published(name="task", value=min(tasks, key=lambda one: one.ts).body))
    return [_Draft(first.ts, event) for event in opening]


def _ending(spans: list[Span]) -> events.WorkerEnded:
    """h5i does not record that a run is over, so this goes by how far it got."""
    decided = any(span.op in ("judge", "apply") and not span.failure for span in spans)
    if any(span.op == "gate" and span.end is None for span in spans):
        reason = "h5i left it at a gate"
    elif not decided:
        reason = "h5i recorded no verdict"
    else:
        return events.WorkerEnded(outcome="finished")
    remedy = "A run that h5i wrote is read-only here. Start a new one to go on."
    return events.WorkerEnded(outcome="stopped", reason=reason, remedy=remedy)


def _step(span: Span) -> Iterator[_Draft]:
    key = span.key
    yield _Draft(span.start, events.StepStarted(key=key, op=span.op, agent=span.agent))
    for message in span.prompts:
        yield _Draft(message.ts, events.TurnBegan(key=key, agent=message.to, prompt=message.body))
    if asked := span.question:
        yield _Draft(span.start, events.GateOpened(key=key, question=asked.question, to=asked.to))
    if span.end is None:
        return
    if span.failure is not None:
        failure = events.Failure(classes=("h5i_tui.errors:ApplyRefused",), message=span.failure)
        yield _Draft(span.end, events.StepFailed(key=key, failure=failure))
    elif span.question:
        by, note = span.result["from"], span.result["body"]
        answer = events.GateAnswered(key=key, by=by, approved=h5i_approves(note), note=note)
        result = {"approved": answer.approved, "sender": by, "body": note, "answer_id": key}
        yield _Draft(span.end, answer, key)
        yield _Draft(span.end, events.StepFinished(key=key, result=result), "gate")
    else:
        yield _Draft(span.end, events.StepFinished(key=key, result=span.result), span.op)


def _remarks(refs: H5iRefs, spans: list[Span]) -> Iterator[_Draft]:
    """What is not a step: notes, influence, and whatever else h5i logged, kept as it is."""
    granted: set[tuple[str, str]] = set()
    turns = defaultdict(list)
    for span in spans:
        turns[span.agent].append(span)
    for event in refs.events:
        try:
            for remark in _remark(event, granted):
                if isinstance(remark, events.Influenced):
                    key = _next_turn(turns[remark.agent], event.ts, remark.via == "reviewing")
                    remark = remark.model_copy(update={"key": key})
                yield _Draft(event.ts, remark, event.id)
        except KeyError, TypeError, ValueError:
            refs.damage.append(f"{refs.ref}: event {event.id} ({event.kind}) is incomplete")


def _remark(event: TeamEvent, granted: set[tuple[str, str]]) -> Iterator[Event]:
    payload = event.fields
    match event.kind:
        case "orch_note":
            yield events.Noted(text=payload["text"])
        case "materials_granted":
            granted.update((payload["worker"], name) for name in payload["artifact_ids"])
        case "review_granted":
            yield _influence(
                payload["reviewer"], "reviewing", payload["target"], payload["artifact_ids"]
            )
        case "discussion_msg":
            names = payload.get("referenced_artifact_ids", [])
            for agent in payload["recipients"]:
                via = "materials" if any((agent, name) in granted for name in names) else "review"
                yield _influence(agent, via, payload["sender"], names)
        case kind if kind not in TOLD_AS_STEPS and kind != "created":
            yield Event.model_validate(
                {"kind": f"h5i.{kind}", "by": event.actor, "payload": payload}
            )


def _influence(agent: str, via: Any, source: str, artifacts: Any) -> events.Influenced:
    return events.Influenced(key="", agent=agent, via=via, sources=(source,), artifacts=artifacts)


def _next_turn(turns: list[Span], moment: float, is_review: bool) -> str:
    ops = ("review",) if is_review else ("work", "revise")
    return next((one.key for one in turns if one.op in ops and (one.end or moment) >= moment), "")


def _stamped(drafts: list[_Draft]) -> list[Event]:
    stamped: list[Event] = []
    ids: dict[str, list[str]] = defaultdict(list)
    at = 0.0
    for number, (moment, event, name) in enumerate(drafts, 1):
        at = max(at, moment)
        update: dict[str, Any] = {"writer": WRITER, "seq": number, "clock": number, "at": at}
        if isinstance(event, events.StepFinished):
            update["result"] = _with_our_ids(name, event.result, ids)
        else:
            ids[name].append(f"{WRITER}:{number}")
        stamped.append(event.model_copy(update=update))
    return stamped


def _with_our_ids(op: str, result: Any, ids: dict[str, list[str]]) -> Any:
    if op == "gate":
        return result | {"answer_id": ids[result["answer_id"]][-1]}
    if op in ("work", "revise"):
        theirs = result["influence_event_ids"]
        return result | {"influence_event_ids": [*(ids[old] or [old]) for old in theirs]}
    return result
