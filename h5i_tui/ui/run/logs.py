"""The log: a window on a file of any size, held in place by the offset of its first line."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain, islice

from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.message import Message

from h5i_tui.control.logs import MARKS, Entry, LineFilter, sources
from h5i_tui.model import format as fmt
from h5i_tui.model.logline import LogLine
from h5i_tui.model.steps import Step
from h5i_tui.model.text import safe
from h5i_tui.ui import look
from h5i_tui.ui.background import read
from h5i_tui.ui.feed import LIVE, Feed
from h5i_tui.ui.keys import Hint
from h5i_tui.ui.prose import wrap
from h5i_tui.ui.run.agents import in_trouble
from h5i_tui.ui.run.pane import Pane

_STYLES = {
    "tool": look.STRONG,
    "edit": look.GOOD,
    "error": look.BAD,
    "refused": look.ATTENTION,
    "human": f"bold {look.ACCENT}",
    "info": look.MUTED,
}
_MOST_ROWS = 6
"""Of one line. Enter shows the rest."""
_NEEDS_FOR_TIME = 52
_SETTLE_SECONDS = 0.1
_LOOK_UP = "look up"


class LogsPane(Pane):
    number, heading = 2, "Logs"
    BINDINGS = [Binding("enter", "choose", "Open the whole line", show=False)]

    @dataclass
    class Chosen(Message):
        line: LogLine

    def __init__(self, feed: Feed) -> None:
        super().__init__(feed, id="logs")
        self.auto_links = False
        self._tabs = {"": LineFilter()}
        self._tab = self._tabs[""]
        self._top: int | None = None
        """The place of the first line shown; None follows the end."""
        self._cursor: Entry | None = None
        self._rows: list[tuple[Entry, Text]] = []
        self._laid_out: object = None

    @property
    def source(self) -> str:
        return self._tab.source

    @property
    def hints(self) -> list[Hint]:
        return [("]", "tab"), ("/", "search"), ("e", "error")]

    def draw(self) -> None:
        if self._top is not None and self._top >= self._end:  # A replay went back past it.
            self._top = self._cursor = None
        self._lay_out()
        where = "following" if self.feed.status in LIVE and not self.feed.replaying else "end"
        position = look.label(where) if self._top is None else look.hint("G", "follow")
        lines = fmt.plural(self.feed.moment.log_lines, "line")
        names, troubled = ("", *sources(self.feed.state)), frozenset(in_trouble(self.feed))
        tabs = _tab_strip(names, self.source, troubled, self.size.width - 12)
        self.frame(tabs, look.joined(position, lines))
        self.repaint()

    def line(self, y: int, width: int) -> tuple[Text, bool]:
        if y < len(self._rows):
            entry, text = self._rows[y]
            return text, self._cursor is not None and entry.place == self._cursor.place
        is_empty = y == 0 and self.feed.loaded
        return Text(f"Nothing from {self.source or 'this run'} yet." * is_empty, look.MUTED), False

    def open_tab(self, source: str) -> None:
        self._tab = tab = self._tabs.setdefault(source, LineFilter(source=source))
        self._rows, self._cursor, self._laid_out = [], None, None  # They were of the other tab.
        # Its last line may be far back. Once looked for, the blocks between are known and skipped.
        last = islice(self.feed.log.before(self._end, tab), self.size.height)
        self._look_up(last, lambda _: self.action_last())

    def next_tab(self, direction: int) -> None:
        names = ["", *sources(self.feed.state)]
        at = names.index(self.source) if self.source in names else 0
        self.open_tab(names[(at + direction) % len(names)])

    def go_to_step(self, step: Step) -> None:
        """Show its first line, if it has written any."""
        log, end = self.feed.log, self._end

        def find() -> Iterator[Entry]:
            stop = min(end, log.place_after(step.ended_at + 1)) if step.ended_at else end
            start = log.place_after(step.started_at - 1) if step.attempts == 1 else 0
            yield from islice(log.after(start, stop, LineFilter(step=step.key)), 1)

        def show(found: list[Entry]) -> None:
            if found:
                if not self._tab.accepts(found[0].line):
                    self._tab = self._tabs[""]
                self._select(found[0], top=found[0].place)

        self._look_up(find(), show, after=_SETTLE_SECONDS)

    def action_move(self, by: int) -> None:
        log = self.feed.log
        if self._cursor is None:
            if by < 0 and self._rows:
                self._select(self._rows[-1][0])
                self.action_move(by + 1)
        elif by < 0:
            if earlier := list(islice(log.before(self._cursor.place, self._tab), -by)):
                self._select(earlier[-1])
        elif by > 0:
            later = list(islice(log.after(self._cursor.end, self._end, self._tab), by))
            if len(later) == by:
                self._select(later[-1])
            else:
                self.action_last()

    def action_first(self) -> None:
        first = islice(self.feed.log.after(0, self._end, self._tab), 1)
        self._look_up(first, lambda found: self._select(found[0]) if found else None)

    def action_last(self) -> None:
        """And follow the end from then on."""
        self.workers.cancel_group(self, _LOOK_UP)
        self._top = self._cursor = None
        self.draw()

    def action_find(self, direction: int) -> None:
        if self.sought:
            wanted = LineFilter(source=self.source, text=self.sought)
            self._jump(wanted, direction, self.say_not_found)
        else:
            self.say_not_found()

    def find_error(self, direction: int) -> None:
        wanted = LineFilter(source=self.source, errors=True)
        self._jump(wanted, direction, lambda: self.notify("The log shows no error.", timeout=2))

    def action_choose(self) -> None:
        if self._cursor:
            self.post_message(self.Chosen(self._cursor.line))

    def copied_text(self) -> str:
        entries = [self._cursor] if self._cursor else dict.fromkeys(one for one, _ in self._rows)
        return "\n".join(safe(entry.line.text) for entry in entries)

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) and offset.y < len(self._rows):
            self._select(self._rows[offset.y][0])
            if event.chain > 1:
                self.action_choose()

    def on_mouse_scroll_up(self) -> None:
        if self._rows:
            self._cursor = self._rows[0][0]
            self.action_move(-3)

    def on_mouse_scroll_down(self) -> None:
        if self._cursor and self._rows:
            self._cursor = self._rows[-1][0]
            self.action_move(3)

    @property
    def _end(self) -> int:
        return self.feed.moment.log_end

    def _jump(self, wanted: LineFilter, direction: int, missing: Callable[[], None]) -> None:
        """To the next match, round the ends. From the end of the log, that is the latest."""
        log, end, cursor = self.feed.log, self._end, self._cursor
        if cursor is None:
            matches: Iterable[Entry] = log.before(end, wanted)
        elif direction > 0:
            matches = chain(log.after(cursor.end, end, wanted), log.after(0, cursor.end, wanted))
        else:
            matches = chain(log.before(cursor.place, wanted), log.before(end, wanted, cursor.place))

        def show(found: list[Entry]) -> None:
            if not found:
                return missing()
            above = list(islice(log.before(found[0].place, self._tab), 2))
            is_shown = any(entry.place == found[0].place for entry, _ in self._rows)
            return self._select(found[0], top=None if is_shown else [*found, *above][-1].place)

        self._look_up(islice(matches, 1), show)

    def _look_up(
        self, lines: Iterable[Entry], show: Callable[[list[Entry]], object], after: float = 0
    ) -> None:
        """They are read in a thread, since they may be far away."""
        read(self, partial(list, lines), show, group=_LOOK_UP, after=after)

    def _select(self, entry: Entry, top: int | None = None) -> None:
        """Put the cursor on a line, and scroll no further than it takes to show it."""
        self._cursor = entry
        if top is None and self._rows:
            top = min(entry.place, self._rows[0][0].place)
            if entry.place >= self._rows[-1][0].place:
                top = max(top, self._rows_ending(entry.end, whole=True)[0][0].place)
        self._top = entry.place if top is None else top
        self.draw()

    def _lay_out(self) -> None:
        height, room = self.size.height, self.row_width - 1
        view = self._tab, self._top, self.size, len(self.feed.state.agents)
        is_still = self._top is not None and len(self._rows) >= height
        if self._laid_out == (wanted := (view, is_still or self._end)) and not self.feed.replaying:
            return
        self._laid_out, self._rows = wanted, []
        if self._top is not None:
            for entry in self.feed.log.after(self._top, self._end, self._tab):
                self._rows += self._wrapped(entry, room)
                if len(self._rows) >= height:
                    del self._rows[height:]
                    return
        self._rows = self._rows_ending(self._end)

    def _rows_ending(self, end: int, *, whole: bool = False) -> list[tuple[Entry, Text]]:
        """A screenful that ends there. With `whole`, its first line is not cut."""
        rows: list[tuple[Entry, Text]] = []
        height, room = self.size.height, self.row_width - 1
        for entry in self.feed.log.before(end, self._tab):
            more = self._wrapped(entry, room)
            if whole and rows and len(rows) + len(more) > height:
                break
            rows[:0] = more
            if len(rows) >= height:
                return rows[len(rows) - height :]
        return rows

    def _wrapped(self, entry: Entry, room: int) -> list[tuple[Entry, Text]]:
        line, agents = entry.line, self.feed.state.agents
        prefix = Text()
        if room >= _NEEDS_FOR_TIME:
            prefix.append(fmt.clock(line.at) + " ", look.MUTED)
        if not self.source:
            name = look.label(line.source, look.agent_styles(agents).get(line.source, look.MUTED))
            longest = min(max(map(len, ["verify", *agents])), room // 5, max(10, room // 7))
            prefix.append_text(look.fit(name, longest)).append(" ")
        width = max(8, room - prefix.cell_len)
        shown = MARKS.get(line.kind, "") + line.text[: width * _MOST_ROWS * 3]
        if not shown.strip("-=_"):  # A rule is as good at any length.
            shown = shown[:width]
        rows = list(wrap(look.lines(shown, _STYLES.get(line.kind, ""), colour=True)[0], width))
        if len(rows) > _MOST_ROWS:
            more = f"… {fmt.count(len(line.text))} characters in all; Enter opens it"
            rows[_MOST_ROWS - 1 :] = [look.label(more, look.MUTED)]
        indent = " " * prefix.cell_len
        return [
            (entry, Text.assemble(indent if at else prefix, row)) for at, row in enumerate(rows)
        ]


@lru_cache(8)
def _tab_strip(names: tuple[str, ...], active: str, troubled: frozenset[str], width: int) -> Text:
    tabs = [
        Text.assemble(
            look.label(name or "all", "bold underline" if name == active else look.MUTED),
            ("!" * (name in troubled), look.ATTENTION),
        )
        for name in names
    ]
    for name, tab in zip(names, tabs, strict=True):
        look.clickable(tab, "screen.log_of", name)
    return look.window(tabs, names.index(active) if active in names else 0, width)
