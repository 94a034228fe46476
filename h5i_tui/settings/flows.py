"""`[models]` and `[tools]`: the models and tools that the operator lets flows use."""

import os
from typing import Annotated, NamedTuple, Self

from pydantic import AfterValidator, Field, PositiveFloat, model_validator

from h5i_tui.errors import BadInput, suggest
from h5i_tui.settings.runtimes import Argv, clean_key, handed_on
from h5i_tui.settings.section import Section


def _http(url: str) -> str:
    if not url.startswith(("http://", "https://")):
        raise ValueError("start it with http:// or https://")
    return url


Url = Annotated[str, AfterValidator(_http)]
Names = Annotated[tuple[str, ...], Field(min_length=1)]


class Remote(Section, frozen=True):
    key_env: str | None = None
    """The environment variable that holds its key, which is sent as a bearer token."""

    def key(self) -> str | None:
        if self.key_env and not os.environ.get(self.key_env):
            raise BadInput(
                f"{self.key_env} is not set, and the settings name it as a key_env.",
                remedy=f"Export {self.key_env}, or remove that key_env.",
            )
        return clean_key(os.environ[self.key_env], self.key_env) if self.key_env else None


class Endpoint(Remote, frozen=True):
    """A server that speaks OpenAI's Chat Completions, such as Ollama or vLLM."""

    url: Url


class ModelSettings(Section, frozen=True):
    default: str | None = None
    fallback: tuple[str, ...] = ()
    """Tried in order when the default fails. A model asked for by name has no fallback."""
    allowed: tuple[str, ...] = ()
    """What a node of a flow may name as its `model`."""
    endpoints: dict[str, Endpoint] = Field(default_factory=dict)


class ToolServer(Remote, frozen=True):
    timeout_s: PositiveFloat = 120.0

    def variables(self) -> dict[str, str]:
        """What it is given of the operator's environment."""
        return handed_on([self.key_env] if self.key_env else [])

    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {key}"} if (key := self.key()) else {}


class McpServer(ToolServer, frozen=True):
    tools: Names
    url: Url | None = None
    command: Argv | None = None
    """A server on standard streams. It is the operator's program, so it runs unconfined."""
    pass_env: tuple[str, ...] = ()
    """The variables that `command` gets, beside PATH, HOME and the like."""

    def variables(self) -> dict[str, str]:
        return super().variables() | handed_on(self.pass_env)

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        if (self.url is None) == (self.command is None):
            raise ValueError("give either url or command")
        return self


class A2aAgent(ToolServer, frozen=True):
    skills: Names
    url: Url
    """The agent's base address, or the address of its card."""


class Tool(NamedTuple):
    server: McpServer | A2aAgent
    name: str
    """The server's own name for the tool or skill."""


class ToolSettings(Section, frozen=True):
    mcp: dict[str, McpServer] = Field(default_factory=dict)
    a2a: dict[str, A2aAgent] = Field(default_factory=dict)
    catalog: dict[str, str] = Field(default_factory=dict)
    """Name -> the `mcp:` or `a2a:` tool that `catalog:NAME` stands for."""

    def registry(self) -> dict[str, Tool]:
        """Every tool on offer, by the reference that a spec gives."""
        served = self._served()
        return served | {f"catalog:{name}": served[ref] for name, ref in self.catalog.items()}

    def _served(self) -> dict[str, Tool]:
        tools: dict[str, Tool] = {}
        for entry, server in self.mcp.items():
            tools |= {f"mcp:{entry}.{name}": Tool(server, name) for name in server.tools}
        for entry, agent in self.a2a.items():
            tools |= {f"a2a:{entry}.{name}": Tool(agent, name) for name in agent.skills}
        return tools

    @model_validator(mode="after")
    def _catalog_is_served(self) -> Self:
        served = self._served()
        for name, ref in self.catalog.items():
            if ref not in served:
                raise ValueError(f"catalog.{name} names no listed tool. {suggest(ref, served)}")
        return self
