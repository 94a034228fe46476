"""Both sides changed the names that one import statement lists, and may have wrapped it."""

import re
from collections import Counter
from typing import NamedTuple

from h5i_tui.merge.languages import PYTHON, RUST, SCRIPTS, Language

MOST_BYTES = 5_000
# Each matches the text ahead of the list, the list with any brackets, and the text after it.
_STATEMENTS = {
    PYTHON: rb"^( *from [\w.]+ import )(\([\w\s,]+\)|[\w ,]+)(\n)",
    RUST: rb"^( *(?:pub )?use [\w:]+::)(\{[\w\s,:]+\}|\w+)(;\n)",
    **dict.fromkeys(SCRIPTS, rb"^((?:im|ex)port (?:type |\w+, )?)(\{[\w\s,$]+\})(.*\n)"),
}
_PADDING = b"({}) \t\n,"


class _List(NamedTuple):
    text: bytes

    @property
    def names(self) -> list[bytes]:
        return [name.strip() for name in self.text.strip(_PADDING).split(b",")]

    def holding(self, names: list[bytes]) -> bytes:
        """Other names, laid out as these are."""
        opening = self.text[: -len(self.text.lstrip(_PADDING))]
        closing = self.text[len(self.text.rstrip(_PADDING)) :]
        gap = opening[1:] if b"\n" in opening else b" "
        return opening + (b"," + gap).join(names) + closing


def agree_on_imports(texts: list[bytes], language: Language) -> list[bytes]:
    """The three versions, with the merged statement in each wherever both sides changed one."""
    if language not in _STATEMENTS:
        return texts
    pattern = re.compile(_STATEMENTS[language], re.MULTILINE)
    base, ours, theirs = (_lists(pattern.findall(text)) for text in texts)
    agreed = {
        frame: merged
        for frame in base.keys() & ours.keys() & theirs.keys()
        if (merged := _merged(base[frame], ours[frame], theirs[frame], language))
    }

    def rewritten(match: re.Match[bytes]) -> bytes:
        return match[1] + agreed.get((match[1], match[3]), match[2]) + match[3]

    return [pattern.sub(rewritten, text) for text in texts] if agreed else texts


def _lists(found: list[tuple[bytes, bytes, bytes]]) -> dict[tuple[bytes, bytes], _List]:
    """Each list by the text around it, unless two statements have that in common."""
    counts = Counter((head, tail) for head, _, tail in found)
    return {
        (head, tail): _List(text)
        for head, text, tail in found
        if counts[head, tail] == 1 and len(text) <= MOST_BYTES
    }


def _merged(base: _List, ours: _List, theirs: _List, language: Language) -> bytes | None:
    old, mine, yours = (set(one.names) for one in (base, ours, theirs))
    merges_by_lines = all(b"\n" in one.text for one in (base, ours, theirs))
    if merges_by_lines or len({base, ours, theirs}) < 3 or b"" in old | mine | yours:
        return None
    if old - mine - yours and mine - old - yours and yours - old - mine:
        return None  # They replaced one name with two different ones.
    kept = (mine & yours) | ((mine | yours) - old)
    if whole := next((one for one in (ours, theirs) if set(one.names) == kept), None):
        return whole.text
    names = [name for name in _in_order(ours.names, theirs.names) if name in kept]
    model = max(ours, theirs, key=lambda one: (b"\n" in one.text, len(one.names)))
    lacks_braces = language is RUST and b"{" not in model.text
    if not kept or lacks_braces or model.holding(model.names) != model.text:
        return None
    return model.holding(names)


def _in_order(mine: list[bytes], yours: list[bytes]) -> list[bytes]:
    """Sorted if both sides are. Otherwise each of their names goes ahead of the one it precedes."""
    for key in (bytes.lower, bytes):
        if mine == sorted(mine, key=key) and yours == sorted(yours, key=key):
            return sorted({*mine, *yours}, key=lambda name: (key(name), name))
    names, at = list(mine), len(mine)
    for name in reversed(yours):
        if name in mine:
            at = names.index(name)
        else:
            names.insert(at, name)
    return names
