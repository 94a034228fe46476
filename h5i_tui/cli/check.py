"""`check`: find what is wrong with a flow, a manifest or settings, without calling a model."""

from pathlib import Path
from typing import Annotated, Any

import typer

from h5i_tui.cli.options import JsonOption, RepoOption
from h5i_tui.cli.output import show, show_json
from h5i_tui.errors import BadInput
lazy from h5i_tui.control.manifest import check_manifest, invalid_keys
lazy from h5i_tui.flows.check import check_flow_file
lazy from h5i_tui.flows.spec import Problem, json_schema
lazy from h5i_tui.flows.turns import ATTEMPTS
lazy from h5i_tui.model.format import inflect
lazy from h5i_tui.settings.operator import Settings, load_settings
lazy from h5i_tui.settings.places import config_file
lazy from h5i_tui.settings.project import PROJECT_FILE, ProjectSettings


def check(
    file: Annotated[
        Path | None,
        typer.Argument(metavar="FILE", help="A flow (.json), a manifest or settings (.toml)."),
    ] = None,
    as_json: JsonOption = False,
    repo: RepoOption = None,  # Every command takes it, though no check depends on it.
    schema: Annotated[
        bool, typer.Option("--schema", help="Print the JSON Schema of a flow instead.")
    ] = False,
) -> None:
    """Report every problem in a flow, a manifest or a settings file.

    \b
    Example:
      h5i-tui check team.toml
    """
    if schema:
        return show_json(json_schema())
    if file is None or file.suffix.lower() not in (".json", ".toml"):
        raise BadInput(
            f"{file} cannot be checked." if file else "There is nothing to check.",
            remedy="Give a flow (.json), a manifest or a settings file (.toml).",
        )
    report = _check_flow(file) if file.suffix.lower() == ".json" else _check_toml(file)
    if as_json:
        show_json(report)
    else:
        show("\n".join(_lines(file, report)))
    if report["errors"]:
        raise typer.Exit(BadInput.exit_status)
    return None


def _check_flow(file: Path) -> dict[str, Any]:
    findings = check_flow_file(file, load_settings())
    return {
        "errors": [problem._asdict() for problem in findings.errors],
        "warnings": [problem._asdict() for problem in findings.warnings],
        "worst_case_turns": findings.worst_case_turns,
    }


def _check_toml(file: Path) -> dict[str, Any]:
    def keys(place: str) -> list[str | int]:
        return [int(key) if key.isdecimal() else key for key in place.split(".") if key]

    if file.name == PROJECT_FILE:
        report = {"errors": invalid_keys(file, ProjectSettings), "warnings": []}
    elif file.name == config_file().name or file.resolve() == config_file().resolve():
        report = {"errors": invalid_keys(file, Settings), "warnings": []}
    else:
        report = check_manifest(file)
    return {
        severity: [{**finding, "loc": keys(finding["loc"])} for finding in findings]
        for severity, findings in report.items()
    }


def _lines(file: Path, report: dict[str, Any]) -> list[str]:
    lines = [f"error: {Problem(**one)}" for one in report["errors"]]
    lines += [f"warning: {Problem(**one)}" for one in report["warnings"]]
    if count := len(report["errors"]):
        return [*lines, f"{file} cannot run: {count} {inflect('error', count)}."]
    lines.append(f"{file} is valid.")
    if (turns := report.get("worst_case_turns")) is not None:
        lines.append(
            f"Worst case: {turns} {inflect('turn', turns)}. "
            f"A turn takes up to {ATTEMPTS} requests if its reply is malformed."
        )
    return lines
