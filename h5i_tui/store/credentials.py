"""The credentials that are known before any agent is hired."""

import os
from pathlib import Path

from h5i_tui.model.secrets import Secrets, secrets_in, secrets_in_env_file
from h5i_tui.store.git import git
from h5i_tui.store.repository import Repository


def known_secrets(repository: Repository) -> Secrets:
    """Those of the environment, and the values in the project's `.env` files that git lacks."""
    root = repository.root
    secrets = Secrets(secrets_in(os.environ))
    for path in root.glob(".env*"):
        if path.is_file() and path.name != ".envrc" and os.access(path, os.R_OK):
            secrets.add(env_file_secrets(repository, path))
    return secrets


def env_file_secrets(repository: Repository, path: Path) -> set[str]:
    values = secrets_in_env_file(path.read_text("utf-8-sig", errors="replace"))
    return set(values) - _committed(repository, values)


def _committed(repository: Repository, values: list[str]) -> set[str]:
    """A default copied from `.env.example`, or a name that the code uses, is no secret."""
    searched = "".join(f"{value}\n" for value in values if Secrets([value]) and "\n" not in value)
    if not searched or repository.open().head_is_unborn:
        return set()
    search = ("grep", "-F", "-I", "-h", "-o", "-f", "-", "HEAD")
    return set(git(repository.root, *search, stdin=searched.encode(), ok=(0, 1)).splitlines())
