"""What a built-in runtime takes from the user's installation: a login, instructions, a model."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from h5i_tui.runtimes.fields import Json
from h5i_tui.runtimes.login import Login

EACH_SKILL = "skills/[!.]*"
"""One by one, since skills are often links to elsewhere, and Codex writes its own beside them."""


@dataclass(frozen=True)
class Setup:
    login: Login | None
    how_to_log_in: str
    home_files: Mapping[str, Path] = frozendict()
    env: Mapping[str, str] = frozendict()
    model: str | None = None
    effort: str | None = None
    left_out: tuple[str, ...] = ()


def folder(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default).expanduser().absolute()


def present(source: Path, inside: str, patterns: Iterable[str]) -> dict[str, Path]:
    """The user's files that match, keyed by where they belong in an agent's home."""
    found = (path for one in patterns for path in sorted(source.glob(one)) if path.exists())
    return {f"{inside}/{path.relative_to(source)}": path for path in found}


def common_skills() -> dict[str, Path]:
    """Those that the user keeps for every agent but Claude Code."""
    return present(Path.home() / ".agents", ".agents", [EACH_SKILL])


def in_use(settings: Json, home: Path, features: Mapping[str, str]) -> tuple[str, ...]:
    """The names of the features whose key is set. A key with a slash is a pattern of files."""
    used = (key for key in features if (any(home.glob(key)) if "/" in key else settings.get(key)))
    return tuple(dict.fromkeys(features[key] for key in used))


def by_hand(runtime: str, cloud: str) -> str:
    return (
        f"It is set to use {cloud}, whose credentials are not handed on by themselves. Name its "
        f"variables in pass_env, and its hosts in hosts, under [runtimes.{runtime}]."
    )
