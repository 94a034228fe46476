"""Keeping what both sides added at one place."""

import re
from collections.abc import Iterator
from heapq import merge
from itertools import product

from h5i_tui.merge.diff import edits, likeness
from h5i_tui.merge.members import Member, members
from h5i_tui.merge.source import TOKEN, Conflict, Settled, Span, indent
from h5i_tui.merge.syntax import STATEMENTS

MOST_SLIDES = 8
MOST_PAIRS = 10_000
# Additions this alike are two drafts of one thing.
DRAFTS = 0.95
PARAGRAPH_DRAFTS = 0.5
_RELEASE = re.compile(rb"(?i)\d\.\d|unreleased")
# A link's label, a required package, and the number of an enum member.
_CLAIM = re.compile(rb'(\[[^]]+\]): |"([\w.-]+) ?[<>=~!]=|[A-Z]\w* (= \d+)$')


def join(conflict: Conflict) -> Settled | None:
    if conflict.base.text.strip():
        return None
    for less, more in conflict.sides:
        if less.text and all(edit.inserts for edit in edits(less.lines, more.lines)):
            return Settled(more.text, ("one addition holds the other",))
    for lead, ours, theirs in _alignments(conflict.ours, conflict.theirs):
        if joined := _union(ours, theirs):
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


def _union(ours: Span, theirs: Span) -> list[Member] | None:
    mine, yours = members(ours), members(theirs)
    if not 0 < len(mine) * len(yours) <= MOST_PAIRS:
        return None
    if any(_clash(one, other) for one, other in product(mine, yours)):
        return None
    if ours.source.language.family == "prose":
        return _prose_union(mine, yours, ours, theirs)
    mine, yours = _without_held(mine, yours), _without_held(yours, mine)
    return sorted(_in_order(mine, yours, ours, theirs), key=lambda member: -member.depth)


def _without_held(found: list[Member], others: list[Member]) -> list[Member]:
    """Leave out `from a import b` if the other side has `from a import b, c`."""
    wider = [(set(o.defines), set(TOKEN.findall(o.text))) for o in others if o.kind == "imports"]
    return [
        one
        for one in found
        if not any(
            set() < set(one.defines) < names and tokens.issuperset(TOKEN.findall(one.text))
            for names, tokens in wider
        )
    ]


def _clash(one: Member, other: Member) -> bool:
    """Whether keeping both is a decision: their order matters, or they do one job."""
    kinds = (one.kind, other.kind)
    if STATEMENTS in kinds:
        return one.depth == other.depth
    if one.key == other.key:
        return False
    if "assignments" in kinds and (_uses(one, other) or _uses(other, one)):
        return True
    if (claim := _claim(one)) and claim == _claim(other):
        return True
    return likeness(one.text, other.text) >= (PARAGRAPH_DRAFTS if "paragraphs" in kinds else DRAFTS)


def _claim(member: Member) -> tuple[bytes, ...] | None:
    """What the member takes for itself, although the grammar sees no name in it."""
    match = _CLAIM.match(member.key)
    return match.groups() if match else None


def _uses(user: Member, definer: Member) -> bool:
    return any(len(name) > 1 and name in user.text for name in definer.defines)


def _prose_union(
    mine: list[Member], yours: list[Member], ours: Span, theirs: Span
) -> list[Member] | None:
    """Entries go before any new heading, so that each stays in the section it was written for."""
    shared = []
    while mine and yours and mine[0].key == yours[0].key:
        shared.append(mine[0])
        mine, yours = mine[1:], yours[1:]
    (my_entries, my_sections), (your_entries, your_sections) = map(_cut_at_heading, (mine, yours))
    if my_sections and your_sections and my_sections[0].key == your_sections[0].key:
        sections = _prose_union(my_sections, your_sections, ours, theirs)
    elif all(side and _RELEASE.search(side[0].key[:40]) for side in (my_sections, your_sections)):
        return None  # Which release is the later, and whether they are one, is a decision.
    else:
        sections = my_sections + your_sections
    if my_entries and your_entries:
        if "paragraphs" in (my_entries[-1].kind, your_entries[0].kind):
            if not _parted(my_entries[-1], your_entries[0]):
                return None
        elif my_entries[-1].text.endswith(b"\n\n") and shared:
            my_entries[-1] = Member(my_entries[-1].text[:-1], "entries")
    entries = _in_order(my_entries, your_entries, ours, theirs)
    return None if sections is None else shared + entries + sections


def _parted(first: Member, second: Member) -> bool:
    return first.text.endswith(b"\n\n") or second.text.startswith(b"\n")


def _cut_at_heading(found: list[Member]) -> tuple[list[Member], list[Member]]:
    cut = next((i for i, member in enumerate(found) if member.kind == "sections"), len(found))
    return found[:cut], found[cut:]


def _in_order(mine: list[Member], yours: list[Member], ours: Span, theirs: Span) -> list[Member]:
    """Each member once: in alphabetical order if both sides kept to it, otherwise ours first."""
    known = {(member.key, member.depth) for member in mine}
    extra = [member for member in yours if (member.key, member.depth) not in known]
    if mine and yours and _alphabetical(mine, ours) and _alphabetical(yours, theirs):
        return list(merge(mine, extra, key=lambda member: member.key.lower()))
    return mine + extra


def _alphabetical(found: list[Member], span: Span) -> bool:
    """Whether one-line members stand in sorted order with the lines above and below them."""
    if any(member.text.count(b"\n") > 1 for member in found):
        return False
    text, margin = span.source.text, indent(found[0].text)
    above = text[text.rfind(b"\n", 0, max(span.start - 1, 0)) + 1 : span.start]
    below = text[span.end : text.find(b"\n", span.end) + 1]
    lines = [above, *(member.text for member in found), below]
    keys = [line.strip().lower() for line in lines if line.strip() and indent(line) == margin]
    return len(keys) > len(found) and keys == sorted(keys)


def _with_commas(joined: list[Member]) -> bytes:
    """The members' text. If a list has no comma after its last item, the joined one has none."""
    texts = [member.text for member in joined]
    for index, member in enumerate(joined[:-1]):
        if (at := member.comma_at) is not None:
            texts[index] = member.text[:at] + b"," + member.text[at:]
    if joined[-1].comma_at is None and any(member.comma_at for member in joined):
        body = texts[-1].rstrip()
        texts[-1] = body.removesuffix(b",") + texts[-1][len(body) :]
    return b"".join(texts)
