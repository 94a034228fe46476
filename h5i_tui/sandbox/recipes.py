"""The commands that a project's files suggest for installing its dependencies and testing it."""

import re
import shutil
from collections.abc import Collection
from fnmatch import fnmatch
from typing import NamedTuple

_MANIFESTS = (
    "pyproject.toml setup.py setup.cfg *requirements*.txt uv.toml Pipfile package.json "
    "package-lock.json npm-shrinkwrap.json pnpm-lock.yaml pnpm-workspace.yaml .npmrc bun.lockb "
    "Cargo.toml go.mod go.sum Gemfile pom.xml *.gradle *.gradle.kts composer.json *.lock"
)


class Recipe(NamedTuple):
    ecosystem: str
    file: str
    setup: str
    verify: str

    @property
    def program(self) -> str:
        return self.setup.split()[0]


RECIPES = (
    Recipe("python", "uv.lock", "uv sync --inexact", "uv run pytest"),
    Recipe("python", "poetry.lock", "poetry install", "poetry run pytest"),
    Recipe("python", "requirements.txt", "pip install -r requirements.txt", "pytest"),
    Recipe("python", "pyproject.toml", "pip install -e .", "pytest"),
    Recipe("python", "setup.py", "pip install -e .", "pytest"),
    Recipe("node", "pnpm-lock.yaml", "pnpm install --no-frozen-lockfile", "pnpm test"),
    Recipe("node", "yarn.lock", "yarn install", "yarn test"),
    Recipe("node", "bun.lock", "bun install", "bun run test"),
    Recipe("node", "package.json", "npm install --no-audit --no-fund", "npm test"),
    Recipe("rust", "Cargo.toml", "cargo fetch", "cargo test"),
    Recipe("go", "go.mod", "go mod download", "go test ./..."),
    Recipe("java", "pom.xml", "mvn -B -q dependency:go-offline", "mvn -B -o test"),
)


def is_manifest(path: str) -> bool:
    name = path.rpartition("/")[2]
    listed = any(fnmatch(name, pattern) for pattern in _MANIFESTS.split())
    return listed or bool(re.search(r"(^|/)requirements/[^/]+\.txt$", path))


def recipes_for(top_level: Collection[str]) -> list[Recipe]:
    """For each ecosystem, the first recipe whose file the project has."""
    found: dict[str, Recipe] = {}
    for recipe in RECIPES:
        if recipe.file in top_level:
            found.setdefault(recipe.ecosystem, recipe)
    return list(found.values())


def likely_setup(top_level: Collection[str], *, has_environment: bool) -> str | None:
    """What to run when a manifest changed and the project names no setup command."""
    return (
        " && ".join(
            recipe.setup
            for recipe in recipes_for(top_level)
            # Outside the project's own environment, pip would install into the user's Python.
            if (has_environment if recipe.program == "pip" else shutil.which(recipe.program))
        )
        or None
    )
