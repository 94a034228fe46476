"""Both sides raised one version number."""

import re

from h5i_tui.merge.source import Conflict, Settled

_VERSION = re.compile(
    rb"(?<![\d.])(\d+(?:\.\d+){1,2})(?:[-.]?(dev|alpha|beta|pre|rc|a|b)[-.]?(\d*))?(?![\w.])"
)
_STAGES = {b"dev": 0, b"a": 1, b"alpha": 1, b"b": 2, b"beta": 2, b"pre": 3, b"rc": 3, None: 4}
_NAMES_A_VERSION = re.compile(rb"""(?i)version|["'][~^]\d|[=>~]=\s*\d|\bv\d""")

Rank = tuple[tuple[int, ...], int, int]


def higher_version(conflict: Conflict) -> Settled | None:
    texts = [conflict.base.text, conflict.ours.text, conflict.theirs.text]
    if len(conflict.base.lines) != 1 or conflict.language.family == "prose":
        return None
    if len({_VERSION.sub(b"\0", text) for text in texts}) != 1:
        return None
    changed = [
        versions
        for versions in zip(*(map(_rank, _VERSION.finditer(text)) for text in texts), strict=True)
        if len(set(versions)) > 1
    ]
    if len(changed) != 1 or not _is_version(conflict):
        return None
    base, ours, theirs = changed[0]
    if min(ours, theirs) <= base or ours == theirs:
        return None
    return Settled(texts[1] if ours > theirs else texts[2], ("higher version kept",))


def _is_version(conflict: Conflict) -> bool:
    """Tell a version from any other number with a dot in it, such as a ratio or a timeout."""
    line = conflict.base.text
    return bool(_NAMES_A_VERSION.search(line) or re.search(rb"\d\.\d+\.\d", line))


def _rank(version: re.Match[bytes]) -> Rank:
    numbers = [*map(int, version[1].split(b".")), 0][:3]
    return tuple(numbers), _STAGES[version[2]], int(version[3] or 0)
