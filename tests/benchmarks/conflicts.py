"""Real conflicted files, with what people made of them, read from clones of real repositories."""

import json
import random
import re
import subprocess
import tempfile
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from h5i_tui.errors import GitFailed
from h5i_tui.store.git import git, git_bytes
from h5i_tui.store.repository import Repository
from h5i_tui.store.scratch import Side, open_scratch

VERSIONS = ("base", "ours", "theirs", "resolved")
SUFFIXES = re.compile(r"\.(py|rs|go|md|rst|jsx?|tsx?|json|ya?ml|toml|txt|mod)$")
GENERATED = re.compile(r"lock|(^|/)(vendor|node_modules|dist)/|\.min\.|generated|\.pb\.go$")
MARKER = re.compile(r"^(<{7}|>{7})( |$)", re.MULTILINE)
LARGEST = 150_000
PER_MERGE = 3


@dataclass(frozen=True)
class Case:
    id: str
    repository: str
    path: str
    base: str
    ours: str
    theirs: str
    resolved: str


def listed(listing, clones):
    """Cases named in a JSON Lines file by `id`, `repo`, `path` and four `<version>_blob` ids."""
    for line in listing.read_text().splitlines():
        row = json.loads(line)
        for clone in clones:
            blobs = [row[f"{version}_blob"] for version in VERSIONS]
            found = git(clone, "cat-file", "--batch-check", stdin="\n".join(blobs).encode())
            if "missing" not in found:
                texts = [git_bytes(clone, "cat-file", "blob", blob).decode() for blob in blobs]
                yield Case(row["id"], row["repo"], row["path"], *texts)
                break


def mined(clone, limit):
    """Up to `limit` cases, found by replaying the clone's merges in a seeded order."""
    log = git(clone, "log", "--all", "--min-parents=2", "--max-parents=2", "--format=%H %P %ce")
    merges = [line.split()[:3] for line in log.splitlines() if "noreply@github.com" not in line]
    random.Random(0).shuffle(merges)
    seen = set()
    repository = Repository.around(clone)
    with open_scratch(repository, merges[0][0] if merges else repository.commit()) as scratch:
        for merge in merges:
            for case in islice(_conflicts_of(scratch, str(clone), *merge), PER_MERGE):
                if (hunks := _conflict_hunks(case)) and hunks not in seen:
                    seen.add(hunks)
                    yield case
                    if len(seen) == limit:
                        return


def merge_file(case, *options):
    """What `git merge-file` prints for the case."""
    with tempfile.TemporaryDirectory() as scratch:
        for version in VERSIONS:
            Path(scratch, version).write_bytes(getattr(case, version).encode())
        command = ["git", "merge-file", "-p", *options, "ours", "base", "theirs"]
        return subprocess.run(command, cwd=scratch, capture_output=True).stdout.decode()


def _conflict_hunks(case):
    return tuple(re.findall(r"^<{7}.*?^>{7}", merge_file(case), re.MULTILINE | re.DOTALL))


def _conflicts_of(scratch, name, merge, ours, theirs):
    try:
        _, clashes = scratch.merge(Side(ours, "ours"), Side(theirs, "theirs"))
    except GitFailed:  # Unrelated histories, or objects that the clone lacks.
        return
    for path, clash in clashes.items():
        if len(clash.versions) == 3 and SUFFIXES.search(path) and not GENERATED.search(path):
            versions = [scratch.read(entry.blob) for entry in clash.versions.values()]
            texts = [
                one.decode(errors="replace") for one in (*versions, scratch.read_file(merge, path))
            ]
            if all(map(_is_plain_text, texts)):
                yield Case(f"{merge[:12]}:{path}", name, path, *texts)


def _is_plain_text(text):
    return (
        0 < len(text) <= LARGEST and not re.search("[\0\ufffd]", text) and not MARKER.search(text)
    )
