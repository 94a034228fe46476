"""Reads a diff in a thread, and keeps its lines and its list of files in step."""

from collections.abc import Sequence
from dataclasses import dataclass

from pygments.lexer import Lexer
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.geometry import clamp
from textual.message import Message

from h5i_tui.control.attention import Concern
from h5i_tui.control.diffs import Place, changed_files
from h5i_tui.control.runs import Repository
from h5i_tui.errors import OrchestraError
from h5i_tui.model.format import short_id
from h5i_tui.model.text import one_line
from h5i_tui.ui import look
from h5i_tui.ui.app import cockpit_of
from h5i_tui.ui.background import or_error, read
from h5i_tui.ui.dialogs import Dialog
from h5i_tui.ui.diff.colour import lexer_for
from h5i_tui.ui.diff.document import Document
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
_FILE_LIST_WIDTHS = 28, 52
_BESIDE_A_PATH = 18
_SETTLE_SECONDS = 0.05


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
        size = size_of(file)
        path = look.tail(file.path, max(2, width - size.cell_len - 4))
        folder, slash, name = path.rpartition("/")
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

    def __init__(
        self, repository: Repository, title: str = "Diff", sides: tuple[str, str] | None = None
    ) -> None:
        """Without `sides`, it is empty until `load`."""
        super().__init__()
        self.view = DiffView()
        self.files = FileList(self.view, classes="framed")
        self.files.border_title = "Files"
        self.view.border_title = look.label(title)
        self._repository = repository
        self._first_sides = sides
        self._sides: tuple[str, str] | None = None
        self.is_loading = False

    def compose(self) -> ComposeResult:
        yield self.files
        yield self.view

    def on_mount(self) -> None:
        if self._first_sides:
            self.load(*self._first_sides)

    def load(self, base: str, tree: str) -> None:
        def document() -> Document:
            return Document(changed_files(self._repository, base, tree))

        if (base, tree) != self._sides:
            # A key that is held down a ranking must not start git for each row that it passes.
            wait, self._sides = _SETTLE_SECONDS if self._sides else 0, (base, tree)
            self.view.warnings, self.is_loading = {}, True
            self._open(Document(), "Reading the diff…")
            read(self, or_error(document), self._loaded, group="diff", after=wait)

    def flag(self, concerns: Sequence[Concern] | None) -> None:
        gravest_last = reversed(concerns or ())
        self.view.warnings = {path: one for one in gravest_last for path in one.details}
        self.view.repaint()
        self.files.repaint()

    def _loaded(self, found: Document | OrchestraError) -> None:
        self.is_loading = False
        if isinstance(found, OrchestraError):
            self._open(Document(), one_line(f"{found} {found.remedy}", 400))
            return

        def lexers() -> dict[str, Lexer | None]:
            return {file.path: lexer_for(file.path) for file in found.files}

        self._open(found, "No file differs.")
        # Loading a language would compete with the first paint, so the colours come after it.
        self.call_after_refresh(read, self, lexers, self.view.recolour, group="colours")

    def _open(self, document: Document, empty: str) -> None:
        self.view.open(document, empty)
        self.files.border_subtitle = document.size if document.files else None
        if longest := max((len(file.path) for file in document.files), default=0):
            self.files.styles.max_width = clamp(longest + _BESIDE_A_PATH, *_FILE_LIST_WIDTHS)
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
            cockpit_of(self).ask(PickFile(self.view), self.view.go_to_file)

    def _follow_diff(self) -> None:
        self.files.follow()
        files, index = self.view.document.files, self.view.file_index
        where = f"{index + 1}/{len(files)} {files[index].path}" if files else ""
        self.view.border_subtitle = look.label(where)


class DiffScreen(Page[None]):
    AUTO_FOCUS = "DiffView"

    def __init__(self, repository: Repository, base: str, commit: str, title: str) -> None:
        super().__init__()
        self._pane = DiffPane(repository, sides=(base, commit))
        sides = f"{short_id(base)} → {short_id(commit)}"
        self.heading.show(look.label(title, look.STRONG), look.label(sides, look.MUTED))
        self.key_line.show([*DIFF_HINTS, *BACK_HINTS])

    def panes(self) -> ComposeResult:
        yield self._pane
