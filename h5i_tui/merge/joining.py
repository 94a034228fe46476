"""Keeping what both sides added at one place."""

import re
from collections.abc import Iterator
from itertools import takewhile
from operator import eq

from h5i_tui.merge.diff import edits
from h5i_tui.merge.members import Member, members
from h5i_tui.merge.ordering import any_clash, one_after_another
from h5i_tui.merge.prose import join_prose
from h5i_tui.merge.source import TOKEN, Conflict, Settled, Span

MOST_SLIDES = 8
# Each member is read once for every member of the other side.
MOST_BYTES_COMPARED = 4_000_000
_PLACEHOLDERS = (b"", b"pass", b"...")
# Two items of a list are two things, however alike they begin.
_NEW_ITEM = re.compile(rb"^[ \t},]*(?:\[\[|-\s|\{)", re.MULTILINE)
_TEST_MODULE = re.compile(rb"\s*#\[cfg\(test\)\]\nmod \w+ \{\n")


def join(conflict: Conflict) -> Settled | None:
    if conflict.base.text.strip() not in _PLACEHOLDERS:
        return None
    for less, more in conflict.sides:
        if less.text and all(edit.inserts for edit in edits(less.lines, more.lines)):
            return Settled(more.text, ("one addition holds the other",))
    beside = _join_beside(conflict.ours, conflict.theirs)
    if beside is None or _first_names(conflict.ours) & _first_names(conflict.theirs):
        return _join_inside(conflict.ours, conflict.theirs) or beside
    return beside


def _first_names(span: Span) -> set[bytes]:
    return {*member.defines for member in members(span)[:1]}


def _join_beside(ours: Span, theirs: Span) -> Settled | None:
    for lead, mine, yours in _alignments(ours, theirs):
        if (joined := _union(mine, yours)) and (text := _with_commas(joined)).startswith(lead):
            return Settled(text[len(lead) :] + lead, _reasons(joined))
    return None


def _reasons(joined: list[Member]) -> tuple[str]:
    kinds = [member.kind for member in joined]
    is_prose = kinds[-1] == "paragraphs" and "sections" in kinds
    return (f"{'sections' if is_prose else kinds[-1]} joined",)


def _join_inside(ours: Span, theirs: Span) -> Settled | None:
    """Both sides added the same container, such as a table, and each put its own members in."""
    head = _common(ours.lines, theirs.lines)
    tail = _common(ours.lines[len(head) :][::-1], theirs.lines[len(head) :][::-1])
    while head and (head[-1].isspace() or head[-1].lstrip().startswith(b"#[")):
        head.pop()  # It belongs to the member below.
    end = next((at + 1 for at, line in enumerate(tail) if not line.isspace()), 0)
    is_closed = end and tail[end - 1].lstrip().startswith((b")", b"}"))
    opening, closing = b"".join(head), b"".join(tail[:end][::-1]) if is_closed else b""
    mine, yours = (s.part(len(opening), len(s.text) - len(closing)) for s in (ours, theirs))
    joined = _union(mine, yours) if opening or closing else None
    kinds = {member.kind for member in joined or ()}
    is_data = ours.source.language.family == "data"
    is_table = is_data and kinds == {"keys"} and not _NEW_ITEM.search(opening)
    if joined and (is_table or kinds == {"imports"} or _TEST_MODULE.match(opening)):
        return Settled(opening + _with_commas(joined) + closing, _reasons(joined))
    return None


def _common(one: list[bytes], other: list[bytes]) -> list[bytes]:
    """The lines that both begin with."""
    return [line for line, _ in takewhile(lambda pair: eq(*pair), zip(one, other, strict=False))]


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
    compared = len(mine) * len(theirs.text) + len(yours) * len(ours.text)
    if not (mine and yours) or compared > MOST_BYTES_COMPARED:
        return None
    if ours.source.language.family == "prose":
        return join_prose(mine, yours, ours, theirs)
    if any_clash(mine, yours):
        return None
    mine, yours = _without_held(mine, yours), _without_held(yours, mine)
    return sorted(one_after_another(mine, yours, ours, theirs), key=lambda member: -member.depth)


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
