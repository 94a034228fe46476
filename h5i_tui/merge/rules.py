"""Settling one conflict: the first rule that is sure of it wins."""

from contextlib import suppress

from h5i_tui.merge.diff import edits, groups, line_by_line, pieces
from h5i_tui.merge.doubts import doubts
from h5i_tui.merge.joining import join
from h5i_tui.merge.layout import indents_anew, prefer_the_edit
from h5i_tui.merge.source import Conflict, Declined, Settled
from h5i_tui.merge.tokens import merge_tokens

NEIGHBOURS = "neighbouring edits merged"
# So many new tokens, the same on both sides, come from one patch.
NO_COINCIDENCE = 3
_REVERSALS = {b"not", b"no", b"never", b"!"}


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
        settled = settled or _with_next_line(conflict)
    if settled is None:
        line = conflict.ours.source.text.count(b"\n", 0, conflict.ours.start) + 1
        raise Declined(f"{reason or 'both sides changed the same place'} (line {line})")
    return settled


def holds_their_change(conflict: Conflict) -> bool:
    """Whether our side has all that theirs changed, as when it took their patch and built on it."""
    with suppress(Declined):
        return settle(conflict).text == conflict.ours.text
    base, ours, theirs = conflict.base.tokens, conflict.ours.tokens, conflict.theirs.tokens
    shared, further = edits(base, theirs), edits(theirs, ours)
    extra = {*ours[edit.new_start : edit.new_end] for edit in further}
    return (
        sum(edit.new_end - edit.new_start for edit in shared) >= NO_COINCIDENCE
        and all(edit.inserts for edit in further)
        and bool(extra)
        and not (conflict.language.indented and indents_anew(conflict.theirs, conflict.ours))
        and not extra & _REVERSALS
        # Otherwise our additions put back something that they removed.
        and sum(e.size for e in edits(base, ours)) == sum(e.size for e in (*shared, *further))
    )


def _whole(conflict: Conflict) -> Settled | None:
    return (
        uncontested(conflict)
        or prefer_the_edit(conflict)
        or join(conflict)
        or merge_tokens(conflict)
    )


def _with_next_line(conflict: Conflict) -> Settled | None:
    """Insertions that end on the line below: a diff shows `}, {"b": 1}` as `}, {"b": 1` and `}`."""
    line = conflict.base.source.text[conflict.base.end :].partition(b"\n")[0] + b"\n"
    start = line.strip() + b","
    if conflict.base.text or not all(s.text.lstrip().startswith(start) for s, _ in conflict.sides):
        return None
    spans = (conflict.base, conflict.ours, conflict.theirs)
    settled = merge_tokens(Conflict(*(span.part(0, len(span.text + line)) for span in spans)))
    if settled is None or not settled.text.endswith(line):
        return None
    return Settled(settled.text.removesuffix(line), settled.reasons)


def _each(parts: list[Conflict]) -> Settled | None:
    settled = []
    for part in parts:
        if (one := _whole(part)) is None:
            return None
        settled.append(one)
    joined = Settled.in_a_row(settled)
    return Settled(joined.text, joined.reasons or (NEIGHBOURS,))
