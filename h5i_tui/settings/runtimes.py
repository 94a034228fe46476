"""`[runtimes.NAME]`: the agent programs that the operator defines or adjusts."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from h5i_tui.errors import BadInput
from h5i_tui.settings.sandbox import AbsolutePath, Host
from h5i_tui.settings.section import Section

_NO_SECRET = re.compile(r"(^|_)(REGION|LOCATION|PROFILE|PROJECT|MODEL|HOME|DIR|PATH|FILE)$")


def _words(value: object) -> object:
    if isinstance(value, str):
        raise ValueError('write it as a list of words, such as ["my-agent", "--fast"]')
    return value


Argv = Annotated[tuple[str, ...], BeforeValidator(_words), Field(min_length=1)]


def clean_key(key: str, source: str) -> str:
    """A key as it can go in a header. One read from a file often keeps its line ending."""
    key = key.strip()
    if not (key.isascii() and key.isprintable()):
        raise BadInput(
            f"The key in {source} has characters that no key has.", remedy="Set it again."
        )
    return key


def handed_on(names: Iterable[str]) -> dict[str, str]:
    return {name: os.environ[name] for name in names if name in os.environ}


def secrets_among(handed: Mapping[str, str]) -> tuple[str, ...]:
    """All but what is plainly none: work that mentions a secret, or `us-east-1`, is refused."""
    return tuple(value for name, value in handed.items() if not _NO_SECRET.search(name))


class RuntimeSettings(Section, frozen=True):
    command: Argv | None = None
    """Defines a command runtime, or stands in for the built-in runtime of this name."""
    acp: Argv | None = None
    """Defines an agent that speaks the Agent Client Protocol on its standard streams."""
    api: Literal["anthropic", "openai", "google"] | None = None
    """For `acp`: the API that it calls, with that provider's usual key and base URL variables."""
    program: str | None = None
    """Where a built-in runtime's program is, when it is not on PATH."""
    scripted: bool = False
    """The command is a script that plays an agent, and is shown as such."""
    model: str | None = None
    effort: str | None = None
    permissions: Literal["sandbox", "ask"] = "sandbox"
    """With "ask", the agent's own permission requests become gates."""
    env: dict[str, str] = Field(default_factory=dict)
    pass_env: tuple[str, ...] = ()
    """Variables handed on from the operator's environment."""
    hosts: tuple[Host, ...] = ()
    readable: tuple[AbsolutePath, ...] = ()

    @model_validator(mode="after")
    def _one_program(self) -> Self:
        given = [key for key in ("command", "acp", "program") if getattr(self, key) is not None]
        if len(given) > 1:
            raise ValueError(f"{' and '.join(given)} each name the program; keep one")
        if self.api and not self.acp:
            raise ValueError("api is only for an agent that acp defines")
        return self
