"""The shape of a flow: which edges go forward, which close loops, and where each label leads."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from h5i_tui.flows.spec import Edge, Node, Spec

Laps = frozenset[tuple[int, int]]
"""(index of a back edge, how often it has been taken), for those taken at all."""


class Link(NamedTuple):
    """An edge with its place in the spec."""

    position: int
    edge: Edge

    @property
    def source(self) -> str:
        return self.edge.source

    @property
    def target(self) -> str:
        return self.edge.target


def reachable(start: str, successors: Mapping[str, Iterable[str]]) -> set[str]:
    found, pending = {start}, [start]
    while pending:
        fresh = set(successors[pending.pop()]) - found
        found |= fresh
        pending += fresh
    return found


class Graph:
    """Any spec has a graph, so that the rules can go on past a fault: unusable edges drop out."""

    def __init__(self, spec: Spec) -> None:
        self.nodes: dict[str, Node] = {}
        self.position: dict[str, int] = {}
        for position, node in enumerate(spec.nodes):
            self.nodes.setdefault(node.id, node)
            self.position.setdefault(node.id, position)
        self.parents = {
            child: node.id
            for node in reversed(spec.nodes)
            for child in node.children
            if node.kind == "supervisor" and child in self.nodes and self.nodes[child].is_agent
        }
        self.links = self._usable_links(spec)
        self.leaving = {name: [x for x in self.links if x.source == name] for name in self.nodes}
        self.entering = {name: [x for x in self.links if x.target == name] for name in self.nodes}
        self.forward: dict[str, list[str]] = {name: [] for name in self.nodes}
        self.loops = self._find_loops()
        """Each back edge, with the nodes that it repeats."""

    def _usable_links(self, spec: Spec) -> list[Link]:
        stations = self.nodes.keys() - self.parents.keys()
        links: dict[tuple[str, str, str | None], Link] = {}
        for position, edge in enumerate(spec.edges):
            if edge.source != edge.target and {edge.source, edge.target} <= stations:
                links.setdefault((edge.source, edge.target, edge.when), Link(position, edge))
        return list(links.values())

    def _find_loops(self) -> dict[Link, set[str]]:
        # An edge is a back edge when it closes a cycle, so the likeliest ones are placed last.
        def likelihood(link: Link) -> tuple[bool, bool]:
            upward = self.position[link.target] < self.position[link.source]
            return link.edge.max_iterations is not None, upward

        back = []
        for link in sorted(self.links, key=likelihood):
            if link.source in reachable(link.target, self.forward):
                back.append(link)
            else:
                self.forward[link.source].append(link.target)
        below = {name: reachable(name, self.forward) for name in self.nodes}
        return {x: {name for name in below[x.target] if x.source in below[name]} for x in back}

    def first_nodes(self) -> list[str]:
        """Those that nothing leads to, the one that leads to the most others first."""
        entered = {*targets for targets in self.forward.values()}
        firsts = [name for name in self.nodes if name not in entered and name not in self.parents]
        return sorted(firsts, key=lambda name: -len(reachable(name, self.forward)))

    def router_after(self, name: str) -> Link | None:
        return next((x for x in self.leaving[name] if self.nodes[x.target].kind == "router"), None)

    def labels(self, name: str) -> tuple[str, ...]:
        """What the node's edges may be taken on. A router has those of the node before it."""
        if self.nodes[name].kind == "router" and self.entering[name]:
            return self.nodes[self.entering[name][0].source].labels
        return self.nodes[name].labels

    def branch(self, first: str) -> list[str]:
        """The chain from `first` up to its join, or as far as it goes without a choice."""
        chain = [first]
        while self.nodes[chain[-1]].kind == "llm_agent" and len(self.forward[chain[-1]]) == 1:
            chain += self.forward[chain[-1]]
        return chain

    def branches(self, parallel: str) -> list[list[str]]:
        return [self.branch(link.target) for link in self.leaving[parallel]]

    def way_out(self, name: str, label: str | None) -> Link | None:
        return next((x for x in self.leaving[name] if x.edge.when in (None, label)), None)

    def outer_loops(self, loop: Link) -> list[Link]:
        return [other for other, body in self.loops.items() if self.loops[loop] < body]

    def after_taking(self, link: Link, laps: Laps) -> Laps | None:
        """The laps once the edge is taken, or None for a back edge at its cap."""
        if link not in self.loops:
            return laps
        counts = dict(laps)
        counts[link.position] = counts.get(link.position, 0) + 1
        if counts[link.position] > (link.edge.max_iterations or 0):
            return None
        for inner, body in self.loops.items():
            if body < self.loops[link]:
                counts.pop(inner.position, None)
        return frozenset(counts.items())
