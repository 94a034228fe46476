"""What a person does to a run by hand, whether or not a worker is driving it."""

from collections.abc import Awaitable, Callable, Sequence

import anyio

from h5i_tui.control import start
from h5i_tui.control.branches import require_free_branch
from h5i_tui.control.prepare import local_recipe
from h5i_tui.control.runs import (
    OpenRun,
    Repository,
    find_agent,
    find_step,
    find_submission,
    open_run,
)
from h5i_tui.engine.errand import Errand
from h5i_tui.engine.fork import fork_run
from h5i_tui.errors import BadInput, OrchestraError
from h5i_tui.model.events import ShellOpened
from h5i_tui.model.records import ApplyResult, Artifact, Verdict, Verification
from h5i_tui.model.state import RunState
from h5i_tui.patterns.job_options import command_argv
from h5i_tui.patterns.ranking import safest_that_passes
from h5i_tui.settings.project import load_project
from h5i_tui.store.launches import recall_launch, remember_launch


def apply(
    repository: Repository, run: str, submission: str | None = None, *, branch: str | None = None
) -> ApplyResult:
    """Land the verdict's winner, or the person's own pick, which is recorded as an override."""
    with open_run(repository, run) as opened:
        if branch is not None:
            require_free_branch(repository, branch, opened.state.applied)
        artifact = find_submission(opened.state, submission)
        if submission is None:
            _require_clear_choice(opened, artifact)
        return _run(opened, lambda errand: errand.apply(artifact, force=True, branch=branch))


def verify(
    repository: Repository, run: str, submission: str | None = None, *, command: str | None = None
) -> tuple[list[Verification], Verdict | None]:
    """Test one submission or every candidate, then judge the candidates again."""
    with open_run(repository, run) as opened:
        named = find_submission(opened.state, submission)
        candidates = _candidates(opened.state)
        argv = _verify_command(opened) if command is None else command_argv(command)
        if argv is None:
            raise BadInput(
                f"Run {opened.id!r} has no verify command.",
                remedy="Give one with --cmd, or set verify in .h5i-tui.toml.",
            )

        recipe = local_recipe(repository, opened.id)
        tier = recipe.job.verify_isolation if recipe and recipe.job else None

        async def test_and_judge(errand: Errand) -> tuple[list[Verification], Verdict | None]:
            tested = [named] if submission else candidates
            checks = [await errand.verify(artifact, argv, isolation=tier) for artifact in tested]
            return checks, await errand.judge(safest_that_passes(errand, candidates))

        return _run(opened, test_and_judge)


def fork(repository: Repository, run: str, *, at: str | int | None, new: str) -> str:
    """Branch before the step `at`, or after that many events. Resume the fork to run it."""
    with open_run(repository, run) as opened:
        opened.journal.check_writable()
        before = find_step(opened.state, at).key if isinstance(at, str) else at
    forked = fork_run(repository, opened.id, at=before, new=new)
    if launch := recall_launch(repository, opened.id):
        remember_launch(repository, forked, launch)
    return forked


def shell(
    repository: Repository,
    run: str,
    agent: str,
    *,
    submit: Callable[[list[str]], bool],
    argv: Sequence[str] | None = None,
) -> Artifact | None:
    """A shell on this terminal, in the agent's sandbox.

    If it leaves edits, `submit` is given their paths and says whether they become a revision.
    """

    async def visit(errand: Errand) -> Artifact | None:
        async with errand.visiting(agent):
            opened.record(ShellOpened(by=repository.person(), agent=agent))
            status = await errand.shell(agent, argv)
            if status and argv:
                raise OrchestraError(
                    f"{argv[0]} exited with status {status}.", remedy="Nothing was submitted."
                )
            edited = await errand.edited_paths(agent)
            if not (edited and submit(edited)):
                return None
            revision = await errand.submit_edits(agent)
        if not next_round and (check := _verify_command(opened)):
            await errand.verify(revision, check)
        return revision

    with open_run(repository, run) as opened:
        find_agent(opened.state, agent)
        next_round = start.another_round(opened)
        revision = _run(opened, visit)
    if revision and next_round:
        start.spawn(repository, next_round, opened.id).detach()
    return revision


def _run[Value](opened: OpenRun, work: Callable[[Errand], Awaitable[Value]]) -> Value:
    """Under the tier that the run was given in this clone. A journal cannot choose one."""
    opened.journal.check_writable()
    recipe = local_recipe(opened.repository, opened.id)
    isolation = recipe.isolation if recipe else None

    async def session() -> Value:
        async with Errand(opened.repository.root, opened.id, isolation=isolation) as errand:
            return await work(errand)

    return anyio.run(session)


def _candidates(state: RunState) -> list[Artifact]:
    """The latest work of each author who is in the running. A merge stands for its parts."""
    named = state.published.get("candidates")
    listed = [state.submissions.get(str(one)) for one in named] if isinstance(named, list) else []
    finalists = [one for one in listed if one] or list(state.submissions.values())
    merges = [one for one in finalists if state.steps[state.produced_by[one.id]].op == "merge"]
    authors = dict.fromkeys(one.owner_agent for one in merges[-1:] or finalists)
    return [latest for author in authors if (latest := state.latest_submission(author))]


def _verify_command(opened: OpenRun) -> Sequence[str] | None:
    if last := next(reversed(opened.state.verifications.values()), None):
        return last.command
    configured = load_project(opened.repository.root).verify
    return command_argv(configured) if configured else None


def _require_clear_choice(opened: OpenRun, artifact: Artifact) -> None:
    """Unnamed, it must be no rival's at random, no red one, and none that has been revised."""
    state, candidates = opened.state, _candidates(opened.state)
    latest, check = state.latest_submission(artifact.owner_agent), state.verification_of(artifact)
    if not state.selection() and (state.verdict or len(candidates) > 1):
        problem = f"No verdict of run {opened.id!r} selects a winner."
    elif latest and latest.tree_oid != artifact.tree_oid:
        problem = f"Since the verdict chose {artifact.id}, {latest.id} has been submitted."
    elif check and not check.tests_passed:
        problem = f"The last tests of {artifact.id} did not pass."
    else:
        return
    names = ", ".join(dict.fromkeys(one.id for one in [*candidates, artifact]))
    raise BadInput(
        problem, remedy=f"Name your pick, as in `h5i-tui apply {opened.id} ID`: {names}."
    )
