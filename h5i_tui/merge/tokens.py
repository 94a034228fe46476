"""Merging edits to different words of the same lines."""

from h5i_tui.merge.diff import Group, edits, groups
from h5i_tui.merge.members import siblings
from h5i_tui.merge.source import TOKEN, Conflict, Settled, Span
from h5i_tui.merge.syntax import member_kind

MOST_BYTES = 20_000


class Tokens:
    """A span as tokens, each with the white space before it. An empty last token holds the rest."""

    def __init__(self, span: Span) -> None:
        self.span = span
        self.bounds = [match.span() for match in TOKEN.finditer(span.text)]
        self.bounds.append((len(span.text), len(span.text)))

    def gap(self, index: int) -> bytes:
        return self.span.text[self.bounds[index - 1][1] if index else 0 : self.bounds[index][0]]

    def text(self, indexes: range) -> bytes:
        return b"".join(self.gap(i) + self.span.tokens[i] for i in indexes)

    def words(self, indexes: range) -> list[bytes]:
        return self.span.tokens[indexes.start : indexes.stop]

    def within(self, indexes: range) -> Span:
        start = self.bounds[indexes.start][0]
        return self.span.part(start, self.bounds[indexes[-1]][1] if indexes else start)


def merge_tokens(conflict: Conflict) -> Settled | None:
    spans = (conflict.base, conflict.ours, conflict.theirs)
    if not all(0 < len(span.text.strip()) <= MOST_BYTES for span in spans):
        return None
    base, ours, theirs = map(Tokens, spans)
    mine, yours = (edits(conflict.base.tokens, side.tokens) for side in spans[1:])
    found = groups(mine, yours, touching=True)
    merged, reasons = [], ["separate words merged"]
    at = (0, 0, 0)
    ends = [range(len(t.bounds), len(t.bounds)) for t in (base, ours, theirs)]
    for group in [*found, Group(*ends)]:
        for step in range(group.base.start - at[0]):
            gaps = [t.gap(i + step) for t, i in zip((base, ours, theirs), at, strict=True)]
            if len(set(gaps)) == 3 and conflict.language.indented and b"\n" in b"".join(gaps):
                return None
            merged.append(gaps[2] if gaps[1] == gaps[0] else gaps[1])
            merged += base.words(range(at[0] + step, at[0] + step + 1))
        if not group.contested or ours.words(group.ours) == theirs.words(group.theirs):
            merged.append(ours.text(group.ours) if group.edits[0] else theirs.text(group.theirs))
        elif settled := _contested(group, base, ours, theirs):
            merged.append(settled.text)
            reasons = list(settled.reasons) or reasons
        else:
            return None
        at = (group.base.stop, group.ours.stop, group.theirs.stop)
    return Settled(b"".join(merged), tuple(reasons))


def _contested(group: Group, base: Tokens, ours: Tokens, theirs: Tokens) -> Settled | None:
    mine, yours = ours.words(group.ours), theirs.words(group.theirs)
    if not group.base:
        kinds = {_list_kind(ours.within(group.ours)), _list_kind(theirs.within(group.theirs))}
        shared = (set(mine) & set(yours)) - {b",", b'"', b"'", b"=", b":"}
        if len(kinds) == 1 and (kind := kinds.pop()) and not shared:
            if mine[0] == yours[0] == b",":
                return Settled(
                    ours.text(group.ours) + theirs.text(group.theirs), (f"{kind} joined",)
                )
            if mine[-1] == yours[-1] == b",":
                gap = ours.gap(group.ours.stop)
                second = gap + theirs.within(group.theirs).text
                return Settled(ours.text(group.ours) + second, (f"{kind} joined",))
        return None
    old = base.words(group.base)
    for side, indexes, other, others in (
        (ours, group.ours, theirs, group.theirs),
        (theirs, group.theirs, ours, group.ours),
    ):
        words = side.words(indexes)
        if words[: len(old) + 1] == [*old, b","] and others and b"," not in other.words(others):
            return Settled(other.text(others) + side.text(indexes[len(old) :]))
    return None


def _list_kind(span: Span) -> str | None:
    kinds = {member_kind(node) for node in siblings(span) if node.type != ","}
    return kinds.pop() if len(kinds) == 1 else None
