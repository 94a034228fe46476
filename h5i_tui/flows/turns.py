"""What a flow may spend, and the most turns that it can take within that."""

from graphlib import TopologicalSorter

from h5i_tui.flows.graph import Graph, Laps, Link, reachable
from h5i_tui.flows.spec import BUDGET_KEYS, Spec
from h5i_tui.model.budget import Budget
from h5i_tui.settings.flows import McpServer
from h5i_tui.settings.operator import Settings

ATTEMPTS = 2
"""A reply in the wrong form is asked for once more."""

CALLS_WITHOUT_CEILING = Budget(tool_calls=60, delegations=20, remote_calls=20)
"""Where neither the spec nor the operator sets a limit, so that every flow is bounded."""

_MOST_POSITIONS = 10_000

type Position = tuple[str, Laps]


def flow_budget(spec: Spec, settings: Settings) -> Budget:
    """The spec's limits, and one for each kind of call that the flow could make without end."""
    limits = {measure: getattr(spec.budgets, key) for key, measure in BUDGET_KEYS.items()}
    if any(node.tools or node.children for node in spec.nodes):
        for measure, fallback in CALLS_WITHOUT_CEILING.limits().items():
            if limits[measure] is None:
                limits[measure] = settings.budget.limits().get(measure, fallback)
    return Budget.model_validate(limits)


def worst_case_turns(spec: Spec, graph: Graph, settings: Settings) -> int:
    """No run of a valid flow takes more, apart from asking again after a malformed reply."""
    return (_longest_walk(graph) or _walk_bound(graph)) + _turns_for_calls(spec, settings)


def _turns_for_calls(spec: Spec, settings: Settings) -> int:
    """A delegation costs the helper's turn and one more of the caller's; a tool, the latter."""
    budget, registry = flow_budget(spec, settings), settings.tools.registry()
    tool_calls, delegations = budget.tool_calls or 0, budget.delegations or 0
    servers = [registry[ref].server for ref in spec.tools]
    turns = 2 * delegations if any(node.children for node in spec.nodes) else 0
    if any(isinstance(server, McpServer) for server in servers):
        return turns + tool_calls
    # A remote agent uses up a delegation, which a helper would turn into more turns.
    return turns or (min(tool_calls, delegations, budget.remote_calls or 0) if servers else 0)


def _longest_walk(graph: Graph) -> int | None:
    """Tries every choice of labels. None when there are too many ways to count laps."""
    onward = {name: [link.target for link in links] for name, links in graph.leaving.items()}
    ahead = {
        name: {loop.position for loop in graph.loops if loop.source in reachable(name, onward)}
        for name in graph.nodes
    }

    def moves(name: str, laps: Laps) -> list[Position]:
        if graph.nodes[name].kind == "parallel":
            return [(graph.branches(name)[0][-1], laps)]
        return [
            (link.target, frozenset(lap for lap in after if lap[0] in ahead[link.target]))
            for link in graph.leaving[name]
            if (after := graph.after_taking(link, laps)) is not None
        ]

    start: Position = (graph.first_nodes()[0], frozenset())
    following: dict[Position, list[Position]] = {}
    pending = [start]
    while pending:
        if len(following) > _MOST_POSITIONS:
            return None
        if (position := pending.pop()) not in following:
            following[position] = moves(*position)
            pending += following[position]
    most: dict[Position, int] = {}
    for position in TopologicalSorter(following).static_order():
        rest = max((most[after] for after in following[position]), default=0)
        most[position] = _turns_at(position[0], graph) + rest
    return most[start]


def _turns_at(name: str, graph: Graph) -> int:
    if graph.nodes[name].kind == "parallel":
        return sum(len(chain) - 1 for chain in graph.branches(name))
    return int(graph.nodes[name].is_agent)


def _walk_bound(graph: Graph) -> int:
    """Every agent once, and once more for each lap that could lead to it."""

    def laps(loop: Link) -> int:
        return (loop.edge.max_iterations or 0) * (1 + sum(map(laps, graph.outer_loops(loop))))

    def agents_from(start: str) -> int:
        return sum(graph.nodes[name].is_agent for name in reachable(start, graph.forward))

    again = sum(laps(loop) * agents_from(loop.target) for loop in graph.loops)
    return agents_from(graph.first_nodes()[0]) + again
