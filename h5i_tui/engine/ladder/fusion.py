"""The first two rungs: parts merged one after another, by git and then by rule."""

import re
from dataclasses import dataclass, replace

from h5i_tui.merge import Resolution, explain
from h5i_tui.model.events import Rung
from h5i_tui.model.records import Artifact
from h5i_tui.store.scratch import BASE, OURS, THEIRS, Clash, Scratch, Side, commit_tree

MACHINE = "merge"
"""The owner of a merge in which no agent had a hand."""

_MARKER = re.compile(rb"^(?:<{7,}|>{7,}|\|{7,})(?: .*|\r?)$", re.MULTILINE)
_DIVIDER = re.compile(rb"^={7}\r?$", re.MULTILINE)
_SET_ASIDE = re.compile(r"~(ours|theirs)(-[^/]+)?$")
_KINDS = {
    "binary": "a binary file changed on both sides",
    "modify/delete": "changed on one side and deleted on the other",
    "rename/delete": "renamed on one side and deleted on the other",
    "rename/rename": "renamed differently on each side",
    "file/directory": "a file on one side and a directory on the other",
    "distinct modes": "a different kind of file on each side",
    "directory rename suggested": "added to a directory that the other side renamed",
}


@dataclass(frozen=True)
class Standing:
    """Where one file of the merge stands."""

    rung: Rung
    reason: str
    conflict: str = ""
    resolution: str = ""
    parts: tuple[Artifact, ...] = ()
    """Those that changed it."""


class Fusion:
    """Conflicts that rules cannot settle stay in the tree, as git leaves them."""

    def __init__(self, scratch: Scratch, base: str) -> None:
        self.scratch = scratch
        self.base = base
        self.commit = base
        self.parts: list[Artifact] = []
        self.files: dict[str, Standing] = {}

    @property
    def unresolved(self) -> dict[str, Standing]:
        return {path: one for path, one in self.files.items() if one.rung == "unresolved"}

    def add(self, part: Artifact) -> None:
        before, clashes = self.commit, {}
        if self.parts:
            clashes = self._merge(part)
        else:
            self.commit = part.commit_oid
        self.parts.append(part)
        for path in self.scratch.changed(before, self.commit):
            if path not in clashes:
                self._note_clean(path, part)

    def _merge(self, part: Artifact) -> dict[str, Clash]:
        scratch, owners = self.scratch, [one.owner_agent or MACHINE for one in self.parts]
        ours = Side(self.commit, "+".join(owners) if len(owners) < 3 else f"{len(owners)}-parts")
        theirs = Side(part.commit_oid, part.owner_agent or MACHINE)
        marked, clashes = scratch.merge(ours, theirs)
        self._follow_renames(marked)
        answers = {path: by_rule(scratch, marked, path, clash) for path, clash in clashes.items()}
        texts = {path: one.text for path, one in answers.items() if one.text is not None}
        tree = scratch.replace(marked, {path: _bytes(text) for path, text in texts.items()})
        patches = scratch.patches(marked, tree)
        for path, clash in clashes.items():
            earlier = self.files.get(path) or Standing("git", "", parts=tuple(self.parts))
            is_settled = path in texts and earlier.rung != "unresolved"
            self.files[path] = Standing(
                "resolve" if is_settled else "unresolved",
                earlier.reason if earlier.rung == "unresolved" else answers[path].reason,
                earlier.conflict + _hunks(scratch.conflict(clash, ours, theirs)),
                earlier.resolution + patches.get(path, "") + "\n" if is_settled else "",
                (*earlier.parts, part),
            )
        self.commit = commit_tree(scratch.path, tree, [ours.commit, theirs.commit], MACHINE)
        return clashes

    def _follow_renames(self, tree: str) -> None:
        if all(one.rung == "git" for one in self.files.values()):
            return
        for old, new in self.scratch.renames(self.commit, tree).items():
            if old in self.files:
                self.files[new] = self.files.pop(old)

    def _note_clean(self, path: str, part: Artifact) -> None:
        earlier = self.files.get(path) or Standing("git", "")
        parts = (*earlier.parts, part)
        owners = ", ".join(dict.fromkeys(one.owner_agent for one in parts))
        reason = f"changed by {owners}" if earlier.rung == "git" else earlier.reason
        self.files[path] = replace(earlier, reason=reason, parts=parts)

    def leftovers(self, tree: str) -> list[str]:
        """Files of the integrator's tree that still hold a conflict."""
        unresolved = self.unresolved
        paths = dict.fromkeys([*unresolved, *self.scratch.changed(self.commit, tree)])
        return [path for path in paths if self._is_left_over(tree, path, path in unresolved)]

    def _is_left_over(self, tree: str, path: str, was_unresolved: bool) -> bool:
        content = self.scratch.read_file(tree, path)
        if was_unresolved and _SET_ASIDE.search(path):
            return self.scratch.entry(tree, path) is not None
        for pattern in (_MARKER, _DIVIDER) if was_unresolved else (_MARKER,):
            # A file may show markers on purpose, as a manual or a test's data does.
            if lines := set(pattern.findall(content)):
                for part in self.parts:
                    lines -= set(pattern.findall(self.scratch.read_file(part.commit_oid, path)))
            if lines:
                return True
        return False


def by_rule(scratch: Scratch, marked: str, path: str, clash: Clash) -> Resolution:
    """The second rung, which takes only lines in conflict in a text file that the base has."""
    if other := [kind for kind in clash.kinds if kind != "contents"]:
        return Resolution(None, _KINDS.get(other[0], other[0]))
    if not all(entry.is_file for entry in clash.versions.values()):
        return Resolution(None, "a link that points elsewhere on each side")
    if BASE not in clash.versions:
        same = len({entry.blob for entry in clash.versions.values()}) == 1
        return Resolution(
            None, f"added on both sides with different {'modes' if same else 'contents'}"
        )
    if not _MARKER.search(scratch.read_file(marked, path)):
        return Resolution(None, "changed on both sides, and not to be merged by line")
    base, ours, theirs = (
        scratch.read(clash.versions[stage].blob).decode(errors="surrogateescape")
        for stage in (BASE, OURS, THEIRS)
    )
    return explain(base, ours, theirs, path)


def _hunks(conflict: str) -> str:
    """Only the lines between markers, which nest when a third part meets an open conflict."""
    kept, depth = [], 0
    for line in conflict.splitlines(keepends=True):
        depth += line.startswith("<<<<<<< ")
        if depth or line.startswith(">>>>>>> "):
            kept.append(line)
        depth = max(0, depth - line.startswith(">>>>>>> "))
    return "".join(kept) or conflict


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
