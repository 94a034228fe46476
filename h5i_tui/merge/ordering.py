"""Whether members that both sides added can stand together, and in which order."""

import re
from dataclasses import replace
from heapq import merge
from itertools import product

from h5i_tui.merge.diff import likeness
from h5i_tui.merge.members import ENTRY, HEADING, Member
from h5i_tui.merge.source import Span, indent
from h5i_tui.merge.syntax import STATEMENTS

# Additions this alike are two drafts of one thing.
DRAFTS = 0.95
PARAGRAPH_DRAFTS = 0.5
# A link's label, and the number of an enum member.
_CLAIM = re.compile(rb"\n*(?:(\[[^]]+\]): |[ \t]+[A-Z]\w* = (\d+),?\n)")
_ORDERED_KINDS = (
    {"fields", "assignments"},  # A field with no default cannot follow one that has one.
    {"labels", "cases"},  # A bare label runs into the next case.
    {"assertions", "assignments"},
)


def any_clash(mine: list[Member], yours: list[Member]) -> bool:
    return any(_clash(one, other) for one, other in product(mine, yours))


def _clash(one: Member, other: Member) -> bool:
    """Whether keeping both is a decision: their order matters, or they do one job."""
    kinds = (one.kind, other.kind)
    if STATEMENTS in kinds or set(kinds) in _ORDERED_KINDS:
        return one.depth == other.depth
    if one.key == other.key:
        return False
    if "assignments" in kinds and (_uses(one, other) or _uses(other, one)):
        return True
    if (claim := _claim(one)) and claim == _claim(other):
        return True
    if one.defines and other.defines:
        return False
    return likeness(one.text, other.text) >= (PARAGRAPH_DRAFTS if "paragraphs" in kinds else DRAFTS)


def _claim(member: Member) -> tuple[bytes, ...] | None:
    """What the member takes for itself, although the grammar sees no name in it."""
    match = _CLAIM.match(member.text)
    return match.groups() if match else None


def _uses(user: Member, definer: Member) -> bool:
    return any(len(name) > 1 and name in user.text for name in definer.defines)


def one_after_another(
    mine: list[Member], yours: list[Member], ours: Span, theirs: Span
) -> list[Member]:
    """Each member once: in alphabetical order if both sides kept to it, otherwise ours first."""
    known = {(member.key, member.depth) for member in mine}
    extra = [member for member in yours if (member.key, member.depth) not in known]
    if not (mine and extra):
        return mine + extra
    if {member.kind for member in extra} == {"imports"} and mine[-1].kind != "imports":
        at = next(at for at, member in enumerate(mine) if member.kind != "imports")
        return mine[:at] + extra + mine[at:]
    if _alphabetical(mine, ours) and _alphabetical(yours, theirs):
        return list(merge(mine, extra, key=lambda member: member.key.lower()))
    if mine[-1].kind == extra[0].kind in ("imports", "entries") and _is_tight(ours):
        return _without_gap(mine, extra)
    return mine + extra


def _without_gap(first: list[Member], second: list[Member]) -> list[Member]:
    """One list, with the blank lines that were between the two after it."""
    last = first[-1].text.rstrip(b"\n") + b"\n"
    joined = [*first[:-1], replace(first[-1], text=last), *second]
    joined[len(first)] = replace(second[0], text=second[0].text.lstrip(b"\n"))
    if not joined[-1].text.endswith(b"\n\n"):
        joined[-1] = replace(joined[-1], text=joined[-1].text + first[-1].text[len(last) :])
    return joined


def _is_tight(span: Span) -> bool:
    """Whether no blank line parts the span from an entry or an import above it."""
    before = span.source.text[: span.stripped().start].rstrip(b" \t")
    above = before.rstrip().rpartition(b"\n")[2]
    is_listed = indent(above) or ENTRY.match(above) or above.startswith((b"from ", b"import "))
    return not (is_listed and before.endswith(b"\n\n")) or bool(HEADING.match(span.text.lstrip()))


def _alphabetical(found: list[Member], span: Span) -> bool:
    """Whether one-line members stand in sorted order with the lines above and below them."""
    if any(member.text.count(b"\n") > 1 or member.kind == "assertions" for member in found):
        return False
    text, margin = span.source.text, indent(found[0].text)
    above = text[text.rfind(b"\n", 0, max(span.start - 1, 0)) + 1 : span.start]
    below = text[span.end : text.find(b"\n", span.end) + 1]
    lines = [above, *(member.text for member in found), below]
    keys = [line.strip().lower() for line in lines if line.strip() and indent(line) == margin]
    return len(keys) > len(found) and keys == sorted(keys)
