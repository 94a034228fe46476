"""Help, completion and what starting costs."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from h5i_tui.cli.app import build_app

MANUAL = Path(__file__).parents[2] / "docs/commands.md"
GROUP = typer.main.get_command(build_app())


def examples(text):
    for line in re.findall(r"^ *(h5i-tui .*)", text, re.MULTILINE):
        for part in re.split(r" && | \| | +# ", line):
            if part.startswith("h5i-tui "):
                yield shlex.split(part)[1:]


def test_every_example_in_the_help_and_the_manual_parses():
    helps = [GROUP.help, *(command.help for command in GROUP.commands.values())]
    found = list(examples("\n".join([*helps, MANUAL.read_text()])))

    assert all("Example" in text for text in helps) and len(found) > len(helps)
    for words in found:
        command = GROUP
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        command.make_context("example", words)


def test_help_names_arguments_as_the_manual_does_and_shows_no_python_type():
    commands = {**GROUP.commands, **GROUP.commands["share"].commands}
    helps = {name: one.get_help(typer.Context(one)) for name, one in commands.items()}

    assert "[OPTIONS] RUN [GATE]" in helps["approve"]
    assert [name for name, text in helps.items() if re.search(r"<\w+|\{[A-Z]", text)] == []


def test_the_manual_names_every_command():
    manual = MANUAL.read_text()

    assert [name for name in GROUP.commands if f"`{name}" not in manual] == []


@pytest.mark.parametrize(
    ("arguments", "too_heavy"),
    [
        (["--help"], {"pydantic", "pygit2", "rich", "textual"}),
        (["status", "job"], {"anyio", "rich", "textual", "h5i_tui.engine"}),
    ],
)
def test_quick_commands_load_nothing_heavy(cli, arguments, too_heavy):
    if "job" in arguments:
        cli("run", cli.score("pass"))

    done = cli(*arguments, env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"})

    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded and not loaded & too_heavy


def test_the_shell_completes_run_ids(repo):
    subprocess.run(["git", "update-ref", "refs/h5i/team/fix-auth", "HEAD"], cwd=repo, check=True)
    typed = {"COMP_WORDS": "h5i-tui status fi", "COMP_CWORD": "2"}
    asked = {**os.environ, **typed, "_H5I_TUI_COMPLETE": "complete_bash"}

    done = subprocess.run(
        [sys.executable, "-m", "h5i_tui"], cwd=repo, env=asked, capture_output=True
    )

    assert done.stdout.split() == [b"fix-auth"]
