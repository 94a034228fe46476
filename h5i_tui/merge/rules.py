"""Settling one conflict: the first rule that is sure of it wins."""

from h5i_tui.merge.diff import groups, line_by_line, pieces
from h5i_tui.merge.joining import join
from h5i_tui.merge.layout import prefer_the_edit
from h5i_tui.merge.source import Conflict, Settled
from h5i_tui.merge.tokens import merge_tokens
from h5i_tui.merge.versions import higher_version


def uncontested(conflict: Conflict) -> Settled | None:
    if conflict.theirs.text in (conflict.base.text, conflict.ours.text):
        return Settled(conflict.ours.text)
    return Settled(conflict.theirs.text) if conflict.ours.text == conflict.base.text else None


def settle(conflict: Conflict) -> Settled | None:
    return uncontested(conflict) or _by_lines(conflict) or _as_one(conflict)


def _as_one(conflict: Conflict) -> Settled | None:
    return (
        uncontested(conflict)
        or prefer_the_edit(conflict)
        or higher_version(conflict)
        or join(conflict)
        or merge_tokens(conflict)
    )


def _by_lines(conflict: Conflict) -> Settled | None:
    base = conflict.base.lines
    mine, yours = (line_by_line(base, side.lines) for side in (conflict.ours, conflict.theirs))
    found = groups(mine, yours, touching=False)
    parts = list(pieces(conflict, found))
    if len(parts) < 2:
        return None
    settled = []
    for part in parts:
        if (one := _as_one(part)) is None:
            return None
        settled.append(one)
    reasons = tuple(reason for one in settled for reason in one.reasons)
    return Settled(b"".join(one.text for one in settled), reasons or ("neighbouring edits merged",))
