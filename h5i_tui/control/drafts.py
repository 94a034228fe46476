"""What a person has written for a gate and not sent yet. It outlives the cockpit."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from h5i_tui.control.diffs import Place
from h5i_tui.model.events import GateOpened
from h5i_tui.settings.places import state_directory
from h5i_tui.store.files import write_whole
from h5i_tui.store.repository import Repository

_LONGEST_QUOTE = 200


class LineComment(BaseModel, frozen=True, defer_build=True):
    place: Place
    code: str
    text: str


class Draft(BaseModel, defer_build=True):
    note: str = ""
    remark: str = ""
    """A comment that decides nothing."""
    message: str | None = None
    """The commit message, once it has been edited."""
    line_comments: list[LineComment] = []

    @property
    def comments(self) -> dict[Place, str]:
        return {one.place: one.text for one in self.line_comments}

    def comment_on(self, place: Place, code: str, text: str) -> None:
        """An empty comment takes the earlier one back."""
        new = [LineComment(place=place, code=code.strip()[:_LONGEST_QUOTE], text=text)]
        others = [one for one in self.line_comments if one.place != place]
        self.line_comments = sorted(others + new * bool(text), key=lambda one: one.place)

    def with_comments(self, words: str) -> str:
        """The words, then each comment on the diff under its file, line and code."""
        paragraphs = [words] if words else []
        for one in self.line_comments:
            quote = f"> {one.code}\n" if one.code else ""
            paragraphs.append(f"{one.place}\n{quote}{one.text}")
        return "\n\n".join(paragraphs)


def draft_file(repository: Repository, run: str, gate: GateOpened) -> Path:
    """In this person's own state: others who attach in the same clone have their own drafts."""
    identity = ascii((str(repository.common_dir), run, gate.key, gate.tree, gate.question))
    return state_directory() / "drafts" / f"{hashlib.sha256(identity.encode()).hexdigest()}.json"


def load_draft(file: Path) -> Draft:
    with suppress(OSError, ValueError):
        return Draft.model_validate(json.loads(file.read_bytes()))
    return Draft()


def save_draft(file: Path, draft: Draft) -> None:
    """An empty one leaves no file."""
    if draft == Draft():
        file.unlink(missing_ok=True)
    else:  # Not pydantic's own JSON, which refuses a file name that is not UTF-8.
        write_whole(file, json.dumps(draft.model_dump()))
