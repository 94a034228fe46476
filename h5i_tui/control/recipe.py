"""What to run and how: all that a worker needs to start a run, or to resume it."""

from typing import Any, Literal, Self

from pydantic import BaseModel

from h5i_tui.model.budget import Budget
from h5i_tui.patterns.job_options import Job

Kind = Literal["score", "manifest", "flow", "job"]
Landing = Literal["gate", "apply", "none"]

PATTERNS = ("single", "ensemble", "arena", "split")
KIND_OF_SUFFIX: dict[str, Kind] = {".py": "score", ".toml": "manifest", ".json": "flow"}


class Recipe(BaseModel, frozen=True, defer_build=True):
    """As a person gives it, most is left out. `prepare` checks it and fills in the rest."""

    file: str | None = None
    """A score, a manifest or a flow. With none, it is a built-in job."""
    task: str | None = None
    arguments: tuple[str, ...] = ()
    """For a score, after the task."""
    pattern: str | None = None
    agents: tuple[str, ...] = ()
    """Each as [NAME=]RUNTIME[:MODEL]."""
    parts: dict[str, str] = {}
    """For the split pattern: name -> task."""
    verify_cmd: str | None = None
    rounds: int | None = None
    isolation: str | None = None
    landing: Landing | None = None
    base: str | None = None
    include_dirty: bool = False
    branch: str | None = None
    remote: str | None = None
    budget: Budget | None = None
    directory: str | None = None
    """Where the worker runs."""
    python: str | None = None
    """The interpreter of a score that was started by hand, which may have libraries of its own."""
    job: Job | None = None
    flow: dict[str, Any] | None = None
    """`job` and `flow` are what `prepare` made of the rest. Another clone can resume from them."""

    @property
    def kind(self) -> Kind:
        if self.file is None:
            return "job" if self.flow is None else "flow"
        return KIND_OF_SUFFIX.get("." + self.file.rpartition(".")[2].lower(), "score")

    def replace(self, **changes: object) -> Self:
        return self.model_copy(update=changes)
