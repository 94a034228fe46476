"""What a built-in runtime takes from the user's installation: a login, instructions, a model."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from h5i_tui.errors import BadInput
from h5i_tui.runtimes.streams import Json, read_json
from h5i_tui.runtimes.subscription import Subscription
from h5i_tui.sandbox.access import ModelApi
from h5i_tui.settings.runtimes import clean_key

STAND_IN_KEY = "h5i-proxy-adds-the-key"
"""What an agent is given in place of an API key."""
EACH_SKILL = "skills/[!.]*"
"""One by one, since skills are often links to elsewhere, and Codex writes its own beside them."""


@dataclass(frozen=True)
class Login:
    account: str
    """Who pays, in words."""
    apis: tuple[ModelApi, ...] = ()
    key: tuple[str, ...] = field(default=(), repr=False)
    """The credentials that are not in a file."""
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    shared_files: Mapping[str, Path] = field(default_factory=dict)
    hosts: tuple[str, ...] = ()
    subscription: Subscription | None = None

    @property
    def stays_on_host(self) -> bool:
        """Every request passes the proxy, which holds the key."""
        return bool(self.apis) and not self.shared_files and not self.hosts

    @property
    def secrets(self) -> tuple[str, ...]:
        """Read afresh each time, since a subscription's tokens rotate."""
        files = [
            *self.shared_files.values(),
            *([self.subscription.source] if self.subscription else []),
        ]
        return (*self.key, *(token for path in files for token in _tokens(read_json(path))))


@dataclass(frozen=True)
class Setup:
    login: Login | None
    how_to_log_in: str
    home_files: Mapping[str, Path] = field(default_factory=dict)
    model: str | None = None
    effort: str | None = None
    left_out: tuple[str, ...] = ()


def _tokens(content: Json) -> Iterable[str]:
    for name, value in content.items():
        if isinstance(value, dict):
            yield from _tokens(value)
        elif isinstance(value, str) and name.lower().endswith(
            ("token", "key", "access", "refresh")
        ):
            yield value


def folder(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default).expanduser().absolute()


def present(source: Path, inside: str, names: Iterable[str]) -> dict[str, Path]:
    """The user's files that match a pattern, keyed by where they belong in an agent's home."""
    found = (path for name in names for path in sorted(source.glob(name)) if path.exists())
    return {f"{inside}/{path.relative_to(source)}": path for path in found}


def keyed(name: str, upstream: str, key: str, source: str, header: str = "authorization") -> Login:
    key = clean_key(key, source)
    api = model_api(name, upstream, {header: f"Bearer {key}" if header == "authorization" else key})
    return Login(f"the API key in {source}, at {urlsplit(upstream).hostname}", (api,), (key,))


def model_api(name: str, upstream: str, headers: Mapping[str, str]) -> ModelApi:
    if not upstream.startswith(("http://", "https://")):
        raise BadInput(
            f"The base URL for {name}, {upstream!r}, is not an http or https address.",
            remedy="Correct it, or unset it to use the provider's own.",
        )
    return ModelApi(name, upstream.rstrip("/"), headers)
