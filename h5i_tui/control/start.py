"""Starting and resuming runs."""

from typing import NamedTuple

from h5i_tui.control import steering
from h5i_tui.control.fetched import stored_recipe
from h5i_tui.control.launch import Order, Worker
from h5i_tui.control.prepare import check_runnable, prepare, recipe_so_far
from h5i_tui.control.recipe import PATTERNS, Recipe
from h5i_tui.control.runs import OpenRun, Repository, open_run
from h5i_tui.control.worktree import (
    can_commit,
    runnable_files,
    snapshot,
    uncommitted_files,
    unseen_files,
)
from h5i_tui.engine import vetting
from h5i_tui.runtimes.registry import detect_runtimes
from h5i_tui.sandbox.tiers import available_tiers
from h5i_tui.settings.operator import load_settings
from h5i_tui.settings.project import load_project
from h5i_tui.store.locks import DriverLock

_EXIT_SECONDS = 10.0


class Choices(NamedTuple):
    """What the start form can offer."""

    patterns: tuple[str, ...]
    runtimes: tuple[str, ...]
    """Those that are installed and logged in, best first."""
    tiers: tuple[str, ...]
    files: tuple[str, ...]
    """The repository's scores, manifests and flows, from its root."""
    verify_cmd: str | None
    dirty: tuple[str, ...]
    """Uncommitted files, which agents do not see unless `include_dirty` is set."""
    can_commit: bool


class Rehearsal(NamedTuple):
    reused: tuple[str, ...]
    would_run: tuple[str, ...]
    """Only the next steps: those after them depend on their results."""


def choices(repository: Repository) -> Choices:
    return Choices(
        PATTERNS,
        tuple(detect_runtimes(load_settings())),
        available_tiers(),
        tuple(runnable_files(repository)),
        load_project(repository.root).verify,
        tuple(unseen_files(repository)),
        can_commit(repository),
    )


def start(repository: Repository, recipe: Recipe, run: str | None = None) -> str:
    """Check the recipe and leave a worker running it. Returns the run's id once it exists."""
    worker = spawn(repository, *prepare(repository, recipe, run))
    worker.detach()
    return worker.run


def resume(repository: Repository, run: str, *, confirmed: bool = False) -> None:
    """Continue a paused run, or start a worker for one that has none."""
    if worker := resume_with_worker(repository, run, confirmed=confirmed):
        worker.detach()


def resume_with_worker(
    repository: Repository, run: str, *, confirmed: bool = False, remote: str | None = None
) -> Worker | None:
    """None where the run was only paused, so that its worker is an older one."""
    with open_run(repository, run) as opened:
        if opened.status == "paused" and opened.driven_here:
            steering.unpause(repository, run)
            return None
        recipe = recipe_to_resume(opened, confirmed=confirmed)
    recipe = recipe.replace(remote=remote or recipe.remote)
    return spawn(repository, recipe, opened.id, confirmed=confirmed)


def rehearse(repository: Repository, run: str, *, confirmed: bool = False) -> Rehearsal:
    """What a resume would do. The score runs up to its first new step, and nothing is recorded."""
    with open_run(repository, run, readonly=True) as opened:
        recipe = recipe_to_resume(opened, confirmed=confirmed)
    worker = Worker(Order(root=str(repository.root), run=opened.id, recipe=recipe, dry_run=True))
    worker.wait()
    return Rehearsal(worker.opening.reused, worker.opening.would_run)


def recipe_to_resume(opened: OpenRun, *, confirmed: bool = False) -> Recipe:
    """As it was launched in this clone; failing that, what its journal says, under conditions."""
    opened.journal.check_writable()
    recipe = recipe_so_far(opened.repository, opened.id) or stored_recipe(opened, confirmed)
    check_runnable(opened.repository, recipe, load_settings())
    return recipe


def another_round(opened: OpenRun) -> Recipe | None:
    """The recipe of a job that has ended, which takes up amendments and edits when it resumes."""
    recipe = recipe_so_far(opened.repository, opened.id)
    if not (recipe and recipe.job and opened.status in ("finished", "failed")):
        return None
    return recipe_to_resume(opened)


def spawn(
    repository: Repository, recipe: Recipe, run: str | None, *, confirmed: bool = False
) -> Worker:
    """Start a worker on a recipe that has been prepared."""
    base = recipe.base
    if run in repository.run_tips():
        _let_last_worker_exit(repository, str(run))
        _vet(repository, str(run), confirmed)
    elif recipe.include_dirty and uncommitted_files(repository):
        base = snapshot(repository)
    return Worker(Order(root=str(repository.root), run=run, recipe=recipe, base=base))


def _vet(repository: Repository, run: str, confirmed: bool) -> None:
    settings = load_settings()
    if settings.sharing.allowed_signers:
        with open_run(repository, run) as opened:
            if confirmed:
                vetting.accept(opened.journal)
            vetting.require_accepted(opened.journal, settings)


def _let_last_worker_exit(repository: Repository, run: str) -> None:
    """One that has recorded its end keeps the lock while it seals."""
    if DriverLock(repository.run_directory(run)).is_held():
        with open_run(repository, run) as opened:
            lock = opened.journal.driver_lock
            opened.wait_until(lambda: opened.is_live or not lock.is_held(), _EXIT_SECONDS)
