"""Everything that can be known about a flow before a model is called."""

import json
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from h5i_tui.errors import BadInput, suggest
from h5i_tui.flows.graph import Graph
from h5i_tui.flows.parse import parse_spec
from h5i_tui.flows.rules import shape_errors, shape_warnings
from h5i_tui.flows.spec import BUDGET_KEYS, Problem, Spec
from h5i_tui.flows.turns import worst_case_turns
from h5i_tui.settings.extras import how_to_add
from h5i_tui.settings.files import read_text
from h5i_tui.settings.flows import McpServer
from h5i_tui.settings.operator import Settings
from h5i_tui.settings.places import config_file


class Findings(NamedTuple):
    errors: list[Problem]
    warnings: list[Problem]
    spec: Spec | None = None
    """Given when there are no errors, as is the next."""
    worst_case_turns: int | None = None


def check_flow(text: str, settings: Settings) -> Findings:
    spec, errors, dropped = parse_spec(text)
    if spec is None:
        return Findings(errors, [])
    graph = Graph(spec)
    found = (*shape_errors(spec, graph), *_operator_errors(spec, settings))
    errors += [problem for problem in found if problem.loc not in dropped]
    warnings = list(shape_warnings(graph))
    if errors:
        return Findings(errors, warnings)
    return Findings([], warnings, spec, worst_case_turns(spec, graph, settings))


def check_flow_file(path: Path, settings: Settings) -> Findings:
    try:
        text = read_text(path)
    except BadInput as error:
        return Findings([Problem((), f"{error} {error.remedy}", "unreadable")], [])
    return check_flow(text, settings)


def load_flow(path: Path, settings: Settings) -> Spec:
    """The flow in a file, or `BadInput` with every problem that it has."""
    return _valid(check_flow_file(path, settings), str(path))


def accept_flow(document: dict[str, Any], settings: Settings) -> Spec:
    """A stored flow, checked again: it may come from another operator's clone."""
    return _valid(check_flow(json.dumps(document), settings), "The stored flow")


def _valid(findings: Findings, source: str) -> Spec:
    if findings.spec is None:
        problems = "".join(f"\n  {problem}" for problem in findings.errors)
        raise BadInput(f"{source} cannot run:{problems}", remedy="Correct each, then run it again.")
    return findings.spec


def _operator_errors(spec: Spec, settings: Settings) -> Iterator[Problem]:
    ceilings = settings.budget.limits()
    for key, measure in BUDGET_KEYS.items():
        asked = getattr(spec.budgets, key)
        if asked is not None and asked > ceilings.get(measure, asked):
            message = (
                f"over the operator's ceiling of {ceilings[measure]:,.15g}; "
                f"lower it, or raise {measure} under [budget] in {config_file()}"
            )
            yield Problem(("budgets", key), message, "over_ceiling")
    for position, node in enumerate(spec.nodes):
        if node.model and node.model not in settings.models.allowed:
            message = f"{node.model!r} is not in [models] allowed, in {config_file()}"
            yield Problem(("nodes", position, "model"), message, "model_not_allowed")
    yield from _tool_errors(spec, settings)


def _tool_errors(spec: Spec, settings: Settings) -> Iterator[Problem]:
    registry = settings.tools.registry()
    for position, node in enumerate(spec.nodes):
        for index, ref in enumerate(node.tools):
            here = ("nodes", position, "tools", index)
            if (tool := registry.get(ref)) is None:
                hint = f". {suggest(ref, registry)}" if registry else f" in {config_file()}"
                yield Problem(
                    here, f"{ref!r} is not registered under [tools]{hint}", "unknown_tool"
                )
                continue
            extra = "mcp" if isinstance(tool.server, McpServer) else "a2a"
            if find_spec(extra) is None:
                yield Problem(
                    here, f"{ref!r} needs a library. {how_to_add(extra)}", "missing_extra"
                )
