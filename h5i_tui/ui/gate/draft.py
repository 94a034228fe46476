"""What a person has written for a gate and not sent yet."""

from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from h5i_tui.model.events import GateOpened
from h5i_tui.ui.diff.document import Place
from h5i_tui.ui.feed import Feed

_LONGEST_QUOTE = 200


@dataclass
class Draft:
    note: str = ""
    remark: str = ""
    """A comment that decides nothing."""
    message: str | None = None
    """The commit message, once it has been edited."""
    comments: dict[Place, str] = field(default_factory=dict)
    code: dict[Place, str] = field(default_factory=dict)

    def comment_on(self, place: Place, code: str, text: str) -> None:
        """An empty comment takes the earlier one back."""
        self.code[place] = code.strip()[:_LONGEST_QUOTE]
        if text:
            self.comments[place] = text
        else:
            self.comments.pop(place, None)

    def with_comments(self, words: str) -> str:
        """The words, then each comment on the diff under its file, line and code."""
        paragraphs = [words] if words else []
        for place, text in sorted(self.comments.items()):
            quote = f"> {self.code[place]}\n" if self.code[place] else ""
            paragraphs.append(f"{place}\n{quote}{text}")
        return "\n\n".join(paragraphs)


_DRAFTS: WeakKeyDictionary[Feed, dict[tuple[str, str | None], Draft]] = WeakKeyDictionary()


def draft_for(feed: Feed, gate: GateOpened) -> Draft:
    """It outlives the screen, so a look at the logs in between loses nothing."""
    return _DRAFTS.setdefault(feed, {}).setdefault((gate.key, gate.tree), Draft())
