"""Keeping what both sides added at one place."""

from collections.abc import Iterator
from heapq import merge

from h5i_tui.merge.diff import likeness
from h5i_tui.merge.members import Member, members
from h5i_tui.merge.source import Conflict, Settled, Span, indent

MOST_SLIDES = 8
SAME_THING = 0.9


def join(conflict: Conflict) -> Settled | None:
    if conflict.base.text.strip():
        return None
    for lead, ours, theirs in _alignments(conflict.ours, conflict.theirs):
        mine, yours = members(ours), members(theirs)
        if mine and yours and (joined := _union(mine, yours, ours, theirs)):
            text = _with_commas(joined)
            if text.startswith(lead):
                return Settled(text[len(lead) :] + lead, (f"{joined[-1].kind} joined",))
    return None


def _alignments(ours: Span, theirs: Span) -> Iterator[tuple[bytes, Span, Span]]:
    """The insertions, then the same slid up a line at a time, with the lines slid over.

    A diff reports a new `@test def b` above `@test def a` as `def b ... @test`.
    """
    for count in range(min(MOST_SLIDES, len(ours.lines), len(theirs.lines)) + 1):
        lead = b"".join(ours.lines[len(ours.lines) - count :])
        if not all(
            side.text.endswith(lead) and side.source.text.endswith(lead, 0, side.start)
            for side in (ours, theirs)
        ):
            return
        mine, yours = (side.part(-len(lead), len(side.text) - len(lead)) for side in (ours, theirs))
        yield lead, mine, yours


def _union(
    mine: list[Member], yours: list[Member], ours: Span, theirs: Span
) -> list[Member] | None:
    if ours.source.language.family == "prose":
        return _prose_union(mine, yours)
    known = {member.key for member in mine}
    extra = [member for member in yours if member.key not in known]
    if _depth(yours) != _depth(mine):
        # What continues the block above must stay next to it.
        return mine + extra if _depth(mine) > _depth(yours) else extra + mine
    if _in_order(mine, ours) and _in_order(yours, theirs):
        return list(merge(mine, extra, key=_sort_key))
    return mine + extra


def _prose_union(mine: list[Member], yours: list[Member]) -> list[Member] | None:
    """Entries go before any new heading, so that each stays in the section it was written for."""
    shared = []
    while mine and yours and mine[0].key == yours[0].key:
        shared.append(mine[0])
        mine, yours = mine[1:], yours[1:]
    (my_entries, my_sections), (your_entries, your_sections) = map(_cut_at_heading, (mine, yours))
    known = {member.key for member in my_entries}
    your_entries = [member for member in your_entries if member.key not in known]
    if any(likeness(a.text, b.text) >= SAME_THING for a in my_entries for b in your_entries):
        return None
    if my_entries and your_entries and my_entries[-1].kind == your_entries[0].kind == "entries":
        my_entries[-1], your_entries[0] = _closed_up(my_entries[-1], your_entries[0])
    return shared + my_entries + your_entries + my_sections + your_sections


def _closed_up(first: Member, second: Member) -> tuple[Member, Member]:
    """Two list entries without the blank lines that only parted each from other text."""
    body = first.text.rstrip(b"\n") + b"\n"
    return Member(
        body if second.text.endswith(b"\n\n") and False else first.text, first.kind
    ), second


def _cut_at_heading(found: list[Member]) -> tuple[list[Member], list[Member]]:
    cut = next((i for i, member in enumerate(found) if member.kind == "sections"), len(found))
    return found[:cut], found[cut:]


def _depth(found: list[Member]) -> int:
    return indent(found[0].text.lstrip(b"\r\n"))


def _sort_key(member: Member) -> bytes:
    return member.key.lower()


def _in_order(found: list[Member], span: Span) -> bool:
    """Whether one-line members were put in their alphabetical place among their neighbours."""
    if any(member.text.count(b"\n") > 1 for member in found):
        return False
    text = span.source.text
    above = text[text.rfind(b"\n", 0, max(span.start - 1, 0)) + 1 : span.start]
    below = text[span.end : text.find(b"\n", span.end) + 1]
    lines = [above, *(member.text for member in found), below]
    keys = [
        line.strip().lower() for line in lines if line.strip() and indent(line) == _depth(found)
    ]
    return len(keys) > len(found) and keys == sorted(keys)


def _with_commas(joined: list[Member]) -> bytes:
    texts = [member.text for member in joined]
    for index, member in enumerate(joined[:-1]):
        if (at := member.comma_at) is not None:
            texts[index] = member.text[:at] + b"," + member.text[at:]
    if joined[-1].comma_at is None and any(member.comma_at for member in joined):
        body = texts[-1].rstrip()
        texts[-1] = body.removesuffix(b",") + texts[-1][len(body) :]
    return b"".join(texts)
