"""Comparing sequences of lines or tokens, and grouping two sides' edits where they meet."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise

from pygit2 import Patch
from pygit2.enums import DiffOption

from h5i_tui.merge.source import TOKEN, Conflict, Span

ALIKE = 0.5
MOST_PAIRINGS = 2500


@dataclass(frozen=True)
class Edit:
    """Items `start:end` of the base became items `new_start:new_end` of a side."""

    start: int
    end: int
    new_start: int
    new_end: int

    @property
    def inserts(self) -> bool:
        return self.start == self.end

    @property
    def removes(self) -> bool:
        return self.new_start == self.new_end

    @property
    def size(self) -> int:
        return self.end - self.start + self.new_end - self.new_start


@dataclass
class Group:
    """Edits that meet, with the range that they cover in each version."""

    base: range
    ours: range = range(0)
    theirs: range = range(0)
    edits: tuple[list[Edit], list[Edit]] = field(default_factory=lambda: ([], []))

    @property
    def contested(self) -> bool:
        return all(self.edits)


def edits(old: Sequence[bytes], new: Sequence[bytes]) -> list[Edit]:
    """Git's own diff, which bounds its effort on unlike inputs, over any kind of item."""
    numbers: dict[bytes, bytes] = {}
    before, after = (
        b"".join([numbers.setdefault(item, b"%d\n" % len(numbers)) for item in items])
        for items in (old, new)
    )
    patch = Patch.create_from(before, after, context_lines=0, flag=DiffOption.FORCE_TEXT)
    found = []
    for hunk in patch.hunks:
        # A hunk counts from one, except that an empty range names the item before it.
        start, new_start = (
            hunk.old_start - bool(hunk.old_lines),
            hunk.new_start - bool(hunk.new_lines),
        )
        found.append(Edit(start, start + hunk.old_lines, new_start, new_start + hunk.new_lines))
    return found


def likeness(one: bytes, other: bytes) -> float:
    """The share of their tokens that two texts have in common."""
    return _overlap(set(TOKEN.findall(one)), set(TOKEN.findall(other)))


def _overlap(one: set[bytes], other: set[bytes]) -> float:
    return 2 * len(one & other) / (len(one) + len(other)) if one or other else 1.0


def line_by_line(old: Sequence[bytes], new: Sequence[bytes]) -> list[Edit]:
    """`edits`, with each rewritten block cut wherever a new line is a changed old one."""
    found = []
    for edit in edits(old, new):
        start, new_start = edit.start, edit.new_start
        for row, column in _pairs(old[start : edit.end], new[new_start : edit.new_end]):
            line, new_line = edit.start + row, edit.new_start + column
            found += [
                Edit(start, line, new_start, new_line),
                Edit(line, line + 1, new_line, new_line + 1),
            ]
            start, new_start = line + 1, new_line + 1
        found.append(Edit(start, edit.end, new_start, edit.new_end))
    return [edit for edit in found if edit.size]


def _pairs(old: Sequence[bytes], new: Sequence[bytes]) -> tuple[tuple[int, int], ...]:
    """The in-order pairing of alike lines that has the most in common."""
    if len(old) * len(new) > MOST_PAIRINGS:
        return ()
    new_tokens = [set(TOKEN.findall(line)) for line in new]
    best: list[tuple[float, tuple[tuple[int, int], ...]]] = [(0, ())] * (len(new) + 1)
    for row, line in enumerate(old):
        tokens, above, best = set(TOKEN.findall(line)), best, [(0, ())]
        for column, other in enumerate(new_tokens):
            options = [best[column], above[column + 1]]
            if (share := _overlap(tokens, other)) >= ALIKE:
                score, pairs = above[column]
                options.append((score + share, (*pairs, (row, column))))
            best.append(max(options, key=lambda option: option[0]))
    return best[-1][1]


def groups(ours: list[Edit], theirs: list[Edit], *, touching: bool) -> list[Group]:
    """Edits gathered where they overlap, insert at one point or, with `touching`, adjoin."""
    found: list[Group] = []
    tagged = [(edit, side) for side, edits in enumerate((ours, theirs)) for edit in edits]
    for edit, side in sorted(tagged, key=lambda pair: (pair[0].start, pair[0].end)):
        last = found[-1].base if found else range(-1, -1)
        meets = edit.start == last.stop and (touching or (edit.inserts and not last))
        if edit.start < last.stop or meets:
            found[-1].base = range(last.start, max(last.stop, edit.end))
        else:
            found.append(Group(range(edit.start, edit.end)))
        found[-1].edits[side].append(edit)
    shifts = [0, 0]
    for group in found:
        ranges = []
        for side, side_edits in enumerate(group.edits):
            start = group.base.start + shifts[side]
            shifts[side] += sum(e.new_end - e.new_start - e.end + e.start for e in side_edits)
            ranges.append(range(start, group.base.stop + shifts[side]))
        group.ours, group.theirs = ranges
    return found


def pieces(whole: Conflict, line_groups: list[Group]) -> Iterator[Conflict]:
    """All of `whole` in order: each group of line edits, and the untouched lines between."""
    spans: tuple[Span, ...] = (whole.base, whole.ours, whole.theirs)
    offsets = [[0, *accumulate(map(len, span.lines))] for span in spans]
    cuts = [(0, 0, 0)]
    for group in line_groups:
        cuts.append((group.base.start, group.ours.start, group.theirs.start))
        cuts.append((group.base.stop, group.ours.stop, group.theirs.stop))
    cuts.append((len(whole.base.lines), len(whole.ours.lines), len(whole.theirs.lines)))
    for first, last in pairwise(cuts):
        if first != last:
            yield Conflict(
                *(spans[i].part(offsets[i][first[i]], offsets[i][last[i]]) for i in range(3))
            )
