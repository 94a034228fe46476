"""What a sandbox offers to the program inside it, as plain data, and how that program starts."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from anyio.abc import Process

from h5i_tui.model.logline import LogKind

Tier = Literal["supervised", "process", "workspace"]
TIERS: tuple[Tier, ...] = ("supervised", "process", "workspace")
"""Strongest first."""

type Log = Callable[[LogKind, str], None]
"""Takes whole lines."""

type ModelWatcher = Callable[[int, Mapping[str, str]], Callable[[bytes], None]]
"""Takes a response's status and headers; what it returns is fed the body in chunks, then `b""`."""


@dataclass(frozen=True)
class ModelApi:
    """A model endpoint reached through a proxy on the host, so that its key stays outside."""

    name: str
    upstream: str
    headers: Mapping[str, str] = field(repr=False)
    """What the proxy puts on each request. A credential among them replaces the agent's own."""
    query: Mapping[str, str] = field(default=frozendict(), repr=False)


@dataclass(frozen=True)
class Access:
    """What one runtime needs beyond the checkout, a home, temp and the toolchain on PATH."""

    readable: tuple[Path, ...] = ()
    """Files and folders that are there read-only, at their own paths. Programs come whole."""
    home_files: Mapping[str, Path] = frozendict()
    """Path under the agent's home -> the user's file or folder that shows there, read-only."""
    hosts: tuple[str, ...] = ()
    model_apis: tuple[ModelApi, ...] = ()


class Box(Protocol):
    """One agent's sandbox, open for one turn."""

    @property
    def checkout(self) -> Path:
        """The checkout, as the host sees it. Its contents are untrusted."""

    @property
    def home(self) -> Path:
        """The agent's lasting home, as the host sees it. Its contents are untrusted."""

    @property
    def checkout_inside(self) -> str: ...

    @property
    def home_inside(self) -> str: ...

    def model_url(self, name: str) -> str:
        """The base URL, valid inside, that stands for that `ModelApi`'s upstream."""

    def watch_model(self, watcher: ModelWatcher) -> None:
        """Show every response of a `ModelApi` to the watcher."""

    def spawn(
        self, argv: Sequence[str], env: Mapping[str, str]
    ) -> AbstractAsyncContextManager[Process]:
        """Start a program in the checkout, with three pipes and `env` added to a cleared one.

        Leaving the block ends it and everything that it started. One program runs at a time.
        """
