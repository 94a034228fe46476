"""Getting a host and a project ready: `doctor` and `init`."""

from collections.abc import Iterable
from typing import Annotated
lazy from dataclasses import asdict

import typer

from h5i_tui.cli.options import JsonOption, RepoOption, repository
from h5i_tui.cli.output import show, show_json, tell
from h5i_tui.errors import BadInput
lazy from h5i_tui.control.doctor import Finding, agent_findings, host_findings, project_findings
lazy from h5i_tui.control.init import write_project_file
lazy from h5i_tui.sandbox.tiers import choose_tier
lazy from h5i_tui.settings.operator import load_settings
lazy from h5i_tui.settings.project import load_project


def doctor(
    repo: RepoOption = None,
    isolation: Annotated[
        str | None, typer.Option(metavar="TIER", help="Try the project in this tier.")
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Do not run the project's tests.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Say what this host can do, and try the project's commands in a sandbox.

    \b
    Example:
      h5i-tui doctor --isolation process
    """
    settings = load_settings()
    if isolation:
        choose_tier(isolation)
    sections: dict[str, Iterable[Finding]] = {
        "host": host_findings(),
        "agents": agent_findings(settings),
    }
    try:
        root = repository(repo).root
    except BadInput as error:
        if repo:
            raise
        sections["project"] = [Finding("note", "repository", str(error), (error.remedy,))]
    else:
        project = load_project(root)
        sections["project"] = project_findings(root, settings, project, isolation, trial=not quick)
    found = {
        name: list(findings) if as_json else _show_section(name, findings)
        for name, findings in sections.items()
    }
    if as_json:
        show_json({name: list(map(asdict, findings)) for name, findings in found.items()})
    if any(finding.state == "failed" for findings in found.values() for finding in findings):
        raise typer.Exit(1)


def init(
    repo: RepoOption = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Write a .h5i-tui.toml with this project's likely setup and verify commands.

    \b
    Example:
      h5i-tui init && h5i-tui doctor
    """
    root = repository(repo).root
    path = write_project_file(root, force=force)
    show(path.read_text())
    advice = "Check it" if load_project(root).verify else "No test command was found: set `verify`"
    tell(f"\nWrote {path}. {advice}, then run `h5i-tui doctor` to try it in a sandbox.")


def _show_section(name: str, findings: Iterable[Finding]) -> list[Finding]:
    """Each line as it comes, since trying a project can take minutes."""
    show(name.capitalize())
    shown = []
    for finding in findings:
        show(f"  {finding.state:<8} {finding.subject:<11} {finding.summary}")
        for line in "\n".join(finding.details).splitlines():
            show(f"{'':<23}{line}")
        shown.append(finding)
    return shown
