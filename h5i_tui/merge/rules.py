"""Settling one conflict: the first rule that is sure of it wins."""

from h5i_tui.merge.diff import groups, line_by_line, pieces
from h5i_tui.merge.doubts import doubts
from h5i_tui.merge.joining import join
from h5i_tui.merge.layout import prefer_the_edit
from h5i_tui.merge.source import Conflict, Declined, Settled
from h5i_tui.merge.tokens import merge_tokens

NEIGHBOURS = "neighbouring edits merged"


def uncontested(conflict: Conflict) -> Settled | None:
    if conflict.theirs.text in (conflict.base.text, conflict.ours.text):
        return Settled(conflict.ours.text)
    return Settled(conflict.theirs.text) if conflict.ours.text == conflict.base.text else None


def settle(conflict: Conflict) -> Settled:
    """Settle the conflict line by line if it comes apart, else whole. Raises Declined."""
    if settled := uncontested(conflict):
        return settled
    mine, yours = (line_by_line(conflict.base.lines, side.lines) for side, _ in conflict.sides)
    parts = list(pieces(conflict, groups(mine, yours, touching=False)))
    reason = next(doubts(conflict, parts), None) if len(parts) > 1 else None
    if reason:
        settled = prefer_the_edit(conflict)
    else:
        settled = (_each(parts) if len(parts) > 1 else None) or _whole(conflict)
    if settled is None:
        line = conflict.ours.source.text.count(b"\n", 0, conflict.ours.start) + 1
        raise Declined(f"{reason or 'both sides changed the same place'} (line {line})")
    return settled


def _whole(conflict: Conflict) -> Settled | None:
    return (
        uncontested(conflict)
        or prefer_the_edit(conflict)
        or join(conflict)
        or merge_tokens(conflict)
    )


def _each(parts: list[Conflict]) -> Settled | None:
    settled = []
    for part in parts:
        if (one := _whole(part)) is None:
            return None
        settled.append(one)
    joined = Settled.in_a_row(settled)
    return Settled(joined.text, joined.reasons or (NEIGHBOURS,))
