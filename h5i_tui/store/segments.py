"""The tree at a run's ref: a `format` file, and each writer's events in immutable segments."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import pygit2

from h5i_tui.model.codec import decode
from h5i_tui.model.events import FORMAT
from h5i_tui.model.names import JOURNAL_REFS
from h5i_tui.store import wal
from h5i_tui.store.files import size_of
from h5i_tui.store.holds import holds, release
from h5i_tui.store.locks import locked
from h5i_tui.store.refs import add_to_ref, ref_lock
from h5i_tui.store.repository import Repository

FORMAT_FILE = "format"

_PATH = re.compile(r"events/([0-9a-z]{1,32})/\d+/\d\d/(\d{1,15})-(\d{1,15})\.jsonl")


class Segment(NamedTuple):
    writer: str
    first: int
    last: int

    @property
    def path(self) -> str:
        """Fanned out, so that sealing rewrites only small trees."""
        folder = f"{self.first // 10_000:04d}/{self.first // 100 % 100:02d}"
        return f"events/{self.writer}/{folder}/{self.first:08d}-{self.last:08d}.jsonl"

    @classmethod
    def at(cls, path: str) -> Segment | None:
        found = _PATH.fullmatch(path)
        return cls(found[1], int(found[2]), int(found[3])) if found else None

    @classmethod
    def holding(cls, data: bytes) -> Segment | None:
        """Named after the first and the last line that can be read."""
        lines = data.splitlines()
        ends = []
        for candidates in (lines, reversed(lines)):
            for line in candidates:
                with suppress(ValueError):
                    ends.append(decode(line))
                    break
        return cls(ends[0].writer, ends[0].seq, ends[1].seq) if ends else None


def last_sealed(tree: pygit2.Tree) -> dict[str, int]:
    """Writer -> the last of its events in the tree, from the segments' names alone."""
    heads = {}
    for writer in tree["events"].peel(pygit2.Tree) if "events" in tree else ():
        path, entry = f"events/{writer.name}", writer
        while isinstance(entry, pygit2.Tree) and len(entry):
            entry = entry[len(entry) - 1]
            path += f"/{entry.name}"
        if segment := Segment.at(path):
            heads[segment.writer] = segment.last
    return heads


def seal(repository: Repository, run: str, *, keep: Sequence[str] = ()) -> None:
    """Move all that was written ahead or is held into the ref, and the `keep` commits with it.

    Any process or thread may call this at any time, and being killed in it loses nothing.
    """
    directory = repository.run_directory(run)
    current, sealing = directory / wal.CURRENT, directory / wal.SEALING
    with ref_lock(repository, run):
        if sealing.exists():  # Left by a writer that was killed.
            _commit_sealing(repository, run, ())
        with locked(directory / wal.APPEND_LOCK):
            if size_of(current):
                current.rename(sealing)
                current.touch()
        _commit_sealing(repository, run, keep)


def _commit_sealing(repository: Repository, run: str, keep: Sequence[str]) -> None:
    directory = repository.run_directory(run)
    data = wal.WriteAhead(directory).read_sealing()
    # Listed after the events were set aside, so that it has every commit that they name.
    held = holds(repository, run)
    keep = list(dict.fromkeys([*keep, *(one.commit for one in held)]))
    files = {FORMAT_FILE: b"%d\n" % FORMAT}
    subject = f"Keep {' '.join(keep)}"
    if segment := Segment.holding(data):
        files[segment.path] = data
        subject = f"Record events {segment.first} to {segment.last} of {segment.writer}"
    elif data:
        files[f"events/{repository.writer}/0000/00/00000000-00000000.jsonl"] = data  # Unreadable.
    if data or keep:
        add_to_ref(repository, JOURNAL_REFS + run, files, subject=subject, keep=keep)
    release(repository, run, held)
    (directory / wal.SEALING).unlink(missing_ok=True)
