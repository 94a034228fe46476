"""From a runtime's name to the runtime. Adapters are imported only when they are asked for."""

from collections.abc import Sequence
from pathlib import Path

from h5i_tui.errors import BadInput, suggest
from h5i_tui.runtimes.turn import Runtime
from h5i_tui.settings.operator import Settings
from h5i_tui.settings.places import config_file
from h5i_tui.settings.runtimes import RuntimeSettings
lazy from h5i_tui.runtimes.command import CommandRuntime
lazy from h5i_tui.runtimes.launch import plan_launch
lazy from h5i_tui.runtimes.model import ModelRuntime
lazy from h5i_tui.runtimes.presets import agent_runtime

BUILT_IN = ("claude", "codex", "opencode", "gemini")
"""Best first."""


def runtime_names(settings: Settings) -> list[str]:
    """Every name that can be hired as it stands, whether or not its program is installed."""
    defined = [name for name, table in settings.runtimes.items() if table.command or table.acp]
    return list(dict.fromkeys([*BUILT_IN, *defined]))


def find_runtime(
    name: str, settings: Settings, *, command: Sequence[str] | None = None, cwd: Path | None = None
) -> Runtime:
    """The runtime, ready to run turns. Writes nothing. `cwd` is where relative file names start."""
    options = settings.runtimes.get(name, RuntimeSettings())
    command = options.command if command is None else command
    if command is not None:
        launch = plan_launch(command, options, cwd or Path.cwd())
        return CommandRuntime(launch, options, options.scripted or name in (*BUILT_IN, "model"))
    if options.acp or name in BUILT_IN:
        return agent_runtime(name, options, cwd or Path.cwd())
    if name == "model":
        return ModelRuntime(settings)
    if name == "command":
        raise BadInput(
            "The command runtime needs a command.",
            remedy="Pass command=[...] to hire, or put command = [...] under [runtimes.NAME] in "
            f"{config_file()} and use that name.",
        )
    raise BadInput(
        f"There is no runtime named {name!r}.",
        remedy=f"{suggest(name, runtime_names(settings))} To define it, put command = [...] "
        f"under [runtimes.{name}] in {config_file()}.",
    )


def detect_runtimes(settings: Settings) -> list[str]:
    """The runtimes that are installed and logged in, best first."""
    usable = []
    for name in runtime_names(settings):
        try:
            usable.append((find_runtime(name, settings).scripted, name))
        except BadInput:
            continue
    return [name for _, name in sorted(usable, key=lambda found: found[0])]
