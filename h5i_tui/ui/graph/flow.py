"""The picture of a flow: its spec, with the path that the run has taken."""

from collections import defaultdict
from graphlib import TopologicalSorter

from h5i_tui.flows.graph import Graph
from h5i_tui.flows.progress import FlowProgress
from h5i_tui.flows.spec import Edge
from h5i_tui.model import format as fmt
from h5i_tui.model.text import one_line
from h5i_tui.ui.feed import Feed
from h5i_tui.ui.graph.layout import Link
from h5i_tui.ui.graph.pictures import LONGEST_TITLE, Node, Picture


def of_flow(feed: Feed, flow: FlowProgress) -> Picture:
    """Links that were taken are "data", and the others "idle"."""
    graph = Graph(flow.spec)
    hops = {(link.source, link.target): _edge_label(flow, link.edge) for link in graph.links}
    above: dict[str, set[str]] = {name: set() for name in graph.nodes}
    for source, targets in graph.forward.items():
        for target in targets:
            above[target].add(source)
    for child, parent in graph.parents.items():
        if _has_root(graph, child):
            above[child].add(parent)
            hops[parent, child] = f"×{flow.taken[parent, child]}" * bool(flow.taken[parent, child])
    depth: dict[str, int] = {}
    for name in TopologicalSorter(above).static_order():
        depth[name] = 1 + max((depth[other] for other in above[name]), default=-1)
    steps: dict[str, list[str]] = defaultdict(list)
    for step in feed.state.steps.values():
        if step.op != "hire":
            steps[step.agent or step.key.partition("/")[0]].append(step.key)
    nodes = []
    for name, node in graph.nodes.items():
        state, visits, spend, _ = flow.nodes[name]
        kind = node.kind.removeprefix("llm_").removeprefix("human_")
        facts = f"{fmt.cost(spend)} {fmt.count(spend.tokens)} tok" if spend.tokens else kind
        title = one_line(name, LONGEST_TITLE) + f" ×{visits}" * (visits > 1)
        shown = "lost" if state == "running" and feed.moment.worker_lost else state
        nodes.append(
            Node(
                name,
                depth[name],
                "queued" if state == "idle" else shown,
                title,
                facts,
                tuple(steps[name]),
            )
        )
    links = [
        Link(*hop, "data" if flow.taken[hop] else "idle", label) for hop, label in hops.items()
    ]
    return Picture(nodes, links)


def _has_root(graph: Graph, name: str) -> bool:
    """False in a ring of supervisors, which only a fetched journal can hold."""
    for _ in graph.nodes:
        if name not in graph.parents:
            return True
        name = graph.parents[name]
    return False


def _edge_label(flow: FlowProgress, edge: Edge) -> str:
    hop = edge.source, edge.target
    alike = [one.when for one in flow.spec.edges if (one.source, one.target) == hop and one.when]
    laps = f"×{flow.taken[hop]}, cap {edge.max_iterations}" if edge.max_iterations else ""
    words = one_line("|".join(alike), 24), laps, "reached" * (hop in flow.capped)
    return " ".join(filter(None, words))
