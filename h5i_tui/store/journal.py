"""One run's journal: read it, follow it, append to it."""

import heapq
import time
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from itertools import chain
from typing import Self, cast

import pygit2
from pydantic_core import PydanticSerializationError

from h5i_tui.errors import BadInput, JournalError
from h5i_tui.model.codec import decode, encode
from h5i_tui.model.events import FORMAT, Event, RunCreated
from h5i_tui.model.names import H5I_LOG, JOURNAL_REFS
from h5i_tui.model.secrets import Secrets
from h5i_tui.model.state import RunState, Status
from h5i_tui.model.timeline import Timeline
from h5i_tui.store import wal
from h5i_tui.store.bookmark import WORTH_A_BOOKMARK, Bookmark
from h5i_tui.store.credentials import known_secrets
from h5i_tui.store.locks import DriverLock
from h5i_tui.store.refs import files_in
from h5i_tui.store.repository import Repository
from h5i_tui.store.segments import FORMAT_FILE, Segment, seal
lazy from h5i_tui.store.h5i_run import translate

type Entry = tuple[Event, bytes]
type Source = tuple[str, Callable[[], bytes]]
"""Where some lines are, for messages, and how to get them."""

LARGEST_SEGMENT = 1 << 29


class Journal:
    """Use it from one thread at a time. Any number of processes may have the same run open."""

    def __init__(self, repository: Repository, run: str, *, seekable: bool = False) -> None:
        """Reads nothing until `refresh`."""
        self.repository = repository
        self.run = run
        self.ref = JOURNAL_REFS + run
        self.directory = repository.run_directory(run)
        self.timeline = Timeline(seekable=seekable)
        self.driver_lock = DriverLock(self.directory)
        self.written_by_h5i = False
        self.worker_lost = False
        """As of the last `poll`."""
        self._unreadable: dict[str, None] = {}
        self._wal = wal.WriteAhead(self.directory)
        self._seen: dict[str, pygit2.Oid] = {}
        self._tree: pygit2.Oid | None = None
        """The last one whose segments were listed."""
        self._ref_marks: object = None

    @classmethod
    def open(cls, repository: Repository, name: str, *, seekable: bool = False) -> Self:
        """An existing run, by id or full ref, read to its end."""
        journal = cls(repository, repository.existing_run(name), seekable=seekable)
        journal.poll()
        return journal

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._wal.close()

    @cached_property
    def secrets(self) -> Secrets:
        """Redacted from whatever is appended."""
        return known_secrets(self.repository)

    @property
    def state(self) -> RunState:
        return self.timeline.state

    @property
    def status(self) -> Status:
        return self.state.status(worker_lost=self.worker_lost)

    @property
    def damage(self) -> list[str]:
        """Each place that could not be read. The state is that of all the rest."""
        return [*self._unreadable, *self.state.problems]

    @property
    def driven_here(self) -> bool:
        """The last session ran in this clone. Of another clone's, only the last word is known."""
        worker = self.state.worker
        return worker is not None and self.repository.is_writer(worker.writer)

    def poll(self) -> bool:
        """`refresh`, and find out whether the worker lives. True if anything changed."""
        changed, lost = self.refresh(), False
        if self.state.is_driven and self.driven_here and not self.driver_lock.is_held():
            length = len(self.timeline)
            changed |= self.refresh()  # It may have ended properly between the two looks.
            lost = len(self.timeline) == length
        changed |= lost != self.worker_lost
        self.worker_lost = lost
        return changed

    def refresh(self) -> bool:
        """Take in what others have written or fetched. True if there was any."""
        length = len(self.timeline)
        self._read(look_at_ref=self._ref_moved())
        return len(self.timeline) > length

    def skim(self) -> None:
        """In place of the first `refresh`, with the same result: start from the run's bookmark."""
        self._ref_moved()  # Notes where it stands, so that the next poll need not look again.
        unsealed, _ = self._unsealed()
        self._skim_sealed()
        self._take(unsealed, look_at_ref=False)
        if not self.timeline.in_order:
            self._forget()  # Of two events with one number, the order of reading picks one.
            self._wal.close()
            self._wal, self._ref_marks = wal.WriteAhead(self.directory), None
            self.refresh()

    def append[SomeEvent: Event](
        self,
        event: SomeEvent,
        *,
        sync: bool = True,
        check: Callable[[RunState], object] | None = None,
    ) -> SomeEvent:
        """Write one event and return it as written. With `sync`, it is on disk by then.

        `check` sees the latest state while no other local writer can change it, and may raise.
        """
        self.check_writable()
        try:
            self._wal.lock()
            try:
                self._read(look_at_ref=check is not None)
                if check:
                    check(self.state)
                event, line = self._stamp(event)
                self._wal.append(line, sync=sync)
            finally:
                self._wal.unlock()
        except OSError as error:
            raise JournalError(
                f"Cannot write the journal of {self.run!r} in {self.directory}: {error.strerror}.",
                remedy="Free space or fix the permissions, and try again. Nothing is lost.",
            ) from error
        self.timeline.extend(((event, line),))
        return event

    def check_writable(self) -> None:
        if self.written_by_h5i:
            raise BadInput(
                f"Run {self.run!r} was written by h5i, and is read-only here.",
                remedy="Use another run id for new work.",
            )

    def discard_unsealed(self) -> None:
        """Only for a run that has no ref, and so was never acknowledged to exist."""
        for name in (wal.CURRENT, wal.SEALING):
            (self.directory / name).unlink(missing_ok=True)

    def seal(self) -> None:
        seal(self.repository, self.run)

    def _skim_sealed(self) -> None:
        if bookmark := Bookmark.load(self.directory):
            self.timeline = bookmark.timeline
            self._seen = {path: pygit2.Oid(raw) for path, raw in bookmark.seen.items()}
        known = len(self.timeline)
        self._take({}, look_at_ref=True)
        tree = self._tidy_tree()
        if bookmark and not (tree and bookmark.leads_to(self.repository.open(), tree)):
            self._forget()
            self._take({}, look_at_ref=True)
            known, tree = 0, self._tidy_tree()
        if tree and len(self.timeline) - known >= WORTH_A_BOOKMARK:
            Bookmark.at(self.timeline, tree, self._seen).save(self.directory)

    def _tidy_tree(self) -> pygit2.Oid | None:
        """The tree that was read, unless any of it was unreadable, repeated or out of order."""
        is_tidy = self.timeline.in_order and not (self._unreadable or self.written_by_h5i)
        return self._tree if is_tidy else None

    def _forget(self) -> None:
        self.timeline.clear()
        self._unreadable, self._seen, self._tree = {}, {}, None

    def _stamp[SomeEvent: Event](self, event: SomeEvent) -> tuple[SomeEvent, bytes]:
        writer = self.repository.writer
        envelope = {
            "writer": writer,
            "seq": self.timeline.heads.get(writer, 0) + 1,
            "clock": self.timeline.clock + 1,
            "at": event.at or round(time.time(), 3),
        }
        event = event.model_copy(update=envelope)
        try:
            line = encode(event)
        except PydanticSerializationError as error:
            raise BadInput(
                f"A {event.kind} event cannot be written as JSON: {error}",
                remedy="Give it valid Unicode text and plain JSON values.",
            ) from None
        if (redacted := self.secrets.redact(line)) != line:
            return cast(SomeEvent, decode(redacted)), redacted
        return event, line

    def _ref_moved(self) -> bool:
        """Two stats, where opening the repository would make an idle follower cost."""
        marks = []
        for name in (self.ref, "packed-refs"):
            try:
                found = (self.repository.common_dir / name).stat()
                marks.append((found.st_ino, found.st_mtime_ns))
            except FileNotFoundError:
                marks.append((0, 0))
        moved, self._ref_marks = marks != self._ref_marks, marks
        return moved

    def _read(self, *, look_at_ref: bool) -> None:
        unsealed, replaced = self._unsealed()
        if unsealed or replaced or look_at_ref:
            self._take(unsealed, look_at_ref=replaced or look_at_ref)

    def _unsealed(self) -> tuple[dict[str, bytes], bool]:
        """New lines by their file's name, and whether others may have moved on to the ref."""
        current, replaced = self._wal.read()
        if replaced:
            return {wal.SEALING: self._wal.read_sealing(), wal.CURRENT: current}, True
        return {wal.CURRENT: current} if current else {}, False

    def _take(self, unsealed: dict[str, bytes], *, look_at_ref: bool) -> None:
        visited: dict[str, pygit2.Oid] = {}
        by_writer = self._sealed(visited) if look_at_ref else {}
        local: list[Source] = [
            (str(self.directory / name), partial(bytes, data))
            for name, data in unsealed.items()
            if data and not (name == wal.SEALING and self._has_read(data))
        ]
        sources = [*by_writer.values(), local]
        streams = [chain.from_iterable(map(self._entries, one)) for one in sources]
        # On a tie `merge` takes the earlier stream, so a writer's sealed events come first.
        self.timeline.extend(
            self._in_sequence(heapq.merge(*streams, key=lambda entry: entry[0].order))
        )
        self._seen |= visited

    def _has_read(self, data: bytes) -> bool:
        """Saves a busy driver from parsing its own events again each time that they are sealed."""
        last = self.timeline.last_line
        return last is not None and data.endswith(last + b"\n")

    def _sealed(self, visited: dict[str, pygit2.Oid]) -> dict[str, list[Source]]:
        """The segments not read yet, in sequence for each writer."""
        try:
            return self._list_segments(visited)
        except (pygit2.GitError, KeyError, ValueError, RecursionError) as error:
            self._unreadable[f"{self.ref}: {error}"] = None
            visited.clear()
            return {}

    def _list_segments(self, visited: dict[str, pygit2.Oid]) -> dict[str, list[Source]]:
        opened = self.repository.open()
        reference = opened.references.get(self.ref)
        if reference is None:
            return {}
        tree = reference.peel(pygit2.Tree)
        if H5I_LOG in tree:
            if tree.id != self._tree:
                self._translate_from_h5i()
                self._tree = tree.id
            return {}
        check_format(self.run, int(_content(opened, tree[FORMAT_FILE].id)))
        self._tree = tree.id
        segments = sorted(
            (segment, f"{self.ref}:{path}", entry.id)
            for path, entry in files_in(tree, self._seen, visited)
            if (segment := Segment.at(path))
        )
        by_writer: dict[str, list[Source]] = {}
        for segment, place, blob in segments:
            if not 0 < segment.last <= self.timeline.heads.get(segment.writer, 0):
                source = (place, partial(_content, opened, blob))
                by_writer.setdefault(segment.writer, []).append(source)
        return by_writer

    def _translate_from_h5i(self) -> None:
        """All of it anew, since h5i's later events can change how its earlier ones read."""
        self.written_by_h5i = True
        translated = translate(self.repository, self.run, self._unreadable.setdefault)
        self.timeline.clear()
        self.timeline.extend((event, encode(event)) for event in translated)

    def _entries(self, source: Source) -> Iterator[Entry]:
        place, load = source
        try:
            lines = load().splitlines()
        except (pygit2.GitError, KeyError, ValueError) as error:
            self._unreadable[f"{place}: {error}"] = None
            return
        for number, line in enumerate(lines, 1):
            try:
                event = decode(line)
            except ValueError:
                event = None
            if event is not None and event.seq > 0:
                yield event, line
            elif line.strip():
                self._unreadable[f"{place}, line {number}: not an event"] = None

    def _in_sequence(self, entries: Iterable[Entry]) -> Iterator[Entry]:
        heads = self.timeline.heads
        for entry in entries:
            event = entry[0]
            if event.seq > (expected := heads.get(event.writer, 0) + 1):
                missing = f"events {expected} to {event.seq - 1} of writer {event.writer}"
                self._unreadable[f"{self.ref}: {missing} are missing"] = None
            if isinstance(event, RunCreated):
                check_format(self.run, event.format)
            yield entry


def check_format(run: str, version: int) -> None:
    if version > FORMAT:
        raise JournalError(
            f"Run {run!r} is in journal format {version}; this h5i-tui reads {FORMAT}.",
            remedy="Upgrade h5i-tui to open it.",
        )


def _content(opened: pygit2.Repository, blob: pygit2.Oid) -> bytes:
    _, size = opened.odb.read_header(blob)
    if size > LARGEST_SEGMENT:
        raise ValueError(f"{size:,} bytes is more than a segment may hold")
    return opened.odb.read(blob)[1]
