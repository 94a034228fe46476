"""Tools on a Model Context Protocol server, over Streamable HTTP or standard streams."""

import json
import sys
from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack, asynccontextmanager
from os.path import expanduser
from typing import Any

import httpx2
from mcp import Client, MCPError, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import INVALID_PARAMS, CallToolResult, ContentBlock, ResourceLink

from h5i_tui.errors import suggest
from h5i_tui.settings.flows import McpServer


async def describe(server: McpServer, name: str) -> tuple[str, dict[str, Any]]:
    async with _connect(server) as client:
        page = await client.list_tools()
        offered = {tool.name: tool for tool in page.tools}
        while page.next_cursor and name not in offered:
            page = await client.list_tools(cursor=page.next_cursor)
            offered |= {tool.name: tool for tool in page.tools}
    if name not in offered:
        raise LookupError(f"the server has no tool {name!r}. {suggest(name, offered)}")
    return offered[name].description or "", offered[name].input_schema


async def call(server: McpServer, name: str, arguments: dict[str, Any]) -> str:
    async with _connect(server) as client:
        try:
            result = await client.call_tool(name, arguments)
        except MCPError as error:
            if error.code != INVALID_PARAMS:
                raise
            return f"Error: {error}"
    return f"Error: {_text(result)}" if result.is_error else _text(result)


def _text(result: CallToolResult) -> str:
    if not result.content and result.structured_content is not None:
        return json.dumps(result.structured_content)
    return "\n".join(map(_shown, result.content))


def _shown(part: ContentBlock) -> str:
    if isinstance(part, ResourceLink):
        return f"{part.name}: {part.uri}"
    return getattr(getattr(part, "resource", part), "text", f"[{part.type} left out]")


@asynccontextmanager
async def _connect(server: McpServer) -> AsyncGenerator[Client]:
    async with AsyncExitStack() as stack:
        if server.command:
            program, *words = map(expanduser, server.command)
            launch = StdioServerParameters(command=program, args=words, env=server.variables())
            transport = stdio_client(launch, sys.__stderr__ or sys.stderr)
        else:
            http = httpx2.AsyncClient(headers=server.headers(), timeout=None)
            await stack.enter_async_context(http)
            transport = streamable_http_client(str(server.url), http_client=http)
        yield await stack.enter_async_context(Client(transport))
