"""`h5i-tui status` for people."""

import time

from h5i_tui.cli.output import table, wrap_row
from h5i_tui.control import summary
from h5i_tui.control.runs import OpenRun
from h5i_tui.control.status import seconds_used, sync_json
from h5i_tui.model.budget import MEASURES, NOTHING_SPENT
from h5i_tui.model.events import MessageSent
from h5i_tui.model.format import (
    MEASURE_NAMES,
    age,
    amount,
    confinement,
    cost,
    count,
    duration,
    plural,
)
from h5i_tui.model.outcome import describe, is_bookkeeping
from h5i_tui.model.state import RunState
from h5i_tui.model.steps import Step
from h5i_tui.model.text import as_text, one_line

_MOST_STEPS = 20


def status_text(opened: OpenRun) -> str:
    state = opened.state
    task = state.published.get("task") or (state.created and state.created.title) or ""
    sections = {
        "Agents": _agents(state),
        "Steps": _steps(opened),
        "Messages": _messages(opened),
        "Budget": budget_lines(opened),
        "Sharing": _sharing(opened),
    }
    output = output_text(state).splitlines()
    blocks = [
        f"{summary.headline(opened)}\n{one_line(str(task))}".strip(),
        *(_section(title, rows) for title, rows in sections.items() if rows),
        "\n  ".join(["Output", *output]) if output else "",
        "\n".join(filter(None, [*summary.why_it_ended(opened), *summary.next_steps(opened)])),
    ]
    return "\n\n".join(filter(None, blocks))


def _section(title: str, rows: list[str]) -> str:
    return "\n".join([title, *(*wrap_row(row, "  ") for row in rows)])


def output_text(state: RunState) -> str:
    output = state.published.get("output")
    return "" if output is None else as_text(output, indent=2)


def budget_lines(opened: OpenRun) -> list[str]:
    state, rows = opened.state, []
    for measure in MEASURES:
        used = seconds_used(opened) if measure == "seconds" else getattr(state.spend, measure)
        limit = state.limits.get(measure)
        if used or limit is not None:
            shown = cost(state.spend) if measure == "cost_usd" else amount(measure, used)
            ceiling = "" if limit is None else f"of {amount(measure, limit)}"
            rows.append([MEASURE_NAMES[measure], shown, ceiling])
    return table(rows)


def _agents(state: RunState) -> list[str]:
    rows = []
    for name, seat in state.agents.items():
        spend = state.spend_by_agent.get(name, NOTHING_SPENT)
        runtime = ":".join(filter(None, (seat.runtime, seat.model)))
        rows.append(
            [name, runtime, confinement(seat), f"{count(spend.tokens)} tokens", cost(spend)]
        )
    return table(rows)


def _steps(opened: OpenRun) -> list[str]:
    """The latest, and before them any that still run or have failed."""
    state = opened.state
    keys = {*state.running, *state.failed, *state.step_keys[-_MOST_STEPS:]}
    steps = sorted((state.steps[key] for key in keys), key=lambda step: step.start_position)
    hidden = len(state.steps) - len(steps)
    steps = [step for step in steps if not is_bookkeeping(step)]
    more = [f"{hidden:,} earlier steps are in `h5i-tui trace {opened.id}`"] if hidden else []
    return [*more, *table(_step_row(opened, step) for step in steps)]


def _step_row(opened: OpenRun, step: Step) -> list[str]:
    if opened.step_state(step) != step.state:
        return [step.key, "interrupted", "", ""]
    waits = step.op == "gate" and step.state == "running"
    took = duration(step.seconds(time.time()))
    return [step.key, "waiting" if waits else step.state, took, describe(opened.state, step)]


def _sharing(opened: OpenRun) -> list[str]:
    lines = [
        f"Two clones drove it while apart; one's work is kept as run {fork.fork}."
        for fork in opened.state.forks
    ]
    lines += [
        f"{late.by} {'approved' if late.approved else 'rejected'} {gate.key} too late: "
        f"it stands {gate.state}."
        for gate in opened.state.gates.values()
        for late in gate.too_late
    ]
    if sync := sync_json(opened):
        when = f"{age(time.time() - sync['synced_at'])} ago" if sync["synced_at"] else "never"
        waiting = f"; {plural(sync['unpushed'], 'event')} not pushed yet" * bool(sync["unpushed"])
        lines += filter(None, [f"Synced with {sync['remote']} {when}{waiting}", sync["problem"]])
    return lines


def _messages(opened: OpenRun) -> list[str]:
    return table(
        [
            f"{message.by} → {message.agent}",
            opened.state.delivery(message, worker_lost=opened.worker_lost),
            one_line(message.text, 80),
        ]
        for message in opened.state.commands_of(MessageSent)
    )
