"""Checking a recipe and filling in its defaults, before anything is written or paid for."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

from h5i_tui.control.branches import require_free_branch
from h5i_tui.control.recipe import KIND_OF_SUFFIX, PATTERNS, Recipe
from h5i_tui.control.runs import OpenRun, Repository, open_run
from h5i_tui.control.worktree import SET_IDENTITY, can_commit
from h5i_tui.errors import BadInput, suggest
from h5i_tui.model.names import JOURNAL_REFS, run_id
from h5i_tui.patterns.job_options import Job, Seat
from h5i_tui.runtimes.registry import detect_runtimes, find_runtime
from h5i_tui.sandbox.access import TIERS
from h5i_tui.sandbox.tiers import choose_tier
from h5i_tui.settings.operator import Settings, load_settings
from h5i_tui.settings.project import load_project
from h5i_tui.store.launches import recall_launch
from h5i_tui.store.remote import Remote
lazy from h5i_tui.control.manifest import read_manifest
lazy from h5i_tui.flows.check import accept_flow, load_flow
lazy from h5i_tui.flows.score import preflight

_LONGEST_NAME = 32
_JOB_FLAGS = {
    "pattern": "--pattern",
    "parts": "--part",
    "verify_cmd": "--verify-cmd",
    "rounds": "--rounds",
    "landing": "--gate or --apply",
    "branch": "--branch",
}


def prepare(repository: Repository, recipe: Recipe, run: str | None) -> tuple[Recipe, str | None]:
    """The recipe in full, and the id of its run: None where a score names its own."""
    repository.commit()
    settings = load_settings()
    # A score says Conductor("."), which under --repo must mean that repository.
    here = Path.cwd() if Path.cwd().is_relative_to(repository.root) else repository.root
    recipe = recipe.replace(directory=recipe.directory or str(here))
    if recipe.file is not None:
        recipe = recipe.replace(file=str(_existing_file(repository, recipe.file)))
    _check_flags(recipe)
    if run is not None:
        run = run_id(run)
    elif recipe.kind != "score":
        run = _generate_id(repository, recipe)
    earlier = recipe_so_far(repository, run) if run else None
    if recipe.kind == "flow":
        recipe = _with_flow(recipe, settings)
    elif recipe.kind != "score":
        recipe = _with_job(repository, recipe, settings, earlier.job if earlier else None)
    check_runnable(repository, recipe, settings)
    if recipe.job and recipe.job.branch and run not in repository.run_tips():
        require_free_branch(repository, recipe.job.branch)
    if recipe.job and recipe.job.landing == "apply" and not can_commit(repository):
        raise BadInput("Git does not know who you are, so nothing could land.", remedy=SET_IDENTITY)
    if recipe.base is not None:
        repository.commit(recipe.base)
    if recipe.remote is not None:
        Remote.named(repository, recipe.remote)
    return recipe, run


def check_runnable(repository: Repository, recipe: Recipe, settings: Settings) -> None:
    """That this machine has the agents which a job or a flow names, and allows them."""
    if recipe.job or recipe.isolation:
        choose_tier(recipe.isolation)
    if recipe.job:
        for runtime in {seat.runtime for seat in recipe.job.agents}:
            find_runtime(runtime, settings, cwd=repository.root)
    if recipe.flow is not None:
        preflight(accept_flow(recipe.flow, settings), next(iter(recipe.agents), None), settings)


def local_recipe(repository: Repository, run: str) -> Recipe | None:
    """How the run was launched in this clone. That of a run whose ref was deleted is void."""
    launch = recall_launch(repository, run) if repository.tip(JOURNAL_REFS + run) else None
    return None if launch is None else Recipe.model_validate(launch)


def recipe_so_far(repository: Repository, run: str) -> Recipe | None:
    """The local one. Until an agent has had a turn, correcting .h5i-tui.toml still counts."""
    recipe = local_recipe(repository, run)
    if not (recipe and recipe.job and recipe.kind == "job" and recipe.verify_cmd is None):
        return recipe
    with open_run(repository, run, readonly=True) as opened:
        if _has_begun_work(opened):
            return recipe
    verify = load_project(repository.root).verify
    return recipe.replace(job=recipe.job.model_copy(update={"verify": verify}))


def _has_begun_work(opened: OpenRun) -> bool:
    return any(step.op == "work" for step in opened.state.steps.values())


def parse_seats(specs: Sequence[str]) -> tuple[Seat, ...]:
    """From [NAME=]RUNTIME[:MODEL]. Unnamed seats of one runtime become claude, claude-2, ..."""
    seats, unnamed = [], Counter[str]()
    for spec in specs:
        found = re.fullmatch(r"(?:([^=:]+)=)?([^=:,]+)(?::(.+))?", spec)
        if found is None:
            raise BadInput(
                f"{spec!r} does not describe an agent.",
                remedy="Give --agent for each, as [NAME=]RUNTIME[:MODEL], "
                "such as claude or fast=claude:haiku.",
            )
        name, runtime, model = found.groups()
        if name is None:
            unnamed[runtime] += 1
            name = runtime if unnamed[runtime] == 1 else f"{runtime}-{unnamed[runtime]}"
        seats.append(Seat(name=name, runtime=runtime, model=model))
    return tuple(seats)


def _existing_file(repository: Repository, name: str) -> Path:
    """Named from the current directory, as in a shell, or else from the repository's root."""
    path = next((one for one in (Path(name), repository.root / name) if one.exists()), None)
    if path is None:
        hint = "To give a task in words, use --task." if " " in name else "Check the path."
        raise BadInput(f"There is no file {name}.", remedy=hint)
    if not path.is_file() or path.suffix.lower() not in KIND_OF_SUFFIX:
        raise BadInput(
            f"{name} is not something that can be run.",
            remedy="Give a score (.py), a manifest (.toml) or a flow (.json). "
            "To read a task from a file, use --task-file.",
        )
    return path.absolute()


def _check_flags(recipe: Recipe) -> None:
    try:
        recipe.model_dump_json()
    except ValueError:
        raise BadInput(
            "The task, an argument or a path is not UTF-8 text.", remedy="Give it as UTF-8."
        ) from None
    for what, given, known in (
        ("pattern", recipe.pattern, PATTERNS),
        ("isolation tier", recipe.isolation, TIERS),
    ):
        if given is not None and given not in known:
            raise BadInput(f"There is no {what} named {given!r}.", remedy=suggest(given, known))
    if recipe.include_dirty and recipe.base is not None:
        raise BadInput("--include-dirty and --base each say where to start.", remedy="Drop one.")
    if recipe.arguments and recipe.kind != "score":
        raise BadInput(
            f"Only a score takes further arguments, and got {recipe.arguments[0]!r}.",
            remedy="Put a task of several words in quotes.",
        )
    unused = {"score": {**_JOB_FLAGS, "agents": "--agent"}, "flow": _JOB_FLAGS}.get(recipe.kind, {})
    for field, flag in unused.items():
        if getattr(recipe, field) not in (None, (), {}):
            raise BadInput(
                f"{flag} has no meaning for a {recipe.kind}, which decides that itself.",
                remedy="Drop it, or leave out the file to run a built-in job.",
            )


def _with_flow(recipe: Recipe, settings: Settings) -> Recipe:
    spec = load_flow(Path(str(recipe.file)), settings)
    if not (recipe.task or "").strip():
        raise BadInput("A flow needs a task.", remedy="Give it with --task or --task-file.")
    if len(recipe.agents) > 1:
        raise BadInput("A flow runs all its nodes on one runtime.", remedy="Give one --agent.")
    return recipe.replace(flow=spec.document())


def _with_job(
    repository: Repository, recipe: Recipe, settings: Settings, earlier: Job | None
) -> Recipe:
    """A run that is started again keeps the defaults that it was first given."""
    given: dict[str, Any] = {
        "pattern": recipe.pattern,
        "task": recipe.task,
        "agents": parse_seats(recipe.agents) or None,
        "parts": recipe.parts or None,
        "verify": recipe.verify_cmd,
        "rounds": recipe.rounds,
        "landing": recipe.landing,
        "branch": recipe.branch,
    }
    if recipe.kind == "manifest":
        manifest = read_manifest(Path(str(recipe.file)))
        return recipe.replace(job=manifest.job(**given, verify_isolation=recipe.isolation))
    if recipe.task is None and not recipe.parts:
        raise BadInput(
            "There is nothing to run.",
            remedy='Give a task or a file, such as: h5i-tui run --task "Fix the failing test"',
        )
    rivals = recipe.pattern in ("ensemble", "arena")
    agents = given["agents"] or (earlier.agents if earlier else _detected(settings))
    defaults: dict[str, Any] = {
        "pattern": "split" if recipe.parts else "ensemble" if len(agents) > 1 else "single",
        "agents": agents,
        "verify": earlier.verify if earlier else load_project(repository.root).verify,
        "landing": "none" if rivals and recipe.branch is None else "gate",
    }
    chosen = {field: value for field, value in given.items() if value is not None}
    job = Job(**defaults | chosen)
    if recipe.rounds is not None and job.pattern != "ensemble":
        raise BadInput(
            "--rounds counts rounds of review, which only an ensemble has.",
            remedy="Drop it, or give several --agent and no other --pattern.",
        )
    return recipe.replace(job=job)


def _detected(settings: Settings) -> tuple[Seat, ...]:
    if found := detect_runtimes(settings):
        return parse_seats(found[:1])
    raise BadInput(
        "No coding agent is installed and logged in here.",
        remedy="`h5i-tui doctor` says what each one lacks. `h5i-tui demo` needs none.",
    )


def _generate_id(repository: Repository, recipe: Recipe) -> str:
    """Named after the file or the task. The same command finds its run again, to resume it."""
    stem = _slug(Path(recipe.file).stem if recipe.file else recipe.task or " ".join(recipe.parts))
    taken = repository.run_tips()
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in names if name not in taken or _resumes(repository, name, recipe))


def _resumes(repository: Repository, run: str, recipe: Recipe) -> bool:
    """After a job has finished, landed or been put away, the same words are a new request."""
    earlier = local_recipe(repository, run)
    asked = {"file", "task", "agents", "base", "include_dirty", *_JOB_FLAGS} - {"verify_cmd"}
    if earlier is None or earlier.model_dump(include=asked) != recipe.model_dump(include=asked):
        return False
    with open_run(repository, run) as opened:
        if earlier.verify_cmd != recipe.verify_cmd:
            # A command that could not even run on the base is being corrected.
            return opened.status == "failed" and not _has_begun_work(opened)
        is_done = opened.status == "finished" or opened.state.done_by_hand_since_end("apply")
        return recipe.kind != "job" or not (is_done or opened.state.archived)


def _slug(text: str) -> str:
    plain = unicodedata.normalize("NFKD", text[:200]).encode("ascii", "ignore").decode()
    slug = "-".join(re.findall(r"[a-z0-9]+", plain.lower()))
    if len(slug) > _LONGEST_NAME:
        slug = slug[: _LONGEST_NAME + 1].rsplit("-", 1)[0][:_LONGEST_NAME]
    return slug or "task"
