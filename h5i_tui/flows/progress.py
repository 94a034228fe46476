"""Where a flow's run has got to, read from its state, for the screens that draw it."""

import json
from collections import Counter
from typing import Literal, NamedTuple

from pydantic import TypeAdapter, ValidationError

from h5i_tui.flows.spec import Node, Spec
from h5i_tui.model.budget import NOTHING_SPENT, Spend
from h5i_tui.model.state import RunState
from h5i_tui.model.steps import Step

# The names under which the score publishes.
FLOW, PATH, CAPPED = "flow", "flow.path", "flow.capped"

Hop = tuple[str, str]
"""From one node to another, along an edge or as a delegation."""
NodeState = Literal["idle", "running", "waiting", "done", "failed", "interrupted"]

_HOPS = TypeAdapter(list[Hop], config={"defer_build": True})


class NodeProgress(NamedTuple):
    state: NodeState
    visits: int
    spend: Spend
    model: str | None
    """The one that last answered."""


class FlowProgress(NamedTuple):
    spec: Spec
    nodes: dict[str, NodeProgress]
    taken: Counter[Hop]
    capped: set[Hop]
    """The back edge whose cap ended the run, if one did."""


def flow_progress(run: RunState) -> FlowProgress | None:
    """None when the run is no flow, or a fetched journal holds something else under its names."""
    if FLOW not in run.published:
        return None
    try:
        spec = Spec.model_validate_json(json.dumps(run.published[FLOW]))
        path, capped = (_HOPS.validate_python(run.published.get(n, [])) for n in (PATH, CAPPED))
    except ValidationError:
        return None
    steps: dict[str, list[Step]] = {node.id: [] for node in spec.nodes}
    for step in run.steps.values():
        if step.op != "hire":
            steps.get(step.agent or step.key.partition("/")[0], []).append(step)
    visits = _visits(spec, path, steps)
    nodes = {
        node.id: NodeProgress(
            _state(node, steps, visits[node.id]),
            visits[node.id],
            run.spend_by_agent.get(node.id, NOTHING_SPENT),
            next((step.model for step in reversed(steps[node.id]) if step.model), None),
        )
        for node in spec.nodes
    }
    return FlowProgress(spec, nodes, Counter(path), set(capped))


def _visits(spec: Spec, path: list[Hop], steps: dict[str, list[Step]]) -> Counter[str]:
    visits = Counter(target for _, target in path)
    visits.update([path[0][0]] if path else [name for name in steps if steps[name]])
    for node in spec.nodes:
        if node.kind == "join":  # Passed once, when its last branch has arrived.
            branches = sum(edge.target == node.id for edge in spec.edges)
            visits[node.id] = int(visits[node.id] >= branches)
    return visits


def _state(node: Node, steps: dict[str, list[Step]], visits: int) -> NodeState:
    if not (own := steps[node.id]):
        return "done" if visits and node.kind in ("router", "parallel", "join") else "idle"
    if own[-1].state == "running":
        return "waiting" if own[-1].op == "gate" else "running"
    helpers = [step for child in node.children for step in steps.get(child, ())[-1:]]
    return "running" if any(step.state == "running" for step in helpers) else own[-1].state
