"""A run's state as the JSON that scripts depend on."""

import time
from typing import Any

from h5i_tui.control.runs import OpenRun
from h5i_tui.model.budget import NOTHING_SPENT
from h5i_tui.model.events import Commented, MessageSent, TaskAmended
from h5i_tui.model.state import RunState
from h5i_tui.model.steps import Gate, Step
from h5i_tui.store.remote import Remote
from h5i_tui.store.sharing import sync_state

type Json = dict[str, Any]


def status_json(opened: OpenRun) -> Json:
    state, created, worker = opened.state, opened.state.created, opened.state.worker
    hit = state.budget_hit
    return {
        "id": opened.id,
        "state": opened.status,
        "reason": state.ended.reason if state.ended else "",
        "title": created and created.title,
        "task": state.published.get("task"),
        "base": state.base,
        "branch": created and created.branch,
        "forked_from": created and created.forked_from,
        "archived": state.archived,
        "updated_at": state.updated_at,
        "worker": worker and {"host": worker.host, "pid": worker.pid, "here": opened.driven_here},
        "steps": [_step_json(opened, step) for step in state.steps.values()],
        "agents": [
            seat.raw
            | {"id": name, "spend": state.spend_by_agent.get(name, NOTHING_SPENT).as_json()}
            for name, seat in state.agents.items()
        ],
        "submissions": [artifact.raw for artifact in state.submissions.values()],
        "reviews": [one.raw | {"approved": one.approved} for one in state.reviews.values()],
        "verifications": [check.raw for check in state.verifications.values()],
        "verdict": state.verdict and state.verdict.raw,
        "gates": [_gate_json(gate) for gate in state.gates.values()],
        "merges": _merges_json(state),
        "applied": [result.raw for result in state.applied],
        "spend": state.spend.as_json() | {"seconds": round(seconds_used(opened), 3)},
        "limits": state.limits,
        "budget_hit": hit and {"budget": hit.budget, "limit": hit.limit, "used": hit.used},
        "messages": [
            one.model_dump(include={"by", "agent", "text"})
            | {"state": state.delivery(one, worker_lost=opened.worker_lost)}
            for one in state.commands_of(MessageSent)
        ],
        "amendments": [{"by": one.by, "text": one.text} for one in state.commands_of(TaskAmended)],
        "comments": [
            {"by": one.by, "gate": one.key, "text": one.text}
            for one in state.commands_of(Commented)
        ],
        "refused_hosts": list(state.refused_hosts),
        "output": state.published.get("output"),
        "sync": sync_json(opened),
        "forks": [fork.fork for fork in state.forks],
        "damage": opened.damage,
    }


def seconds_used(opened: OpenRun) -> float:
    """The clock runs on only for a worker that is known to live."""
    ticks = opened.is_live and opened.driven_here
    return opened.state.seconds_at(time.time()) if ticks else opened.state.seconds


def sync_json(opened: OpenRun) -> Json | None:
    """None for a run that was never shared from here."""
    if (sync := sync_state(opened.repository, opened.id)) is None:
        return None
    heads = opened.timeline.heads.items()
    return {
        "remote": Remote(opened.repository, sync.remote).shown,
        "synced_at": sync.synced_at,
        "problem": sync.problem,
        "unpushed": sum(max(0, last - sync.pushed.get(writer, 0)) for writer, last in heads),
    }


def _gate_json(gate: Gate) -> Json:
    answer = gate.answer
    return {
        "key": gate.key,
        "question": gate.question,
        "state": gate.state,
        **gate.opened.model_dump(include={"to", "artifact", "tree", "choices"}),
        "answer": answer and answer.model_dump(include={"by", "note", "choice", "branch"}),
        "too_late": [{"by": one.by, "approved": one.approved} for one in gate.too_late],
    }


def _step_json(opened: OpenRun, step: Step) -> Json:
    """Only what a step has is given: a run may have a hundred thousand."""
    facts: Json = {
        "key": step.key,
        "state": opened.step_state(step),
        "op": step.op,
        "started_at": step.started_at,
        "ended_at": step.ended_at,
    }
    if step.agent:
        facts["agent"] = step.agent
    if step.activity and not opened.worker_lost:
        facts["activity"] = step.activity
    if step.attempts > 1:
        facts["attempts"] = step.attempts
    if step.reused:
        facts["reused"] = True
    if step.failure:
        facts["error"] = step.failure.message
    if step.spend != NOTHING_SPENT:
        facts["spend"] = step.spend.as_json()
    return facts


def _merges_json(state: RunState) -> list[Json]:
    merges: dict[str, list[Json]] = {
        step.key: [] for step in state.steps.values() if step.op == "merge"
    }
    for file in state.merge_files.values():
        merges.setdefault(file.key, []).append(file.model_dump(include={"path", "rung", "reason"}))
    return [{"key": key, "files": files} for key, files in merges.items()]
