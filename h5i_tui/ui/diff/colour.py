"""Syntax colour and changed words, worked out only for lines that are about to be drawn."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import PurePosixPath

from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename
from pygments.token import Token
from rich.text import Span

from h5i_tui.control.diffs import DiffLine

CHUNK = 128
"""Lines lexed together. A string that began in an earlier chunk or hunk is not known as one."""

_LONGEST_LEXED = 500
_LONGEST_PAIRED = 12
_STYLES = (
    (Token.Comment, "bright_black"),
    (Token.Literal.String, "yellow"),
    (Token.Literal.Number, "cyan"),
    (Token.Keyword.Type, "cyan"),
    (Token.Keyword, "magenta"),
    (Token.Operator.Word, "magenta"),
    (Token.Name.Function, "blue"),
    (Token.Name.Class, "bold blue"),
    (Token.Name.Tag, "blue"),
    (Token.Name.Builtin, "cyan"),
    (Token.Name.Decorator, "cyan"),
    (Token.Generic.Heading, "bold"),
    (Token.Generic.Subheading, "bold"),
)


def lexer_for(path: str) -> Lexer | None:
    """The first call for each language takes long enough to belong in a thread."""
    name = PurePosixPath(path)
    return _lexer(f"file{name.suffix}" if name.suffix else name.name)


@lru_cache(maxsize=256)
def _lexer(name: str) -> Lexer | None:
    kind = find_lexer_class_for_filename(name)
    return kind() if kind else None


@lru_cache(maxsize=256)
def _style(token: tuple[str, ...]) -> str:
    return next((style for kind, style in _STYLES if token[: len(kind)] == kind), "")


def syntax(lexer: Lexer, lines: Sequence[DiffLine], texts: Sequence[str]) -> list[list[Span]]:
    """The spans of each line. Each side of each hunk is lexed as the code that it is."""
    spans: list[list[Span]] = [[] for _ in lines]
    for side in _sides(lines):
        code = "".join(texts[at][:_LONGEST_LEXED] + "\n" for at in side)
        found: list[list[Span]] = [[]]
        column = 0
        for _, token, value in lexer.get_tokens_unprocessed(code):
            for number, piece in enumerate(value.split("\n")):
                if number:
                    found.append([])
                    column = 0
                if piece and (style := _style(token)):
                    found[-1].append(Span(column, column + len(piece), style))
                column += len(piece)
        for at, own in zip(side, found, strict=False):
            spans[at] = own
    return spans


def _sides(lines: Sequence[DiffLine]) -> Iterator[list[int]]:
    heads = [at for at, line in enumerate(lines) if line.sign == "@"]
    for start, stop in zip([0, *heads], [*heads, len(lines)], strict=True):
        for signs in (" -", " +"):
            yield [at for at in range(start, stop) if lines[at].sign in signs]


def changed_words(lines: Sequence[DiffLine], texts: Sequence[str], at: int) -> range:
    """The columns in which a line differs from the one that it replaces or gives way to."""
    start = max(0, at - 2 * _LONGEST_PAIRED)
    signs = "".join(line.sign for line in lines[start : at + 2 * _LONGEST_PAIRED])
    here = at - start
    before = signs[: here + 1].rstrip("+").rstrip("-")
    block = signs[len(before) :]
    removed = len(block) - len(block.lstrip("-"))
    added = len(block) - removed - len(block[removed:].lstrip("+"))
    if removed != added or not 0 < removed <= _LONGEST_PAIRED:
        return range(0)
    own, other = texts[at], texts[at + (removed if signs[here] == "-" else -removed)]
    if len(own) > _LONGEST_LEXED:
        return range(0)
    head = _shared(own, other)
    tail = _shared(own[head:][::-1], other[head:][::-1])
    alike = head + tail - (len(own) - len(own.lstrip())) > len(own.strip()) / 3
    return range(head, len(own) - tail) if alike else range(0)


def _shared(one: str, other: str) -> int:
    """How many characters both begin with."""
    pairs = zip(one, other, strict=False)
    return next((at for at, (a, b) in enumerate(pairs) if a != b), min(len(one), len(other)))
