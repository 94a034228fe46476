"""Joining the sections that both sides added at one place in a document or a changelog."""

import math
import re
from itertools import product
from typing import NamedTuple

from h5i_tui.merge.diff import likeness
from h5i_tui.merge.members import Member, heading_level, members
from h5i_tui.merge.ordering import DRAFTS, any_clash, one_after_another
from h5i_tui.merge.source import Span
from h5i_tui.merge.versions import rank

_RELEASE = re.compile(rb"(?i)\d+\.\d+(?:\.\d+)?(?:-?(?:alpha|beta|rc|a|b)\.?\d+)?|unreleased")
_LONGEST_TITLE = 40
_NEARBY = 5_000

type Release = tuple[float, ...]


class _Section(NamedTuple):
    heading: Member
    body: list[Member]
    """What stands under the heading, with any lower headings."""


def join_prose(
    mine: list[Member], yours: list[Member], ours: Span, theirs: Span
) -> list[Member] | None:
    """Entries go before any new heading, so that each stays in the section it was written for."""
    (my_entries, my_sections), (your_entries, your_sections) = map(_outline, (mine, yours))
    if any_clash(my_entries, your_entries):
        return None
    if my_entries and your_entries and not _can_follow(my_entries[-1], your_entries):
        return None
    sections = _join_sections(my_sections, your_sections, ours, theirs)
    if sections is None:
        return None
    entries = one_after_another(my_entries, your_entries, ours, theirs)
    return entries + [*(heading, *body) for heading, body in sections]


def _outline(found: list[Member]) -> tuple[list[Member], list[_Section]]:
    """What comes before the first heading, and the sections."""
    entries: list[Member] = []
    sections: list[_Section] = []
    for member in found:
        if member.kind == "sections" and (
            not sections or heading_level(member) <= heading_level(sections[-1].heading)
        ):
            sections.append(_Section(member, []))
        else:
            (sections[-1].body if sections else entries).append(member)
    return entries, sections


def _can_follow(last: Member, others: list[Member]) -> bool:
    """A paragraph would run into its neighbour without a blank line between them."""
    first = others[0]
    return (
        "paragraphs" not in (last.kind, first.kind)
        or last.key == first.key
        or last.text.endswith(b"\n\n")
        or first.text.startswith(b"\n")
    )


def _join_sections(
    mine: list[_Section], yours: list[_Section], ours: Span, theirs: Span
) -> list[_Section] | None:
    """A heading that both sides add is kept once, with what each put under it."""
    joined, extra = [], {section.heading.key: section for section in yours}
    if len(extra) < len(yours):
        return None if mine else yours
    for section in mine:
        if twin := extra.pop(section.heading.key, None):
            if (body := join_prose(section.body, twin.body, ours, theirs)) is None:
                return None
            section = section._replace(body=body)
        joined.append(section)
    rest = list(extra.values())
    if any(likeness(_text(one), _text(other)) >= DRAFTS for one, other in product(mine, rest)):
        return None
    if any(map(_release, joined)) and any(map(_release, rest)):
        return _newest_first(joined, rest, ours)
    if joined and rest and heading_level(rest[0].heading) > heading_level(joined[0].heading):
        return rest + joined  # Their subsection belongs to the section above.
    return joined + rest


def _newest_first(mine: list[_Section], yours: list[_Section], ours: Span) -> list[_Section] | None:
    """One side's releases above the other's, if they are all later and earlier ones follow."""
    below = members(ours.part(len(ours.text), len(ours.text) + _NEARBY))
    earlier = [_release(_Section(one, [])) for one in below if one.kind == "sections"]
    for first, second in ((mine, yours), (yours, mine)):
        releases = [*map(_release, first + second), next(filter(None, earlier), ())]
        if all(releases) and releases == sorted(set(releases), reverse=True):
            return first + second
    return None


def _text(section: _Section) -> bytes:
    return b"".join(member.text for member in (section.heading, *section.body))


def _release(section: _Section) -> Release:
    """The rank of the version that the heading names. Empty if it names none."""
    match = _RELEASE.search(section.heading.key[:_LONGEST_TITLE])
    return (rank(match[0]) or (math.inf,)) if match else ()
