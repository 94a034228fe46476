"""h5i's team.toml: the settings of an ensemble, which runs here as the built-in job."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, Literal, NoReturn, Self, TypedDict

from pydantic import (
    BeforeValidator,
    Field,
    StrictBool,
    StrictInt,
    ValidationError,
    model_validator,
)

from h5i_tui.errors import BadInput, suggest
from h5i_tui.patterns.job_options import MOST_ROUNDS, Job, Seat
from h5i_tui.runtimes.registry import BUILT_IN, detect_runtimes, runtime_names
from h5i_tui.sandbox.access import TIERS
from h5i_tui.settings.files import MOST_PROBLEMS, explain, read_text, read_toml
from h5i_tui.settings.operator import load_settings
from h5i_tui.settings.project import Command
from h5i_tui.settings.section import Section


class Finding(TypedDict):
    loc: str
    msg: str
    code: str


def _refusing(reason: str) -> BeforeValidator:
    def refuse(_: object) -> NoReturn:
        raise ValueError(reason)

    return BeforeValidator(refuse)


def _tier(name: object) -> object:
    if name not in (*TIERS, "auto"):
        raise ValueError(f"there is no {name!r} tier here; use {', '.join(TIERS)} or auto")
    return None if name == "auto" else name


class ManifestAgent(Section, frozen=True):
    name: str
    runtime: str | None = None
    model: str | None = None
    effort: str | None = None
    env: Annotated[None, _refusing("every agent gets a new checkout here, so leave env out")] = None
    profile: Annotated[
        None, _refusing("there are no profiles here; use [runtimes.NAME] in config.toml")
    ] = None

    def seat(self) -> Seat:
        return Seat(
            name=self.name,
            runtime=self.runtime or _likely_runtime(self.name),
            model=self.model,
            effort=self.effort,
        )


class ManifestFile(Section, frozen=True):
    pattern: Literal["ensemble"] = "ensemble"
    task: str | None = None
    task_file: str | None = Field(default=None, pattern=r"^[^\x00]+$")
    """From the manifest's own folder."""
    rounds: StrictInt = Field(default=1, ge=0, le=MOST_ROUNDS)
    verify_cmd: Command | None = None
    isolation: Annotated[str | None, BeforeValidator(_tier)] = None
    """For the verifier alone, as in h5i."""
    apply: StrictBool = False
    gate: StrictBool = False
    agents: list[ManifestAgent] = Field(default_factory=list)

    @property
    def has_task(self) -> bool:
        return self.task is not None or self.task_file is not None

    @model_validator(mode="after")
    def _one_task(self) -> Self:
        if self.task is not None and self.task_file is not None:
            raise ValueError("task and task_file each give the task; keep one")
        return self


@dataclass(frozen=True)
class Manifest:
    path: Path
    file: ManifestFile

    def job(self, **flags: Any) -> Job:
        """`flags` are fields of the job. Those that are not None win over the file."""
        file = self.file
        given = {name: value for name, value in flags.items() if value is not None}
        if "task" not in given:
            given["task"] = self._read_task()
        if "agents" not in given:
            given["agents"] = self._seats()
        gated = file.gate or ("branch" in given and not file.apply)
        own: dict[str, Any] = {
            "pattern": file.pattern,
            "rounds": file.rounds,
            "verify": file.verify_cmd,
            "verify_isolation": file.isolation,
            "landing": "gate" if gated else "apply" if file.apply else "none",
        }
        return Job(**own | given)

    def _read_task(self) -> str:
        if self.file.task_file is not None:
            return read_text(self.path.parent / self.file.task_file)
        if self.file.task is None:
            raise BadInput(
                f"{self.path} gives no task.", remedy="Set task or task_file in it, or pass --task."
            )
        return self.file.task

    def _seats(self) -> tuple[Seat, ...]:
        if (count := len(self.file.agents)) < 2:
            raise BadInput(
                f"An ensemble needs at least two agents, and {self.path} has {count}.",
                remedy="Give each an [[agents]] table with a name and a runtime, or pass --agent.",
            )
        return tuple(agent.seat() for agent in self.file.agents)


def read_manifest(path: Path) -> Manifest:
    return Manifest(path, read_toml(path, ManifestFile))


def check_manifest(path: Path) -> dict[str, list[Finding]]:
    """Its errors and warnings. What a flag could supply is only a warning."""
    if errors := invalid_keys(path, ManifestFile):
        return {"errors": errors, "warnings": []}
    manifest = read_manifest(path)
    return {"errors": [*_errors(manifest)], "warnings": [*_warnings(manifest.file)]}


def invalid_keys(path: Path, model: type[Section]) -> list[Finding]:
    """What keeps a TOML file from being read as that model."""
    try:
        read_toml(path, model)
    except BadInput as error:
        found = [("", f"{error} {error.remedy}")]
        if isinstance(error.__context__, ValidationError):
            found = [*islice(explain(error.__context__, model), MOST_PROBLEMS)]
        return [Finding(loc=place, msg=message, code="invalid") for place, message in found]
    return []


def _errors(manifest: Manifest) -> Iterator[Finding]:
    file, known = manifest.file, runtime_names(load_settings())
    for number, agent in enumerate(file.agents):
        if agent.runtime is not None and agent.runtime not in known:
            yield Finding(
                loc=f"agents.{number}.runtime",
                msg=f"there is no runtime named {agent.runtime!r}. {suggest(agent.runtime, known)}",
                code="unknown_runtime",
            )
    try:
        manifest.job(
            task=None if file.has_task else "given by --task",
            agents=None if file.agents else [Seat(name=name, runtime=name) for name in BUILT_IN],
        )
    except BadInput as error:
        yield Finding(loc="", msg=f"{error} {error.remedy}", code="cannot_run")


def _warnings(file: ManifestFile) -> Iterator[Finding]:
    if not file.has_task:
        yield Finding(loc="task", msg="there is no task, so pass --task", code="no_task")
    if not file.agents:
        yield Finding(loc="agents", msg="there are no agents, so pass --agent", code="no_agents")
    if file.verify_cmd is None:
        yield Finding(loc="verify_cmd", msg="no candidate will be tested", code="no_verify")


def _likely_runtime(agent: str) -> str:
    """The one that the agent is named after, else the best one installed."""
    settings = load_settings()
    if agent in runtime_names(settings):
        return agent
    return next(iter(detect_runtimes(settings)), BUILT_IN[0])
