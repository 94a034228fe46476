"""The options and arguments that several commands share."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperArgument, TyperCommand

from h5i_tui.errors import OrchestraError
lazy from h5i_tui.model.names import run_id
lazy from h5i_tui.store.repository import Repository


class PlainHelp(TyperCommand):
    """Typer would write an argument as `{RUN}`, and describe it as `RUN <str>  [required]`."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [piece.strip("{}") for piece in super().collect_usage_pieces(ctx)]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        params = self.get_params(ctx)
        arguments = [one for one in params if isinstance(one, TyperArgument)]
        sections = {
            "Arguments": [(one.metavar, one.help) for one in arguments if one.help],
            "Options": [one.get_help_record(ctx) for one in params if one not in arguments],
        }
        for title, rows in sections.items():
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)


def repository(repo: Path | None) -> Repository:
    return Repository.around(repo or ".")


def _complete_run(ctx: typer.Context, incomplete: str) -> list[str]:
    with suppress(OrchestraError):
        runs = repository(ctx.params.get("repo")).run_tips()
        return [run for run in runs if run.startswith(incomplete)]
    return []


def _run_id(name: str | None) -> str | None:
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
