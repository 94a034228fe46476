"""The corners of ACP that the real agents do not show, with a small agent that does."""

import sys

import pytest

from h5i_tui import Conductor, TurnFailed

AGENT = """
import json, sys

def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)

for request in map(json.loads, sys.stdin):
    if request["method"] == "session/prompt":
        echo = {"sessionUpdate": "agent_message_chunk", "content": request["params"]["prompt"][-1]}
        send(method="session/update", params={"sessionId": "s", "update": echo})
    results = {
        "initialize": {"protocolVersion": int(sys.argv[1])},
        "session/new": {"sessionId": "s"},
        "session/prompt": {"stopReason": "end_turn"},
    }
    send(id=request["id"], result=results[request["method"]])
"""


@pytest.fixture
def echo_agent(tmp_path, configure):
    def define(version):
        (script := tmp_path / "echo.py").write_text(AGENT)
        configure(f'[runtimes.echo]\nacp = ["{sys.executable}", "{script}", "{version}"]')

    return define


async def test_an_agent_that_cannot_load_a_session_gets_a_recap(repo, echo_agent):
    echo_agent(version=1)
    async with Conductor(repo, "r") as c:
        agent = await c.hire("a", runtime="echo")
        await agent.tell("Think of a heron.")

        assert "heron" in await agent.tell("Which bird?")


async def test_another_version_of_the_protocol_is_named(repo, echo_agent):
    echo_agent(version=7)
    async with Conductor(repo, "r") as c:
        with pytest.raises(TurnFailed, match="version 7"):
            await (await c.hire("a", runtime="echo")).tell("Hello")
