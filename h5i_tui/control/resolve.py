"""Trying the ladder's rules on one file of two commits."""

import os
from pathlib import Path
from typing import NamedTuple

from h5i_tui.engine.ladder.fusion import by_rule
from h5i_tui.errors import BadInput
from h5i_tui.store.repository import Repository
from h5i_tui.store.scratch import Side, open_scratch


class Attempt(NamedTuple):
    content: bytes
    """The merged file, or the conflict."""
    is_settled: bool
    reason: str


def resolve_file(repository: Repository, ours: str, theirs: str, file: str) -> Attempt:
    """What a merge of the two commits would make of the file. The repository is not changed."""
    sides = Side(repository.commit(ours), "ours"), Side(repository.commit(theirs), "theirs")
    with open_scratch(repository, sides[0].commit) as scratch:
        if not scratch.git("merge-base", *(side.commit for side in sides), ok=(0, 1)):
            raise BadInput(
                f"{ours} and {theirs} have no commit in common.",
                remedy="Give two commits of one history. In a shallow clone, fetch more of it.",
            )
        tree, clashes = scratch.merge(*sides)
        for path in _readings(repository, file):
            if clash := clashes.get(path):
                text, reason = by_rule(scratch, tree, path, clash)
                if text is not None:
                    return Attempt(text.encode(errors="surrogateescape"), True, reason)
                return Attempt(os.fsencode(scratch.conflict(clash, *sides)), False, reason)
            if (entry := scratch.entry(tree, path)) and not entry.is_directory:
                return Attempt(scratch.read(entry.blob), True, "git merged it")
    raise BadInput(
        f"A merge of {ours} and {theirs} has no file {file}.",
        remedy="Give its path from here or from the repository's top; if renamed, the new one.",
    )


def _readings(repository: Repository, file: str) -> list[str]:
    """The path in the repository, as typed from the current directory and then from the top."""
    places = (Path(os.path.normpath(start / file)) for start in (Path.cwd(), repository.root))
    inside = [place for place in places if repository.root in place.parents]
    return [str(place.relative_to(repository.root)) for place in inside]
