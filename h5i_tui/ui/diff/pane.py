"""Reads a diff in a thread, and keeps its lines and its list of files in step."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.message import Message

from h5i_tui.control.attention import Concern
from h5i_tui.control.diffs import FileChange, changed_files
from h5i_tui.control.runs import Repository
from h5i_tui.errors import OrchestraError
from h5i_tui.model.format import change
from h5i_tui.model.text import one_line
from h5i_tui.ui import look
from h5i_tui.ui.dialogs import Dialog
from h5i_tui.ui.diff.colour import lexer_for
from h5i_tui.ui.diff.document import Document, Place
from h5i_tui.ui.diff.view import DiffView, size_of
from h5i_tui.ui.lines import LineView
from h5i_tui.ui.page import BACK_HINTS, Page

DIFF_HINTS = [("J", "next file"), ("f", "files"), ("/", "search")]

_LETTERS = {
    "added": ("A", look.GOOD),
    "deleted": ("D", look.BAD),
    "edited": ("M", look.MUTED),
    "renamed": ("R", look.ACTIVE),
}
_FILE_LIST_FROM = 100
_PAINT_SECONDS = 0.5


class FileList(LineView):
    def __init__(self, diff: DiffView, *, classes: str | None = None) -> None:
        super().__init__(classes=classes)
        self._diff = diff

    def on_mount(self) -> None:
        self.follow()

    def follow(self) -> None:
        self.show(len(self._diff.document.files), cursor=self._diff.file_index)

    def plain(self, index: int) -> str:
        return one_line(self._diff.document.files[index].path, 4096)

    def row(self, index: int, width: int) -> Text:
        file = self._diff.document.files[index]
        size, path = size_of(file), self.plain(index)
        room = max(2, width - size.cell_len - 4)
        folder, slash, name = (path if len(path) <= room else "…" + path[1 - room :]).rpartition(
            "/"
        )
        flagged = file.path in self._diff.warnings
        left = Text.assemble(
            _LETTERS[file.change],
            ("! " if flagged else "  ", f"bold {look.ATTENTION}"),
            (folder + slash, look.MUTED),
            (name, look.ATTENTION if flagged else ""),
        )
        return look.spread(left, size, width)


class PickFile(Dialog[int]):
    """The list of files, where there is no room for it beside the diff."""

    DEFAULT_CSS = "PickFile FileList { height: auto; }"
    AUTO_FOCUS = "FileList"
    confirm_hint = "go there"

    def __init__(self, diff: DiffView) -> None:
        super().__init__("Files")
        self._files = FileList(diff)

    def fields(self) -> ComposeResult:
        yield self._files

    def on_line_view_chosen(self, event: LineView.Chosen) -> None:
        self.dismiss(event.index)


class DiffPane(Horizontal):
    DEFAULT_CSS = """
    DiffPane > FileList { width: 28%; max-width: 52; display: none; }
    DiffPane.-with-files > FileList { display: block; }
    DiffPane > DiffView { width: 1fr; }
    """
    BINDINGS = [Binding("f", "files", "Go to a file", show=False)]

    class Opened(Message):
        """The diff has been read."""

    @dataclass
    class LineChosen(Message):
        place: Place
        code: str

    def __init__(self, repository: Repository, title: str = "Diff") -> None:
        super().__init__()
        self.view = DiffView()
        self.files = FileList(self.view, classes="framed")
        self.files.border_title = "Files"
        self.view.border_title = look.label(title)
        self._repository = repository
        self._wanted: tuple[str, str] | None = None

    def compose(self) -> ComposeResult:
        yield self.files
        yield self.view

    def load(self, base: str, tree: str) -> None:
        if (wanted := (base, tree)) != self._wanted:
            self._wanted = wanted
            self.view.warnings = {}
            self._open(wanted, Document(), "Reading the diff…")
            self.run_worker(lambda: self._read(wanted), thread=True)

    def flag(self, concerns: Sequence[Concern]) -> None:
        warnings: dict[str, str] = {}
        for concern in concerns:
            for path in concern.paths:
                warnings.setdefault(path, concern.about(path))
        self.view.warnings = warnings
        self.view.repaint()
        self.files.repaint()

    def _read(self, wanted: tuple[str, str]) -> None:
        files: Sequence[FileChange] = ()
        try:
            files, empty = changed_files(self._repository, *wanted), "No file differs."
        except OrchestraError as error:
            empty = one_line(f"{error} {error.remedy}", 400)
        self.call_later(self._open, wanted, Document(files), empty)
        # Loading a language would compete with the first paint, so the colours come after it.
        painted = threading.Event()
        self.call_later(self.call_after_refresh, painted.set)
        painted.wait(_PAINT_SECONDS)
        self.call_later(self.view.recolour, {one.path: lexer_for(one.path) for one in files})

    def _open(self, wanted: tuple[str, str], document: Document, empty: str) -> None:
        if wanted == self._wanted:
            self.view.open(document, empty)
            self._follow_diff()
            self.post_message(self.Opened())

    def on_resize(self) -> None:
        if self.size.width < _FILE_LIST_FROM and self.files.has_focus:
            self.view.focus()
        self.set_class(self.size.width >= _FILE_LIST_FROM, "-with-files")

    def on_line_view_moved(self, event: LineView.Moved) -> None:
        event.stop()
        if event.view is self.files:
            self.view.go_to_file(event.index)
        self._follow_diff()

    def on_line_view_chosen(self, event: LineView.Chosen) -> None:
        event.prevent_default().stop()
        if event.view is self.files:
            self.view.focus()
        else:
            document, at = self.view.document, self.view.at
            place = document.place(at)
            self.post_message(self.LineChosen(place, document.texts[at] if place.line else ""))

    def action_files(self) -> None:
        if self.files.display:
            self.files.focus()
        elif self.view.count:
            self.app.push_screen(
                PickFile(self.view),
                lambda index: self.view.go_to_file(-1 if index is None else index),
            )

    def _follow_diff(self) -> None:
        self.files.follow()
        files, index = self.view.document.files, self.view.file_index
        if files:
            totals = sum(one.insertions for one in files), sum(one.deletions for one in files)
            self.files.border_subtitle = change(len(files), *totals)
        where = f"{index + 1}/{len(files)} {files[index].path}" if files else ""
        self.view.border_subtitle = look.label(where)


class DiffScreen(Page[None]):
    AUTO_FOCUS = "DiffView"

    def __init__(self, repository: Repository, base: str, commit: str, title: str) -> None:
        super().__init__()
        self._pane = DiffPane(repository)
        self._sides = base, commit
        self.heading.show(
            look.label(title, look.STRONG), look.label(f"{base[:7]} → {commit[:7]}", look.MUTED)
        )
        self.key_line.show([*DIFF_HINTS, *BACK_HINTS])

    def panes(self) -> ComposeResult:
        yield self._pane

    def on_mount(self) -> None:
        self._pane.load(*self._sides)
