"""One version of a file, stretches of it, and the conflicts that three stretches make."""

import math
import re
import time
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from tree_sitter import Node, Parser

from h5i_tui.merge.languages import RUST, Language, load_grammar

WORD = re.compile(rb"[A-Za-z_\x80-\xff][\w\x80-\xff]*")
# A dotted number is one token, so that 1.2.0 and 1.1.1 never add up to 1.2.1.
TOKEN = re.compile(
    rb"v?\d\w*(?:[.:-]\d\w*(?:[.-](?:dev|alpha|beta|pre|rc)\w*)?)*|[\w\x80-\xff]+|[-+*/%&|^<>=!]+|\S"
)
# The YAML grammar crashes the process at about 250 levels, and a column can open two.
_TOO_DEEP = re.compile(rb"^(?:[ \t>]|[-?:*+] ){120}", re.MULTILINE)
_CHUNK = 1024
_LONGEST_PARSE_SECONDS = 2


class Declined(Exception):
    """The file needs judgement. The message says why."""


@dataclass(frozen=True)
class Source:
    text: bytes
    language: Language

    @cached_property
    def root(self) -> Node | None:
        """The syntax tree, which may hold errors. None for a language without a grammar."""
        if self.language.grammar is None:
            return None
        # The grammar rejects Rust 2015's try! macro; a name of the same length keeps offsets true.
        text = self.text.replace(b"try!", b"tri!") if self.language is RUST else self.text
        return _parse(text, self.language.grammar)

    @cached_property
    def words(self) -> frozenset[bytes]:
        return frozenset(WORD.findall(self.text))

    @cached_property
    def line_counts(self) -> Counter[bytes]:
        return Counter(line.strip() for line in self.text.split(b"\n"))

    @property
    def whole(self) -> Span:
        return Span(self, 0, len(self.text))


@dataclass(frozen=True)
class Span:
    source: Source
    start: int
    end: int

    @cached_property
    def text(self) -> bytes:
        return self.source.text[self.start : self.end]

    @cached_property
    def lines(self) -> list[bytes]:
        return re.findall(rb"[^\n]*\n|[^\n]+", self.text)

    @cached_property
    def tokens(self) -> list[bytes]:
        return TOKEN.findall(self.text)

    def part(self, start: int, end: int) -> Span:
        return Span(self.source, self.start + start, self.start + end)

    def stripped(self) -> Span:
        start = len(self.text) - len(self.text.lstrip())
        return self.part(start, start + len(self.text.strip()))

    def children(self, node: Node) -> list[Node]:
        """The node's children that overlap this span."""
        nodes = node.children
        first = bisect_right(nodes, self.start, key=lambda child: child.end_byte)
        return nodes[first : bisect_left(nodes, self.end, key=lambda child: child.start_byte)]

    def enclosing(self) -> Iterator[Node]:
        """The syntax nodes that hold all of this span, innermost first."""
        root = self.source.root
        node = root.descendant_for_byte_range(self.start, self.end) if root else None
        while node:
            yield node
            node = node.parent


@dataclass(frozen=True)
class Conflict:
    base: Span
    ours: Span
    theirs: Span

    @property
    def language(self) -> Language:
        return self.base.source.language

    @property
    def swapped(self) -> Conflict:
        return Conflict(self.base, self.theirs, self.ours)

    @property
    def sides(self) -> tuple[tuple[Span, Span], tuple[Span, Span]]:
        """Each side with the other, for rules that treat the two alike."""
        return (self.ours, self.theirs), (self.theirs, self.ours)


@dataclass(frozen=True)
class Settled:
    text: bytes
    reasons: tuple[str, ...] = ()

    @staticmethod
    def in_a_row(parts: list[Settled]) -> Settled:
        reasons = tuple(*part.reasons for part in parts)
        return Settled(b"".join(part.text for part in parts), reasons)


def _parse(text: bytes, grammar: str) -> Node:
    """Parse in bounded time. On some broken files a grammar takes quadratic time."""
    if _TOO_DEEP.search(text):
        raise Declined("nested too deeply to parse")
    deadline = time.thread_time() + _LONGEST_PARSE_SECONDS

    def read(offset: int, _: object) -> bytes:
        return text[offset : offset + _CHUNK] if time.thread_time() < deadline else b""

    tree = Parser(load_grammar(grammar)).parse(read)
    if time.thread_time() >= deadline:
        raise Declined("too slow to parse")
    deadline = math.inf  # A node's text is fetched through `read` too.
    return tree.root_node


def indent(line: bytes) -> int:
    return len(line) - len(line.lstrip(b" \t"))
