"""How each run was launched in this clone, and which repositories have runs.

This is local state. No ref can write it, so what it names may be run without asking.
"""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from h5i_tui.settings.places import state_directory
from h5i_tui.store.files import write_whole
from h5i_tui.store.repository import Repository

_LAUNCH_FILE = "launch.json"
_EARLIER_FILE = "launch-before.json"


def remember_launch(repository: Repository, run: str, recipe: dict[str, Any]) -> None:
    directory = repository.run_directory(run)
    if (earlier := recall_launch(repository, run)) != recipe:
        write_whole(directory / _EARLIER_FILE, json.dumps(earlier))
        write_whole(directory / _LAUNCH_FILE, json.dumps(recipe))
    else:
        (directory / _EARLIER_FILE).unlink(missing_ok=True)
    remember_repository(repository)


def forget_launch(repository: Repository, run: str) -> None:
    """Go back to the one before, if it was another."""
    directory = repository.run_directory(run)
    with suppress(FileNotFoundError):
        (directory / _EARLIER_FILE).replace(directory / _LAUNCH_FILE)


def recall_launch(repository: Repository, run: str) -> dict[str, Any] | None:
    try:
        recipe: dict[str, Any] | None = json.loads(
            (repository.run_directory(run) / _LAUNCH_FILE).read_text()
        )
    except FileNotFoundError, ValueError:
        return None
    return recipe


def remember_repository(repository: Repository) -> None:
    entry = _register() / repository.writer
    entry.parent.mkdir(parents=True, exist_ok=True)
    entry.write_bytes(bytes(repository.root))


def known_repositories() -> list[Path]:
    """The roots of those that had a run. Some may have moved or gone since."""
    entries = _register().glob("*")
    return sorted({Path(entry.read_text(errors="surrogateescape")) for entry in entries})


def _register() -> Path:
    return state_directory() / "repositories"
