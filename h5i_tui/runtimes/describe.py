"""What `doctor` says about each runtime."""

import shlex
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from os import environ
from pathlib import Path

from h5i_tui.errors import BadInput
from h5i_tui.runtimes.agent import AgentRuntime
from h5i_tui.runtimes.presets import PRESETS
from h5i_tui.runtimes.registry import find_runtime, runtime_names
from h5i_tui.settings.operator import Settings
from h5i_tui.settings.runtimes import RuntimeSettings


@dataclass(frozen=True)
class RuntimeReport:
    name: str
    program: str | None = None
    """None: it is not installed."""
    version: str | None = None
    account: str | None = None
    """Who pays."""
    brought: tuple[str, ...] = ()
    """What of the user's own setup reaches the agent."""
    left_out: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    problem: str | None = None
    """None: it can be hired."""
    remedy: str | None = None


def describe_runtimes(settings: Settings) -> list[RuntimeReport]:
    # A table under a misspelt name would otherwise do nothing and say nothing.
    tables = (name for name in settings.runtimes if name not in ("command", "model"))
    names = dict.fromkeys([*runtime_names(settings), *tables])
    with ThreadPoolExecutor() as pool:  # Each program takes a moment to tell its version.
        return list(pool.map(lambda name: _describe(name, settings), names))


def _describe(name: str, settings: Settings) -> RuntimeReport:
    report = _installed(name, settings.runtimes.get(name, RuntimeSettings()))
    try:
        runtime = find_runtime(name, settings)
    except BadInput as error:
        return replace(report, problem=str(error), remedy=error.remedy)
    if not isinstance(runtime, AgentRuntime):
        note = f"A command stands in for {PRESETS[name].title}." if name in PRESETS else None
        return replace(report, notes=(note,) if note else ())
    setup, login = runtime.agent.setup, runtime.agent.login
    choices = {"model": setup.model, "effort": setup.effort}
    notes = {
        "The key stays on the host; the agent gets a stand-in.": login.stays_on_host,
        "The agent is lent this login's token, never its file.": login.subscription,
        "Usage comes at the end of a turn, so limits apply then.": not runtime.reports_usage_live,
    }
    return replace(
        report,
        account=login.account,
        brought=(
            *map(str, setup.home_files.values()),
            *(f"{what} {choice}" for what, choice in choices.items() if choice),
        ),
        left_out=setup.left_out,
        notes=tuple(note for note, applies in notes.items() if applies),
    )


def _installed(name: str, options: RuntimeSettings) -> RuntimeReport:
    if command := options.command or options.acp:
        return RuntimeReport(name, shlex.join(command))
    program = shutil.which(Path(options.program or name).expanduser()) if name in PRESETS else None
    return RuntimeReport(name, program, program and _version(program))


def _version(program: str) -> str | None:
    # Away from the repository and the user's home, whose settings it would act on or rewrite.
    with tempfile.TemporaryDirectory() as scratch:
        try:
            answer = subprocess.run(
                [program, "--version"],
                cwd=scratch,
                env={"PATH": environ.get("PATH", ""), "HOME": scratch},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=20,
            )
        except OSError, subprocess.TimeoutExpired:
            return None
    return answer.stdout.decode(errors="replace").strip().partition("\n")[0] or None
