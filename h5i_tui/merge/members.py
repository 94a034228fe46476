"""Cutting inserted text into whole members: imports, definitions, keys, entries, sections."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from tree_sitter import Node

from h5i_tui.merge.source import Span, indent
from h5i_tui.merge.syntax import BLOCKS, PREFIXES, STATEMENTS, member_kind, names

ENTRY = re.compile(rb"\s*([-*+]|\d+\.)\s|\s*\|.*\|\s*$|\[[^]]+\]: |\.\. _[^:]+: ")
HEADING = re.compile(rb"(#{1,6}) |\S[^\n]*\n([-=~^+])\2{2,}\s*\n|\d+\.\d+\.\w+")
_ALTERNATIVE = ("|", "union_type")
_WITH_COMMAS = ("object", "array", "dictionary")
_INCLUDE = re.compile(rb"\s*(import|#\s*include|using|use|require)\b[^(){}]*$")


@dataclass(frozen=True)
class Member:
    text: bytes
    """Whole lines, with the comments and blank lines above."""
    kind: str
    depth: int = 0
    """How deep it is nested. A shallower member closes the block that a deeper one continues."""
    defines: tuple[bytes, ...] = ()
    comma_at: int | None = None
    """Where in `text` a comma must go if another member is to follow."""

    @property
    def key(self) -> bytes:
        """Equal for two members that say the same thing."""
        return b" ".join(self.text.replace(b"'", b'"').split()).rstrip(b",;")


def members(span: Span) -> list[Member]:
    """The inserted lines as members. Empty if they cut across one."""
    match span.source.language.family:
        case "code" | "data":
            return _syntax_members(span)
        case "prose":
            return _prose_members(span)
        case "list":
            return [Member(line, "entries") for line in span.lines]
        case "unknown":
            whole = all(_INCLUDE.match(line) for line in span.lines)
            return [Member(line, "imports") for line in span.lines if whole]


def outermost(span: Span) -> Iterator[tuple[Node, Node, int]]:
    """The largest nodes inside the span, each with its parent and depth, and any token it cuts."""
    root, span = span.source.root, span.stripped()
    stack = [(child, root, 0) for child in span.children(root)[::-1]] if root else []
    while stack:
        node, parent, depth = stack.pop()
        # Some nodes take in the blank lines that follow them.
        overhang = span.source.text[span.end : node.end_byte]
        inside = node.start_byte >= span.start and not overhang.strip()
        if (inside and node.type not in BLOCKS) or not node.child_count:
            yield node, parent, depth
        else:
            stack += [(child, node, depth + 1) for child in span.children(node)[::-1]]


def _syntax_members(span: Span) -> list[Member]:
    text, start = span.source.text, span.start
    found: list[Member] = []
    for node, parent, depth in outermost(span):
        if (
            node.type in PREFIXES
            or node.type in (",", ";", "\n")
            or (node.type, parent.type) == _ALTERNATIVE
        ):
            continue
        if not node.is_named or node.start_byte < span.start or node.has_error:
            return []
        end = node.start_byte + len(text[node.start_byte : node.end_byte].rstrip())
        line_end = text.index(b"\n", end) + 1
        if node.start_byte < start:  # It begins on the last line of the member before it.
            found[-1] = replace(found[-1], text=found[-1].text + text[start:line_end])
            start = line_end
            continue
        if parent.type == "union_type" and b";" in text[end:line_end]:
            return []  # Nothing can follow it.
        is_listed = parent.type in _WITH_COMMAS or _follows_comma(node)
        lacks_comma = is_listed and b"," not in text[end:line_end]
        comma_at = end - start if lacks_comma else None
        kind = member_kind(node, parent)
        found.append(Member(text[start:line_end], kind, depth, tuple(names(node)), comma_at))
        start = line_end
    if found:
        found[-1] = replace(found[-1], text=found[-1].text + text[start : span.end])
    return found if start <= span.end else []


def _follows_comma(node: Node) -> bool:
    before = node.prev_sibling
    while before and before.type in PREFIXES:
        before = before.prev_sibling
    return before is not None and before.type == ","


def _prose_members(span: Span) -> list[Member]:
    if any(node.type == "fenced_code_block" for node in span.stripped().enclosing()):
        return [Member(span.text, STATEMENTS)]
    blocks: list[tuple[str, list[bytes]]] = []
    fenced, margin = False, 0
    for line, following in pairwise([*span.lines, b""]):
        kind = None
        if not fenced and HEADING.match(line + following):
            kind = "sections"
        elif not fenced and ENTRY.match(line) and (not blocks or indent(line) <= margin):
            kind, margin = "entries", indent(line)
        elif line.strip() and (not blocks or _follows_heading(*blocks[-1])):
            kind = "paragraphs"
        fenced ^= line.lstrip().startswith(b"```")
        if kind:
            blocks.append((kind, [line]))
        elif blocks:
            blocks[-1][1].append(line)
    found = [Member(b"".join(lines), kind) for kind, lines in blocks]
    if found:
        blank = span.text[: len(span.text) - sum(len(member.text) for member in found)]
        found[0] = replace(found[0], text=blank + found[0].text)
    return found


def _follows_heading(kind: str, lines: list[bytes]) -> bool:
    return kind == "sections" and not lines[-1].strip()


def heading_level(heading: Member) -> int:
    """The number of hash signs. Underlined headings all count as the highest."""
    text = heading.text.lstrip()
    return len(text) - len(text.lstrip(b"#"))
