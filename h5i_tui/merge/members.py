"""Cutting inserted text into whole members: imports, definitions, keys, entries, sections."""

import re
from dataclasses import dataclass

from tree_sitter import Node

from h5i_tui.merge.source import Span, indent
from h5i_tui.merge.syntax import PREFIXES, member_kind

_ENTRY = re.compile(rb"\s*([-*+]|\d+\.)\s|\s*\|.*\|\s*$|\[[^]]+\]: |\.\. _[^:]+: ")
_HEADING = re.compile(rb"\s*#{1,6} |\s*[^\n]+\n([-=~^])\1{2,}\s*\n|\s*\d+\.\d+\.\w+")
_INCLUDE = re.compile(rb"\s*(import|#\s*include|using|use|require)\b[^(){}]*$")


@dataclass(frozen=True)
class Member:
    text: bytes
    kind: str
    comma_at: int | None = None
    """Where in `text` a comma must go if another member is to follow."""

    @property
    def key(self) -> bytes:
        return b" ".join(self.text.split()).rstrip(b",")


def siblings(span: Span) -> list[Node]:
    """The sibling nodes, punctuation included, that exactly fill the span. Empty if none do."""
    span = span.stripped()
    found: list[Node] = []
    for parent in span.enclosing():
        inside = [c for c in parent.children if c.start_byte < span.end and c.end_byte > span.start]
        if not inside or inside[0].start_byte < span.start:
            if inside:
                break
            continue
        if span.source.text[span.end : inside[-1].end_byte].strip():
            break
        if inside[0].start_byte == span.start and (not found or parent.type not in _BLOCKS):
            found = inside
        if len(inside) < parent.child_count:
            return inside if inside[0].start_byte == span.start else []
        if all(member_kind(node) for node in inside if node.is_named):
            found = inside
    return found


_BLOCKS = (
    "block",
    "statement_list",
    "module",
    "program",
    "source_file",
    "document",
    "stream",
    "block_node",
    "block_mapping",
    "block_sequence",
)


def members(span: Span) -> list[Member] | None:
    """The inserted lines as members, or None if they hold anything whose place matters."""
    match span.source.language.family:
        case "code" | "data":
            return _syntax_members(span)
        case "prose":
            return _prose_members(span)
        case "list":
            return [Member(line, "entries") for line in span.lines]
        case "unknown":
            whole = all(_INCLUDE.match(line) for line in span.lines)
            return [Member(line, "imports") for line in span.lines] if whole else None


def _syntax_members(span: Span) -> list[Member] | None:
    text, start = span.source.text, span.start
    found: list[Member] = []
    nodes = siblings(span)
    for node in nodes:
        if node.type in PREFIXES or node.type in (",", ";", "\n") or node.start_byte < start:
            continue
        kind = member_kind(node)
        if kind is None:
            import os

            if not node.is_named or not os.environ.get("STM"):
                return None
            kind = "statements"
        end = node.start_byte + len(text[node.start_byte : node.end_byte].rstrip())
        line_end = text.index(b"\n", end) + 1
        open_ended = _in_comma_list(node) and not text[end:line_end].strip().startswith(b",")
        found.append(Member(text[start:line_end], kind, end - start if open_ended else None))
        start = line_end
    if not found:
        return None
    last = found.pop()
    return [*found, Member(last.text + text[start : span.end], last.kind, last.comma_at)]


def _in_comma_list(node: Node) -> bool:
    return node.parent is not None and any(child.type == "," for child in node.parent.children)


def _prose_members(span: Span) -> list[Member] | None:
    if any(node.type == "fenced_code_block" for node in span.stripped().enclosing()):
        return None
    found: list[Member] = []
    blank, depth = b"", 0
    for number, line in enumerate(span.lines):
        heading = _HEADING.match(b"".join(span.lines[number : number + 2]))
        if not found and not line.strip():
            blank += line
        elif line.strip() and heading:
            found.append(Member(blank + line, "sections"))
        elif _ENTRY.match(line) and (
            not found or found[-1].kind != "entries" or indent(line) <= depth
        ):
            found.append(Member(blank + line, "entries"))
            depth = indent(line)
        elif found:
            found[-1] = Member(found[-1].text + line, found[-1].kind)
        else:
            found.append(Member(blank + line, "paragraphs"))
        if found:
            blank = b""
    return found or None
