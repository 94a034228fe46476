"""Places boxes in layers from the top down, and routes the links between them on a grid."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple, Protocol

UP, DOWN, LEFT, RIGHT = 1, 2, 4, 8
BOX_HEIGHT = 3
GAP = 2


class Box(Protocol):
    @property
    def id(self) -> str: ...
    @property
    def layer(self) -> int: ...
    @property
    def width(self) -> int: ...


class Link(NamedTuple):
    source: str
    target: str
    kind: str = "data"
    label: str = ""


type Cell = tuple[int, int]
"""Row, column."""


@dataclass
class Layout:
    boxes: dict[str, Cell] = field(default_factory=dict)
    """The top left corner of each."""
    labels: dict[Link, Cell] = field(default_factory=dict)
    wires: dict[Cell, dict[Link, int]] = field(default_factory=lambda: defaultdict(dict))
    """The sides of the cell that each link through it touches."""
    arrows: dict[Cell, int] = field(default_factory=dict)
    width: int = 0
    height: int = 0


@dataclass(eq=False)
class _Slot:
    """Room in a layer: for a box, for a link's label, or for links that only pass through."""

    width: int = 1
    box: str | None = None
    labelled: Link | None = None
    x: int = 0
    above: list[_Hop] = field(default_factory=list)
    below: list[_Hop] = field(default_factory=list)

    def port(self, *, back: bool = False) -> int:
        if self.box is None:
            return self.x
        return self.x + (self.width - 2 if back else self.width // 2)


class _Hop(NamedTuple):
    """The part of a link between two neighbouring layers."""

    upper: _Slot
    lower: _Slot
    link: Link
    back: bool

    @property
    def top(self) -> int:
        return self.upper.port(back=self.back)

    @property
    def bottom(self) -> int:
        return self.lower.port(back=self.back)


def lay_out(boxes: Sequence[Box], links: Sequence[Link]) -> Layout:
    """A link may point up as well as down, but not along a layer."""
    layers = _layers(boxes, links)
    for layer in layers:
        wishes = {slot: _wish(slot) for slot in layer}
        layer.sort(key=lambda slot: (wishes[slot] + slot.port() - slot.x, slot.box is None))
        _spread(layer, [wishes[slot] for slot in layer])
    for layer in layers:
        if not any(slot.box for slot in layer):
            _spread(layer, [_over_target(slot) for slot in layer])
    for layer in layers:
        _step_aside(layer)
    slots = [*layer for layer in layers]
    left = min((slot.x for slot in slots), default=0)
    for slot in slots:
        slot.x -= left
    layout = Layout(width=max((slot.x + slot.width for slot in slots), default=0))
    for layer in layers:
        _route(layout, [*slot.above for slot in layer])
        _put(layout, layer)
    return layout


def _layers(boxes: Sequence[Box], links: Sequence[Link]) -> list[list[_Slot]]:
    """Between two layers of boxes goes a layer of labels, where any link there has one."""
    depth = {box.id: 2 * box.layer for box in boxes}
    label_depths = {min(depth[one.source], depth[one.target]) + 1 for one in links if one.label}
    index = {used: at for at, used in enumerate(sorted({*depth.values(), *label_depths}))}
    layers: list[list[_Slot]] = [[] for _ in index]
    slots = {box.id: _Slot(box.width, box.id) for box in boxes}
    for name, slot in slots.items():
        layers[index[depth[name]]].append(slot)
    passing: dict[tuple[object, int], _Slot] = {}
    for link in links:
        upper, lower = sorted((link.source, link.target), key=depth.__getitem__)
        back, first = upper != link.source, index[depth[upper]] + 1
        chain = [slots[upper]]
        for at in range(first, index[depth[lower]]):
            # Plain links from one box share a trunk.
            trunk = (link if link.label or back else upper, at)
            if trunk not in passing:
                labelled = bool(link.label) and at == first
                passing[trunk] = _Slot(len(link.label) + 2, labelled=link) if labelled else _Slot()
                layers[at].append(passing[trunk])
            chain.append(passing[trunk])
        for above, below in pairwise([*chain, slots[lower]]):
            hop = _Hop(above, below, link, back)
            above.below.append(hop)
            below.above.append(hop)
    return layers


def _wish(slot: _Slot) -> float:
    """The column that puts it straight under what leads to it."""
    hops = [hop for hop in slot.above if not (slot.box and hop.back)]
    near = [hop for hop in hops if hop.upper.box or hop.upper.labelled] or hops
    return (fmean({hop.top for hop in near}) if near else 0) - (slot.port() - slot.x)


def _over_target(slot: _Slot) -> float:
    """A label stands over the box it leads to, unless others lead there too."""
    hop = slot.below[0]
    alone = sum(not other.back for other in hop.lower.above) == 1
    if hop.lower.box is None or (alone and not hop.back):
        return hop.bottom
    return slot.above[0].top


def _spread(layer: list[_Slot], wishes: list[float]) -> None:
    """Keep the order, and come as near to the wishes as fits. Wires give way to boxes."""
    pools: list[tuple[float, float, int]] = []  # Mean wish, weight, slots: an isotonic regression.
    offsets = [0]
    for slot, wish in zip(layer, wishes, strict=True):
        mean, weight, count = wish - offsets[-1], 1000.0 if slot.box else 1.0, 1
        offsets.append(offsets[-1] + slot.width + (GAP if slot.width > 1 else 1))
        while pools and pools[-1][0] >= mean:
            other, its_weight, its_count = pools.pop()
            mean = (mean * weight + other * its_weight) / (weight + its_weight)
            weight, count = weight + its_weight, count + its_count
        pools.append((mean, weight, count))
    starts = [round(mean) for mean, _, count in pools for _ in range(count)]
    for slot, start, offset in zip(layer, starts, offsets, strict=False):
        slot.x = start + offset


def _step_aside(layer: list[_Slot]) -> None:
    """A wire that arrives in the column where a stranger's leaves would read as joined to it."""
    leaving = {hop.top for slot in layer for hop in slot.above}
    edge = layer[0].x
    for slot in layer:
        slot.x = max(slot.x, edge)
        while any(
            hop.bottom in leaving and all(own.top != hop.bottom for own in slot.above)
            for hop in slot.above
        ):
            slot.x += 1
        edge = slot.x + slot.width + 1


def _route(layout: Layout, hops: list[_Hop]) -> None:
    """Draw the links into a layer: down from the source, along a track, down to the target."""
    tracks = _tracks(hops)
    first = layout.height
    first_track = first + any(hop.back and hop.upper.box for hop in hops)
    arrow_row = any(hop.lower.box and not hop.back for hop in hops)
    layout.height = end = first_track + max(tracks.values(), default=-1) + 1 + arrow_row
    for hop in hops:
        top, bottom = hop.top, hop.bottom
        turn = first_track + tracks.get(top, 0)
        path = [(row, top) for row in range(first - 1, end + 1 if top == bottom else turn)]
        if top != bottom:
            way = 1 if bottom > top else -1
            path += [(turn, column) for column in range(top, bottom, way)]
            path += [(row, bottom) for row in range(turn, end + 1)]
        for before, cell, after in zip(path, path[1:], path[2:], strict=False):
            layout.wires[cell][hop.link] = _side(cell, before) | _side(cell, after)
        if hop.back and hop.upper.box:
            layout.arrows[first, top] = UP
        elif hop.lower.box and not hop.back:
            layout.arrows[end - 1, bottom] = DOWN
    if not hops and first:
        layout.height += 1


def _tracks(hops: Iterable[_Hop]) -> dict[int, int]:
    """The column where wires leave -> their track. Sources with the same targets share one."""
    targets: dict[int, set[int]] = defaultdict(set)
    for hop in hops:
        targets[hop.top].add(hop.bottom)
    buses: dict[frozenset[int], set[int]] = defaultdict(set)
    for top, bottoms in targets.items():
        buses[frozenset(bottoms)].add(top)
    spans: list[tuple[int, int, int]] = []
    tracks: dict[int, int] = {}
    # A bus that others join further down goes first, or they would seem to feed all its targets.
    for ends, tops in sorted(buses.items(), key=lambda bus: not bus[0] & bus[1]):
        left, right = min(ends | tops), max(ends | tops)
        if left < right:
            crossed = (at for start, stop, at in spans if start <= right and left <= stop)
            spans.append((left, right, track := max(crossed, default=-1) + 1))
            tracks |= dict.fromkeys(tops, track)
    return tracks


def _side(cell: Cell, neighbour: Cell) -> int:
    if neighbour[0] != cell[0]:
        return UP if neighbour[0] < cell[0] else DOWN
    return LEFT if neighbour[1] < cell[1] else RIGHT


def _put(layout: Layout, layer: list[_Slot]) -> None:
    top = layout.height
    layout.height += BOX_HEIGHT if any(slot.box for slot in layer) else 1
    for slot in layer:
        if slot.box:
            layout.boxes[slot.box] = top, slot.x
            continue
        if slot.labelled:
            layout.labels[slot.labelled] = top, slot.x + 2
        for row in range(top, layout.height):
            layout.wires[row, slot.x] |= {hop.link: UP | DOWN for hop in slot.above}
