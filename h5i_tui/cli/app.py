"""The `h5i-tui` command, and the place of each subcommand in its help."""

from collections.abc import Callable
from typing import Annotated, Any
lazy from importlib import metadata

import typer
from typer.core import TyperGroup

from h5i_tui.cli import check, errands, launching, merge, reading, setup, share, steering, watching
from h5i_tui.cli.options import PlainHelp, RepoOption
from h5i_tui.cli.output import show, width

_HELP = """Run a team of sandboxed coding agents, and watch and steer it from the terminal.

With no command it opens the list of runs.

\b
Examples:
  h5i-tui demo
  h5i-tui run --task "Fix the flaky login test"
  h5i-tui run score.py --headless
  h5i-tui approve fix-auth -m "Ship it"
"""
_EPILOG = """Exit status: 0 done, 1 the run or action failed, 2 bad input (nothing was written),
3 the run stopped and can be resumed."""

_SECTIONS: dict[str, dict[str, Callable[..., None]]] = {
    "Start": {
        "demo": launching.demo,
        "run": launching.run,
        "resume": launching.resume,
        "fork": errands.fork,
    },
    "Watch": {
        "attach": watching.attach,
        "replay": watching.replay,
        "list": reading.list_,
        "status": reading.status,
        "logs": reading.logs,
        "events": reading.events,
        "trace": reading.trace,
        "compare": reading.compare,
    },
    "Decide": {
        "gates": reading.gates,
        "diff": reading.diff,
        "approve": steering.approve,
        "reject": steering.reject,
        "comment": steering.comment,
        "verify": errands.verify,
        "apply": errands.apply,
        "report": reading.report,
    },
    "Steer": {
        "say": steering.say,
        "amend": steering.amend,
        "pause": steering.pause,
        "cancel": steering.cancel,
        "retry": steering.retry,
        "budget": steering.budget,
        "allow": steering.allow,
        "shell": errands.shell,
    },
    "Maintain": {
        "doctor": setup.doctor,
        "init": setup.init,
        "archive": steering.archive,
        "clean": errands.clean,
        "check": check.check,
        "resolve": merge.resolve,
    },
}


class _Sections(TyperGroup):
    """Typer's own panels need Rich, which would double the time that help takes."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for title, names in {**_SECTIONS, "Hand over": ["share"]}.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(name, self.commands[name].get_short_help_str(100)) for name in names]
                )


def _start(
    ctx: typer.Context,
    repo: RepoOption = None,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    if version:
        show(f"h5i-tui {metadata.version('h5i-tui')}")
        raise typer.Exit
    if ctx.invoked_subcommand is None:
        watching.home(repo)
    elif repo is not None:
        ctx.default_map = _defaults(ctx.command, {"repo": repo})


def _defaults(command: object, values: dict[str, Any]) -> dict[str, Any]:
    """Makes an option given before the subcommand count as given after it."""
    if isinstance(command, TyperGroup):
        return {name: _defaults(inner, values) for name, inner in command.commands.items()}
    return values


def build_app() -> typer.Typer:
    app = typer.Typer(
        cls=_Sections,
        help=_HELP,
        epilog=_EPILOG,
        callback=_start,
        invoke_without_command=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={
            "help_option_names": ["-h", "--help"],
            "terminal_width": min(width() - 1, 100),
        },
    )
    for commands in _SECTIONS.values():
        for name, function in commands.items():
            app.command(name, cls=PlainHelp)(function)
    app.add_typer(share.share_commands(), name="share")
    return app
