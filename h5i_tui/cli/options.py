"""The options and arguments that several commands share."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from h5i_tui.errors import OrchestraError

if TYPE_CHECKING:
    from h5i_tui.control.runs import Repository


def repository(repo: Path | None) -> "Repository":
    from h5i_tui.store.repository import Repository

    return Repository.around(repo or ".")


def _complete_run(ctx: typer.Context, incomplete: str) -> list[str]:
    with suppress(OrchestraError):
        runs = repository(ctx.params.get("repo")).run_tips()
        return [run for run in runs if run.startswith(incomplete)]
    return []


def _run_id(name: str | None) -> str | None:
    from h5i_tui.model.names import run_id

    return None if name is None else run_id(name)


_RUN = typer.Argument(
    metavar="RUN", help="A run's id, or its ref.", autocompletion=_complete_run, callback=_run_id
)

RunArgument = Annotated[str, _RUN]
OptionalRunArgument = Annotated[str | None, _RUN]
RepoOption = Annotated[
    Path | None,
    typer.Option("--repo", metavar="DIR", help="The repository, if not the one around here."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
HeadlessOption = Annotated[
    bool, typer.Option("--headless", help="Print progress and wait, with no cockpit.")
]
DetachOption = Annotated[bool, typer.Option("--detach", help="Return once the run has started.")]
SubmissionArgument = Annotated[
    str | None,
    typer.Argument(metavar="SUBMISSION", help="A submission's id, or an agent for its latest."),
]
AgentArgument = Annotated[str, typer.Argument(metavar="AGENT", help="An agent's id.")]
RemoteOption = Annotated[
    str | None, typer.Option("--remote", metavar="R", help="Keep in sync with this git remote.")
]
