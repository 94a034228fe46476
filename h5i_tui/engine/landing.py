"""Putting a candidate on the user's branch without ever costing them an edit."""

from dataclasses import dataclass

from anyio import to_thread

from h5i_tui.engine.inputs import digest_inputs
from h5i_tui.engine.session import Session
from h5i_tui.engine.steps import Request
from h5i_tui.engine.verifier import stand_in_artifact, verify
from h5i_tui.errors import ApplyRefused, GitFailed
from h5i_tui.model.commit_message import draft_message, trailers
from h5i_tui.model.format import listed
from h5i_tui.model.records import ApplyResult, Artifact
from h5i_tui.model.state import RunState
from h5i_tui.store import branches
from h5i_tui.store.branches import CannotLand, Landed
from h5i_tui.store.repository import Repository
from h5i_tui.store.scratch import open_scratch

_ATTEMPTS = 3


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
                raise CannotLand("the run started on a detached HEAD")
            return await self._land_on(created.branch)
        except CannotLand as why:
            aside = await to_thread.run_sync(self._put_aside)
            raise ApplyRefused(
                f"{self.artifact.id} did not land on {created.branch or 'a branch'}: {why}. "
                f"Nothing of yours was changed, and the work is on branch {aside}.",
                remedy=f"Merge it with `git merge {aside}`, or clear the way and apply again.",
            ) from None

    async def on_new_branch(self, name: str) -> str:
        branches.check_branch_name(self._repository.root, name)
        if self._tip(name) is None:
            return await to_thread.run_sync(self._create, name)
        if (landed := self._last_landed(name)) is None:
            raise ApplyRefused(
                f"Branch {name} exists already, and is not this run's.",
                remedy="Choose another name.",
            )
        if landed.submission == self.artifact.id:
            return landed.commit
        try:
            return await self._land_on(name)
        except CannotLand as why:
            raise ApplyRefused(
                f"{self.artifact.id} did not land on {name}: {why}.", remedy="Choose another name."
            ) from None

    async def _land_on(self, branch: str) -> str:
        for _ in range(_ATTEMPTS):
            if (tip := self._tip(branch)) is None:
                raise CannotLand(f"there is no branch {branch} here")
            landed = await to_thread.run_sync(self._standing_landing, branch, tip)
            if landed and landed.submission == self.artifact.id:
                return landed.commit
            tree = await to_thread.run_sync(self._merged_tree, tip, self._ancestor(landed))
            if tree == self._tree_of(tip):
                return tip
            commit = await to_thread.run_sync(
                branches.commit_as_user, self._repository, tree, tip, self.message
            )
            await self._verify_if_new(tree, commit, branch)
            if await to_thread.run_sync(branches.advance, self._repository, branch, tip, commit):
                return commit
        raise CannotLand(f"{branch} kept moving while the result was tested")

    def _standing_landing(self, branch: str, tip: str) -> Landed | None:
        """One that a person has reverted does not keep them from applying again by hand."""
        landed, state = self._last_landed(branch), self.session.state
        if landed and self.session.is_errand and landed.submission in state.submissions:
            again = state.submissions[landed.submission].commit_oid
            tree, conflicts = self._transplant(again, since=state.base, onto=tip)
            if not conflicts and tree != self._tree_of(tip):
                return None
        return landed

    def _ancestor(self, landed: Landed | None) -> str:
        """The commit from which the artifact's changes are new to the branch."""
        earlier = self.session.state.submissions.get(landed.submission) if landed else None
        if earlier is None:
            return self.session.state.base
        if self._builds_on(self.artifact.commit_oid, earlier.commit_oid):
            return earlier.commit_oid
        # Two answers to one task may well merge, but nobody asked for both.
        if self.session.is_errand and earlier.task == self.artifact.task:
            raise CannotLand(f"its rival {earlier.id} has landed there, and is not reverted")
        return self.session.state.base

    def _merged_tree(self, tip: str, ancestor: str) -> str:
        tree, conflicts = self._transplant(self.artifact.commit_oid, since=ancestor, onto=tip)
        if not conflicts:
            return tree
        if self._builds_on(tip, self.session.state.base):
            raise CannotLand(f"it conflicts with newer commits in {listed(conflicts)}")
        raise CannotLand(
            f"it builds on changes to {listed(conflicts)} that are not committed there"
        )

    def _transplant(self, change: str, *, since: str, onto: str) -> tuple[str, list[str]]:
        """The tree, and the paths in conflict. With none, the user's repository has that tree."""
        if self._tree_of(onto) == self._tree_of(since):
            return self._tree_of(change), []
        directory = self._repository.run_directory(self.session.run)
        try:
            with open_scratch(self._repository, self.session.state.base, directory) as scratch:
                tree, clashes = scratch.transplant(change, since=since, onto=onto)
                if not clashes:
                    scratch.export()
        except GitFailed as error:  # A partial clone may lack a file of the newer commits.
            raise CannotLand(" ".join(str(error).split())) from None
        return tree, sorted(clashes)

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
            raise CannotLand(f"{branch} has moved, and the tests fail on the merged tree")

    def _put_aside(self) -> str:
        first = f"h5i/{self.session.run}" if self._tip("h5i") is None else f"h5i-{self.session.run}"
        name, count = first, 1
        while self._tip(name):
            if (landed := self._last_landed(name)) and landed.submission == self.artifact.id:
                return name
            count += 1
            name = f"{first}-{count}"
        self._create(name)
        return name

    def _create(self, branch: str) -> str:
        tree, base = self.artifact.tree_oid, self.session.state.base
        commit = branches.commit_as_user(self._repository, tree, base, self.message)
        branches.create_branch(self._repository, branch, commit)
        return commit

    @property
    def _repository(self) -> Repository:
        return self.session.repository

    def _last_landed(self, branch: str) -> Landed | None:
        session = self.session
        return branches.last_landed(self._repository, branch, session.run, session.state.base)

    def _builds_on(self, commit: str, earlier: str) -> bool:
        return commit == earlier or self._repository.open().descendant_of(commit, earlier)

    def _tip(self, branch: str) -> str | None:
        return branches.branch_tip(self._repository, branch)

    def _tree_of(self, commit: str) -> str:
        return str(self._repository.tree(commit).id)
