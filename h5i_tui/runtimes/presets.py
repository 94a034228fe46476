"""The coding agents that work with no settings, and any other that speaks ACP."""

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
from h5i_tui.runtimes.gemini import GeminiSession, gemini_setup
from h5i_tui.runtimes.launch import plan_launch
from h5i_tui.runtimes.opencode import OpencodeSession, opencode_setup
from h5i_tui.runtimes.session import Agent, Session
from h5i_tui.runtimes.setup import Login, Setup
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
    from_settings = Login(f"whatever [runtimes.{name}] gives it")
    if options.acp:
        setup = Setup(from_settings, f"Check pass_env under [runtimes.{name}].")
        preset = Preset(name, "", lambda: setup, AcpSession)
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
    login = setup.login or (from_settings if options.pass_env else None)
    if login is None:
        raise BadInput(f"{preset.title} is not logged in.", remedy=setup.how_to_log_in)
    return AgentRuntime(
        Agent(preset.title, launch, login, setup.how_to_log_in, options.permissions == "ask"),
        replace(setup, model=options.model or setup.model, effort=options.effort or setup.effort),
        preset.session,
        reports_usage_live=login.stays_on_host or not issubclass(preset.session, AcpSession),
        scripted=options.scripted,
    )
