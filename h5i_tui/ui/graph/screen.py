"""Chooses the picture, keeps it up with the run, and says more about the selected box."""

from collections.abc import Iterator
from typing import Any

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal

from h5i_tui.model import format as fmt
from h5i_tui.model import outcome, trace
from h5i_tui.model.state import RunState
from h5i_tui.ui import look, words
from h5i_tui.ui.app import cockpit_of
from h5i_tui.ui.dialogs import Pick
from h5i_tui.ui.feed import Feed
from h5i_tui.ui.graph import pictures
from h5i_tui.ui.graph.pictures import Node
from h5i_tui.ui.graph.view import KINDS, GraphView
from h5i_tui.ui.page import BACK_HINTS, Page
from h5i_tui.ui.prose import Prose, section
from h5i_tui.ui.run.detail import step_page
lazy from h5i_tui.flows.progress import FlowProgress, flow_progress
lazy from h5i_tui.ui.graph.flow import of_flow

_PAGE = 600
_LISTED = 60
_LOOK_SECONDS = 0.25
_LEGEND = {"data": "─ uses", "influence": "┄ influence", "order": "· then"}
_FLOW_LEGEND = {"data": "─ taken", "idle": "┄ not taken"}


class GraphScreen(Page[None]):
    DEFAULT_CSS = """
    GraphScreen GraphView { width: 1fr; }
    GraphScreen Prose { width: 28%; min-width: 32; max-width: 56; display: none; }
    GraphScreen.-wide Prose { display: block; }
    """
    AUTO_FOCUS = "GraphView"
    BINDINGS = [
        Binding("right_square_bracket,left_square_bracket", "other", "The flow, or its steps"),
        Binding("less_than_sign", "leaf(1)", "Earlier steps"),
        Binding("greater_than_sign", "leaf(-1)", "Later steps"),
    ]

    def __init__(self, feed: Feed) -> None:
        super().__init__()
        self.feed = feed
        self._view, self._details = GraphView(), Prose()
        self._flow: FlowProgress | None = None
        self._edges: list[trace.Edge] = []
        self._wants_steps = False
        self._pages_back = 0
        self._drawn: RunState | None = None
        self._is_due = False

    def panes(self) -> ComposeResult:
        yield Horizontal(self._view, self._details)

    def on_mount(self) -> None:
        self._draw()
        self.feed.watch(self, self._changed)

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw)

    def _changed(self) -> None:
        """A busy run changes far more often than a drawing is worth making."""
        if self.feed.state is not self._drawn and not self._is_due:
            self._is_due = True
            self.set_timer(_LOOK_SECONDS, self._draw)

    @property
    def _shown_flow(self) -> FlowProgress | None:
        return None if self._wants_steps else self._flow

    def _draw(self) -> None:
        if (state := self.feed.state) is not self._drawn:
            self._flow, self._edges = _flow_of(state), trace.edges(state)
        self._drawn, self._is_due = state, False
        if flow := self._shown_flow:
            picture, title = of_flow(self.feed, flow), f"{flow.spec.name} · {flow.spec.pattern}"
        else:
            picture, title = self._page_of_steps()
        self._view.draw(picture)
        kinds, legend = {link.kind for link in picture.links}, _FLOW_LEGEND if flow else _LEGEND
        undrawn = f"{fmt.plural(picture.undrawn, 'long link')} not drawn" * bool(picture.undrawn)
        self._view.border_title = look.joined(look.label(title), undrawn)
        self._view.border_subtitle = look.joined(
            *(Text(name, KINDS[kind]) for kind, name in legend.items() if kind in kinds), by="  "
        )
        self.heading.show(
            look.joined(Text("Graph", look.STRONG), self.feed.run, look.status(self.feed.status)),
            Text(fmt.spent(state.spend)),
        )
        other = [("]", "steps" if flow else "flow")] * bool(self._flow)
        leaf = [("<", "earlier"), (">", "later")] * self.check_action("leaf", ())
        self.key_line.show(
            [("↵", "open"), *other, *leaf, ("↓", "move"), ("/", "search"), *BACK_HINTS]
        )
        self.on_line_view_moved()

    def _page_of_steps(self) -> tuple[pictures.Picture, str]:
        steps = [one for one in self.feed.state.steps.values() if one.op not in pictures.NOT_DRAWN]
        self._pages_back = max(0, min(self._pages_back, (len(steps) - 1) // _PAGE))
        stop = len(steps) - self._pages_back * _PAGE
        start = max(0, stop - _PAGE)
        title = (
            f"Steps {start + 1:,} to {stop:,} of {len(steps):,}" if len(steps) > _PAGE else "Steps"
        )
        width = (self._view.size.width or self.app.size.width) - 4
        return pictures.of_steps(self.feed, steps[start:stop], self._edges, width), title

    def on_line_view_moved(self) -> None:
        if (node := self._view.selected) and self._drawn is self.feed.state:
            self._details.border_title = look.label(node.title)
            self._details.update(list(self._describe(node)))

    def _describe(self, node: Node) -> Iterator[Text]:
        if flow := self._shown_flow:
            spec = next(one for one in flow.spec.nodes if one.id == node.id)
            _, visits, spend, model = flow.nodes[node.id]
            yield look.joined(
                spec.kind, fmt.plural(visits, "visit"), look.label(model or spec.model or "")
            )
            if spend.tokens:
                yield Text(fmt.spent(spend))
            yield from section("Instruction", look.lines(spec.instruction or spec.prompt))
            yield from section("Steps", map(self._step_line, node.steps[-_LISTED:]))
            return
        if len(node.steps) > 1:
            yield from map(self._step_line, node.steps)
            return
        step = self.feed.state.steps[node.id]
        yield look.joined(look.label(outcome.brief(self.feed.state, step)), *outcome.price(step))
        yield from section(
            "Error", look.lines(step.failure.message[:2000] if step.failure else "", look.BAD)
        )
        given = [edge for edge in self._edges if edge.target == node.id][:_LISTED]
        yield from section(
            "Uses", (self._step_line(edge.source) for edge in given if not edge.influence)
        )
        yield from section(
            "Influenced by", (self._step_line(edge.source) for edge in given if edge.influence)
        )
        fed = [edge.target for edge in self._edges if edge.source == node.id][:_LISTED]
        yield from section("Goes into", map(self._step_line, fed))

    def _step_line(self, key: str) -> Text:
        step = self.feed.state.steps[key]
        came_to = look.label(outcome.brief(self.feed.state, step), look.MUTED)
        return look.joined(
            look.glyph(words.standing(self.feed, step)), look.label(key), came_to, by=" "
        )

    def on_line_view_chosen(self) -> None:
        node = self._view.selected
        keys = [key for key in (node.steps if node else ()) if key in self.feed.state.steps]
        if len(keys) > 1:
            menu = Pick("Which step?", [self._step_line(key) for key in keys])
            cockpit_of(self).ask(menu, lambda at: self._open(keys[at]))
        elif keys:
            self._open(keys[0])

    def _open(self, key: str) -> None:
        if self.is_active:
            self.app.push_screen(step_page(self.feed, key))

    def check_action(self, action: str, parameters: tuple[Any, ...]) -> bool:
        if action == "leaf":
            return len(self.feed.state.steps) > _PAGE and not self._shown_flow
        return action != "other" or self._flow is not None

    def action_other(self) -> None:
        self._wants_steps = not self._wants_steps
        self._draw()

    def action_leaf(self, back: int) -> None:
        self._pages_back += back
        self._draw()


def _flow_of(state: RunState) -> FlowProgress | None:
    """Importing flows takes longer than drawing, so a run that is none does without."""
    if "flow" not in state.published:
        return None
    return flow_progress(state)
