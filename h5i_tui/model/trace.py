"""The run as a graph: which step was given whose result, and who was shown a rival's work."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from h5i_tui.model.events import Influenced
from h5i_tui.model.outcome import brief, price
from h5i_tui.model.state import RunState
from h5i_tui.model.text import graphviz, one_line


class Edge(NamedTuple):
    source: str
    target: str
    influence: str = ""
    """How the target's agent came to see a rival's work. Empty for plain data flow."""


def edges(state: RunState) -> list[Edge]:
    """One for each pair of steps, the earlier step first."""
    found = {
        (source, step.key): ""
        for step in state.steps.values()
        for source in step.uses
        if source in state.steps
    }
    for event in state.influences:
        if event.key in state.steps:
            found |= {(source, event.key): event.via for source in _shown_steps(state, event)}
    return [
        Edge(source, target, via) for (source, target), via in found.items() if source != target
    ]


def _shown_steps(state: RunState, event: Influenced) -> Iterator[str]:
    """The steps that made what the agent was shown."""
    if event.via == "review":
        reviews = [key for key in state.steps[event.key].uses if key in state.reviews]
        if reviews := [key for key in reviews if state.reviews[key].reviewer in event.sources]:
            yield from reviews
            return
    for name in event.artifacts:
        if (artifact := state.submissions.get(name)) and artifact.owner_agent != event.agent:
            yield state.produced_by[name]


def lineage(state: RunState, key: str) -> set[str]:
    """The step and every step whose result went into it."""
    found, pending = set(), [key]
    while pending:
        if (key := pending.pop()) not in found and key in state.steps:
            found.add(key)
            pending += state.steps[key].uses
    return found


def trace_text(state: RunState) -> str:
    """A line for each step, in the order they started, and under it what it was given."""
    given: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for edge in edges(state):
        relation = f"influence ({edge.influence})" if edge.influence else "uses"
        given[edge.target][relation].append(edge.source)
    width = min(40, max(map(len, state.steps), default=0))
    lines = []
    for key, step in state.steps.items():
        facts = [one_line(brief(state, step)), *price(step)]
        facts += [f"by {one_line(step.by)}"] if step.by else []
        facts += [one_line(step.failure.message)] if step.failure else []
        lines.append(f"{one_line(key):<{width}}  {', '.join(facts)}")
        for relation, sources in given.get(key, {}).items():
            lines.append(f"  {relation}: {', '.join(map(one_line, sources))}")
    return "\n".join(lines or ["No step has started."]) + "\n"


_COLOURS = {"done": "black", "running": "blue", "failed": "red", "interrupted": "gray50"}


def trace_dot(state: RunState) -> str:
    """For Graphviz. Data flow is a solid arrow, and influence a dashed one."""
    names = {key: f"s{number}" for number, key in enumerate(state.steps, 1)}
    run = state.created.run if state.created else "run"
    lines = [f"digraph {graphviz(run)} {{", "  node [shape=box, style=rounded];"]
    for key, step in state.steps.items():
        facts = ", ".join([brief(state, step), *price(step)])
        label = graphviz(f"{one_line(key)}\n{one_line(facts)}")
        shape = ", shape=diamond" if key in state.gates else ""
        lines.append(f"  {names[key]} [label={label}, color={_COLOURS[step.state]}{shape}];")
    for source, target, via in edges(state):
        style = f" [style=dashed, color=darkorange, label={graphviz(via)}]" if via else ""
        lines.append(f"  {names[source]} -> {names[target]}{style};")
    return "\n".join([*lines, "}"]) + "\n"
