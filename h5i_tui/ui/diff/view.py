"""The lines of a diff, with the comments made on them."""

from bisect import bisect_right
from collections.abc import Mapping
from typing import NamedTuple

from pygments.lexer import Lexer
from rich.text import Span, Text
from textual.binding import Binding

from h5i_tui.control.attention import Concern
from h5i_tui.control.diffs import FileChange, Place
from h5i_tui.model.text import one_line
from h5i_tui.ui import look
from h5i_tui.ui.diff import colour
from h5i_tui.ui.diff.document import GAP, TITLE, Document, breaks
from h5i_tui.ui.lines import LineView
from h5i_tui.ui.prose import wrap


class Tint(NamedTuple):
    row: str
    words: str


_TINTS = {
    ("dark", "+"): Tint("on #17301f", "on #235c35"),
    ("dark", "-"): Tint("on #3a1c22", "on #702a35"),
    ("light", "+"): Tint("on #e2f8e6", "on #abe9b8"),
    ("light", "-"): Tint("on #fdebe9", "on #fbbdb8"),
}
_UNTINTED = {"+": Tint(look.GOOD, "underline"), "-": Tint(look.BAD, "underline")}
_SIGNS = {"+": f"bold {look.GOOD}", "-": f"bold {look.BAD}"}
_BOTH_NUMBERS_FROM = 70


def size_of(file: FileChange) -> Text:
    return look.joined(
        Text(f"+{file.insertions}" if file.insertions else "", look.GOOD),
        Text(f"−{file.deletions}" if file.deletions else "", look.BAD),
        by=" ",
    )


class DiffView(LineView):
    BINDINGS = [
        Binding("J", "file(1)", "Next file", show=False),
        Binding("K", "file(-1)", "Previous file", show=False),
    ]

    def __init__(self) -> None:
        super().__init__(classes="framed")
        self.document = Document()
        self.warnings: Mapping[str, Concern] = {}
        """Path -> the gravest reason why it deserves a look."""
        self._lexers: Mapping[str, Lexer | None] = {}
        self._comments: dict[int, str] = {}
        self._syntax: dict[int, list[list[Span]]] = {}
        self._starts = [0]
        self._width = 0

    @property
    def at(self) -> int:
        """The line of the document that the cursor is on."""
        return self._locate(self.cursor)[0]

    @property
    def file_index(self) -> int:
        return self.document.file_index(self.at)

    def open(self, document: Document, empty: str) -> None:
        self.document, self.empty = document, empty
        self._comments, self._syntax, self._starts, self.cursor = {}, {}, [0], 0
        self.count = 0
        self._lay_out()
        self.scroll_to(y=0, animate=False, force=True)

    def show_comments(self, comments: Mapping[Place, str]) -> None:
        if self.document.files and (comments or self._comments):
            self._comments = {self.document.find(place): text for place, text in comments.items()}
            self._lay_out()

    def recolour(self, lexers: Mapping[str, Lexer | None]) -> None:
        self._lexers = lexers
        self._syntax = {}
        self.repaint()

    def go_to_file(self, index: int) -> None:
        if 0 <= index < len(self.document.files):
            self.move_to(self._starts[self.document.titles[index]], top=True)

    def action_file(self, direction: int) -> None:
        inside = direction < 0 and self.count and self.document.lines[self.at] is not TITLE
        self.go_to_file(self.file_index + (0 if inside else direction))

    def on_resize(self) -> None:
        if self.size.width and self.size.width - 2 != self._width:
            self._lay_out()

    def plain(self, index: int) -> str:
        at, part = self._locate(index)
        if self.document.lines[at] is TITLE:
            return one_line(self.document.place(at).path)
        return "" if part else self.document.texts[at]

    def row(self, index: int, width: int) -> Text:
        at, part = self._locate(index)
        line, text = self.document.lines[at], self.document.texts[at]
        if line.sign == "@":
            return look.fit(
                Text(f"{'┄' * (self._gutter - 1)}{text.partition('@@')[2]}", look.MUTED), width
            )
        cuts = breaks(text, self._code_width)
        if part >= len(cuts) - 1:
            return self._comment_rows(at)[part - len(cuts) + 1]
        if line is TITLE:
            return self._title(self.document.files[self.document.file_index(at)])
        return Text() if line is GAP else self._code(at, cuts[part], cuts[part + 1])

    @property
    def _gutter(self) -> int:
        numbers = 2 if self._width >= _BOTH_NUMBERS_FROM else 1
        return numbers * (self.document.digits + 1) + 2

    @property
    def _code_width(self) -> int:
        return max(8, self._width - self._gutter)

    def _locate(self, index: int) -> tuple[int, int]:
        at = bisect_right(self._starts, index) - 1
        return at, index - self._starts[at]

    def _lay_out(self) -> None:
        at = self.at
        # The scrollbar's cell is left free whether or not it shows. A hidden view has no size.
        self._width = (self.size.width or self.app.size.width) - 2
        extra = {line: len(self._comment_rows(line)) for line in self._comments}
        self._starts = self.document.starts(self._code_width, extra)
        self.show(max(0, self._starts[-1] - 1), cursor=self._starts[at])

    def _title(self, file: FileChange) -> Text:
        remark = file.remark or ("" if file.change == "edited" else file.change)
        warning = self.warnings.get(file.path)
        title = look.joined(
            look.label(file.path, f"bold {look.ACCENT}", 400),
            size_of(file),
            look.label(remark, look.MUTED),
            look.label(f"! {warning.about(file.path)}" if warning else "", look.ATTENTION),
            by="  ",
        )
        return Text.assemble(title, " ", ("─" * (self._width - title.cell_len - 1), look.MUTED))

    def _comment_rows(self, at: int) -> list[Text]:
        rows = wrap(look.label(self._comments[at], look.ATTENTION, 4000), self._code_width)
        margin = Text("┃ ".rjust(self._gutter), look.ATTENTION)
        return [Text.assemble(margin, row) for row in rows]

    def _code(self, at: int, start: int, stop: int) -> Text:
        document, line = self.document, self.document.lines[at]
        tint = _TINTS.get((self.app.theme, line.sign))
        # Without a tint, the colour of the text must say what was added, and cannot say more.
        spans = [*self._spans(at)] if tint or line.sign == " " else []
        if tint := tint or _UNTINTED.get(line.sign):
            words = colour.changed_words(document.lines, document.texts, at)
            spans.append(Span(words.start, words.stop, tint.words))
        code = Text(document.texts[at][start:stop])
        for first, last, style in spans:
            if max(first, start) < min(last, stop):
                code.stylize(style, max(first, start) - start, last - start)
        numbers = "↳".rjust(self._gutter - 3) if start else self._numbers(at)
        sign = (line.sign, _SIGNS.get(line.sign, look.MUTED))
        return Text.assemble(
            (numbers, look.MUTED), " ", sign, " ", code, style=tint.row if tint else ""
        )

    def _numbers(self, at: int) -> str:
        line, digits = self.document.lines[at], self.document.digits
        old = str(line.old) if line.sign in " -" else ""
        new = str(line.new) if line.sign in " +" else ""
        both = self._width >= _BOTH_NUMBERS_FROM
        return f"{old:>{digits}} {new:>{digits}}" if both else f"{new or old:>{digits}}"

    def _spans(self, at: int) -> list[Span]:
        document = self.document
        index = document.file_index(at)
        file, extent = document.files[index], document.extent(index)
        if (lexer := self._lexers.get(file.path)) is None:
            return []
        start = at - (at - extent.start) % colour.CHUNK
        if start not in self._syntax:
            chunk = slice(start, min(start + colour.CHUNK, extent.stop))
            self._syntax[start] = colour.syntax(lexer, document.lines[chunk], document.texts[chunk])
        return self._syntax[start][at - start]
