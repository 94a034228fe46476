"""What in a candidate deserves a person's look before it lands."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from h5i_tui.control import diffs
from h5i_tui.control.diffs import FileChange
from h5i_tui.model.format import plural
from h5i_tui.model.records import Artifact
from h5i_tui.model.state import RunState
from h5i_tui.model.suite_conventions import is_runner_settings, is_test_path
from h5i_tui.model.suite_edits import read_edits
from h5i_tui.model.trace import lineage
from h5i_tui.store.repository import Repository

Kind = Literal[
    "agent", "deleted test", "weakened test", "sealed", "hidden text", "ci", "edited test",
    "resolve", "config", "binary", "link", "executable",
]  # fmt: skip

_WORDS: dict[Kind, tuple[str, str]] = {  # The gravest first.
    "agent": ("file", "settled by an agent"),
    "deleted test": ("test file", "deleted"),
    "weakened test": ("file", "with tests weakened"),
    "sealed": ("sealed test file", "changed, and not run as changed"),
    "hidden text": ("file", "with hidden characters"),
    "ci": ("CI file", "changed"),
    "edited test": ("test file", "edited"),
    "resolve": ("file", "settled by resolve"),
    "config": ("config file", "changed"),
    "binary": ("binary file", "changed"),
    "link": ("link", "changed"),
    "executable": ("file", "made executable"),
}
_CI = re.compile(
    r"\.(github|gitlab|circleci|buildkite|woodpecker|forgejo|gitea|githooks|husky|ci)/"
    r"|(.*/)?(\.gitlab-ci|\.travis|\.drone|\.?appveyor|azure-pipelines|bitbucket-pipelines"
    r"|cloudbuild|\.pre-commit-config)\.ya?ml$|(.*/)?(Jenkinsfile|CODEOWNERS)$"
)
_CONFIG = re.compile(
    r"(^|/)(\.[^/]+|(Docker|Container|Gem|Pip|Proc|Rake|[Jj]ust)file[^/]*|(docker-)?compose\.ya?ml"
    r"|setup\.py|requirements[^/]*\.txt|go\.(mod|sum)|pom\.xml|CMakeLists\.txt|build\.rs"
    r"|package-lock\.json|pnpm-lock\.yaml|tsconfig[^/]*\.json|AGENTS\.md|CLAUDE\.md"
    r"|[^/]*\.(toml|ini|cfg|conf|lock|gradle|tf|config\.\w+))$|^\.[^/]+/|^[^/]+\.ya?ml$"
)
# Bidirectional overrides, Unicode tags and escapes can make code read other than it runs.
_HIDDEN = re.compile(
    rb"\n\+[^\n]*(\x1b|\xe2\x80[\xaa-\xae]|\xe2\x81[\xa6-\xa9]|\xf3\xa0[\x80\x81])"
)


class Concern(NamedTuple):
    kind: Kind
    details: dict[str, str]
    """Path -> what happened there, where the kind does not say it all."""

    @property
    def paths(self) -> list[str]:
        return list(self.details)

    @property
    def summary(self) -> str:
        """Such as "1 test file deleted"."""
        noun, what = _WORDS[self.kind]
        return f"{plural(len(self.details), noun)} {what}"

    def about(self, path: str) -> str:
        """Why this one file deserves a look."""
        noun, what = _WORDS[self.kind]
        words = f"{noun} {what}".removeprefix("file ").removeprefix("with ")
        return f"{words}: {self.details[path]}" if self.details[path] else words


type Finding = tuple[Kind, str, str]


def worth_a_look(repository: Repository, state: RunState, artifact: Artifact) -> list[Concern]:
    """The gravest first. It runs git once for each tree."""
    found: dict[Kind, dict[str, str]] = {kind: {} for kind in _WORDS}
    in_diff = _in_diff(repository, state.base, artifact.tree_oid)
    for kind, path, detail in (*_in_journal(state, artifact), *in_diff):
        found[kind].setdefault(path, detail)
    return [Concern(kind, details) for kind, details in found.items() if details]


def _in_journal(state: RunState, artifact: Artifact) -> Iterator[Finding]:
    steps = lineage(state, state.produced_by.get(artifact.id, ""))
    for (key, path), settled in state.merge_files.items():
        if key in steps and settled.rung in ("agent", "resolve"):
            yield "agent" if settled.rung == "agent" else "resolve", path, settled.reason
    if check := state.verification_of(artifact):
        yield from (("sealed", path, "") for path in check.sealed_overridden)


@lru_cache(maxsize=256)
def _in_diff(repository: Repository, base: str, tree: str) -> list[Finding]:
    files = diffs.changed_files(repository, base, tree)
    weakenings = read_edits(diffs.patch_text(repository, base, tree)).weakenings
    grave = {one.path: one.what for one in weakenings if one.grave}
    return [*_in_file(file, grave.get(file.old_path)) for file in files]


def _in_file(file: FileChange, weakening: str | None) -> Iterator[Finding]:
    path, was_test = file.path, is_test_path(file.old_path)
    if was_test and file.change == "deleted":
        yield "deleted test", path, ""
    elif weakening:
        yield "weakened test", path, weakening
    elif was_test and (file.deletions or file.change == "renamed"):
        yield "edited test", path, ""
    if _CI.match(path) or _CI.match(file.old_path):
        yield "ci", path, ""
    elif is_runner_settings(path) or _CONFIG.search(path):
        yield "config", path, ""
    if _HIDDEN.search(file.hunks):
        yield "hidden text", path, ""
    if file.binary:
        yield "binary", path, ""
    if file.mode in (diffs.SYMLINK, diffs.SUBMODULE):
        yield "link", path, file.remark
    elif file.mode == diffs.EXECUTABLE != file.old_mode:
        yield "executable", path, ""
