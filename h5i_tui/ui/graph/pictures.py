"""What to draw: boxes and links, and those of a run's steps."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from heapq import heappop, heappush
from typing import NamedTuple

from rich.cells import cell_len

from h5i_tui.model import format as fmt
from h5i_tui.model import outcome, trace
from h5i_tui.model.steps import Step
from h5i_tui.model.text import one_line
from h5i_tui.ui import words
from h5i_tui.ui.feed import Feed
from h5i_tui.ui.graph.layout import GAP, Link

NOT_DRAWN = ("hire", "observe", "race", "freeze", "sleep")

LONGEST_TITLE = 26
_LONGEST_LINK = 12
_GRAVEST_FIRST = ("lost", "open", "running", "failed", "rejected", "interrupted", "queued")


class Node(NamedTuple):
    id: str
    layer: int
    state: str
    """A key of `look.STATES`."""
    title: str
    facts: str
    steps: tuple[str, ...]

    @property
    def width(self) -> int:
        """Odd, so that it has a middle."""
        return max(cell_len(self.title) + 6, cell_len(self.facts) + 4, 11) | 1


class Picture(NamedTuple):
    nodes: Sequence[Node] = ()
    links: Sequence[Link] = ()
    undrawn: int = 0
    """Links too long to follow by eye. Each would take a column of its own."""


def of_steps(feed: Feed, steps: Sequence[Step], edges: Iterable[trace.Edge], width: int) -> Picture:
    """Where a layer is wider than `width`, its steps of one kind become one box."""
    order = {step.key: at for at, step in enumerate(steps)}
    inputs: dict[str, dict[str, str]] = {key: {} for key in order}
    for source, target, via in edges:
        if source in order and order[source] < order.get(target, -1):
            inputs[target][source] = "influence" if via else "data"
    layers: dict[int, list[Node]] = defaultdict(list)
    for step, layer in zip(steps, _layers(steps, inputs), strict=True):
        spent = [fmt.cost(step.spend)] * bool(step.spend.tokens or step.spend.cost_usd)
        facts = " ".join([outcome.brief(feed.state, step), *spent])
        title, state = one_line(words.own_key(step), LONGEST_TITLE), words.standing(feed, step)
        layers[layer].append(
            Node(step.key, layer, state, title, one_line(facts, LONGEST_TITLE), (step.key,))
        )
    nodes = [*_fitted(feed, layer, width) for layer in layers.values()]
    box_of = {key: node.id for node in nodes for key in node.steps}
    kinds: dict[tuple[str, str], str] = {}
    for target, sources in inputs.items():
        for source, kind in sources.items():
            if kinds.get(pair := (box_of[source], box_of[target])) != "influence":
                kinds[pair] = kind
    depth = {node.id: node.layer for node in nodes}
    links = [
        Link(source, target, kind)
        for (source, target), kind in kinds.items()
        if depth[target] - depth[source] <= _LONGEST_LINK
    ]
    return Picture(nodes, links, undrawn=len(kinds) - len(links))


def _layers(steps: Sequence[Step], inputs: dict[str, dict[str, str]]) -> list[int]:
    """A step goes below its inputs. One with none is tied to the deepest that had ended by then."""
    depth: dict[str, int] = {}
    unfinished: list[tuple[int, str]] = []
    deepest: str | None = None
    for step in steps:
        while unfinished and unfinished[0][0] < step.start_position:
            key = heappop(unfinished)[1]
            deepest = key if deepest is None or depth[key] >= depth[deepest] else deepest
        if not inputs[step.key] and (earlier := step.parent if step.parent in depth else deepest):
            inputs[step.key][earlier] = "order"
        depth[step.key] = 1 + max((depth[key] for key in inputs[step.key]), default=-1)
        if step.end_position is not None:
            heappush(unfinished, (step.end_position, step.key))
    return list(depth.values())


def _fitted(feed: Feed, layer: list[Node], width: int) -> list[Node]:
    if sum(node.width + GAP for node in layer) - GAP <= width:
        return layer
    by_op: dict[str, list[Node]] = defaultdict(list)
    for node in layer:
        by_op[feed.state.steps[node.id].op].append(node)
    return [_group(op, nodes) if len(nodes) > 1 else nodes[0] for op, nodes in by_op.items()]


def _group(op: str, nodes: list[Node]) -> Node:
    states = Counter(node.state for node in nodes)
    state = next((one for one in _GRAVEST_FIRST if one in states), "done")
    facts = ", ".join(f"{count} {name}" for name, count in states.most_common(3))
    keys = tuple(node.id for node in nodes)
    return Node(keys[0], nodes[0].layer, state, f"{op} ×{len(nodes)}", facts, keys)
