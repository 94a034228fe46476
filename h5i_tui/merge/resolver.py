"""A three-way merge of one file that settles the conflicts which need no judgement."""

from dataclasses import dataclass

from h5i_tui.merge.checks import check
from h5i_tui.merge.diff import edits, groups, pieces
from h5i_tui.merge.languages import language_of
from h5i_tui.merge.rules import settle, uncontested
from h5i_tui.merge.source import Conflict, Declined, Settled, Source

MOST_BYTES = 1_000_000
MOST_CONFLICTS = 200


@dataclass(frozen=True)
class Resolution:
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
    reason = ", ".join(dict.fromkeys(merged.reasons)) or "separate edits merged"
    return Resolution(merged.text.decode(errors="surrogatepass"), reason)


def _merge_file(texts: list[bytes], path: str) -> Settled:
    if max(map(len, texts)) > MOST_BYTES:
        raise Declined(f"larger than {MOST_BYTES:,} bytes")
    if any(b"\0" in text for text in texts):
        raise Declined("a binary file")
    # Line endings, and whether the last line has one, merge as properties of the whole file.
    endings = [_line_ending(text) for text in texts]
    crlf = None not in endings and _changed(*endings) == b"\r\n"
    if None not in endings:
        texts = [text.replace(b"\r\n", b"\n") for text in texts]
    unended = [bool(text) and not text.endswith(b"\n") for text in texts]
    language = language_of(path)
    base, ours, theirs = (
        Source(text + b"\n" * missing, language)
        for text, missing in zip(texts, unended, strict=True)
    )
    merged = _merge_lines(Conflict(base.whole, ours.whole, theirs.whole))
    check(Source(merged.text, language), base, ours, theirs)
    text = merged.text.removesuffix(b"\n") if _changed(*unended) else merged.text
    return Settled(text.replace(b"\n", b"\r\n") if crlf else text, merged.reasons)


def _line_ending(text: bytes) -> bytes | None:
    """The ending of every line, or None if they differ."""
    windows = text.count(b"\r\n")
    return b"\n" if not windows else b"\r\n" if windows == text.count(b"\n") else None


def _changed(base: object, ours: object, theirs: object) -> object:
    return theirs if ours == base else ours


def _merge_lines(whole: Conflict) -> Settled:
    mine, yours = (edits(whole.base.lines, side.lines) for side in (whole.ours, whole.theirs))
    parts = list(pieces(whole, groups(mine, yours, touching=True)))
    if sum(not uncontested(part) for part in parts) > MOST_CONFLICTS:
        raise Declined(f"more than {MOST_CONFLICTS} conflicts")
    settled = []
    for part in parts:
        if (one := settle(part)) is None:
            line = whole.ours.text.count(b"\n", 0, part.ours.start) + 1
            raise Declined(f"both sides changed line {line}")
        settled.append(one)
    return Settled(
        b"".join(one.text for one in settled), tuple(r for one in settled for r in one.reasons)
    )
