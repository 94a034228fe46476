"""Telling a change of layout from a change of meaning."""

import re

from tree_sitter import Node

from h5i_tui.merge.languages import JAVASCRIPT, PYTHON, TOML, TSX, TYPESCRIPT, YAML
from h5i_tui.merge.source import TOKEN, Conflict, Settled, Span
from h5i_tui.merge.syntax import STRINGS

_EITHER_QUOTE = (PYTHON, JAVASCRIPT, TYPESCRIPT, TSX, TOML, YAML)
_OPTIONAL_SEMICOLONS = (JAVASCRIPT, TYPESCRIPT, TSX)
_PLAIN_STRING = re.compile(rb"""(\w*)(["'])([^"'\\]*)\2""")
_TUPLES = ("tuple", "tuple_expression", "tuple_type", "tuple_pattern", "subscript")


def prefer_the_edit(conflict: Conflict) -> Settled | None:
    """Where one side only reformatted, the other side's text."""
    for side, other in reversed(conflict.sides):
        if only_reformats(conflict.base, side):
            return Settled(other.text, ("edit kept over reformatting",))
    if only_reformats(conflict.ours, conflict.theirs):
        return Settled(conflict.ours.text, ("same change on both sides",))
    return None


def only_reformats(old: Span, new: Span) -> bool:
    return _letters(old) == _letters(new) and _meaning(old) == _meaning(new)


def _letters(span: Span) -> bytes:
    """A quick first test, which needs no syntax tree."""
    return span.text.translate(None, b" \t\r\n\"',;()")


def _meaning(span: Span) -> list[bytes]:
    language = span.source.language
    if language.family in ("prose", "list"):
        return span.text.split()
    if span.source.root is None:
        return [line.rstrip() for line in span.lines if line.strip()]
    found: list[bytes] = []
    stack = [span.source.root]
    while stack:
        node = stack.pop()
        if node.end_byte <= span.start or node.start_byte >= span.end or _is_optional(node, span):
            continue
        if language.indented and _starts_statement(node) and node.start_byte >= span.start:
            found.append(b"%d" % sum(1 for _ in _blocks_around(node)))
        text = span.source.text[max(node.start_byte, span.start) : min(node.end_byte, span.end)]
        if node.type in STRINGS and not _is_docstring(node):
            plain = _PLAIN_STRING.fullmatch(text) if language in _EITHER_QUOTE else None
            found.append(b'%s"%s"' % (plain[1], plain[3]) if plain else text)
        elif node.child_count and node.type not in STRINGS and "comment" not in node.type:
            stack += reversed(node.children)
        else:
            found += TOKEN.findall(text)
    return found


def _starts_statement(node: Node) -> bool:
    return (
        node.parent is not None
        and node.parent.type in ("module", "block", "block_mapping", "block_sequence")
        and node.type != "comment"
    )


def _blocks_around(node: Node):
    while node := node.parent:
        if node.type in ("block", "block_mapping", "block_sequence"):
            yield node


def _is_docstring(node: Node) -> bool:
    return node.parent is not None and node.parent.type == "expression_statement"


def _is_optional(node: Node, span: Span) -> bool:
    """Punctuation that formatters add and remove."""
    parent, following = node.parent, node.next_sibling
    if parent is None:
        return False
    if node.type == ";":
        return span.source.language in _OPTIONAL_SEMICOLONS and parent.type != "for_statement"
    if node.type == ",":
        makes_tuple = parent.type in _TUPLES and parent.named_child_count < 3
        return following is not None and following.type in (")", "]", "}") and not makes_tuple
    if node.type in ("(", ")"):
        around = parent.parent.type if parent.parent else ""
        return parent.type == "import_from_statement" or (
            parent.type == "parenthesized_expression"
            and around.endswith(("_statement", "assignment", "_declarator"))
        )
    return False
