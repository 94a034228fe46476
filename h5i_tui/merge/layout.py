"""Telling a change of layout from a change of meaning."""

import re

from tree_sitter import Node

from h5i_tui.merge.languages import PYTHON, SCRIPTS, TOML, YAML
from h5i_tui.merge.source import TOKEN, Conflict, Settled, Span, indent
from h5i_tui.merge.syntax import BLOCKS, STRINGS

REFORMATTING = "edit kept over reformatting"
_EITHER_QUOTE = (PYTHON, TOML, YAML, *SCRIPTS)
_PLAIN_STRING = re.compile(rb"""(\w*)(["'])([^"'\\]*)\2""")
_TUPLES = ("tuple", "tuple_expression", "tuple_type", "tuple_pattern", "subscript")


def prefer_the_edit(conflict: Conflict) -> Settled | None:
    """Where one side only reformatted: the other side's text, at the new indentation."""
    for side, other in reversed(conflict.sides):
        if _only_reformats(conflict.base, side):
            text = _reindented(other, conflict.base, side)
            return None if text is None else Settled(text, (REFORMATTING,))
    if _only_reformats(conflict.ours, conflict.theirs):
        return Settled(conflict.ours.text, ("same change on both sides",))
    return None


def indents_anew(old: Span, new: Span) -> bool:
    return any(before != after for before, after in _margins(old, new))


def _margins(old: Span, new: Span) -> set[tuple[bytes, bytes]]:
    """The indentation before and after, of each line that is otherwise the same in both."""
    before, after = (
        {letters(line): line[: indent(line)] for line in span.lines if letters(line).strip(b"[]{}")}
        for span in (old, new)
    )
    return {(margin, after[line]) for line, margin in before.items() if line in after}


def _reindented(edited: Span, base: Span, reformatted: Span) -> bytes | None:
    changes = _margins(base, reformatted)
    if base.text.strip():
        changes.add((_first_margin(base), _first_margin(reformatted)))
    if all(before == after for before, after in changes):
        return edited.text
    margins = dict(changes)
    lines = [(line[: indent(line)], line[indent(line) :]) for line in edited.lines]
    sure = len(margins) == len(changes) and all(
        old in margins for old, rest in lines if old and rest.strip()
    )
    if sure and not re.search(rb"\"\"\"|'''|`|[|>]-?\n", edited.text):  # No string spans lines.
        return b"".join(
            margins.get(old, old) + rest if rest.strip() else rest for old, rest in lines
        )
    return None if edited.source.language.indented else edited.text


def _first_margin(span: Span) -> bytes:
    return next((line[: indent(line)] for line in span.lines if line.strip()), b"")


def _only_reformats(old: Span, new: Span) -> bool:
    return letters(old.text) == letters(new.text) and _meaning(old) == _meaning(new)


def letters(text: bytes) -> bytes:
    """The text without anything that a formatter might add or remove."""
    return text.translate(None, b" \t\r\n\"',;()")


def _meaning(span: Span) -> list[bytes]:
    """The span's tokens, with strings whole and, where indentation counts, each block's depth."""
    language, root = span.source.language, span.source.root
    if language.family in ("prose", "list"):
        return span.text.split()
    if root is None:
        return [line.rstrip() for line in span.lines if line.strip()]
    found: list[bytes] = []
    stack = [(child, root, 0) for child in span.children(root)[::-1]]
    while stack:
        node, parent, depth = stack.pop()
        text = span.source.text[max(node.start_byte, span.start) : min(node.end_byte, span.end)]
        if not text.strip() and node.type not in STRINGS:
            continue
        if language.indented and parent.type in BLOCKS and node.start_byte >= span.start:
            found.append(b"%d" % (0 if node.is_extra else depth))
        if "comment" in node.type:
            found.append(b" ".join(TOKEN.findall(text)))
        elif node.type in STRINGS and parent.type != "expression_statement":
            plain = _PLAIN_STRING.fullmatch(text) if language in _EITHER_QUOTE else None
            found.append(b'%s"%s"' % (plain[1], plain[3]) if plain else text)
        elif node.child_count and node.type not in STRINGS:
            inner = depth + (node.type in BLOCKS)
            stack += [(child, node, inner) for child in span.children(node)[::-1]]
        elif not _is_optional(node, parent, span):
            found += TOKEN.findall(text)
    return found


def _is_optional(node: Node, parent: Node, span: Span) -> bool:
    """Whether the node is punctuation that changes nothing."""
    if node.type == ";":
        return span.source.language in SCRIPTS and parent.type != "for_statement"
    if node.type == ",":
        last = span.source.text[node.end_byte : parent.end_byte].strip() in (b")", b"]", b"}")
        return last and not (parent.type in _TUPLES and parent.named_child_count < 3)
    if node.type in ("(", ")") and parent.type == "parenthesized_expression" and parent.parent:
        return parent.parent.type.endswith(("_statement", "assignment", "_declarator"))
    return node.type in ("(", ")") and parent.type == "import_from_statement"
