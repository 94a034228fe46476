"""Calling the operator's MCP servers and A2A agents. Each exchange has its own connection."""

import os
from collections.abc import Generator
from contextlib import contextmanager
from importlib import import_module
from typing import Any, Protocol, cast

import anyio
import anyio.to_thread

from h5i_tui.errors import OrchestraError, sole_error
from h5i_tui.model.secrets import Secrets, secrets_in
from h5i_tui.model.text import cut
from h5i_tui.settings.flows import McpServer, Tool
from h5i_tui.settings.runtimes import secrets_among

_LONGEST_RESULT = 16_000


class ToolFailed(OrchestraError):
    """A server could not be reached, or broke its protocol. A tool's own error is a result."""


class Client(Protocol):
    """A module that speaks one protocol."""

    async def describe(self, server: Any, name: str) -> tuple[str, dict[str, Any]]: ...

    async def call(self, server: Any, name: str, arguments: dict[str, Any]) -> str: ...


async def describe_tool(ref: str, tool: Tool) -> dict[str, Any]:
    """What a model is told: the tool's description and the JSON Schema of its arguments."""
    client = await _client(tool)
    with _exchange(ref, tool):
        description, arguments = await client.describe(tool.server, tool.name)
    return {"description": _fit(description, tool), "arguments": arguments}


async def call_tool(ref: str, tool: Tool, arguments: dict[str, Any]) -> str:
    client = await _client(tool)
    with _exchange(ref, tool):
        return _fit(await client.call(tool.server, tool.name, arguments), tool)


async def _client(tool: Tool) -> Client:
    # The SDKs are optional and slow to import.
    module = "mcp_client" if isinstance(tool.server, McpServer) else "a2a_client"
    return cast(Client, await anyio.to_thread.run_sync(import_module, f"{__package__}.{module}"))


@contextmanager
def _exchange(ref: str, tool: Tool) -> Generator[None]:
    try:
        with anyio.fail_after(tool.server.timeout_s):
            yield
    except Exception as error:
        cause = sole_error(error)
        reason = str(cause) or type(cause).__name__
        if isinstance(cause, TimeoutError):
            reason = f"no answer in {tool.server.timeout_s:g} s, its timeout_s"
        raise ToolFailed(
            f"The tool {ref} failed: {_fit(reason, tool)}",
            remedy="Check its server and its entry under [tools], then resume the run.",
        ) from None


def _fit(text: str, tool: Tool) -> str:
    """A server's words as they may be recorded and shown to a model."""
    secrets = Secrets([*secrets_among(tool.server.variables()), *secrets_in(os.environ)])
    return cut(secrets.redact_text(text), _LONGEST_RESULT)
