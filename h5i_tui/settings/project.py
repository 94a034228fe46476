"""`.h5i-tui.toml`: what a project needs. It is untrusted, so it can widen no permission."""

from pathlib import Path

from h5i_tui.model.budget import Budget
from h5i_tui.settings.files import read_toml
from h5i_tui.settings.section import Section

PROJECT_FILE = ".h5i-tui.toml"


class ProjectSettings(Section, frozen=True):
    setup: str | None = None
    verify: str | None = None
    budget: Budget | None = None


def load_project(root: Path) -> ProjectSettings:
    path = root / PROJECT_FILE
    return read_toml(path, ProjectSettings) if path.exists() else ProjectSettings()
