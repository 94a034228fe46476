"""The rules about a flow's shape. Each gives all the problems that it finds."""

from collections.abc import Callable, Iterator
from functools import cache

from h5i_tui.errors import suggest
from h5i_tui.flows.graph import Graph, Link, reachable
from h5i_tui.flows.spec import (
    APPROVED,
    COMMON_KEYS,
    KEYS,
    MAX_ITERATIONS,
    MAX_NODES,
    Loc,
    Node,
    Problem,
    Spec,
)

MAX_BRANCHES = 6
MAX_LOOP_DEPTH = 2
MAX_SUPERVISOR_DEPTH = 3

Problems = Iterator[Problem]


def shape_errors(spec: Spec, graph: Graph) -> Problems:
    rules: tuple[Callable[[Spec, Graph], Problems], ...] = (
        _nodes, _children, _edges, _start, _routers, _labels, _parallels, _joins, _loops, _pattern,
    )  # fmt: skip
    for rule in rules:
        yield from rule(spec, graph)


def shape_warnings(graph: Graph) -> Problems:
    for name, node in graph.nodes.items():
        router = graph.router_after(name)
        for label in node.labels:
            if graph.way_out(router.target if router else name, label) is None:
                message = f"label {label!r} of {name!r} has no edge, so it ends the run"
                yield Problem(_node(graph, name), message, "label_ends_run")


def too_many_nodes(count: int) -> Problem:
    return Problem(("nodes",), f"{count} nodes; a flow has at most {MAX_NODES}", "too_many_nodes")


def _node(graph: Graph, name: str, *rest: str | int) -> Loc:
    return "nodes", graph.position[name], *rest


def _edge(link: Link, *rest: str) -> Loc:
    return "edges", link.position, *rest


def _unknown_node(loc: Loc, name: str, graph: Graph) -> Problem:
    return Problem(loc, f"there is no node {name!r}. {suggest(name, graph.nodes)}", "unknown_node")


def _nodes(spec: Spec, graph: Graph) -> Problems:
    if len(spec.nodes) > MAX_NODES:
        yield too_many_nodes(len(spec.nodes))
    for position, node in enumerate(spec.nodes):
        here = ("nodes", position)
        if graph.position[node.id] != position:
            yield Problem((*here, "id"), f"another node has the id {node.id!r}", "duplicate_id")
        if len(set(node.labels)) < len(node.labels):
            yield Problem((*here, "output", "labels"), "a label is repeated", "duplicate_label")
        yield from _keys(node, here)


def _keys(node: Node, here: Loc) -> Problems:
    required, optional = KEYS[node.kind]
    for key in required:
        if not getattr(node, key):
            yield Problem((*here, key), f"kind {node.kind} needs {key!r}", "missing")
    for key in sorted(node.model_fields_set.difference(COMMON_KEYS, required, optional)):
        yield Problem((*here, key), f"kind {node.kind} takes no {key!r}", "unknown_key")


def _children(spec: Spec, graph: Graph) -> Problems:
    claimed: dict[str, str] = {}
    for node in graph.nodes.values():
        if node.kind != "supervisor":
            continue
        for position, name in enumerate(node.children):
            here = _node(graph, node.id, "children", position)
            if (child := graph.nodes.get(name)) is None:
                yield _unknown_node(here, name, graph)
            elif not child.is_agent:
                message = f"{name!r} is a {child.kind}; a child is an llm_agent or a supervisor"
                yield Problem(here, message, "child_not_agent")
            elif name in claimed:
                message = f"{name!r} is already a child of {claimed[name]!r}"
                yield Problem(here, message, "child_has_two_parents")
            elif child.labels:
                message = f"{name!r} answers to {node.id!r}, so no edge could use its labels"
                yield Problem(_node(graph, name, "output"), message, "child_has_labels")
            claimed.setdefault(name, node.id)
        if _is_too_deep(node.id, graph):
            message = f"supervisors nest at most {MAX_SUPERVISOR_DEPTH} deep, and never in a circle"
            yield Problem(_node(graph, node.id, "children"), message, "too_deep")


def _is_too_deep(supervisor: str, graph: Graph) -> bool:
    above: str | None = supervisor
    for _ in range(MAX_SUPERVISOR_DEPTH):
        above = graph.parents.get(above or "")
    return above is not None


def _edges(spec: Spec, graph: Graph) -> Problems:
    seen = set()
    for position, edge in enumerate(spec.edges):
        here = ("edges", position)
        for key, name in ("from", edge.source), ("to", edge.target):
            if name not in graph.nodes:
                yield _unknown_node((*here, key), name, graph)
            elif name in graph.parents:
                message = f"{name!r} is a child of {graph.parents[name]!r}, so it has no edges"
                yield Problem((*here, key), message, "child_has_edges")
        if edge.source == edge.target:
            yield Problem(here, f"{edge.source!r} cannot lead to itself", "self_edge")
        if (identity := (edge.source, edge.target, edge.when)) in seen:
            yield Problem(here, "this repeats an earlier edge", "duplicate_edge")
        seen.add(identity)
        if edge.max_iterations is not None and not 1 <= edge.max_iterations <= MAX_ITERATIONS:
            message = f"a cap is from 1 to {MAX_ITERATIONS}"
            yield Problem((*here, "max_iterations"), message, "cap_out_of_range")
        if edge.screen:
            message = (
                "the prompt-injection screen is not implemented; remove 'screen' to run without it"
            )
            yield Problem((*here, "screen"), message, "not_supported")


def _start(spec: Spec, graph: Graph) -> Problems:
    if not (firsts := graph.first_nodes()):
        yield Problem(("nodes",), "no node can take the run's input", "no_first_node")
        return
    if len(firsts) > 1:
        message = f"only one node may lack an incoming edge; these do: {', '.join(firsts)}"
        yield Problem(("edges",), message, "several_first_nodes")
    onward = {
        name: [*graph.forward[name], *(child for child in node.children if child in graph.nodes)]
        for name, node in graph.nodes.items()
    }
    reached = reachable(firsts[0], onward)
    for name in graph.nodes:
        if name not in reached:
            message = f"no path from {firsts[0]!r} leads to {name!r}"
            yield Problem(_node(graph, name, "id"), message, "unreachable")


def _routers(spec: Spec, graph: Graph) -> Problems:
    for name, node in graph.nodes.items():
        if node.kind != "router":
            continue
        entering = graph.entering[name]
        if len(entering) != 1 or entering[0] in graph.loops or not graph.labels(name):
            message = f"router {name!r} must come straight after one labelled node"
            yield Problem(_node(graph, name), message, "bad_router")
        elif entering[0].edge.when or len(graph.leaving[entering[0].source]) > 1:
            message = f"router {name!r} carries the 'when' edges; leave one plain edge into it"
            yield Problem(_edge(entering[0]), message, "bad_router")


def _labels(spec: Spec, graph: Graph) -> Problems:
    for name, node in graph.nodes.items():
        leaving = graph.leaving[name]
        if labels := graph.labels(name):
            if not graph.router_after(name):
                yield from _labelled_edges(name, labels, leaving)
        elif node.kind != "router":
            for link in leaving:
                if link.edge.when:
                    message = f"{name!r} has no output.labels for 'when' to match"
                    yield Problem(_edge(link, "when"), message, "when_without_labels")
            if len(leaving) > 1 and node.kind != "parallel":
                message = f"{name!r} has several edges; only a parallel node fans out"
                yield Problem(_edge(leaving[1], "from"), message, "fan_out")


def _labelled_edges(name: str, labels: tuple[str, ...], leaving: list[Link]) -> Problems:
    used = set()
    for link in leaving:
        here, when = _edge(link, "when"), link.edge.when
        if when is None:
            message = f"an edge from {name!r} needs 'when': one of {', '.join(labels)}"
            yield Problem(here, message, "missing_when")
        elif when not in labels:
            message = f"{name!r} has no label {when!r}. {suggest(when, labels)}"
            yield Problem(here, message, "unknown_label")
        elif when in used:
            yield Problem(here, f"{name!r} already has an edge for {when!r}", "duplicate_when")
        used.add(when)


def _parallels(spec: Spec, graph: Graph) -> Problems:
    for name, node in graph.nodes.items():
        if node.kind != "parallel":
            continue
        branches = graph.branches(name)
        if not 2 <= len(branches) <= MAX_BRANCHES:
            message = f"a parallel node has 2 to {MAX_BRANCHES} branches, not {len(branches)}"
            yield Problem(_node(graph, name), message, "too_many_branches")
        faults = [fault for chain in branches if (fault := _branch_fault(name, chain, graph))]
        yield from faults
        if not faults and len({chain[-1] for chain in branches}) > 1:
            message = f"the branches of {name!r} must meet at one join"
            yield Problem(_node(graph, name), message, "bad_join")


def _branch_fault(parallel: str, chain: list[str], graph: Graph) -> Problem | None:
    if len(chain) == 1 and graph.nodes[chain[0]].kind == "join":
        message = f"a branch of {parallel!r} needs an llm_agent before the join"
        return Problem(_node(graph, parallel), message, "bad_branch")
    for name in chain:
        node, here = graph.nodes[name], _node(graph, name)
        if node.kind == "join":
            return None
        if node.kind == "parallel" or (len(graph.forward[name]) > 1 and not node.labels):
            return Problem(here, f"a branch of {parallel!r} cannot fan out again", "nested_fan_out")
        ways_in = [link for link in graph.entering[name] if link not in graph.loops]
        if node.kind != "llm_agent" or node.labels or len(ways_in) > 1:
            message = f"a branch of {parallel!r} is its own chain of llm_agent nodes without labels"
            return Problem(here, message, "bad_branch")
    return Problem(here, f"a branch of {parallel!r} ends at {name!r}, not at a join", "bad_join")


def _joins(spec: Spec, graph: Graph) -> Problems:
    # What each parallel node's branches lead to, faulty or not, so a fault is reported once.
    sections = [
        reachable(
            name, {n: [] if x.kind == "join" else graph.forward[n] for n, x in graph.nodes.items()}
        )
        for name, node in graph.nodes.items()
        if node.kind == "parallel"
    ]
    for name, node in graph.nodes.items():
        sources = {link.source for link in graph.entering[name] if link not in graph.loops}
        if node.kind == "join" and not (sources and any(sources <= one for one in sections)):
            message = f"join {name!r} must take the branches of one parallel node, and nothing else"
            yield Problem(_node(graph, name), message, "bad_join")


def _loops(spec: Spec, graph: Graph) -> Problems:
    @cache
    def depth(loop: Link) -> int:
        return 1 + max(map(depth, graph.outer_loops(loop)), default=0)

    for link in graph.links:
        capped, body = link.edge.max_iterations is not None, graph.loops.get(link)
        if body is None:
            if capped:
                message = (
                    f"only a back edge has a cap; {link.target!r} never leads to {link.source!r}"
                )
                yield Problem(_edge(link, "max_iterations"), message, "cap_on_forward_edge")
            continue
        if not capped:
            message = (
                f"this edge closes a cycle; give it max_iterations, from 1 to {MAX_ITERATIONS}"
            )
            yield Problem(_edge(link), message, "unbounded_cycle")
        if link.edge.when is None and not graph.labels(link.source):
            message = f"a back edge needs 'when', so {link.source!r} needs output.labels"
            yield Problem(_edge(link, "when"), message, "missing_when")
        if any(graph.nodes[name].kind in ("parallel", "join") for name in body):
            message = "a loop cannot hold a parallel node or a join"
            yield Problem(_edge(link), message, "loop_around_parallel")
        if depth(link) > MAX_LOOP_DEPTH:
            yield Problem(_edge(link), f"loops nest at most {MAX_LOOP_DEPTH} deep", "loop_too_deep")


def _pattern(spec: Spec, graph: Graph) -> Problems:
    kinds = {node.kind for node in spec.nodes}
    routes, loops = any(edge.when for edge in spec.edges), bool(graph.loops)
    fans, delegates = "parallel" in kinds, "supervisor" in kinds
    # Waiting for a person's approval on the way is no choice of route.
    people = {node.id for node in spec.nodes if node.kind == "human_approval"}
    forks = any(e.when and not (e.when == APPROVED and e.source in people) for e in spec.edges)
    fits, need = {
        "pipeline": (not (forks or loops or fans), "one chain: no routes, loops or parallel node"),
        "router": (routes, "an edge with 'when'"),
        "critic_loop": (loops, "a back edge"),
        "fan_out_fan_in": (fans, "a parallel node and its join"),
        "map_reduce": (fans, "a parallel node and its join"),
        "supervisor": (delegates, "a supervisor node"),
        "debate": (fans or loops, "a parallel node or a back edge"),
    }.get(spec.pattern, (True, ""))
    if not fits:
        yield Problem(("pattern",), f"pattern {spec.pattern} needs {need}", "pattern_mismatch")
