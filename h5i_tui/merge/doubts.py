"""Signs that edits to neighbouring lines depend on each other, although they do not overlap."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from h5i_tui.merge.diff import ALIKE, edits, likeness
from h5i_tui.merge.layout import indents_anew, letters
from h5i_tui.merge.members import members, outermost
from h5i_tui.merge.source import WORD, Conflict, Span, indent
from h5i_tui.merge.syntax import STATEMENTS

MOST_CHANGED_LINES = 4
SMALL_EDIT = 16
# Shorter lines, such as `return x`, recur by chance.
TELLING_LINE = 16
SHARED_LINES = 2
SHARED_WORDS = 2
# A side that replaced this many of the file's lines, and this share of them, has reworked it.
REWORKED_LINES = 10
REWORKED_SHARE = 0.25
# Or this many, however long the file is.
REWORKED_ANYWAY = 40
# What is added of these has no bearing on the lines around it.
_UNRELATED = {"imports", "keys", "entries", "definitions"}
_ANNOTATION = re.compile(rb"\s*(#|//|@)")
_DIRECTIVE = re.compile(rb"\s*(#\[allow|(#|//) *(eslint-|@ts-|nolint|pylint:))")


def doubts(conflict: Conflict, parts: list[Conflict]) -> Iterator[str]:
    """Reasons not to settle the conflict part by part."""
    if any(map(_both_add, parts)) and any(map(_one_side_edits, parts)):
        yield "both sides added lines beside an edit"
    if min(_changed_tokens(conflict.base, side) for side, _ in conflict.sides) > SMALL_EDIT:
        yield "both sides reworked the same lines"
    for view, views in ((conflict, parts), (conflict.swapped, [part.swapped for part in parts])):
        if not all(_stands_by(part.swapped) for part in views):
            if sum(map(_changed_lines, views)) > MOST_CHANGED_LINES:
                yield "one side rewrote the lines beside an edit"
            if _moved_away(view.base, view.ours):
                yield "one side moved the lines beside an edit"
        yield from _doubts_of_our_additions(view, views)


def _doubts_of_our_additions(conflict: Conflict, parts: list[Conflict]) -> Iterator[str]:
    added = [part.ours for part in parts if _we_add(part)]
    if added and indents_anew(conflict.base, conflict.theirs):
        yield "one side added lines to a block that the other indented"
    if any(_block_is_gone(conflict, part) for part in parts if _we_add(part)):
        yield "one side added lines to a block that the other closed or removed"
    if not added or conflict.base.tokens == conflict.theirs.tokens:
        return
    their_lines = _telling_lines(conflict.theirs) - _telling_lines(conflict.base)
    if any(their_lines & _telling_lines(span) for span in added if not _defines(span)):
        yield "both sides added the same line"
    if conflict.language.family == "prose":
        yield "one side added text beside an edit"
        return
    replaced = _replaced_names(parts) - set(conflict.theirs.tokens)
    if any(replaced.intersection(span.tokens) for span in added):
        yield "new lines use a name that the other side replaced"
    theirs_alone = {*p.theirs.tokens for p in parts if p.ours.text != p.theirs.text}
    defined = {name for span in added for member in members(span) for name in member.defines}
    if defined & theirs_alone - set(conflict.base.tokens):
        yield "both sides brought in the same name"
    yield from _doubts_of_what_follows(parts)


def _doubts_of_what_follows(parts: list[Conflict]) -> Iterator[str]:
    """Our new lines, against what their side did to the line below."""
    for part, following in pairwise(parts):
        if _we_add(part) and following.theirs.text != following.base.text:
            note, is_gone = part.ours.lines[-1], not following.theirs.text
            if _DIRECTIVE.match(note) or (is_gone and _ANNOTATION.match(note)):
                yield "one side annotated a line that the other changed"
            if is_gone and following.base.tokens and STATEMENTS in _kinds(part.ours):
                yield "one side added code ahead of lines that the other removed"


def _replaced_names(parts: list[Conflict]) -> set[bytes]:
    """Names for which their side put something else."""
    return {
        token
        for part in parts
        for edit in edits(part.base.tokens, part.theirs.tokens)
        if not edit.removes and edit.size <= 4
        for token in part.base.tokens[edit.start : edit.end]
        if WORD.fullmatch(token)
    }


def _kinds(span: Span) -> set[str]:
    return {member.kind for member in members(span)} or {STATEMENTS}


def _defines(span: Span) -> bool:
    return _kinds(span) == {"definitions"}


def _stands_by(part: Conflict) -> bool:
    """Whether our side has nothing here that a rewrite of the lines nearby could undo."""
    if part.ours.tokens in (part.base.tokens, part.theirs.tokens):
        return True
    return _we_add(part) and _defines(part.ours)


def _block_is_gone(conflict: Conflict, part: Conflict) -> bool:
    """Whether they removed or closed the block that we add to, so our lines would join another."""
    margin = indent(next(line for line in part.ours.lines if line.strip()))

    def openers(whole: Span, here: Span) -> list[bytes]:
        above = whole.part(0, here.start - whole.start).lines
        return [line for line in above if indent(line) < margin and WORD.match(line.lstrip())]

    theirs = openers(conflict.theirs, part.theirs)
    return not any(
        len(known) == len(theirs) and likeness(b"".join(known), b"".join(theirs)) >= ALIKE
        for known in (openers(conflict.base, part.base), openers(conflict.ours, part.ours))
    )


def _we_add(part: Conflict) -> bool:
    return (
        not part.base.tokens and bool(part.ours.tokens) and part.ours.tokens != part.theirs.tokens
    )


def _both_add(part: Conflict) -> bool:
    views = (part, part.swapped)
    return all(_we_add(view) and not _kinds(view.ours) <= _UNRELATED for view in views)


def _one_side_edits(part: Conflict) -> bool:
    return bool(part.base.tokens) and part.ours.tokens != part.theirs.tokens


def _changed_lines(part: Conflict) -> int:
    """How much our side changed, leaving out whole new definitions and the like."""
    if part.ours.tokens in (part.base.tokens, part.theirs.tokens):
        return 0
    if _we_add(part) and (STATEMENTS not in _kinds(part.ours) or _is_comment(part.ours)):
        return 0
    if (
        part.language.family in ("data", "list")
        and len(part.base.lines) == len(part.ours.lines) == 1
    ):
        return 0  # A new value for one key.
    return max(len(part.base.lines), len(part.ours.lines))


def _is_comment(span: Span) -> bool:
    return {node.type.rpartition("_")[2] for node, _, _ in outermost(span)} == {"comment"}


def _changed_tokens(base: Span, side: Span) -> int:
    """Leaving out what was only added."""
    return sum(edit.size for edit in edits(base.tokens, side.tokens) if not edit.inserts)


def _telling_lines(span: Span) -> set[bytes]:
    return {line.strip() for line in span.lines if len(line.strip()) >= TELLING_LINE}


def _moved_away(base: Span, side: Span) -> bool:
    """Whether a line that seems deleted here is still somewhere in the side's file."""
    gone = _telling_lines(base) - _telling_lines(side)
    return any(side.source.line_counts[line] >= base.source.line_counts[line] for line in gone)


def share_history(parts: list[Conflict]) -> bool:
    """Whether both sides wrote the same new lines, as when one took a patch from the other.

    Their true base is then later than the one given, and what looks added by one side may have
    been removed by the other.
    """
    mine, yours = (
        {
            *_telling_lines(change.ours)
            for change in changes
            if change.ours.text == change.theirs.text or not _defines(change.ours)
        }
        for changes in _changes(parts)
    )
    known = letters(parts[0].base.source.text)
    return sum(letters(line) not in known for line in mine & yours) >= SHARED_LINES


def share_new_words(parts: list[Conflict]) -> bool:
    """Whether both sides brought the same words into the file, as when they do the same job."""
    mine, yours = (
        {*WORD.findall(change.ours.text) for change in changes} for changes in _changes(parts)
    )
    return len(mine & yours - parts[0].base.source.words) >= SHARED_WORDS


def _changes(parts: list[Conflict]) -> Iterator[list[Conflict]]:
    """For each side in turn as ours, the parts that it changed, other than imports."""
    for views in (parts, [part.swapped for part in parts]):
        yield [v for v in views if v.ours.text != v.base.text and _kinds(v.ours) != {"imports"}]


def is_reworked(whole: Conflict) -> bool:
    """Whether a side changed so much that an edit which meets its own may well be out of date."""
    if letters(whole.base.text) in (letters(whole.ours.text), letters(whole.theirs.text)):
        return False  # One side only reformatted.
    old, mine, yours = (
        Counter(filter(None, map(letters, span.lines)))
        for span in (whole.base, whole.ours, whole.theirs)
    )
    gone = max((old - mine).total(), (old - yours).total())
    return gone >= REWORKED_ANYWAY or (
        gone >= REWORKED_LINES and gone > old.total() * REWORKED_SHARE
    )
