"""Draws a picture line by line, with the links of the selected box in heavy lines."""

from collections import defaultdict
from functools import reduce
from operator import or_

from rich.text import Text
from textual import events
from textual.binding import Binding

from h5i_tui.ui import look
from h5i_tui.ui.graph.layout import BOX_HEIGHT, DOWN, LEFT, RIGHT, UP, Layout, Link, lay_out
from h5i_tui.ui.graph.pictures import Node, Picture
from h5i_tui.ui.lines import LineView

# Indexed by the sides that a line touches: up 1, down 2, left 4, right 8.
_LIGHT = " │││─╯╮┤─╰╭├─┴┬┼"
_HEAVY = " ┃┃┃━┛┓┫━┗┏┣━┻┳╋"
_STROKES = {"data": "│─┃━", "influence": "┆┄┇┅", "idle": "┆┄┇┅", "order": "····"}
_STRAIGHT = {UP | DOWN, LEFT | RIGHT}
KINDS = {"influence": look.ATTENTION, "data": look.ACCENT, "order": look.MUTED, "idle": look.MUTED}
"""Where links share a cell, the first of these gives it its look."""


class GraphView(LineView):
    BINDINGS = [
        Binding("l,right", "sideways(1)", "The box to the right", show=False),
        Binding("h,left", "sideways(-1)", "The box to the left", show=False),
    ]

    has_cursor = False
    empty = "No step has started yet."

    def __init__(self) -> None:
        super().__init__(classes="framed")
        self.picture = Picture()
        self._plan = Layout()
        self._wires: dict[int, list[int]] = {}
        self._rows: dict[int, Text] = {}
        self._chosen: str | None = None

    @property
    def selected(self) -> Node | None:
        """Until the person picks one, the box where the run is, or else the first."""
        nodes = self.picture.nodes
        picked = [node for node in nodes if self._chosen in (node.id, *node.steps)]
        live = [node for node in nodes if node.state in ("open", "waiting", "running")]
        return next(iter(picked or live or nodes), None)

    def draw(self, picture: Picture) -> None:
        if picture != self.picture:
            before, self.picture, self._plan = (
                self.selected,
                picture,
                lay_out(picture.nodes, picture.links),
            )
            self._wires, self._rows = defaultdict(list), {}
            for row, column in self._plan.wires:
                self._wires[row].append(column)
            self.show(self._plan.height)
            if self.selected and (before is None or before.id != self.selected.id):
                self.call_after_refresh(self._scroll_to_selected)

    def on_resize(self) -> None:
        self._rows = {}
        self._scroll_to_selected()

    def row(self, index: int, width: int) -> Text:
        if index not in self._rows:
            self._rows[index] = self._slide(self._whole_row(index), width)
        return self._rows[index]

    def _margin(self, width: int) -> int:
        """Centres the picture. One that is too wide is centred on the selected box."""
        spare, node = width - self._plan.width, self.selected
        if spare >= 0 or node is None:
            return spare // 2
        return max(spare, min(0, (width - node.width) // 2 - self._plan.boxes[node.id][1]))

    def _slide(self, row: Text, width: int) -> Text:
        margin = self._margin(width)
        return Text.assemble(" " * margin, row) if margin >= 0 else row[-margin:]

    def _whole_row(self, index: int) -> Text:
        plan, selected = self._plan, self.selected
        name = selected.id if selected else ""
        pieces = {column: self._wire(index, column, name) for column in self._wires[index]}
        for link, (row, column) in plan.labels.items():
            if row == index:
                pieces[column] = Text(link.label, KINDS[link.kind])
        for node in self.picture.nodes:
            top, column = plan.boxes[node.id]
            if top <= index < top + BOX_HEIGHT:
                pieces[column] = _box_line(node, index - top, selected=node is selected)
        parts, edge = [], 0
        for column, piece in sorted(pieces.items()):
            parts += [Text(" " * (column - edge)), piece]
            edge = column + piece.cell_len
        return Text.assemble(*parts)

    def _wire(self, row: int, column: int, selected: str) -> Text:
        through = self._plan.wires[row, column]
        lit = {link: sides for link, sides in through.items() if selected in link[:2]}
        shown = _uncrossed(lit or through)
        kind = next(kind for kind in KINDS if any(link.kind == kind for link in shown))
        joined = shown if set(through.values()) == _STRAIGHT else through
        mark = (_HEAVY if lit else _LIGHT)[reduce(or_, joined.values())]
        if arrow := self._plan.arrows.get((row, column)):
            mark = "▲" if arrow == UP else "▼"
        return Text(mark.translate(str.maketrans(_STROKES["data"], _STROKES[kind])), KINDS[kind])

    # Moving from box to box

    def _middle(self, node: Node) -> int:
        return self._plan.boxes[node.id][1] + node.width // 2

    def _select(self, node: Node | None) -> None:
        if node:
            self._chosen, self._rows = node.id, {}
            self._scroll_to_selected()
            self.repaint()
            self.post_message(self.Moved(self, 0))

    def _scroll_to_selected(self) -> None:
        if node := self.selected:
            top, margin = self._plan.boxes[node.id][0], min(4, self.size.height // 4)
            lowest = top + BOX_HEIGHT + margin - self.size.height
            self.scroll_to(
                y=max(lowest, min(self.scroll_offset.y, top - margin)), animate=False, force=True
            )

    def _go_to_layer(self, layer: int) -> None:
        if node := self.selected:
            here = self._middle(node)
            self._select(
                min(
                    self.picture.nodes,
                    key=lambda one: (abs(one.layer - layer), abs(self._middle(one) - here)),
                )
            )

    def action_move(self, by: int) -> None:
        if node := self.selected:
            self._go_to_layer(node.layer + by)

    def action_page(self, direction: int) -> None:
        self.action_move(direction * max(1, self.size.height // 5))

    def action_first(self) -> None:
        self._go_to_layer(0)

    def action_last(self) -> None:
        self._go_to_layer(len(self.picture.nodes))

    def action_sideways(self, direction: int) -> None:
        if node := self.selected:
            row = sorted(
                (one for one in self.picture.nodes if one.layer == node.layer), key=self._middle
            )
            self._select(row[max(0, min(row.index(node) + direction, len(row) - 1))])

    def action_find(self, direction: int) -> None:
        nodes, sought = list(self.picture.nodes)[::direction], self.sought.lower()
        after = nodes.index(self.selected) + 1 if self.selected else 0
        for node in nodes[after:] + nodes[:after] if sought else ():
            if sought in " ".join([node.title, node.facts, *node.steps]).lower():
                return self._select(node)
        return self.say_not_found()

    def action_choose(self) -> None:
        self.post_message(self.Chosen(self, 0))

    def copied_text(self) -> str:
        return "\n".join(self._whole_row(index).plain for index in range(self.count))

    def on_click(self, event: events.Click) -> None:
        if offset := event.get_content_offset(self):
            row, column = (
                offset.y + self.scroll_offset.y,
                offset.x - 1 - self._margin(self.row_width),
            )
            for node in self.picture.nodes:
                top, left = self._plan.boxes[node.id]
                if top <= row < top + BOX_HEIGHT and left <= column < left + node.width:
                    self._select(node)


def _uncrossed(links: dict[Link, int]) -> dict[Link, int]:
    """Lines that only cross must not look joined, so the upright one passes over."""
    if set(links.values()) == _STRAIGHT:
        return {link: sides for link, sides in links.items() if sides == UP | DOWN}
    return links


def _box_line(node: Node, line: int, *, selected: bool) -> Text:
    marks, (glyph, style) = _HEAVY if selected else _LIGHT, look.STATES[node.state]
    frame = look.MUTED if node.state in ("done", "approved") and not selected else style
    inner, flat = node.width - 2, marks[LEFT | RIGHT]
    if line == 1:
        side = marks[UP | DOWN], frame
        facts = look.label(node.facts, look.MUTED if node.state == "queued" else "")
        return Text.assemble(side, " ", look.fit(facts, inner - 1), side)
    if line == 2:
        return Text.assemble((marks[UP | RIGHT] + flat * inner + marks[UP | LEFT], frame))
    title = Text.assemble(" ", (glyph, style), " ", (node.title, "bold" if selected else ""), " ")
    rest = flat * (inner - title.cell_len) + marks[DOWN | LEFT]
    return Text.assemble((marks[DOWN | RIGHT], frame), title, (rest, frame))
