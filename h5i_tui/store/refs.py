"""Adding files and commits to a run's refs, durably and out of the reach of `git gc`.

Everything is written as a pack that git holds with a .keep file until the ref points into it.
Loose objects would not do: `git gc --prune=now` deletes even those written while it runs.
"""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress

import pygit2

from h5i_tui.errors import GitFailed
from h5i_tui.store.git import git
from h5i_tui.store.locks import locked
from h5i_tui.store.repository import Repository

DURABLE = ("-c", "core.fsync=committed,derived-metadata,reference")
SEALER_DOMAIN = "journal.invalid"
ATTEMPTS = 8
_STALE_LOCK_SECONDS = 1.0
_MOST_PACKS = 32
"""Below the 50 at which git starts a full `gc --auto` of its own."""


def ref_lock(repository: Repository, run: str) -> AbstractContextManager[None]:
    """Held by whoever moves one of the run's refs in this clone."""
    return locked(repository.run_directory(run) / "refs.lock")


def add_to_ref(
    repository: Repository,
    ref: str,
    files: Mapping[str, bytes | pygit2.Oid],
    *,
    subject: str,
    keep: Sequence[str] = (),
) -> None:
    """Commit `files` on top of the ref, with `keep` as further parents. Hold `ref_lock`."""
    for attempts_left in reversed(range(ATTEMPTS)):
        clear_stale_lock(repository, ref)
        stream = _import_stream(ref, repository.tip(ref), files, subject, keep)
        try:
            git(
                repository.common_dir,
                *(*DURABLE, "-c", "fastimport.unpackLimit=0", "-c", "pack.compression=1"),
                *("fast-import", "--quiet", "--done", "--depth=0"),
                stdin=b"".join(stream),
            )
        except GitFailed:
            # A prune took the half-written pack, or a killed writer's git moved the ref after all.
            for report in repository.common_dir.glob("fast_import_crash_*"):
                report.unlink(missing_ok=True)
            if not attempts_left:
                raise
        else:
            return


def _import_stream(
    ref: str,
    tip: str | None,
    files: Mapping[str, bytes | pygit2.Oid],
    subject: str,
    keep: Sequence[str],
) -> Iterator[bytes]:
    # Unique, since git refuses to write the very pack that a failed attempt has left half there.
    address = f"{os.urandom(4).hex()}@{SEALER_DOMAIN}".encode()
    yield b"commit %s\ncommitter h5i-tui <%s> %d +0000\n" % (ref.encode(), address, time.time())
    yield b"data %d\n%s\n" % (len(subject.encode()), subject.encode())
    if tip:
        yield b"from %s\n" % tip.encode()
    for commit in keep:
        yield b"merge %s\n" % commit.encode()
    for path, content in files.items():
        if isinstance(content, bytes):
            yield b"M 100644 inline %s\ndata %d\n%s\n" % (path.encode(), len(content), content)
        else:
            yield f"M 100644 {content} {path}\n".encode()
    yield b"done\n"


def clear_stale_lock(repository: Repository, ref: str) -> None:
    """Under our own lock, git's lock on the ref is gone in an instant or was abandoned."""
    lock = repository.common_dir / f"{ref}.lock"
    deadline = time.monotonic() + _STALE_LOCK_SECONDS
    while lock.exists() and time.monotonic() < deadline:
        time.sleep(0.02)
    lock.unlink(missing_ok=True)


def roll_up_packs(repository: Repository) -> None:
    """Fold the small packs that sealing leaves into larger ones. Big packs are not rewritten."""
    objects = repository.common_dir / "objects"
    files = list(objects.glob("pack/pack-*"))
    packs, kept, promised = (
        {file.stem for file in files if file.suffix == suffix}
        for suffix in (".pack", ".keep", ".promisor")
    )
    if len(packs - kept - promised) <= _MOST_PACKS:
        return
    # It only saves space, and a gc that runs at the same moment can make it fail.
    with locked(repository.local_state / "repack.lock"), suppress(GitFailed):
        place, env = repository.common_dir, {}
        if promised:  # Older gits refuse in a partial clone, so this one is not told of it.
            place, env = (
                repository.local_state / "repack.git",
                {"GIT_OBJECT_DIRECTORY": str(objects)},
            )
            pygit2.init_repository(place, bare=True)
        git(
            place,
            *(*DURABLE, "repack", "-d", "-l", "-n", "-q"),
            *("--geometric=2", "--no-write-bitmap-index"),
            *(f"--keep-pack={name}.pack" for name in promised),
            env=env,
        )


def files_in(
    tree: pygit2.Tree, seen: Mapping[str, pygit2.Oid], visited: dict[str, pygit2.Oid], at: str = ""
) -> Iterator[tuple[str, pygit2.Object]]:
    """The files that differ from those `seen`, without entering a folder that does not.

    Adds to `visited` what to merge into `seen` once the files have been used.
    """
    for entry in tree:
        path = f"{at}{entry.name}"
        if seen.get(path) != entry.id:
            visited[path] = entry.id
            if isinstance(entry, pygit2.Tree):
                yield from files_in(entry, seen, visited, f"{path}/")
            else:
                yield path, entry
