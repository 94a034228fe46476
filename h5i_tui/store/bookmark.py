"""How far a long run has been folded, so that the next reader folds only what came after.

A bookmark counts only while the ref has done nothing but grow at its end. Drivers never use one.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pygit2

from h5i_tui.model.timeline import Timeline
from h5i_tui.store import cache
from h5i_tui.store.segments import Segment

BOOKMARK_FILE = "bookmark"
WORTH_A_BOOKMARK = 2000
"""Events. Fewer are folded again sooner than a long run's bookmark is written."""


class Bookmark(NamedTuple):
    timeline: Timeline
    tree: bytes
    """The id of the tree whose events, and no others, are in the timeline."""
    seen: dict[str, bytes]
    """Path -> id, for every file and folder in that tree."""
    ends: dict[str, int]
    """Writer -> the highest number that one of its events or segments has."""

    @classmethod
    def at(cls, timeline: Timeline, tree: pygit2.Oid, seen: dict[str, pygit2.Oid]) -> Bookmark:
        ends = dict(timeline.heads)
        for writer, first, last in filter(None, map(Segment.at, seen)):
            ends[writer] = max(ends.get(writer, 0), first, last)
        return cls(timeline, tree.raw, {path: oid.raw for path, oid in seen.items()}, ends)

    @classmethod
    def load(cls, directory: Path) -> Bookmark | None:
        fields = cache.load(directory / BOOKMARK_FILE)
        return cls(*fields) if fields else None

    def save(self, directory: Path) -> None:
        self.timeline.pack()
        cache.save(directory / BOOKMARK_FILE, tuple(self))

    def leads_to(self, opened: pygit2.Repository, tree: pygit2.Oid) -> bool:
        """Whether that tree has all that this one had, and new segments only after the old."""
        try:
            old, new = (opened[oid].peel(pygit2.Tree) for oid in (pygit2.Oid(self.tree), tree))
            return all(
                min(first, last) > self.ends.get(writer, 0)
                for writer, first, last in filter(None, map(Segment.at, _added(old, new)))
            )
        except pygit2.GitError, KeyError, ValueError:
            return False


def _added(old: pygit2.Tree | None, new: pygit2.Tree, at: str = "") -> Iterator[str]:
    """The paths of the new files. Raises `ValueError` if an old one has changed or gone."""
    before = {entry.name: entry for entry in old or ()}
    for entry in new:
        path, earlier = f"{at}{entry.name}", before.pop(entry.name, None)
        if earlier is not None and earlier.id == entry.id:
            continue
        if isinstance(entry, pygit2.Tree) and (earlier is None or isinstance(earlier, pygit2.Tree)):
            yield from _added(earlier, entry, f"{path}/")
        elif earlier is None:
            yield path
        else:
            raise ValueError(f"{path} has changed")
    if before:
        raise ValueError(f"something in {at} has gone")
