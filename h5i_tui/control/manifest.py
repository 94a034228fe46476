"""h5i's team.toml: the settings of an ensemble, which runs here as the built-in job."""

from pathlib import Path
from typing import Annotated, Any, Literal, NoReturn, Self

from pydantic import (
    BeforeValidator,
    Field,
    PrivateAttr,
    StrictBool,
    StrictInt,
    ValidationError,
    model_validator,
)

from h5i_tui.errors import BadInput, suggest
from h5i_tui.patterns.job_options import MOST_ROUNDS, Job, Seat
from h5i_tui.runtimes.registry import BUILT_IN, detect_runtimes, runtime_names
from h5i_tui.sandbox.access import TIERS
from h5i_tui.settings.files import explain, read_text, read_toml
from h5i_tui.settings.operator import load_settings
from h5i_tui.settings.section import Section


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


class Manifest(Section, frozen=True):
    pattern: Literal["ensemble"] = "ensemble"
    task: str | None = None
    task_file: str | None = Field(default=None, pattern=r"^[^\x00]+$")
    """From the manifest's own folder."""
    rounds: StrictInt = Field(default=1, ge=0, le=MOST_ROUNDS)
    verify_cmd: str | None = None
    isolation: Annotated[str | None, BeforeValidator(_tier)] = None
    """For the verifier alone, as in h5i."""
    apply: StrictBool = False
    gate: StrictBool = False
    agents: list[ManifestAgent] = Field(default_factory=list)
    _path: Path = PrivateAttr(default=Path())

    @model_validator(mode="after")
    def _one_task(self) -> Self:
        if self.task is not None and self.task_file is not None:
            raise ValueError("task and task_file each give the task; keep one")
        return self

    def job(self, **flags: Any) -> Job:
        """`flags` are fields of the job. Those that are not None win over the file."""
        given = {name: value for name, value in flags.items() if value is not None}
        if "task" not in given:
            given["task"] = self._read_task()
        if "agents" not in given:
            given["agents"] = self._seats()
        gated = self.gate or ("branch" in given and not self.apply)
        own: dict[str, Any] = {
            "pattern": self.pattern,
            "rounds": self.rounds,
            "verify": self.verify_cmd,
            "verify_isolation": self.isolation,
            "landing": "gate" if gated else "apply" if self.apply else "none",
        }
        return Job(**own | given)

    def _read_task(self) -> str:
        if self.task_file is not None:
            return read_text(self._path.parent / self.task_file)
        if self.task is None:
            raise BadInput(
                f"{self._path} gives no task.",
                remedy="Set task or task_file in it, or pass --task.",
            )
        return self.task

    def _seats(self) -> tuple[Seat, ...]:
        if len(self.agents) < 2:
            raise BadInput(
                f"An ensemble needs at least two agents, and {self._path} has {len(self.agents)}.",
                remedy="Give each an [[agents]] table with a name and a runtime, or pass --agent.",
            )
        return tuple(agent.seat() for agent in self.agents)


def read_manifest(path: Path) -> Manifest:
    manifest = read_toml(path, Manifest)
    manifest._path = path
    return manifest


def check_manifest(path: Path) -> dict[str, list[dict[str, str]]]:
    """Errors and warnings, each as {loc, msg, code}. What a flag could supply is only a warning."""
    try:
        manifest = read_manifest(path)
    except BadInput as error:
        invalid = error.__context__
        found = (
            explain(invalid, Manifest)
            if isinstance(invalid, ValidationError)
            else [("", str(error))]
        )
        return {"errors": [_finding(*one, "invalid") for one in found], "warnings": []}
    errors, warnings, flags = [], [], dict[str, Any]()
    if manifest.task is None and manifest.task_file is None:
        warnings.append(_finding("task", "there is no task, so pass --task", "no_task"))
        flags["task"] = "any"
    if not manifest.agents:
        warnings.append(_finding("agents", "there are no agents, so pass --agent", "no_agents"))
        flags["agents"] = [Seat(name=name, runtime=name) for name in BUILT_IN]
    if manifest.verify_cmd is None:
        warnings.append(_finding("verify_cmd", "no candidate will be tested", "no_verify"))
    known = runtime_names(load_settings())
    for number, agent in enumerate(manifest.agents):
        if agent.runtime not in (None, *known):
            message = (
                f"there is no runtime named {agent.runtime!r}. {suggest(str(agent.runtime), known)}"
            )
            errors.append(_finding(f"agents.{number}.runtime", message, "unknown_runtime"))
    try:
        manifest.job(**flags)
    except BadInput as error:
        errors.append(_finding("", f"{error} {error.remedy}", "cannot_run"))
    return {"errors": errors, "warnings": warnings}


def _finding(place: str, message: str, code: str) -> dict[str, str]:
    return {"loc": place, "msg": message, "code": code}


def _likely_runtime(agent: str) -> str:
    """The one that the agent is named after, else the best one installed."""
    settings = load_settings()
    if agent in runtime_names(settings):
        return agent
    return next(iter(detect_runtimes(settings)), BUILT_IN[0])
