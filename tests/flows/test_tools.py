import sys

import anyio
import pytest

from h5i_tui import RunStopped
from h5i_tui.flows.tools import ToolFailed, call_tool, describe_tool
from h5i_tui.settings.flows import A2aAgent, McpServer, Tool
from tests.support import tool_servers
from tests.support.agents import until
from tests.support.flows import agent, call, run_flow, spec, state_of
from tests.support.tool_servers import library, serving, writer

SEARCH, DRAFT = "mcp:docs.search", "a2a:far.draft"
KEY = "a-dummy-bearer-of-some-length"


@pytest.fixture(scope="module")
def servers():
    with (
        serving(lambda served: library(served.calls).streamable_http_app()) as docs,
        serving(lambda served: writer(served.url, served.calls)) as far,
    ):
        yield docs, far


@pytest.fixture
def docs(servers):
    return servers[0].afresh()


@pytest.fixture
def far(servers):
    return servers[1].afresh()


@pytest.fixture
def registry(configure, monkeypatch, docs, far):
    monkeypatch.setenv("WAY_IN", KEY)
    configure(f"""
        [tools]
        catalog = {{ lookup = "{SEARCH}" }}
        [tools.mcp.docs]
        url = "{docs.url}/mcp"
        tools = ["search", "variables", "gone"]
        key_env = "WAY_IN"
        [tools.a2a.far]
        url = "{far.url}"
        skills = ["draft"]
        key_env = "WAY_IN"
    """)


def user_of(*tools, **budgets):
    return spec("pipeline", [agent("a", tools=list(tools))], budgets=budgets)


async def test_a_node_uses_an_mcp_tool_and_a_remote_agent_once(repo, cast, registry, docs, far):
    replies = [call("catalog:lookup", query="git"), call(DRAFT, request="notes"), "Done."]
    play = cast(user_of("catalog:lookup", DRAFT), a=replies)
    assert await run_flow(repo, play.document) == await run_flow(repo, play.document) == "Done."
    assert (docs.calls, far.calls) == (["git"], ["notes"])
    assert docs.keys == far.keys == {f"Bearer {KEY}"}
    first, _, last = play.prompts["a"]
    assert all(told in first for told in ("Find articles.", '"query"', "Drafts prose."))
    assert all(
        told in last for told in ("An article on git.", 'A draft of notes.\n{"tone": "dry"}')
    )
    spend = state_of(repo).spend
    assert (spend.tool_calls, spend.remote_calls, spend.delegations) == (2, 1, 1)


@pytest.mark.parametrize(
    ("limit", "wish"),
    [
        ("tool_calls", call(SEARCH, query="git")),
        ("remote_calls", call(DRAFT, request="notes")),
        ("delegations", call(DRAFT, request="notes")),
    ],
)
async def test_a_call_past_a_limit_never_arrives(repo, cast, registry, docs, far, limit, wish):
    play = cast(user_of(SEARCH, DRAFT, **{f"max_{limit}": 1}), a=[wish])
    with pytest.raises(RunStopped):
        await run_flow(repo, play.document)
    assert (len(docs.calls + far.calls), state_of(repo).budget_hit.budget) == (1, limit)


async def test_a_node_cannot_call_a_tool_that_it_was_not_given(repo, cast, registry, far):
    play = cast(user_of(SEARCH), a=[call(DRAFT, request="notes"), "Done."])
    assert await run_flow(repo, play.document) == "Done."
    assert far.calls == []


async def test_a_tool_that_its_server_lacks_fails_before_any_turn(repo, model, registry):
    with pytest.raises(ToolFailed, match="no tool 'gone'"):
        await run_flow(repo, user_of("mcp:docs.gone"))
    assert model.requests == []


async def test_a_key_that_a_tool_gives_away_is_redacted(repo, cast, registry):
    play = cast(
        user_of("mcp:docs.variables"), a=[call("mcp:docs.variables", names=["WAY_IN"]), "Done."]
    )
    await run_flow(repo, play.document)
    assert "<result>\n[redacted]\n</result>" in play.prompts["a"][1]


async def test_a_tools_own_error_is_a_result_and_a_long_result_is_cut(docs):
    tool = Tool(McpServer(url=f"{docs.url}/mcp", tools=["search"]), "search")
    assert "no such article" in await call_tool(SEARCH, tool, {"query": "nothing"})
    assert (await call_tool(SEARCH, tool, {"wrong": 1})).startswith("Error: ")
    long = await call_tool(SEARCH, tool, {"query": "everything"})
    assert long.endswith("[34,000 characters are left out]")


async def test_a_silent_server_and_a_stopped_one_fail_by_name():
    with serving(lambda served: library(served.calls).streamable_http_app()) as docs:
        server = McpServer(url=f"{docs.url}/mcp", tools=["hang"], timeout_s=0.5)
        with pytest.raises(ToolFailed, match=r"no answer in 0\.5 s"):
            await call_tool("mcp:docs.hang", Tool(server, "hang"), {})
    with pytest.raises(ToolFailed, match=r"mcp:docs\.hang failed"):
        await call_tool("mcp:docs.hang", Tool(server, "hang"), {})


async def test_a_server_on_standard_streams_gets_only_the_variables_named(monkeypatch):
    monkeypatch.setenv("NOTES_DIR", "/srv/notes/of/the/team")
    monkeypatch.setenv("PRIVATE", "no")
    command = [sys.executable, "-P", tool_servers.__file__]
    tool = Tool(
        McpServer(command=command, tools=["variables"], pass_env=["NOTES_DIR"]), "variables"
    )
    seen = await call_tool("v", tool, {"names": ["NOTES_DIR", "PRIVATE"]})
    assert seen == "/srv/notes/of/the/team unset"


async def test_a_remote_agent_may_answer_with_a_message_or_fail_its_task(far):
    remote = A2aAgent(url=f"{far.url}/.well-known/agent-card.json", skills=["draft", "sing"])
    tool = Tool(remote, "draft")
    assert await call_tool(DRAFT, tool, {"request": "quick"}) == "A quick draft."
    failed = await call_tool(DRAFT, tool, {"request": "impossible"})
    assert failed == "Error: the remote task ended as failed. Out of ink."
    with pytest.raises(ToolFailed, match="no skill 'sing'"):
        await describe_tool("a2a:far.sing", Tool(remote, "sing"))


async def test_a_remote_task_that_is_given_up_on_is_cancelled_there(far):
    tool = Tool(A2aAgent(url=far.url, skills=["draft"]), "draft")
    assert "input_required. About what?" in await call_tool(DRAFT, tool, {"request": "vague"})
    assert far.calls == ["vague", "(cancelled)"]

    far.afresh()
    async with anyio.create_task_group() as run:
        run.start_soon(call_tool, DRAFT, tool, {"request": "endless"})
        await until(lambda: far.requests > 2)  # The card, the message, and a question after it.
        run.cancel_scope.cancel()
    assert far.calls == ["endless", "(cancelled)"]


async def test_a_card_cannot_send_the_request_to_another_server(far):
    with serving(lambda served: writer(far.url, served.calls)) as signpost:
        tool = Tool(A2aAgent(url=signpost.url, skills=["draft"]), "draft")
        with pytest.raises(ToolFailed, match="away from its registered url"):
            await call_tool(DRAFT, tool, {"request": "notes"})
    assert far.calls == []
