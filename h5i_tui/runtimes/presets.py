"""The coding agents that work with no settings, and any other that speaks ACP."""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from h5i_tui.errors import BadInput
from h5i_tui.runtimes.acp import AcpSession
from h5i_tui.runtimes.agent import AgentRuntime
from h5i_tui.runtimes.claude import ClaudeSession
from h5i_tui.runtimes.claude_setup import claude_setup
from h5i_tui.runtimes.codex import CodexSession
from h5i_tui.runtimes.codex_setup import codex_setup
from h5i_tui.runtimes.gemini import GeminiSession
from h5i_tui.runtimes.gemini_setup import gemini_setup
from h5i_tui.runtimes.instructions import find_uncommitted
from h5i_tui.runtimes.launch import plan_launch
from h5i_tui.runtimes.login import Login, keyed_by_variables
from h5i_tui.runtimes.opencode import OpencodeSession
from h5i_tui.runtimes.opencode_setup import opencode_setup
from h5i_tui.runtimes.providers import PROVIDERS
from h5i_tui.runtimes.session import Agent, Session
from h5i_tui.runtimes.setup import Setup
from h5i_tui.settings.runtimes import RuntimeSettings


@dataclass(frozen=True)
class Preset:
    title: str
    package: str
    setup: Callable[[], Setup]
    session: type[Session]


PRESETS = {
    "claude": Preset("Claude Code", "@anthropic-ai/claude-code", claude_setup, ClaudeSession),
    "codex": Preset("Codex", "@openai/codex", codex_setup, CodexSession),
    "opencode": Preset("opencode", "opencode-ai", opencode_setup, OpencodeSession),
    "gemini": Preset("Gemini CLI", "@google/gemini-cli", gemini_setup, GeminiSession),
}


def agent_runtime(name: str, options: RuntimeSettings, cwd: Path) -> AgentRuntime:
    if options.acp:
        preset = Preset(name, "", lambda: _own_setup(name, options), AcpSession)
    else:
        preset = PRESETS[name]
        if not (options.program or shutil.which(name)):
            raise BadInput(
                f"{preset.title} is not installed: there is no {name!r} on PATH.",
                remedy=f"Install it with `npm install -g {preset.package}`.",
            )
    launch = plan_launch(options.acp or [options.program or name], options, cwd)
    setup = preset.setup()
    # A cloud provider's own credentials, say, which only the agent knows how to use.
    login = setup.login or (_from_settings(name) if options.pass_env and not options.api else None)
    if login is None:
        raise BadInput(f"{preset.title} is not logged in.", remedy=setup.how_to_log_in)
    agent = Agent(
        preset.title,
        launch,
        login,
        replace(setup, model=options.model or setup.model, effort=options.effort or setup.effort),
        asks_permission=options.permissions == "ask",
        uncommitted=find_uncommitted(cwd, preset.session.instruction_files),
    )
    is_live = login.is_metered or not issubclass(preset.session, AcpSession)
    return AgentRuntime(agent, preset.session, is_live, options.scripted)


def _own_setup(name: str, options: RuntimeSettings) -> Setup:
    if not options.api:
        return Setup(_from_settings(name), f"Check pass_env under [runtimes.{name}].")
    variable = PROVIDERS[options.api].key_variable
    key = os.environ.get(variable)
    login = keyed_by_variables(options.api, key, variable) if key else None
    return Setup(login, f"Set {variable}.")


def _from_settings(name: str) -> Login:
    return Login(f"whatever [runtimes.{name}] gives it")
