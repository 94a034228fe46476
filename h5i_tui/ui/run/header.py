"""The lines above the panes: where the run stands, and which pane is in front."""

from collections.abc import Sequence

from rich.text import Text
from textual.widget import Widget

from h5i_tui.model import format as fmt
from h5i_tui.ui import look, words
from h5i_tui.ui.feed import LIVE, Feed
from h5i_tui.ui.run.pane import Pane
from h5i_tui.ui.run.spending import nearest_limit, share_used, used_of_limit

_SHORTEST_TASK = 16


class Bar(Widget):
    """Lines of text that are repainted only when they change, and take no room when empty."""

    ALLOW_SELECT = False
    DEFAULT_CSS = "Bar { height: 0; padding: 0 1; text-wrap: nowrap; text-overflow: ellipsis; }"

    def __init__(self, *, id: str) -> None:
        super().__init__(id=id)
        self.auto_links = False
        self._rows: Sequence[Text] = ()

    def show(self, *rows: Text) -> None:
        if rows != self._rows:
            self._rows = rows
            self.styles.height = len(rows)
            self.refresh()

    def render(self) -> Text:
        return Text("\n").join(self._rows)


def headline(feed: Feed, width: int, *, single: bool, others: int) -> Text:
    """As many parts as fit, chosen by their rank."""
    state, created = feed.state, feed.state.created
    name = look.label(feed.run, look.STRONG, limit=max(12, width // 4))
    if not feed.loaded:
        return name
    gates = len(state.open_gates())
    if width < 60 and gates == 1 and feed.status == "waiting":
        gates = 0  # The state says as much.
    waiting = f"◆ {gates}" if width < 60 else f"◆ {fmt.plural(gates, 'gate')}"
    mode = "REPLAY" if feed.replaying else "read-only" if feed.readonly else ""
    seconds = state.seconds_at(feed.now)
    measure = nearest_limit(feed)
    cost = used_of_limit(feed, measure) if measure == "cost_usd" else Text(fmt.cost(state.spend))
    limit = f"{share_used(feed, measure):.0%} {fmt.MEASURE_NAMES[measure]}"
    elsewhere = _others(others, width)
    ranked = [
        (5, name),
        (0, look.label(mode, f"bold reverse {look.ATTENTION}")),
        (0, look.status(feed.status)),
        (8, look.label(fmt.age(seconds) if seconds else "")),
        (1, look.label(waiting if gates and single else "", f"bold {look.ATTENTION}")),
        (2, cost if single else Text()),
        (4, look.label(limit if single and measure != "cost_usd" else "")),
        (9 if feed.moment.driven_here else 3, _worker(feed)),
        (10, look.label(words.origin(created) if created else "", look.MUTED)),
        (6, _sync(feed)),
        (7, elsewhere),
    ]
    kept, room = set(), width + 2
    for _, part in sorted(ranked, key=lambda entry: entry[0]):
        if part and part.cell_len + 2 <= room:
            kept.add(id(part))
            room -= part.cell_len + 2
    left = [part for _, part in ranked if id(part) in kept and part is not elsewhere]
    task = (created and created.title) or str(state.published.get("task") or "")
    if room >= _SHORTEST_TASK and task != feed.run:
        left.append(look.label(task, limit=room - 4))
    right = elsewhere if id(elsewhere) in kept else Text()
    return look.spread(look.joined(*left, by="  "), right, width)


def _worker(feed: Feed) -> Text:
    worker = feed.state.worker
    if worker is None or feed.status not in LIVE:
        return Text()
    if feed.moment.driven_here or feed.replaying:
        return look.label(f"worker {worker.host}", look.MUTED, limit=32)
    silence = words.waited(feed.since(feed.moment.heard_at))
    return look.label(f"on {worker.host[:24]}, as of {silence} ago", look.ATTENTION)


def _sync(feed: Feed) -> Text:
    sync = feed.moment.sync
    if sync is None or feed.replaying:
        return Text()
    when = f"{words.waited(feed.since(sync.synced_at))} ago" if sync.synced_at else "never"
    mark, style = ("✗", look.BAD) if sync.problem else ("✓", look.MUTED)
    unpushed = f"{feed.moment.unpushed:,} not pushed yet" if feed.moment.unpushed else ""
    state = look.label(f"{sync.remote} {mark} {when}", style)
    return look.joined(state, look.label(unpushed, look.ATTENTION))


def _others(count: int, width: int) -> Text:
    if not count:
        return Text()
    need = f"{fmt.plural(count, 'other run')} {'needs' if count == 1 else 'need'} you"
    text = Text.assemble(
        (need if width > 100 else f"+{count} waiting", look.ATTENTION), (" i", look.KEY)
    )
    return look.clickable(text, "screen.runs")


def pane_strip(panes: Sequence[Pane], current: Pane, width: int) -> Text:
    """The panes by number, with `!` on a hidden one that needs attention."""
    for length in (None, 3, 0):
        tabs = []
        for pane in panes:
            name = pane.heading.split()[0][: None if pane is current else length]
            tab = Text.assemble(
                (str(pane.number), look.KEY),
                (f" {name}".rstrip(), look.STRONG if pane is current else look.MUTED),
                ("!" * (pane is not current and pane.needs_attention), f"bold {look.ATTENTION}"),
            )
            tabs.append(look.clickable(tab, "screen.pane", pane.number))
        if (strip := look.joined(*tabs, by="  ")).cell_len <= width:
            break
    return strip
