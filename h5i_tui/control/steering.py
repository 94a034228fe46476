"""Correcting the course of a run. A verb that is refused writes nothing."""

from collections.abc import Mapping

from pydantic import ValidationError

from h5i_tui.control.runs import (
    RESUMABLE,
    OpenRun,
    Repository,
    find_agent,
    find_step,
    open_run,
    require_text,
)
from h5i_tui.errors import BadInput, OrchestraError
from h5i_tui.model import events
from h5i_tui.model.budget import Budget
from h5i_tui.model.state import RunState
from h5i_tui.model.steps import Step
from h5i_tui.sandbox.hosts import allow_host_for_repository, checked_host
lazy from h5i_tui.control import start

_STOP_SECONDS = 20.0


class NeedsFork(BadInput):
    """Later steps were built on the failure, so only a fork can try the step again."""


def pause(repository: Repository, run: str) -> events.PauseSet:
    """Turns in flight finish; no new step starts."""
    with open_run(repository, run) as opened:
        _require_live(opened, "pause")
        if opened.state.paused:
            raise BadInput(
                f"Run {opened.id!r} is paused already.",
                remedy=f"`h5i-tui resume {opened.id}` continues it.",
            )
        return opened.record(events.PauseSet(by=repository.person(), paused=True))


def unpause(repository: Repository, run: str) -> events.PauseSet:
    with open_run(repository, run) as opened:
        if opened.status != "paused":
            raise BadInput(f"Run {opened.id!r} is not paused.", remedy=_where_it_stands(opened))
        return opened.record(events.PauseSet(by=repository.person(), paused=False))


def cancel(repository: Repository, run: str, step: str | None = None) -> events.CancelRequested:
    """One step, which then fails, or the whole run, which then stops and can be resumed."""
    with open_run(repository, run) as opened:
        target = find_step(opened.state, step) if step else None
        _require_live(opened, "cancel")
        if target and target.state != "running":
            running = ", ".join(opened.state.running) or "none"
            raise BadInput(
                f"{target.key} is {target.state}, so there is nothing to cancel.",
                remedy=f"Steps that are running: {running}.",
            )
        key = target.key if target else None
        request = opened.record(events.CancelRequested(by=repository.person(), key=key))
        if opened.driven_here:
            opened.wait_until(lambda: _has_ended(opened, key), _STOP_SECONDS)
        return request


def retry(repository: Repository, run: str, step: str) -> events.RetryRequested:
    """Run a failed step again. The score has to reach it again, so the worker is (re)started."""
    with open_run(repository, run) as opened:
        failed = find_step(opened.state, step)
        _require_retryable(opened.state, opened.id, failed)
        recipe = start.recipe_to_resume(opened)
        if opened.is_live:
            _stop_for_retry(opened)
            _require_retryable(opened.state, opened.id, opened.state.steps[failed.key])
        request = opened.record(events.RetryRequested(by=repository.person(), key=failed.key))
    start.spawn(repository, recipe, opened.id).detach()
    return request


def say(repository: Repository, run: str, agent: str, text: str) -> events.MessageSent:
    """It reaches the agent in mid-turn where its runtime can, else with its next turn."""
    require_text(text, "message")
    with open_run(repository, run) as opened:
        find_agent(opened.state, agent)
        _require_unfinished(opened, "nobody would read the message")
        return opened.record(events.MessageSent(by=repository.person(), agent=agent, text=text))


def set_budget(
    repository: Repository, run: str, limits: Budget | Mapping[str, float]
) -> events.BudgetSet:
    """The limits given replace the score's own; the others stay."""
    budget = limits if isinstance(limits, Budget) else parse_budget(limits)
    if not budget.limits():
        raise BadInput("No limit was given.", remedy="Give one, such as --cost-usd 20.")
    with open_run(repository, run) as opened:
        _require_unfinished(opened, "it will spend no more")
        return opened.record(events.BudgetSet(by=repository.person(), limits=budget))


def parse_budget(limits: Mapping[str, float]) -> Budget:
    try:
        return Budget.model_validate(limits)
    except ValidationError as error:
        problem = error.errors()[0]
        raise BadInput(
            f"{problem['input']} cannot be the limit on {problem['loc'][0]}.",
            remedy=f"{problem['msg'].replace('Input', 'It')}.",
        ) from None


def amend(repository: Repository, run: str, text: str) -> events.TaskAmended:
    """Correct or extend the task. A job that has ended starts another round."""
    require_text(text, "amendment")
    with open_run(repository, run) as opened:
        recipe = start.another_round(opened)
        if opened.status == "finished" and recipe is None:
            raise BadInput(
                f"Run {opened.id!r} has finished, and is no job that was launched here.",
                remedy="Only those go another round. Start a new run, or fork this one.",
            )
        amendment = opened.record(events.TaskAmended(by=repository.person(), text=text))
    if recipe:
        start.spawn(repository, recipe, opened.id).detach()
    return amendment


def allow_host(
    repository: Repository, run: str, host: str, *, always: bool = False
) -> events.HostAllowed:
    """Let this run's sandboxes reach a host; with `always`, those of later runs here too."""
    rule = checked_host(host)
    with open_run(repository, run) as opened:
        if always:
            allow_host_for_repository(repository.root, rule)
        return opened.record(events.HostAllowed(by=repository.person(), host=rule))


def archive(repository: Repository, run: str, archived: bool = True) -> events.ArchiveSet:
    """Hide a run from lists, or show it again. Nothing is deleted."""
    with open_run(repository, run) as opened:
        if archived and opened.is_live and opened.driven_here:
            raise BadInput(
                f"Run {opened.id!r} is {opened.status}, and hidden it could spend unseen.",
                remedy=f"Stop it first: h5i-tui cancel {opened.id}",
            )
        return opened.record(events.ArchiveSet(by=repository.person(), archived=archived))


def _has_ended(opened: OpenRun, key: str | None) -> bool:
    if key is None:
        return not opened.journal.driver_lock.is_held()
    return key not in opened.state.running or not opened.is_live


def _stop_for_retry(opened: OpenRun) -> None:
    if not opened.driven_here:
        raise BadInput(
            f"Run {opened.id!r} is driven in another clone.", remedy="Retry the step there."
        )
    cancel(opened.repository, opened.id)
    opened.poll()
    if opened.is_live:
        raise OrchestraError(
            f"The worker of {opened.id!r} was asked to stop, and is still in a step.",
            remedy="Retry again once `h5i-tui status` shows the run as stopped.",
        )


def _require_retryable(state: RunState, run: str, step: Step) -> None:
    if step.state != "failed":
        raise BadInput(
            f"{step.key} is {step.state}; only a failed step can be retried.",
            remedy=f"Failed steps: {', '.join(state.failed) or 'none'}.",
        )
    ended = step.end_position or 0
    built_on = any(one.start_position > ended and not one.by for one in state.steps.values())
    if built_on and not step.released:
        raise NeedsFork(
            f"The score went on after {step.key} failed, and later steps may rest on that.",
            remedy=f"Try it again in a fork: h5i-tui fork {run} --at '{step.key}' --as {run}-retry",
        )


def _require_live(opened: OpenRun, verb: str) -> None:
    if not opened.is_live:
        raise BadInput(
            f"Run {opened.id!r} has no worker, so there is nothing to {verb}.",
            remedy=_where_it_stands(opened),
        )


def _require_unfinished(opened: OpenRun, consequence: str) -> None:
    if opened.status == "finished":
        raise BadInput(
            f"Run {opened.id!r} has finished, so {consequence}.",
            remedy=f"For another round: h5i-tui amend {opened.id} TEXT",
        )


def _where_it_stands(opened: OpenRun) -> str:
    if opened.status in RESUMABLE:
        return f"Its state is {opened.status}; `h5i-tui resume {opened.id}` continues it."
    return f"It is {opened.status}."
