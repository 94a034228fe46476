"""A real MCP server and a real A2A agent, from their official SDKs, on loopback.

Run as a program, it is the MCP server on standard streams.
"""

import os
import socket
import threading
from contextlib import contextmanager

import anyio
import uvicorn
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
lazy from a2a.helpers import (
    new_data_part,
    new_task_from_user_message,
    new_text_message,
    new_text_part,
)
lazy from a2a.server.agent_execution import AgentExecutor
lazy from a2a.server.request_handlers import DefaultRequestHandler
lazy from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
lazy from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
lazy from a2a.types import AgentCard, AgentInterface, AgentSkill
lazy from starlette.applications import Starlette


def library(calls):
    server = MCPServer("library", log_level="CRITICAL")

    @server.tool()
    def search(query: str) -> str:
        """Find articles."""
        calls.append(query)
        if query == "nothing":
            raise ToolError("no such article")
        return "x" * 50_000 if query == "everything" else f"An article on {query}."

    @server.tool()
    def variables(names: list[str]) -> str:
        """Read environment variables."""
        return " ".join(os.environ.get(name, "unset") for name in names)

    @server.tool()
    async def hang() -> str:
        """Never answer."""
        await anyio.sleep_forever()

    return server


def writer(url, calls):
    """Answers with a task, or with a bare message when the request starts with "quick"."""

    class Writer(AgentExecutor):
        async def execute(self, context, event_queue):
            request = context.get_user_input()
            calls.append(request)
            if request.startswith("quick"):
                return await event_queue.enqueue_event(new_text_message("A quick draft."))
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
            task = TaskUpdater(event_queue, context.task_id, context.context_id)
            if request == "impossible":
                return await task.failed(new_text_message("Out of ink."))
            if request == "vague":
                return await task.requires_input(new_text_message("About what?"))
            if request == "endless":
                await task.start_work()
                await anyio.sleep_forever()
            await task.add_artifact(
                [new_text_part(f"A draft of {request}."), new_data_part({"tone": "dry"})]
            )
            return await task.complete()

        async def cancel(self, context, event_queue):
            calls.append("(cancelled)")
            await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()

    card = AgentCard(
        name="writer",
        description="Writes.",
        version="1",
        capabilities={"streaming": False},
        default_input_modes=["text/plain"],
        default_output_modes=["text/plain"],
        supported_interfaces=[
            AgentInterface(url=f"{url}/rpc", protocol_binding="JSONRPC", protocol_version="1.0")
        ],
        skills=[AgentSkill(id="draft", name="Draft", description="Drafts prose.", tags=["prose"])],
    )
    handler = DefaultRequestHandler(Writer(), InMemoryTaskStore(), card)
    return Starlette(
        routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/rpc")]
    )


class Served:
    def __init__(self, url):
        self.url = url
        self.calls = []
        self.keys = set()
        self.requests = 0

    def afresh(self):
        self.calls.clear()
        self.keys.clear()
        self.requests = 0
        return self


@contextmanager
def serving(make_app):
    """`make_app` is given the `Served`. The socket listens at once, so nothing has to wait."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        served = Served(f"http://127.0.0.1:{listener.getsockname()[1]}")
        inner = make_app(served)

        async def app(scope, receive, send):
            served.requests += scope["type"] == "http"
            if key := dict(scope.get("headers", ())).get(b"authorization"):
                served.keys.add(key.decode())
            await inner(scope, receive, send)

        config = uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=1)
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield served
        finally:
            server.should_exit = True
            thread.join()


if __name__ == "__main__":
    library([]).run()
