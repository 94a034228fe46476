"""A diff as numbered rows of a given width. Long lines wrap, so no edit hides past the edge."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import accumulate

from rich.cells import cell_len, chop_cells

from h5i_tui.control.diffs import DiffLine, FileChange, Place
from h5i_tui.model.format import change
from h5i_tui.model.text import safe

TITLE = DiffLine("T", "", 0, 0)
GAP = DiffLine("G", "", 0, 0)


class Document:
    """All the files' lines in one list, each file with a title before it and a gap after."""

    def __init__(self, files: Sequence[FileChange] = ()) -> None:
        self.files = files
        self.lines: list[DiffLine] = []
        self.texts: list[str] = []
        """As they are shown."""
        self.titles: list[int] = []
        for file in files:
            self.titles.append(len(self.lines))
            # The head of a hunk stands for lines left out, and at the top of a file there are none.
            lines = file.lines[1:] if file.lines and file.lines[0].old <= 1 else file.lines
            shown = safe("".join(f"\n{line.text}" for line in lines), exact=True)
            self.lines += [TITLE, *lines, GAP]
            self.texts += [*shown.expandtabs(4).split("\n"), ""]
        self._cells = [len(text) if text.isascii() else cell_len(text) for text in self.texts]
        totals = sum(file.insertions for file in files), sum(file.deletions for file in files)
        self.size = change(len(files), *totals)
        last_lines = (file.lines[-1] for file in files if file.lines)
        self.digits = len(str(max((max(one.old, one.new) for one in last_lines), default=0)))

    def file_index(self, at: int) -> int:
        return bisect_right(self.titles, at) - 1

    def extent(self, index: int) -> range:
        """The lines of that file, without its title and its gap."""
        following = self.titles[index + 1 : index + 2] or [len(self.lines)]
        return range(self.titles[index] + 1, following[0] - 1)

    def place(self, at: int) -> Place:
        line, path = self.lines[at], self.files[self.file_index(at)].path
        if line.sign == "-":
            return Place(path, line.old, removed=True)
        return Place(path, line.new if line.sign in ("+", " ") else 0)

    def find(self, place: Place) -> int:
        start = self.titles[[file.path for file in self.files].index(place.path)]
        return next(at for at in range(start, len(self.lines)) if self.place(at) == place)

    def starts(self, width: int, extra_rows: Mapping[int, int]) -> list[int]:
        """The first row of each line, and then the number of rows."""
        heights = [
            1 if cells <= width or line.sign == "@" else len(breaks(text, width)) - 1
            for cells, text, line in zip(self._cells, self.texts, self.lines, strict=True)
        ]
        for at, extra in extra_rows.items():
            heights[at] += extra
        return [0, *accumulate(heights)]


@lru_cache(maxsize=256)
def breaks(text: str, width: int) -> Sequence[int]:
    """Where each row of a line starts, and where the last one ends."""
    if text.isascii() or not text:
        return [*range(0, len(text) or 1, width), len(text)]
    return [0, *accumulate(map(len, chop_cells(text, width)))]
