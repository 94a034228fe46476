"""What a built-in job is asked to do, as plain data that a run can store."""

import re
import shlex
from collections import Counter
from typing import Literal, Self

from pydantic import BaseModel, model_validator

from h5i_tui.errors import BadInput
from h5i_tui.model.names import agent_id

MOST_ROUNDS = 20
INTEGRATOR = "integrator"

_SHELL_SYNTAX = re.compile(r"[|&;<>()$`*?\[~#\n]|^\s*\w+=|^\s*(!|\.|cd|exit|source)\s")
_QUOTED = re.compile(r"'[^']*'|\"[^\"$`\\]*\"")


def command_argv(command: str) -> tuple[str, ...]:
    """A command as typed. It goes through `sh` only if it needs one, so that it reads as typed."""
    if _SHELL_SYNTAX.search(_QUOTED.sub("_", command)):
        return "sh", "-c", command
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise BadInput(
            f"Cannot read the command {command!r}: {str(error).lower()}.",
            remedy="Quote it as you would in a shell.",
        ) from None
    if not words:
        raise BadInput("The verify command is empty.", remedy="Give one, such as 'pytest -q'.")
    return tuple(words)


class Seat(BaseModel, frozen=True, extra="forbid", defer_build=True):
    name: str
    runtime: str
    model: str | None = None
    effort: str | None = None


class Job(BaseModel, frozen=True, extra="forbid", defer_build=True):
    """Raises `BadInput` for a combination that cannot be run."""

    pattern: Literal["single", "ensemble", "arena", "split"] = "single"
    task: str = ""
    agents: tuple[Seat, ...]
    """For a split: what the parts run on, taken in turn."""
    parts: dict[str, str] = {}
    """For a split: each part's name and task."""
    verify: str | None = None
    verify_isolation: str | None = None
    """A tier for the tests alone. By default they run in the agents' tier."""
    rounds: int = 1
    landing: Literal["gate", "apply", "none"] = "gate"
    branch: str | None = None

    @property
    def verify_argv(self) -> tuple[str, ...] | None:
        return None if self.verify is None else command_argv(self.verify)

    @property
    def seats(self) -> list[Seat]:
        """Everyone to hire. A split has an agent for each part, and last of all its integrator."""
        if self.pattern != "split":
            return list(self.agents)
        named = [(name, number % len(self.agents)) for number, name in enumerate(self.parts)]
        return [
            self.agents[number].model_copy(update={"name": name})
            for name, number in [*named, (INTEGRATOR, 0)]
        ]

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        self._check_task()
        self._check_agents()
        if not 0 <= self.rounds <= MOST_ROUNDS:
            raise BadInput(
                f"{self.rounds} is not a number of review rounds that can be run.",
                remedy=f"Ask for 0 to {MOST_ROUNDS}.",
            )
        if self.verify_argv is None and self.landing == "apply":
            raise BadInput(
                "Landing without a gate needs a verify command, and there is none.",
                remedy="Give --verify-cmd, set verify in .h5i-tui.toml, or use --gate.",
            )
        return self

    def _check_task(self) -> None:
        if self.pattern == "split":
            if not self.parts or not all(task.strip() for task in self.parts.values()):
                raise BadInput(
                    "A split needs parts, each with a task.",
                    remedy="Give --part NAME=TASK for each, such as --part api='Add the endpoint'.",
                )
        elif self.parts:
            raise BadInput("Only a split has parts.", remedy="Add --pattern split, or drop --part.")
        elif not self.task.strip():
            raise BadInput(
                "The task is empty.", remedy="Say what to do with --task or --task-file."
            )

    def _check_agents(self) -> None:
        count = len(self.agents)
        if self.pattern in ("ensemble", "arena") and count < 2:
            raise BadInput(
                f"An {self.pattern} needs at least two agents, and has {count}.",
                remedy="Give --agent for each, such as --agent claude --agent codex.",
            )
        if count == 0 or (self.pattern == "single" and count > 1):
            raise BadInput(
                f"A {self.pattern} job cannot run on {count} agents.",
                remedy="Give one --agent, or several with --pattern ensemble.",
            )
        for name, times in Counter(agent_id(seat.name) for seat in self.seats).items():
            if times > 1:
                raise BadInput(
                    f"{times} agents would be named {name!r}.",
                    remedy="Give each agent and each part a name of its own.",
                )
