"""Reasons to throw a finished merge away."""

import ast
import json
import re
import tomllib
import warnings
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress

from h5i_tui.merge.languages import JSON, LIST, PYTHON, TOML, Language
from h5i_tui.merge.source import TOKEN, WORD, Declined, Source, Span
from h5i_tui.merge.syntax import STRINGS, sibling_names
from h5i_tui.merge.values import misplaced_key

MARKER = re.compile(rb"^(?:<{7}|>{7}|\|{7})(?: |\r?$)", re.MULTILINE)
_REQUIREMENT = re.compile(rb"^[ \t]*([\w./-]+)(?:\[.*\])?(?: *[=<>~!]=| v\d|$)", re.MULTILINE)
# Code that a side changed in so many places, and left in none, was changed on purpose.
SWEEP = 3


def check(merged: Source, base: Source, ours: Source, theirs: Source) -> None:
    """Raise Declined if the merge has a fault that it cannot have inherited from a side."""
    if MARKER.search(merged.text):
        raise Declined("the file holds conflict markers")
    if name := _stale_name(merged, base, ours, theirs):
        raise Declined(f"one side removes {_shown(name)} and the other uses it")
    if merged.text not in (ours.text, theirs.text):
        _check_new_text(merged, base, ours, theirs)
    if key := misplaced_key(merged, base, ours, theirs):
        raise Declined(f"the two sides' changes meet at {_shown(key)}")


def _check_new_text(merged: Source, base: Source, ours: Source, theirs: Source) -> None:
    for side, other in ((ours, theirs), (theirs, ours)):
        if phrase := _stale_phrase(merged, base, side, other):
            raise Declined(f"one side replaces every {_shown(phrase)} and the other adds one")
    for faults in (_unbalanced_brackets, _syntax_errors, _rejections):
        if (count := faults(merged)) and count > max(faults(ours), faults(theirs)):
            raise Declined("the merged file would not parse")
    if (repeated := _repeats(merged)) and (new := repeated - (_repeats(ours) | _repeats(theirs))):
        _, name = next(iter(new))
        raise Declined(f"{_shown(name)} would be defined twice")


def _shown(name: bytes) -> str:
    return repr(name.decode(errors="replace")[:40])


def _unbalanced_brackets(source: Source) -> int:
    """A test that still works on a file which the grammar rejects."""
    if source.language.family in ("prose", "list") or (source.root and not source.root.has_error):
        return 0
    return sum(abs(source.text.count(a) - source.text.count(b)) for a, b in (b"()", b"[]", b"{}"))


def _syntax_errors(source: Source) -> int:
    count, stack = 0, [source.root] if source.root else []
    while stack:
        node = stack.pop()
        broken = [child for child in node.children if child.has_error]
        count += node.is_error or (node.has_error and not broken)
        stack += broken
    return count


# Tree-sitter forgives bad indentation, trailing commas and tables defined twice.
_STRICT_PARSERS: dict[Language, tuple[Callable[[bytes], object], ...]] = {
    PYTHON: (lambda text: compile(text, "merged", "exec", dont_inherit=True), ast.parse),
    JSON: (json.loads,),
    TOML: (lambda text: tomllib.loads(text.decode()),),
}


def _rejections(source: Source) -> int:
    """How many of the language's own parsers, strictest first, reject the file."""
    parsers = _STRICT_PARSERS.get(source.language, ())
    for rejections, parse in enumerate(parsers):
        with (
            suppress(SyntaxError, ValueError, RecursionError, MemoryError),
            warnings.catch_warnings(action="ignore"),
        ):
            parse(source.text)
            return rejections
    return len(parsers)


def _repeats(source: Source) -> Counter[tuple[bytes, bytes]]:
    """How often each name is defined again by a sibling, by the name of the scope it is in."""
    found: Counter[tuple[bytes, bytes]] = Counter()
    if source.language is LIST:
        listed = Counter((b"", name.lower()) for name in _REQUIREMENT.findall(source.text))
        return listed - Counter(set(listed))
    stack = [(source.root, b"")] if source.root else []
    while stack:
        node, scope = stack.pop()
        seen = set()
        for child, defined in sibling_names(node):
            name = scope
            for name in defined:
                found[scope, name] += name in seen and name != b"_"
                seen.add(name)
            if child.named_child_count and child.type not in STRINGS:
                stack.append((child, name))
    return +found


def _stale_name(merged: Source, base: Source, ours: Source, theirs: Source) -> bytes | None:
    """A name that one side removed from the whole file and the other's new code uses."""
    removed = base.words - (ours.words & theirs.words)
    is_data = merged.language.family == "data"
    if merged.language.family in ("code", "data") and removed & merged.words:
        for use in WORD.finditer(merged.text):
            if use[0] in removed:
                node = next(Span(merged, *use.span()).enclosing())
                if node.type.endswith("identifier") or (is_data and node.type != "comment"):
                    return use[0]
    return None


def _stale_phrase(merged: Source, base: Source, side: Source, other: Source) -> bytes | None:
    """Three tokens that `side` replaced all through the file and `other` goes on to use."""
    if merged.language.family != "code":
        return None
    old = base.line_counts
    replaced = _phrases((old - side.line_counts).elements())
    added = _phrases(((other.line_counts - old) & merged.line_counts).elements())
    stale = [phrase for phrase in added if replaced[phrase] >= SWEEP and WORD.search(phrase)]
    kept = _phrases([side.text]) if stale else Counter()
    return next((phrase for phrase in stale if not kept[phrase]), None)


def _phrases(texts: Iterable[bytes]) -> Counter[bytes]:
    """Each three tokens in a row, without the punctuation that formatters change."""
    found: Counter[bytes] = Counter()
    for text in texts:
        tokens = TOKEN.findall(text.translate(None, b"\"';").replace(b",", b" "))
        found.update(map(b" ".join, zip(tokens, tokens[1:], tokens[2:], strict=False)))
    return found
