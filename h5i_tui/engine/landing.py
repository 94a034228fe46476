"""Putting a candidate on the user's branch without ever costing them an edit."""

from dataclasses import dataclass
from pathlib import Path

import anyio.to_thread

from h5i_tui.engine.inputs import digest_inputs
from h5i_tui.engine.session import Session
from h5i_tui.engine.steps import Request
from h5i_tui.engine.verifier import stand_in_artifact, verify
from h5i_tui.errors import ApplyRefused, BadInput, GitFailed
from h5i_tui.model.commit_message import draft_message, trailers
from h5i_tui.model.format import listed
from h5i_tui.model.records import ApplyResult, Artifact
from h5i_tui.model.state import RunState
from h5i_tui.store.git import git, git_bytes
from h5i_tui.store.locks import locked
from h5i_tui.store.refs import DURABLE

_ATTEMPTS = 3


class _CannotLand(Exception):
    """Why the candidate goes on a branch of its own instead."""


async def apply(
    session: Session, artifact: Artifact, *, force: bool, branch: str | None, message: str | None
) -> ApplyResult:
    async def land(_: str) -> ApplyResult:
        state = session.state
        _authorise(state, artifact, force)
        decision = state.decisions().get(artifact.tree_oid)
        text = message or (decision and decision.message) or draft_message(state, artifact)
        landing = _Landing(
            session, artifact, f"{text.strip()}\n\n{trailers(session.run, artifact)}"
        )
        aside = branch or (decision.branch if decision else None)
        commit = await (landing.on_new_branch(aside) if aside else landing.on_starting_branch())
        selected = state.selection()
        return ApplyResult(
            submission_id=artifact.id,
            source_commit_oid=artifact.commit_oid,
            target_commit_oid=commit,
            branch=aside or (state.created.branch if state.created else None),
            overrode_verdict=bool(state.verdict)
            and artifact.tree_oid != (selected and selected.tree_oid),
        )

    state = session.state
    decision = state.decisions().get(artifact.tree_oid)
    uses = (decision.key,) if decision else tuple(filter(None, [state.produced_by.get("verdict")]))
    inputs = digest_inputs({"artifact": artifact, "branch": branch})
    request = Request(f"apply/{artifact.owner_agent}", "apply", inputs, uses=uses)
    return await session.steps.perform(request, ApplyResult, land)


def _authorise(state: RunState, artifact: Artifact, force: bool) -> None:
    decision = state.decisions().get(artifact.tree_oid)
    if decision and not decision.approved:
        raise ApplyRefused(
            f"{decision.by} rejected the tree of {artifact.id} at {decision.key}.",
            remedy="Revise it, or ask again at another gate.",
        )
    selected = state.selection()
    is_winner = selected and selected.id == artifact.id
    if not (force or decision or (is_winner and state.verdict and state.verdict.can_auto_apply)):
        why = "its verdict asks for a person's approval" if is_winner else "no verdict selects it"
        raise ApplyRefused(
            f"{artifact.id} was not applied: {why}.",
            remedy="Judge first, ask at a gate with `c.gate(..., artifact=)`, or pass force=True.",
        )


def check_branch_name(root: Path, name: str) -> None:
    try:
        git(root, "check-ref-format", "--branch", name)
    except GitFailed:
        raise BadInput(
            f"{name!r} cannot be a branch name.", remedy="Use one such as fix-login."
        ) from None


@dataclass
class _Landing:
    session: Session
    artifact: Artifact
    message: str

    async def on_starting_branch(self) -> str:
        created = self.session.state.created
        assert created is not None
        try:
            if created.branch is None:
                raise _CannotLand("the run started on a detached HEAD")
            return await self._land_on(created.branch)
        except _CannotLand as why:
            aside = await anyio.to_thread.run_sync(self._put_aside)
            raise ApplyRefused(
                f"{self.artifact.id} did not land on {created.branch or 'a branch'}: {why}. "
                f"Nothing of yours was changed, and the work is on branch {aside}.",
                remedy=f"Merge it with `git merge {aside}`, or clear the way and apply again.",
            ) from None

    async def on_new_branch(self, name: str) -> str:
        check_branch_name(self.session.repository.root, name)
        if self._tip(name) is None:
            return await anyio.to_thread.run_sync(self._create, name)
        if landed := self._landed_on(name):
            return landed
        if not self._last_landed_on(name):
            raise ApplyRefused(
                f"Branch {name} exists already, and is not this run's.",
                remedy="Choose another name.",
            )
        try:
            return await self._land_on(name)
        except _CannotLand as why:
            raise ApplyRefused(
                f"{self.artifact.id} did not land on {name}: {why}.", remedy="Choose another name."
            ) from None

    async def _land_on(self, branch: str) -> str:
        for _ in range(_ATTEMPTS):
            tip = self._tip(branch)
            if tip is None:
                raise _CannotLand(f"there is no branch {branch} here")
            earlier = self._last_landed_on(branch)
            if earlier and self.session.is_errand and self._was_reverted(earlier, tip):
                earlier = None
            if earlier and earlier.id == self.artifact.id:
                return self._landings(branch)[0][0]
            if earlier and self.session.is_errand and self._is_rival(earlier):
                raise _CannotLand(f"its rival {earlier.id} has landed there, and is not reverted")
            tree = await anyio.to_thread.run_sync(self._merge, tip, earlier)
            if tree == self._tree_of(tip):
                return tip
            commit = await anyio.to_thread.run_sync(self._commit, tree, tip)
            await self._verify_if_new(tree, commit, branch)
            if await anyio.to_thread.run_sync(self._advance, branch, tip, commit):
                return commit
        raise _CannotLand(f"{branch} kept moving while the result was tested")

    async def _verify_if_new(self, tree: str, commit: str, branch: str) -> None:
        earlier = self.session.state.verification_of(self.artifact)
        if tree == self.artifact.tree_oid or earlier is None:
            return
        check = await verify(
            self.session,
            stand_in_artifact(self.session, f"{self.artifact.id}+{branch}", commit),
            earlier.command,
            sealed_from=earlier.sealed_from,
            label=f"verify/{commit[:12]}",
        )
        if not check.tests_passed and earlier.tests_passed:
            raise _CannotLand(f"{branch} has moved, and the tests fail on the merged tree")

    def _merge(self, tip: str, earlier: Artifact | None) -> str:
        """Three-way, by libgit2, which runs no merge driver."""
        opened = self.session.repository.open()
        ancestor = self.session.state.base
        if earlier and opened.descendant_of(self.artifact.commit_oid, earlier.commit_oid):
            ancestor = earlier.commit_oid
        if self._tree_of(tip) == self._tree_of(ancestor):
            return self.artifact.tree_oid
        index = opened.merge_trees(ancestor, tip, self.artifact.commit_oid)
        if index.conflicts:
            paths = {side.path for sides in index.conflicts for side in sides if side}
            base = self.session.state.base
            if base == tip or opened.descendant_of(tip, base):
                raise _CannotLand(f"it conflicts with newer commits in {listed(sorted(paths))}")
            raise _CannotLand(
                f"it builds on changes to {listed(sorted(paths))} that are not committed there"
            )
        return str(index.write_tree(opened))

    def _was_reverted(self, landed: Artifact, tip: str) -> bool:
        opened = self.session.repository.open()
        index = opened.merge_trees(self.session.state.base, tip, landed.commit_oid)
        return not index.conflicts and str(index.write_tree(opened)) != self._tree_of(tip)

    def _is_rival(self, landed: Artifact) -> bool:
        """Two answers to one task may well merge, but nobody asked for both."""
        opened = self.session.repository.open()
        builds_on_it = opened.descendant_of(self.artifact.commit_oid, landed.commit_oid)
        return landed.task == self.artifact.task and not builds_on_it

    def _commit(self, tree: str, parent: str) -> str:
        root = self.session.repository.root
        signs = git(root, "config", "--bool", "commit.gpgsign", ok=(0, 1)) == "true"
        try:
            return git(
                root,
                *(*DURABLE, "commit-tree", *(["-S"] if signs else []), "-p", parent, tree),
                stdin=self.message.replace("\0", "").encode(errors="replace") + b"\n",
            )
        except GitFailed as error:
            raise ApplyRefused(
                f"The commit could not be made: {str(error).splitlines()[-1]}",
                remedy="Check user.name, user.email and signing with `git commit`; apply again.",
            ) from None

    def _advance(self, branch: str, tip: str, commit: str) -> bool:
        """Move the branch forward. False if it has moved by itself meanwhile."""
        repository = self.session.repository
        with locked(repository.local_state / "landing.lock"):
            if self._tip(branch) != tip:
                return False
            tree = _worktree_of(repository.root, branch)
            try:
                if tree and (edited := _uncommitted(tree) & _changed(tree, tip, commit)):
                    raise _CannotLand(f"you have uncommitted changes in {listed(sorted(edited))}")
                if tree:
                    git(tree, *DURABLE, "merge", "-q", "--ff-only", *_CAREFUL_MERGE, commit)
                else:  # Only forward, and not while that branch is being rebased.
                    git(
                        repository.root,
                        "fetch",
                        *_QUIET_FETCH,
                        ".",
                        f"{commit}:refs/heads/{branch}",
                    )
            except GitFailed as error:
                raise _CannotLand(" ".join(str(error).split()).rstrip(".")) from None
        return True

    def _put_aside(self) -> str:
        first = f"h5i/{self.session.run}" if self._tip("h5i") is None else f"h5i-{self.session.run}"
        name, count = first, 1
        while self._tip(name) and not self._landed_on(name):
            count += 1
            name = f"{first}-{count}"
        if self._tip(name) is None:
            self._create(name)
        return name

    def _create(self, branch: str) -> str:
        commit = self._commit(self.artifact.tree_oid, self.session.state.base)
        git(self.session.repository.root, *DURABLE, "branch", "--no-track", "--", branch, commit)
        return commit

    def _landed_on(self, branch: str) -> str | None:
        """The commit, if an earlier attempt got this far."""
        landings = self._landings(branch)
        return landings[0][0] if landings and landings[0][1] == self.artifact.id else None

    def _last_landed_on(self, branch: str) -> Artifact | None:
        landings = self._landings(branch)
        return self.session.state.submissions.get(landings[0][1]) if landings else None

    def _landings(self, branch: str) -> list[list[str]]:
        """[commit, submission id] for this run's commits on the branch, newest first."""
        fields = "%H %(trailers:key=H5i-Submission,valueonly,separator=%x2C) " + (
            "%(trailers:key=H5i-Run,valueonly,separator=%x2C)"
        )
        log = git(
            self.session.repository.root,
            *("rev-list", "--no-commit-header", f"--format={fields}"),
            *(f"refs/heads/{branch}", f"^{self.session.state.base}"),
        )
        rows = (line.split() for line in log.splitlines())
        return [row[:2] for row in rows if row[2:] == [self.session.run]]

    def _tip(self, branch: str) -> str | None:
        return self.session.repository.tip(f"refs/heads/{branch}")

    def _tree_of(self, commit: str) -> str:
        return str(self.session.repository.tree(commit).id)


_CAREFUL_MERGE = (
    "--no-overwrite-ignore",
    "--no-autostash",
    "--no-verify-signatures",
    "--no-squash",
)
_QUIET_FETCH = ("-q", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")


def _worktree_of(root: Path, branch: str) -> Path | None:
    for entry in git(root, "worktree", "list", "--porcelain", "-z").split("\0\0"):
        lines = entry.split("\0")
        if f"branch refs/heads/{branch}" in lines:
            return Path(lines[0].removeprefix("worktree "))
    return None


def _paths(listing: bytes) -> set[str]:
    return set(listing.decode(errors="replace").split("\0")[:-1])


def _uncommitted(tree: Path) -> set[str]:
    """A deleted file counts, which git's own check would quietly put back."""
    status = git_bytes(tree, "status", "--porcelain", "-z", "--no-renames", "-uno")
    return {entry[3:] for entry in _paths(status)}


def _changed(tree: Path, old: str, new: str) -> set[str]:
    return _paths(git_bytes(tree, "diff-tree", "-r", "-z", "--name-only", old, new))
