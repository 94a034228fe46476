"""Remote agents as tools, over the Agent2Agent protocol. Only the request's text is sent."""

import json
from collections.abc import AsyncGenerator, Iterable
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
import httpx
from a2a.client import A2ACardResolver, Client, ClientConfig, ClientFactory
from a2a.helpers import get_data_parts, new_text_message
from a2a.types import (
    AgentCard,
    CancelTaskRequest,
    GetTaskRequest,
    Part,
    Role,
    SendMessageRequest,
    Task,
    TaskState,
)
from a2a.utils.errors import A2AError

from h5i_tui.errors import suggest
from h5i_tui.flows.dialogue import REQUEST_ARGUMENTS
from h5i_tui.settings.flows import A2aAgent

_FIRST_POLL_SECONDS, _SLOWEST_POLL_SECONDS = 0.05, 1.0
_CANCEL_SECONDS = 2
_UNDER_WAY = (TaskState.TASK_STATE_SUBMITTED, TaskState.TASK_STATE_WORKING)
_WAITING_FOR_US = (TaskState.TASK_STATE_INPUT_REQUIRED, TaskState.TASK_STATE_AUTH_REQUIRED)


async def describe(agent: A2aAgent, skill: str) -> tuple[str, dict[str, Any]]:
    async with _connect(agent) as (_, card):
        skills = {one.id: one for one in card.skills}
    if skill not in skills:
        raise LookupError(f"the agent's card has no skill {skill!r}. {suggest(skill, skills)}")
    return skills[skill].description, REQUEST_ARGUMENTS


async def call(agent: A2aAgent, skill: str, arguments: dict[str, Any]) -> str:
    """The protocol has no way to name the skill: the agent works it out from the request."""
    message = new_text_message(arguments["request"], role=Role.ROLE_USER)
    async with _connect(agent) as (http, card):
        config = ClientConfig(
            streaming=False,
            polling=True,  # Else the task's id, which cancelling takes, comes only at its end.
            httpx_client=http,
            supported_protocol_bindings=["JSONRPC", "HTTP+JSON"],
        )
        client = ClientFactory(config).create(card)
        [reply] = [one async for one in client.send_message(SendMessageRequest(message=message))]
        if reply.HasField("message"):
            return _text(reply.message.parts)
        return _outcome(await _follow(client, reply.task))


async def _follow(client: Client, task: Task) -> Task:
    """The task once it has stopped. One that is left unfinished, for any reason, is cancelled."""
    pause = _FIRST_POLL_SECONDS
    try:
        while task.status.state in _UNDER_WAY:
            await anyio.sleep(pause)
            pause = min(2 * pause, _SLOWEST_POLL_SECONDS)
            task = await client.get_task(GetTaskRequest(id=task.id))
        return task
    finally:
        if task.status.state in (*_UNDER_WAY, *_WAITING_FOR_US):
            with anyio.move_on_after(_CANCEL_SECONDS, shield=True), suppress(A2AError):
                await client.cancel_task(CancelTaskRequest(id=task.id))


def _outcome(task: Task) -> str:
    remark = _text(task.status.message.parts)
    if task.status.state == TaskState.TASK_STATE_COMPLETED:
        return _text(*artifact.parts for artifact in task.artifacts) or remark
    state = TaskState.Name(task.status.state).removeprefix("TASK_STATE_").lower()
    return f"Error: the remote task ended as {state}. {remark}"


def _text(parts: Iterable[Part]) -> str:
    def shown(part: Part) -> str:
        if part.HasField("data"):
            return json.dumps(*get_data_parts([part]))
        return part.text if part.HasField("text") else part.url or "[file left out]"

    return "\n".join(map(shown, parts))


@asynccontextmanager
async def _connect(agent: A2aAgent) -> AsyncGenerator[tuple[httpx.AsyncClient, AgentCard]]:
    home = httpx.URL(agent.url)

    async def stay_home(request: httpx.Request) -> None:
        # The card is the remote's word. It must not send the text, or the key, anywhere else.
        if (request.url.scheme, request.url.netloc) != (home.scheme, home.netloc):
            raise PermissionError(f"its card points to {request.url}, away from its registered url")

    hooks = {"request": [stay_home]}
    async with httpx.AsyncClient(headers=agent.headers(), timeout=None, event_hooks=hooks) as http:
        base, _, file = agent.url.rpartition("/")
        if file.endswith(".json"):
            resolver = A2ACardResolver(http, base, file)
        else:
            resolver = A2ACardResolver(http, agent.url)
        yield http, await resolver.get_agent_card()
