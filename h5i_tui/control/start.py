"""Starting and resuming runs."""

from typing import NamedTuple

from h5i_tui.control.recipe import Recipe as Recipe
from h5i_tui.errors import BadInput


class NeedsConsent(BadInput):
    """Show the message to the person; if they agree, call again with `confirmed=True`."""


class Choices(NamedTuple):
    """What the start form can offer."""

    patterns: tuple[str, ...]
    runtimes: tuple[str, ...]
    """Those that are installed and logged in, best first."""
    tiers: tuple[str, ...]
    files: tuple[str, ...]
    """The repository's scores, manifests and flows, from its root."""
    verify_cmd: str | None
    dirty: tuple[str, ...]
    """Uncommitted files, which agents do not see unless `include_dirty` is set."""
