"""From an offer that was taken to an event in the journal, by way of any dialog that it needs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from h5i_tui.control import drafts, gates
from h5i_tui.control.diffs import Place
from h5i_tui.model.commit_message import draft_message
from h5i_tui.model.events import GateAnswered, GateOpened
from h5i_tui.model.format import plural
from h5i_tui.model.text import one_line
from h5i_tui.ui.app import Cockpit
from h5i_tui.ui.dialogs import Prompt
from h5i_tui.ui.editor import Editor
from h5i_tui.ui.feed import LIVE, Feed
from h5i_tui.ui.gate.menu import Offer


@dataclass
class Answering:
    """Bound to the gate as it was shown, whatever the run does meanwhile."""

    app: Cockpit
    feed: Feed
    shown: GateOpened
    drafted: Callable[[], object]
    answered: Callable[[], object]

    def __post_init__(self) -> None:
        self._file = drafts.draft_file(self.feed.repository, self.feed.run, self.shown)
        self.draft = drafts.load_draft(self._file)

    def offers(self) -> list[Offer]:
        shown, count = self.shown, len(self.draft.comments)
        approve, reject = partial(self._send, approved=True), partial(self._send, approved=False)
        if shown.permission:
            return [Offer("Allow", approve), Offer("Deny", reject)]
        choices = [Offer(f"Choose {one}", partial(approve, choice=one)) for one in shown.choices]
        to_branch = [Offer("Approve to a branch…", self._to_branch)] if shown.tree else []
        return [
            *(choices or [Offer("Approve", approve), *to_branch]),
            Offer(f"Reject with {plural(count, 'comment')}" if count else "Reject", reject),
            Offer("Reject with a note…", self._reject_with_note),
        ]

    def comment_on_line(self, place: Place, code: str) -> None:
        def keep(text: str) -> None:
            self.draft.comment_on(place, code, text)
            self._keep_draft()

        earlier = self.draft.comments.get(place, "")
        explanation = f"{one_line(code, 140)}\nIt goes into the note of your answer.".strip()
        title = f"Comment on {place}"
        self.app.ask(Prompt(title, explanation, value=earlier, allow_empty=bool(earlier)), keep)

    def comment(self) -> None:
        feed, draft = self.feed, self.draft
        editor = Editor(
            "Comment without deciding",
            f"Everyone who opens this gate sees it. The gate stays open.{self._attached()}",
            text=draft.remark,
            verb="post",
            allow_empty=bool(draft.comments),
        )

        def posted(_: object) -> None:
            draft.remark = ""
            self._keep_draft()
            feed.refresh()

        def post(text: str | None) -> None:
            draft.remark = editor.field.text
            self._keep_draft()
            if text is not None:
                words = draft.with_comments(text)
                self.app.attempt(
                    partial(gates.comment, feed.repository, feed.run, words, self.shown.key), posted
                )

        self.app.push_screen(editor, post)

    def edit_message(self) -> None:
        def keep(text: str) -> None:
            self.draft.message = text
            self._keep_draft()

        explanation = "Used if you approve. A trailer that names the run is added."
        self.app.ask(Editor("Commit message", explanation, text=self.message, verb="keep"), keep)

    @property
    def message(self) -> str:
        """Empty where there is nothing to commit."""
        artifact = self.feed.state.submissions.get(self.shown.artifact or "")
        return self.draft.message or (draft_message(self.feed.state, artifact) if artifact else "")

    def _attached(self) -> str:
        count = len(self.draft.comments)
        return f" It takes along {plural(count, 'comment')} on the diff." if count else ""

    def _reject_with_note(self) -> None:
        draft = self.draft
        explanation = "Say what should change. The score receives it." + self._attached()
        editor = Editor("Reject with a note", explanation, text=draft.note, verb="reject")

        def reject(note: str | None) -> None:
            draft.note = editor.field.text
            self._keep_draft()
            if note:
                self._send(approved=False, note=note)

        self.app.push_screen(editor, reject)

    def _to_branch(self) -> None:
        explanation = "The work goes on a new branch, for a pull request. Yours is left alone."
        self.app.ask(
            Prompt("Approve to a branch", explanation, value=self.feed.run),
            lambda branch: self._send(approved=True, branch=branch),
        )

    def _keep_draft(self) -> None:
        try:
            drafts.save_draft(self._file, self.draft)
        except OSError as error:
            self.app.notify(f"Your draft lasts only while this gate is on screen: {error}")
        self.drafted()

    def _send(
        self,
        *,
        approved: bool,
        note: str = "",
        choice: str | None = None,
        branch: str | None = None,
    ) -> None:
        answer = partial(
            gates.answer,
            self.feed.repository,
            self.feed.run,
            self.shown.key,
            tree=self.shown.tree,
            approved=approved,
            note=self.draft.with_comments(note),
            choice=choice,
            branch=branch,
            message=self.draft.message if approved else None,
        )
        self.app.attempt(answer, self._sent)

    def _sent(self, answer: GateAnswered) -> None:
        feed, self.draft = self.feed, drafts.Draft()
        self._keep_draft()
        lines = [f"{'Approved' if answer.approved else 'Rejected'} {answer.key}."]
        if feed.status not in LIVE:
            lines.append("No worker is running. Resume the run (p) to act on it.")
        if answer.branch:
            lines.append("Once it has landed, o shows how to make a pull request.")
        self.app.notify("\n".join(lines))
        feed.refresh()
        self.answered()
