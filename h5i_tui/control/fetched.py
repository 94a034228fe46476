"""Resuming a run that was not launched in this clone. Its journal is data, and may be anybody's."""

import json
from typing import Any

from pydantic import ValidationError

from h5i_tui.control.recipe import Recipe
from h5i_tui.control.runs import OpenRun, open_run
from h5i_tui.errors import BadInput, NeedsConsent
from h5i_tui.model.text import one_line, safe
from h5i_tui.patterns.job_options import Job


def stored_recipe(opened: OpenRun, confirmed: bool) -> Recipe:
    """A job or a flow, once the person has seen it. No file, folder or tier is taken from a ref."""
    stored = _recorded(opened) or {}
    if not (stored.get("job") or stored.get("flow")):
        named = one_line(str(stored.get("file") or "")).rpartition("/")[2]
        raise BadInput(
            f"Run {opened.id!r} was not launched from here, and a score that a ref names is never "
            f"run.{_last_driver(opened)}" + (f" Its score was called {named}." if named else ""),
            remedy=f"Name your own copy, with the same task: h5i-tui run FILE --run {opened.id}",
        )
    wanted = ("job", "budget") if stored.get("job") else ("flow", "task", "agents", "budget")
    try:
        recipe = Recipe.model_validate({name: stored[name] for name in wanted if name in stored})
    except ValidationError:
        raise BadInput(
            f"What run {opened.id!r} says it was running cannot be read.",
            remedy=f"Give it yourself: h5i-tui run ... --run {opened.id}",
        ) from None
    if recipe.job:
        recipe = recipe.replace(job=recipe.job.model_copy(update={"verify_isolation": None}))
    if not confirmed:
        described = _describe_job(recipe.job) if recipe.job else _describe_flow(recipe)
        raise NeedsConsent(
            f"Run {opened.id!r} was launched elsewhere.{_last_driver(opened)}\n"
            "Resuming it here runs this, with your agents and keys:\n"
            + safe(described, exact=True),
            remedy=f"If you trust it: h5i-tui resume {opened.id} --yes",
        )
    return recipe


def _recorded(opened: OpenRun) -> dict[str, Any] | None:
    """A fork that has not been driven yet goes by the run that it came from."""
    sessions, created = opened.state.sessions, opened.state.created
    if not sessions and created and created.forked_from in opened.repository.run_tips():
        with open_run(opened.repository, str(created.forked_from), readonly=True) as origin:
            sessions = origin.state.sessions
    return next((one.recipe for one in reversed(sessions) if one.recipe), None)


def _last_driver(opened: OpenRun) -> str:
    worker, ended = opened.state.worker, opened.state.ended
    if worker is None or opened.driven_here:
        return ""
    how = f"where it {ended.outcome}" if ended else "and had not stopped when last heard of"
    return f" {one_line(worker.by)} last drove it on {one_line(worker.host)}, {how}."


def _describe_job(job: Job) -> str:
    seats = [
        f"{seat.name}={seat.runtime}" + f":{seat.model}" * bool(seat.model) for seat in job.seats
    ]
    landings = {"gate": "after a gate", "apply": "without asking", "none": "nothing"}
    facts = [
        ("pattern", job.pattern),
        ("task", job.task),
        *((f"part {name}", task) for name, task in job.parts.items()),
        ("agents", ", ".join(seats)),
        ("verify", job.verify),
        ("lands", landings[job.landing] + f", on branch {job.branch}" * bool(job.branch)),
    ]
    return "\n".join(f"  {name}: {_indented(fact)}" for name, fact in facts if fact)


def _describe_flow(recipe: Recipe) -> str:
    flow = json.dumps(recipe.flow, indent=2, ensure_ascii=False)
    agents = ", ".join(recipe.agents) or "the model runtime"
    return f"  task: {_indented(recipe.task or '')}\n  on: {agents}\n  flow: {_indented(flow)}"


def _indented(text: str) -> str:
    """So that no line of a value can pass for another fact."""
    return text.replace("\n", "\n      ")
