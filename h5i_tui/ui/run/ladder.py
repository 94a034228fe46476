"""The merge ladder: for each file, the rungs that failed and the one that settled it."""

from collections import Counter
from collections.abc import Iterable
from functools import partial

from rich.text import Text

from h5i_tui.model.events import MergeFileSettled, Rung
from h5i_tui.model.state import RunState
from h5i_tui.ui import look
from h5i_tui.ui.feed import Feed
from h5i_tui.ui.keys import Hint
from h5i_tui.ui.run.pane import ListPane, Row

_RUNGS: tuple[Rung, ...] = ("git", "resolve", "agent", "unresolved")
_ENDS = {
    "git": ("git ✓", look.GOOD),
    "resolve": ("resolve ✓", look.GOOD),
    "agent": ("agent ✓", look.ATTENTION),
    "open": ("● open", look.ACTIVE),
    "unresolved": ("unresolved", look.BAD),
}
_CLIMB_WIDTH = len("git ✗  resolve ✗  agent ✓")


def rung_of(state: RunState, file: MergeFileSettled) -> str:
    """Its rung; or "open" while it is unresolved and its merge is still climbing."""
    return "open" if file.rung == "unresolved" and file.key in state.running else file.rung


def climb(rung: str) -> Text:
    """Such as `git ✗  resolve ✓`."""
    passed_by = {"git": (), "resolve": ("git",)}.get(rung, ("git", "resolve"))
    marks = (look.label(f"{one} ✗", look.MUTED) for one in passed_by)
    return look.joined(*marks, look.label(*_ENDS[rung]), by="  ")


class LadderPane(ListPane):
    number, heading = 3, "Merge ladder"
    empty = "Nothing has been merged."

    def __init__(self, feed: Feed, *, id: str) -> None:
        super().__init__(feed, id=id)
        self._counts: Counter[str] = Counter()
        self._drawn: object = None

    @property
    def needs_attention(self) -> bool:
        return "unresolved" in self._counts

    @property
    def hints(self) -> list[Hint]:
        return [("↵", "conflict")]

    def draw(self) -> None:
        """A merge can have thousands of files, and they change far less often than the run."""
        state = self.feed.state
        climbing = [key for key in state.running if state.steps[key].op == "merge"]
        view = self.feed.loaded, self.row_width, self.screen.has_class("-single")
        if self._drawn != (drawn := (state.merge_files, climbing, view)):
            self._drawn = drawn
            self._counts = Counter(rung_of(state, file) for file in state.merge_files.values())
            super().draw()

    def rows(self, width: int) -> Iterable[Row]:
        merges: dict[str, list[MergeFileSettled]] = {}
        for (key, _), file in self.feed.state.merge_files.items():
            merges.setdefault(key, []).append(file)
        for key, files in reversed(merges.items()):
            if len(merges) > 1:
                yield Row(look.label(key, look.MUTED))
            yield from _merge_rows(self.feed.state, files, width)

    def summary(self) -> Text:
        counts = self._counts
        parts = [
            look.label(f"{rung} {counts[rung]}", look.BAD if rung == "unresolved" else "")
            for rung in _ENDS
            if counts[rung]
        ]
        return look.joined(*parts, by=" → ")


def _merge_rows(state: RunState, files: list[MergeFileSettled], width: int) -> Iterable[Row]:
    """The highest rungs first. What git settled alone is one row."""
    clean = tuple(file for file in files if file.rung == "git")
    conflicted = sorted(
        (file for file in files if file.rung != "git"), key=lambda file: -_RUNGS.index(file.rung)
    )
    rest = f"{len(clean)} {'more' if conflicted else 'clean'}"
    longest = max([len(rest), *(len(file.path) for file in conflicted)])
    path_width = max(8, min(longest, width - _CLIMB_WIDTH - 2))

    def row(path: Text, rung: str, remark: Text) -> Text:
        cells = look.fit(path, path_width), climb(rung)
        has_room = path_width + cells[1].cell_len + len("    read me") <= width
        brief = look.label("!" * (rung == "agent"), look.ATTENTION)
        return look.fit(look.joined(*cells, remark if has_room else brief, by="  "), width)

    def file_row(file: MergeFileSettled) -> Text:
        remark = look.label(file.reason, look.MUTED)
        if file.rung == "agent":
            remark = look.label("read me", look.ATTENTION)
        return row(Text(look.tail(file.path, path_width)), rung_of(state, file), remark)

    yield from (Row(partial(file_row, file), file) for file in conflicted)
    if clean:
        yield Row(row(look.label(rest, look.MUTED), "git", Text()), clean)
