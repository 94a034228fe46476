"""A three-way merge of one file that settles the conflicts which need no judgement."""

from codecs import BOM_UTF8
from typing import NamedTuple

from h5i_tui.merge.checks import check
from h5i_tui.merge.diff import edits, groups, pieces
from h5i_tui.merge.doubts import is_reworked, share_history, share_new_words
from h5i_tui.merge.imports import agree_on_imports
from h5i_tui.merge.languages import language_of
from h5i_tui.merge.layout import REFORMATTING
from h5i_tui.merge.rules import NEIGHBOURS, holds_their_change, settle, uncontested
from h5i_tui.merge.source import Conflict, Declined, Settled, Source
from h5i_tui.merge.tokens import WORDS

MOST_BYTES = 1_000_000
MOST_LINES = 50_000
MOST_CONFLICTS = 100
MOST_CONFLICTED_BYTES = 200_000
# Sides that keep running into each other are reworking the same code.
MOST_NEAR_MISSES = 3


class Resolution(NamedTuple):
    text: str | None
    """The merged file, or None if the resolver declined."""
    reason: str
    """How the conflicts were settled, or why they were not."""


def resolve(base: str, ours: str, theirs: str, path: str) -> str | None:
    """The merged file, or None if it needs judgement. `path` only says what language it is in."""
    return explain(base, ours, theirs, path).text


def explain(base: str, ours: str, theirs: str, path: str) -> Resolution:
    """`resolve`, with the reason in a few words."""
    texts = [text.encode(errors="surrogatepass") for text in (base, ours, theirs)]
    try:
        merged = _merge_file(texts, path)
    except Declined as declined:
        return Resolution(None, str(declined))
    except RecursionError:
        return Resolution(None, "nested too deeply to parse")
    reason = ", ".join(dict.fromkeys(merged.reasons)) or "separate edits merged"
    return Resolution(merged.text.decode(errors="surrogatepass"), reason)


def _merge_file(texts: list[bytes], path: str) -> Settled:
    """Merge the lines, and apart from them the byte order mark and the line endings."""
    if any(len(text) > MOST_BYTES or text.count(b"\n") > MOST_LINES for text in texts):
        raise Declined("too large to settle by rule")
    if any(b"\0" in text for text in texts):
        raise Declined("a binary file")
    mark = _newer(*(BOM_UTF8 * text.startswith(BOM_UTF8) for text in texts))
    texts = [text.removeprefix(BOM_UTF8) for text in texts]
    ending = _line_ending(texts)
    if ending:
        texts = [text.replace(b"\r\n", b"\n") for text in texts]
    unended = [bool(text) and not text.endswith(b"\n") for text in texts]
    base, ours, theirs = (
        Source(text + b"\n" * missing, language_of(path))
        for text, missing in zip(texts, unended, strict=True)
    )
    merged = _merge_sources([base, ours, theirs])
    check(Source(merged.text, base.language), base, ours, theirs)
    text = merged.text.removesuffix(b"\n") if _newer(*unended) else merged.text
    return Settled(mark + text.replace(b"\n", ending or b"\n"), merged.reasons)


def _line_ending(texts: list[bytes]) -> bytes | None:
    """The merged file's line ending. None if a version mixes two, so each line keeps its own."""
    if any(0 < text.count(b"\r\n") < text.count(b"\n") for text in texts):
        return None
    base, ours, theirs = (b"\r\n" in (text if b"\n" in text else texts[0]) for text in texts)
    return b"\r\n" if _newer(base, ours, theirs) else b"\n"


def _newer[T](base: T, ours: T, theirs: T) -> T:
    return theirs if ours == base else ours


def _merge_sources(sources: list[Source]) -> Settled:
    """Import lists first, since a line diff cannot follow one that a side has wrapped."""
    language, texts = sources[0].language, [source.text for source in sources]
    agreed = agree_on_imports(texts, language)
    if agreed == texts:
        return _merge_lines(Conflict(*(source.whole for source in sources)))
    merged = _merge_lines(Conflict(*(Source(text, language).whole for text in agreed)))
    return Settled(merged.text, ("imports joined", *merged.reasons))


def _merge_lines(whole: Conflict) -> Settled:
    mine, yours = (edits(whole.base.lines, side.lines) for side, _ in whole.sides)
    parts = list(pieces(whole, groups(mine, yours, touching=True)))
    sizes = [len(p.base.text + p.ours.text + p.theirs.text) for p in parts if not uncontested(p)]
    if len(sizes) > MOST_CONFLICTS or sum(sizes) > MOST_CONFLICTED_BYTES:
        raise Declined("too much conflict to settle by rule")
    try:
        return _settle_each(whole, parts)
    except Declined:
        for view, views in ((whole, parts), (whole.swapped, [part.swapped for part in parts])):
            if all(map(holds_their_change, views)):
                return Settled(view.ours.text, ("one side holds the other's change",))
        raise


def _settle_each(whole: Conflict, parts: list[Conflict]) -> Settled:
    merged = Settled.in_a_row([settle(part) for part in parts])
    if not merged.reasons or merged.text in (whole.ours.text, whole.theirs.text):
        return merged
    if merged.reasons.count(NEIGHBOURS) > MOST_NEAR_MISSES:
        raise Declined("the two sides' edits interleave all through the file")
    edits_meet = not {NEIGHBOURS, WORDS, REFORMATTING}.isdisjoint(merged.reasons)
    if edits_meet and is_reworked(whole):
        raise Declined("the edits meet in a file that one side reworked")
    if share_history(parts):
        raise Declined("the sides share edits that the base lacks, so the base may be too old")
    if edits_meet and share_new_words(parts):
        raise Declined("the edits meet, and both sides seem to be doing the same job")
    return merged
