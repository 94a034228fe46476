"""Both sides raised one version number."""

import re

_VERSION = re.compile(
    rb"v?(\d{1,9}(?:\.\d{1,9}){0,3})(?:[-.]?(dev|alpha|beta|pre|rc|a|b|(?<=-))[-.]?(\d{0,14}))?"
    rb"(?:-[0-9a-f]{12})?"  # The commit at the end of a Go pseudo-version.
)
_STAGES = {b"": 0, b"dev": 0, b"a": 1, b"alpha": 1, b"b": 2, b"beta": 2, b"pre": 3, b"rc": 3}
_RELEASED = 4
# What tells a version from a ratio or a timeout: a label, a range operator, a v, or three parts.
_SURELY_A_VERSION = re.compile(
    rb"(?i)(?:version\w*|\brev)\W+\d+\.\d|\d\.\d+\.\d|\bv\d+\.|@v\d"
    rb"""|["'](?:[~^]|>= ?)\d|\w[=>~]=\d+\.\d"""
)
_ADDRESS = re.compile(rb"\d{1,3}(\.\d{1,3}){3}")


def higher_version(base: bytes, ours: bytes, theirs: bytes, before: bytes) -> bytes | None:
    """The higher of two raised versions. `before` is the text that leads up to them."""
    old, mine, yours = map(rank, (base, ours, theirs))
    if not (old and mine and yours) or min(mine, yours) <= old or mine == yours:
        return None
    sure = any(m.end() > len(before) for m in _SURELY_A_VERSION.finditer(before + base))
    if not sure or _ADDRESS.fullmatch(base):
        return None
    return ours if mine > yours else theirs


def rank(token: bytes) -> tuple[int, ...] | None:
    """A key that sorts versions by age. None if the token is no version."""
    if not (version := _VERSION.fullmatch(token)):
        return None
    numbers = [*map(int, version[1].split(b".")), 0, 0, 0][:4]
    return (*numbers, _STAGES.get(version[2], _RELEASED), int(version[3] or 0))
