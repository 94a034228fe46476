"""`.h5i-tui.toml`: what a project needs. It is untrusted, so it can widen no permission."""

import re
import unicodedata
from pathlib import Path, PurePosixPath
from typing import Annotated

from pydantic import AfterValidator, Field, PositiveFloat

from h5i_tui.model.budget import Budget
from h5i_tui.settings.files import read_optional_toml
from h5i_tui.settings.sandbox import Port
from h5i_tui.settings.section import Section

PROJECT_FILE = ".h5i-tui.toml"


def _inside_project(text: str) -> str:
    path = PurePosixPath(text)
    if path.is_absolute() or not path.parts or {"..", ".git"} & set(path.parts):
        raise ValueError(f"{text!r} must be a path inside the project, and not in .git")
    return str(path)


def _plainly_spaced(command: str) -> str:
    """A command copied from a web page may look right, and be one word to the shell."""
    unquoted = re.sub(r"'[^']*'|\"[^\"]*\"", "''", command)
    if odd := re.search(r"(\S{0,40})([^\S\x00-\x7f])", unquoted):
        name = unicodedata.name(odd[2], "odd space").lower()
        raise ValueError(f"it has a {name} after {odd[1]!r}; type a plain space there")
    return command


Text = Annotated[str, Field(pattern=r"^[^\x00]*$")]
Command = Annotated[Text, AfterValidator(_plainly_spaced)]
Name = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_-]*$")]


class Service(Section, frozen=True, coerce_numbers_to_str=True):
    """A server that runs beside the program in each sandbox. `$PORT` and `$DATA` are its own."""

    command: Command
    ready: Command | None = None
    """A command that succeeds once it can be used. By default, its port must accept."""
    env: dict[Name, Text] = Field(default_factory=dict)
    port: Port | None = None
    timeout: PositiveFloat = 60.0


class ProjectSettings(Section, frozen=True, coerce_numbers_to_str=True):
    setup: Command | None = None
    verify: Command | None = None
    files: tuple[Annotated[Text, AfterValidator(_inside_project)], ...] = ()
    """Untracked files and folders that the project needs, beyond the usual dependency folders."""
    env: dict[Name, Text] = Field(default_factory=dict)
    services: dict[Name, Service] = Field(default_factory=dict)
    budget: Budget | None = None


def load_project(root: Path) -> ProjectSettings:
    return read_optional_toml(root / PROJECT_FILE, ProjectSettings)
