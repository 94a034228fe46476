"""`.h5i-tui.toml`: what a project needs. It is untrusted, so it can widen no permission."""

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


Text = Annotated[str, Field(pattern=r"^[^\x00]*$")]
Name = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_-]*$")]


class Service(Section, frozen=True, coerce_numbers_to_str=True):
    """A server that runs beside the program in each sandbox. `$PORT` and `$DATA` are its own."""

    command: Text
    ready: Text | None = None
    """A command that succeeds once it can be used. By default, its port must accept."""
    env: dict[Name, Text] = Field(default_factory=dict)
    port: Port | None = None
    timeout: PositiveFloat = 60.0


class ProjectSettings(Section, frozen=True, coerce_numbers_to_str=True):
    setup: Text | None = None
    verify: Text | None = None
    files: tuple[Annotated[Text, AfterValidator(_inside_project)], ...] = ()
    """Untracked files and folders that the project needs, beyond the usual dependency folders."""
    env: dict[Name, Text] = Field(default_factory=dict)
    services: dict[Name, Service] = Field(default_factory=dict)
    budget: Budget | None = None


def load_project(root: Path) -> ProjectSettings:
    return read_optional_toml(root / PROJECT_FILE, ProjectSettings)
