"""Merging edits to different words of the same lines."""

from dataclasses import dataclass
from itertools import pairwise

from h5i_tui.merge.diff import Group, edits, groups
from h5i_tui.merge.members import outermost
from h5i_tui.merge.source import TOKEN, Conflict, Settled, Span
from h5i_tui.merge.syntax import STATEMENTS, member_kind
from h5i_tui.merge.versions import higher_version

WORDS = "separate words merged"
MOST_BYTES = 20_000
MOST_CHANGED = 30
# Edits with fewer tokens than this between them are taken to be about one thing.
APART = {"code": 3, "data": 3, "list": 3, "unknown": 3, "prose": 8}


class Tokens:
    """A span as tokens, each with the white space before it. An empty last token holds the rest."""

    def __init__(self, span: Span) -> None:
        self.span = span
        self.bounds = [match.span() for match in TOKEN.finditer(span.text)]
        self.bounds.append((len(span.text), len(span.text)))

    def gap(self, index: int) -> bytes:
        return self.span.text[self.bounds[index - 1][1] if index else 0 : self.bounds[index][0]]


@dataclass(frozen=True)
class Run:
    """Some tokens in a row."""

    tokens: Tokens
    indexes: range

    @property
    def words(self) -> list[bytes]:
        return self.tokens.span.tokens[self.indexes.start : self.indexes.stop]

    @property
    def text(self) -> bytes:
        gaps = map(self.tokens.gap, self.indexes)
        return b"".join(gap + word for gap, word in zip(gaps, self.words, strict=True))

    @property
    def spaced(self) -> bytes:
        """The text as it should follow a comma."""
        return self.text if self.text[:1].isspace() else b" " + self.text

    @property
    def span(self) -> Span:
        start = self.tokens.bounds[self.indexes.start][0]
        return self.tokens.span.part(start, start + len(self.text.lstrip()))


def merge_tokens(conflict: Conflict) -> Settled | None:
    spans = (conflict.base, conflict.ours, conflict.theirs)
    if not all(0 < len(span.text.strip()) <= MOST_BYTES for span in spans):
        return None
    found = groups(*(edits(conflict.base.tokens, side.tokens) for side in spans[1:]), touching=True)
    versions = [Tokens(span) for span in spans]
    if _entangled(found, versions):
        return None
    settled, starts = [], [0, 0, 0]
    for group in found:
        kept = _unchanged(versions, starts, group.base.start - starts[0])
        changed = _changed(group, versions)
        if kept is None or changed is None:
            return None
        settled += [Settled(kept), changed]
        starts = [group.base.stop, group.ours.stop, group.theirs.stop]
    if (rest := _unchanged(versions, starts, len(versions[0].bounds) - starts[0])) is None:
        return None
    merged = Settled.in_a_row([*settled, Settled(rest)])
    return Settled(merged.text, merged.reasons or (WORDS,))


def _runs(group: Group, versions: list[Tokens]) -> list[Run]:
    return list(map(Run, versions, (group.base, group.ours, group.theirs), strict=True))


def _entangled(found: list[Group], versions: list[Tokens]) -> bool:
    """Whether a side rewrote the lines, or the two changed one phrase or expression."""
    base = versions[0].span
    changes = [group for group in found if not _adds_items(group, versions)]
    lone = [group for group in changes if not group.contested]
    for side in (0, 1):
        if sum(edit.size for group in changes for edit in group.edits[side]) > MOST_CHANGED:
            return True
    for first, second in pairwise(lone):
        between = base.tokens[first.base.stop : second.base.start]
        close = len(between) < APART[base.source.language.family]
        # Arguments that suited one function may not suit another.
        other_callee = (
            between[:1] == [b"("] and b")" not in between and _alters_arity(second, versions)
        )
        if (close or other_callee) and bool(first.edits[0]) != bool(second.edits[0]):
            return True
    return False


def _alters_arity(group: Group, versions: list[Tokens]) -> bool:
    return len({run.words.count(b",") for run in _runs(group, versions)}) > 1


def _adds_items(group: Group, versions: list[Tokens]) -> bool:
    _, ours, theirs = _runs(group, versions)
    return not group.base and _item_kind(ours if group.edits[0] else theirs) is not None


def _unchanged(versions: list[Tokens], starts: list[int], count: int) -> bytes | None:
    """Tokens that both sides kept, with whichever side's spacing is new."""
    text = b""
    for step in range(count):
        base, ours, theirs = (
            t.gap(start + step) for t, start in zip(versions, starts, strict=True)
        )
        if len({base, ours, theirs}) == 3 and b"\n" in base + ours + theirs:
            return None
        index = starts[0] + step
        text += theirs if ours == base else ours
        text += b"".join(versions[0].span.tokens[index : index + 1])
    return text


def _changed(group: Group, versions: list[Tokens]) -> Settled | None:
    base, ours, theirs = _runs(group, versions)
    if not group.contested or ours.words == theirs.words:
        mine, other = (ours, theirs) if group.edits[0] else (theirs, ours)
        return _respaced(mine, base, other)
    if not base.words:
        return _join_items(ours, theirs)
    if len(base.words) == len(ours.words) == len(theirs.words) == 1:
        line = base.tokens.span.text[: base.span.start - base.tokens.span.start].rpartition(b"\n")[
            2
        ]
        version = higher_version(base.words[0], ours.words[0], theirs.words[0], line)
        if version and base.span.source.language.family != "prose":
            return Settled(ours.tokens.gap(ours.indexes.start) + version, ("higher version kept",))
    for side, other in ((ours, theirs), (theirs, ours)):
        # One side changed the last item of a list, and the other added items after it.
        appends = side.words[: len(base.words) + 1] == [*base.words, b","]
        if appends and other.words and b"," not in other.words:
            return Settled(other.text + Run(side.tokens, side.indexes[len(base.words) :]).text)
    return None


def _respaced(edit: Run, base: Run, other: Run) -> Settled | None:
    """One side's tokens, after the other side's spacing if only that side changed it."""
    old, mine, yours = (run.tokens.gap(run.indexes.start) for run in (base, edit, other))
    if other.words == base.words and other.text.lstrip() != base.text.lstrip():
        return None  # The spacing that would be lost may be part of a string.
    if yours in (old, mine):
        return Settled(edit.text)
    if mine == old and edit.words and base.words:
        return Settled(yours + edit.text.lstrip())
    return None


def _join_items(ours: Run, theirs: Run) -> Settled | None:
    """Items that both sides put at one place in a list."""
    if _adds_alternatives(ours) and _adds_alternatives(theirs):
        is_distinct = set(ours.words) & set(theirs.words) <= {b"|", b"'", b'"'}
        return Settled(ours.text + theirs.text, ("alternatives joined",)) if is_distinct else None
    kind = _item_kind(ours)
    mine, yours = (set(b"".join(run.words).split(b",")) - {b""} for run in (ours, theirs))
    if kind is None or kind != _item_kind(theirs):
        return None
    if mine & yours:
        if not (mine <= yours or yours <= mine):
            return None
        text = max(ours.text, theirs.text, key=len)
    elif ours.words[0] == theirs.words[0] == b",":
        text = ours.text + theirs.text
    elif ours.words[-1] == theirs.words[-1] == b",":
        text = ours.text + theirs.spaced
    elif _fills_brackets(ours):
        text = ours.text + b"," + theirs.spaced
    else:
        return None
    return Settled(text, (f"{kind} joined",))


def _adds_alternatives(run: Run) -> bool:
    """Whether the run is `| B` in a union type."""
    parent = next((parent for _, parent, _ in outermost(run.span)), None)
    return run.words[0] == b"|" and parent is not None and parent.type == "union_type"


def _item_kind(run: Run) -> str | None:
    """What the run is made of, if that is whole items of a list with commas."""
    nodes = [(node, parent) for node, parent, _ in outermost(run.span)]
    kinds = {member_kind(node, parent) for node, parent in nodes if node.type != ","}
    listed = _fills_brackets(run) or any(node.type == "," for node, _ in nodes)
    return kinds.pop() if listed and len(kinds) == 1 and STATEMENTS not in kinds else None


def _fills_brackets(run: Run) -> bool:
    around = Run(run.tokens, range(run.indexes.start - 1, run.indexes.stop + 1)).words
    return (
        b"".join(around[:1] + around[-1:]) in (b"[]", b"{}") and len(around) == len(run.words) + 2
    )
