"""Taking a fetched ref into this clone's. It is data from anybody, so it is checked first."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import pygit2

from h5i_tui.errors import JournalError
from h5i_tui.model import events
from h5i_tui.model.codec import decode
from h5i_tui.model.lineage import is_drivers
from h5i_tui.model.names import H5I_LOG, JOURNAL_REFS
from h5i_tui.store.git import git
from h5i_tui.store.journal import LARGEST_SEGMENT, check_format
from h5i_tui.store.refs import DURABLE, add_to_ref, clear_stale_lock, ref_lock
from h5i_tui.store.repository import Repository
from h5i_tui.store.segments import FORMAT_FILE, Segment, last_sealed
from h5i_tui.store.trust import Trust

MOST_FILES = 200_000
MOST_BYTES = 4 << 30
_DEEPEST = 5
_PLAIN_NAME = re.compile(r"[0-9a-z][0-9a-z._-]{0,80}")


class Malformed(Exception):
    """What is wrong with a fetched ref."""


class NewFile(NamedTuple):
    path: str
    blob: pygit2.Oid
    size: int


class Taken(NamedTuple):
    events: int = 0
    size: int = 0
    met_another_driver: bool = False
    """Both sides had gone on, and the fetched one with a driver's events."""


def files_only_in(opened: pygit2.Repository, tip: str, other: str | None) -> list[NewFile]:
    """Costs as much as the two differ, however long the run is."""
    files: list[NewFile] = []
    visits = size = 0

    def walk(tree: pygit2.Tree, known: pygit2.Object | None, at: str) -> None:
        nonlocal visits, size
        for entry in tree:
            name = str(entry.name)
            same_name = known[name] if isinstance(known, pygit2.Tree) and name in known else None
            if same_name is not None and same_name.id == entry.id:
                continue
            if (visits := visits + 1) > MOST_FILES or size > MOST_BYTES:
                raise Malformed(f"it is past the limit of {MOST_FILES:,} files or 4 GB")
            if not _PLAIN_NAME.fullmatch(name) or at.count("/") >= _DEEPEST:
                raise Malformed(f"{at + name!r} is not a file of a run")
            if entry.type_str == "tree" and (same_name is None or same_name.type_str == "tree"):
                walk(entry.peel(pygit2.Tree), same_name, f"{at}{name}/")
            elif entry.type_str != "blob" or (same_name is not None and at):
                raise Malformed(f"{at}{name} differs from the one here, and may never change")
            else:
                files.append(NewFile(at + name, entry.id, opened.odb.read_header(entry.id)[1]))
                size += files[-1].size
                if files[-1].size > LARGEST_SEGMENT:
                    raise Malformed(f"{at}{name} is past the limit of 512 MB for one file")

    walk(_tree(opened, tip), _tree(opened, other) if other else None, "")
    return files


def take(repository: Repository, run: str, ref: str, fetched: str, *, source: str) -> Taken:
    """Make the local ref the union of itself and the fetched commit."""
    with ref_lock(repository, run):
        local, opened = repository.tip(ref), repository.open()
        if local == fetched:
            return Taken()
        try:
            new = files_only_in(opened, fetched, local)
            ours = files_only_in(opened, local, fetched) if local else []
            is_our_format = ref.startswith(JOURNAL_REFS) and H5I_LOG not in _tree(opened, fetched)
            taken = _check_journal(repository, run, new, local) if is_our_format else Taken()
        except Malformed as problem:
            raise JournalError(
                f"{ref} on {source} was not taken: {problem}.",
                remedy="Nothing here has changed. Find out who pushed it; to go on under another "
                f"id, `h5i-tui fork {run} --as NEW`.",
            ) from None
        taken = taken._replace(size=sum(file.size for file in new))
        if local and opened.descendant_of(local, fetched):
            return Taken()
        was_rewritten = not is_our_format and ref.startswith(
            JOURNAL_REFS
        )  # As h5i does with its file.
        if local is None or (opened.descendant_of(fetched, local) and (was_rewritten or not ours)):
            clear_stale_lock(repository, ref)
            git(repository.root, *DURABLE, "update-ref", ref, fetched, local or "")
            return taken._replace(met_another_driver=False)
        if was_rewritten:
            raise JournalError(
                f"{ref} on {source} was written by h5i, and has diverged from the one here.",
                remedy=f"Delete the local one with `git update-ref -d {ref}`, and pull again.",
            )
        union = {file.path: file.blob for file in new}
        add_to_ref(repository, ref, union, subject=f"Merge from {source}", keep=[fetched])
        return taken


def _tree(opened: pygit2.Repository, tip: str) -> pygit2.Tree:
    if not isinstance(commit := opened[tip], pygit2.Commit):
        raise Malformed("it is not a commit")
    return commit.tree


def _check_journal(
    repository: Repository, run: str, new: list[NewFile], local: str | None
) -> Taken:
    opened = repository.open()
    heads = last_sealed(_tree(opened, local)) if local else {}
    segments = []
    for file in new:
        if file.path == FORMAT_FILE:
            if not (version := opened.odb.read(file.blob)[1].strip()).isdigit() or file.size > 9:
                raise Malformed("its format file holds no version")
            check_format(run, int(version))
        elif segment := Segment.at(file.path):
            segments.append((segment, file))
        else:
            raise Malformed(f"{file.path} is not a file of a run")
    creations = count = claimed = 0
    has_drivers = False
    for segment, file in sorted(segments):
        if repository.is_writer(segment.writer):
            if local:
                raise Malformed(f"{file.path} bears this clone's name, and was not written here")
            claimed = segment.last
        if segment.first != heads.get(segment.writer, 0) + 1:
            raise Malformed(f"{file.path} does not follow on that writer's earlier events")
        heads[segment.writer] = segment.last
        for event in _events_in(opened, segment, file):
            count += 1
            has_drivers = has_drivers or is_drivers(event)
            if isinstance(event, events.RunCreated):
                check_format(run, event.format)
                creations += 1
    if local and creations:
        raise Malformed("it is another run that has the same id")
    if not local and (creations != 1 or FORMAT_FILE not in {file.path for file in new}):
        raise Malformed("it does not hold one run from its start")
    if claimed:
        Trust(repository, run, fetched_as_ours=claimed).save()
    return Taken(count, met_another_driver=has_drivers)


def _events_in(
    opened: pygit2.Repository, segment: Segment, file: NewFile
) -> Iterator[events.Event]:
    clock, lines = 0, opened.odb.read(file.blob)[1].splitlines()
    if len(lines) != segment.last - segment.first + 1:
        raise Malformed(f"{file.path} does not hold the events that its name says")
    for offset, line in enumerate(lines):
        try:
            event = decode(line)
        except ValueError:
            raise Malformed(f"{file.path}, line {offset + 1}, is not an event") from None
        in_place = (event.writer, event.seq) == (segment.writer, segment.first + offset)
        if not (in_place and clock < event.clock < 1 << 53):
            raise Malformed(f"{file.path}, line {offset + 1}, is out of place")
        clock = event.clock
        yield event
