"""Tests that one agent wrote, put back over a candidate that may have weakened them."""

from pathlib import PurePosixPath
from typing import Any

import pygit2

from h5i_tui.engine.session import Session
from h5i_tui.errors import BadInput
from h5i_tui.model.records import Artifact

_MACHINE = pygit2.Signature("h5i-tui", "h5i-tui@localhost")


def sealing_artifact(session: Session, candidate: Artifact, named: Artifact | str) -> Artifact:
    state = session.state
    sealing = (
        named
        if isinstance(named, Artifact)
        else state.submissions.get(named) or state.latest_submission(named)
    )
    if sealing is None:
        raise BadInput(
            f"sealed_from={named!r} names no submission, nor an agent that has made one.",
            remedy="Pass the artifact that holds the tests.",
        )
    if sealing.owner_agent == candidate.owner_agent:
        raise BadInput(
            f"{candidate.owner_agent} cannot seal the tests of its own candidate.",
            remedy="Have another agent write the tests.",
        )
    return sealing


def put_back(
    session: Session, candidate: Artifact, sealing: Artifact
) -> tuple[str, dict[str, Any]]:
    """The candidate with every path that the sealing artifact changed put back as it left it."""
    opened = session.repository.open()
    base, theirs, ours = (
        opened[commit].peel(pygit2.Tree)
        for commit in (session.state.base, sealing.commit_oid, candidate.commit_oid)
    )
    index = pygit2.Index()
    index.read_tree(ours)
    deltas = list(base.diff_to_tree(theirs).deltas)
    overridden = []
    for delta in deltas:
        path, new = delta.new_file.path, delta.new_file
        own = ours[path].id if path in ours else pygit2.Oid(hex="0" * 40)
        if own not in (delta.old_file.id, new.id):
            overridden.append(path)
        if delta.status != pygit2.enums.DeltaStatus.DELETED:
            for obstacle in _in_the_way(index, ours, path):
                index.remove(obstacle)
            index.add(pygit2.IndexEntry(path, new.id, new.mode))
        elif path in index:
            index.remove(path)
    tree = index.write_tree(opened)
    commit = opened.create_commit(
        None, _MACHINE, _MACHINE, f"Seal from {sealing.id}", tree, [candidate.commit_oid]
    )
    return str(commit), {
        "sealed_from": sealing.id,
        "sealed_tree_oid": sealing.tree_oid,
        "sealed_paths": tuple(dict.fromkeys(delta.new_file.path for delta in deltas)),
        "sealed_overridden": tuple(overridden),
    }


def _in_the_way(index: pygit2.Index, tree: pygit2.Tree, path: str) -> list[str]:
    """A candidate's folder at the path of a test, or its file at the path of the test's folder."""
    if path in tree and isinstance(tree[path], pygit2.Tree):
        return [name for entry in index if (name := str(entry.path)).startswith(f"{path}/")]
    return [above for above in map(str, PurePosixPath(path).parents[:-1]) if above in index]
