"""From a spec's text to its models, keeping as much as is usable so that checking can go on."""

import json
from collections import Counter
from itertools import islice
from typing import Any, NamedTuple

from pydantic import ValidationError

from h5i_tui.flows.rules import too_many_nodes
from h5i_tui.flows.spec import MAX_NODES, SPEC_VERSION, Loc, Problem, Spec
from h5i_tui.settings.files import explain

MAX_EDGES = 300
MOST_REPORTED = 60

_CODES = {"extra_forbidden": "unknown_key", "missing": "missing"}
_SHAPELESS = frozenset(
    {"$schema", "spec_version", "name", "description", "pattern", "budgets"}
    | {"instruction", "prompt", "model", "tools", "screen"}
)
"""Keys that the graph does not depend on: its rules still apply when one of these is faulty."""


class Parsed(NamedTuple):
    spec: Spec | None
    """When there are problems: the spec without its faulty keys, if that is still a graph."""
    problems: list[Problem]
    dropped: frozenset[Loc] = frozenset()


def parse_spec(text: str) -> Parsed:
    try:
        document = json.loads(text, object_pairs_hook=_without_repeats, parse_float=_number)
        text = json.dumps(document)
    except json.JSONDecodeError as error:
        message = f"not valid JSON at line {error.lineno}, column {error.colno}: {_cause(error)}"
        return Parsed(None, [Problem((), message, "invalid_json")])
    except ValueError as error:
        return Parsed(None, [Problem((), str(error), "invalid_json")])
    except RecursionError:
        return Parsed(None, [Problem((), "nested far too deeply for a flow", "invalid_json")])
    if refusal := _refusal(document):
        return Parsed(None, [refusal])
    try:
        return Parsed(Spec.model_validate_json(text), [])
    except ValidationError as error:
        return _salvage(document, _problems(error))


def _cause(error: json.JSONDecodeError) -> str:
    after = error.doc[error.pos :]
    if not error.doc.strip():
        return "the file is empty"
    if after.startswith("```"):
        return "remove the Markdown fence"
    if after.startswith(("//", "/*", "#")):
        return "JSON has no comments"
    if "trailing comma" in error.msg:
        return "remove the comma, which is the last thing before a closing bracket"
    return error.msg


def _number(written: str) -> float:
    """2.0 is an integer to JSON Schema, and to the programs that write it."""
    number = float(written)
    return int(number) if number.is_integer() else number


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(table := dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"one object has the key {key!r} twice; keep one")
    return table


def _refusal(document: object) -> Problem | None:
    """What makes reading on pointless, or slow."""
    match document:
        case {"spec_version": int(version)} if version > SPEC_VERSION:
            message = f"this h5i-tui reads version {SPEC_VERSION}, not {version}; upgrade it"
            return Problem(("spec_version",), message, "newer_version")
        case {"nodes": list(nodes)} if len(nodes) > 2 * MAX_NODES:
            return too_many_nodes(len(nodes))
        case {"edges": list(edges)} if len(edges) > MAX_EDGES:
            message = f"{len(edges)} edges; a flow has at most {MAX_EDGES}"
            return Problem(("edges",), message, "too_many_edges")
        case dict():
            return None
    return Problem((), "a flow is a JSON object with spec_version, name and nodes", "invalid")


def _problems(error: ValidationError) -> list[Problem]:
    if (first := error.errors()[0])["type"] == "json_invalid":
        # Its line and column are those of the text as rewritten here, not of the file.
        return [Problem((), first["msg"].partition(" at line ")[0], "invalid_json")]
    explained = zip(error.errors(), explain(error, Spec), strict=True)
    return [
        Problem(detail["loc"], message, _CODES.get(detail["type"], "invalid"))
        for detail, (_, message) in islice(explained, MOST_REPORTED)
    ]


def _salvage(document: dict[str, Any], problems: list[Problem]) -> Parsed:
    dropped = [_droppable(problem) for problem in problems]
    if not all(dropped):
        return Parsed(None, problems)
    for *path, key in dropped:
        table: Any = document
        for part in path:
            table = table[part]
        table.pop(key, None)
    try:
        rest = json.dumps({"spec_version": SPEC_VERSION, "name": "flow", **document})
        return Parsed(Spec.model_validate_json(rest), problems, frozenset(dropped))
    except ValidationError:  # More faults than were reported.
        return Parsed(None, problems)


def _droppable(problem: Problem) -> Loc:
    """The key without which the problem is gone and the graph is the same; () for none."""
    loc = problem.loc
    if problem.code == "unknown_key":
        return loc
    while loc and isinstance(loc[-1], int):
        loc = loc[:-1]
    return loc if _SHAPELESS.intersection(loc) else ()
