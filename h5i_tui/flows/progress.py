"""Where a flow's run has got to, read from its state, for the screens that draw it."""

import json
from collections import Counter
from typing import Literal, NamedTuple

from pydantic import TypeAdapter, ValidationError

from h5i_tui.flows.graph import Graph
from h5i_tui.flows.parse import parse_spec
from h5i_tui.flows.spec import Node, Spec
from h5i_tui.model.budget import NOTHING_SPENT, Spend
from h5i_tui.model.state import RunState
from h5i_tui.model.steps import Step

# The names under which the score publishes.
FLOW, PATH, CAPPED = "flow", "flow.path", "flow.capped"

type Hop = tuple[str, str]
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
    spec, problems, _ = parse_spec(json.dumps(run.published[FLOW]))
    try:
        path, capped = (_HOPS.validate_python(run.published.get(n, [])) for n in (PATH, CAPPED))
    except ValidationError:
        return None
    if spec is None or problems:
        return None
    graph = Graph(spec)
    arrivals = [*graph.first_nodes()[:1], *(target for _, target in path)]
    steps = _steps_by_node(run, graph, arrivals)
    visits = Counter(arrivals)
    for name, node in graph.nodes.items():
        if node.kind == "join":  # It is passed once, when its last branch has arrived.
            visits[name] = int(visits[name] >= len(graph.entering[name]))
    nodes = {
        name: NodeProgress(
            _state(node, steps, visits[name]),
            visits[name],
            run.spend_by_agent.get(name, NOTHING_SPENT),
            next((step.model for step in reversed(steps[name]) if step.model), None),
        )
        for name, node in graph.nodes.items()
    }
    return FlowProgress(spec, nodes, Counter(path), set(capped))


def _steps_by_node(run: RunState, graph: Graph, arrivals: list[str]) -> dict[str, list[Step]]:
    steps: dict[str, list[Step]] = {name: [] for name in graph.nodes}
    people = {name for name, node in graph.nodes.items() if node.kind == "human_approval"}
    asked = (name for name in arrivals if name in people)  # Never two at once, so in this order.
    for step in run.steps.values():
        if step.op == "gate" and step.parent is None:
            owner = next(asked, "")
        elif step.op == "step":
            owner = step.key.partition("/")[0]
        else:
            owner = step.agent if step.op == "ask" and step.agent else ""
        if owner in steps:
            steps[owner].append(step)
    return steps


def _state(node: Node, steps: dict[str, list[Step]], visits: int) -> NodeState:
    if not (own := steps[node.id]):
        return "done" if visits and node.kind in ("router", "parallel", "join") else "idle"
    if own[-1].state == "running":
        return "waiting" if own[-1].op == "gate" else "running"
    if own[-1].op == "step" and own[-1].state == "done":
        # It waits on a helper, perhaps a helper's helper, and fares as the latest of them does.
        others = (*some for some in steps.values())
        latest = max(others, key=lambda step: step.start_position)
        return "running" if latest.state == "done" else latest.state
    return own[-1].state
