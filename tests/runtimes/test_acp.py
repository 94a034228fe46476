"""The corners of ACP that the real agents do not show, with a small agent that does."""

import json
import sys
import time

import anyio
import pytest

from h5i_tui import Conductor, StepCancelled, TurnFailed
from h5i_tui.control import gates, steering
from h5i_tui.runtimes import acp
from h5i_tui.runtimes.acp_accounts import read_tokens
from tests.support import acp_agent
from tests.support.agents import KEY, Watched, until
from tests.support.scripted_model import ScriptedModel, Step


@pytest.fixture
def tell(repo, configure):
    """The agent's reply to the last of these prompts."""

    async def tell(*prompts, settings="", version=1):
        command = json.dumps([sys.executable, "-I", "-S", acp_agent.__file__, str(version)])
        configure(f"[runtimes.small]\nacp = {command}\n{settings}")
        async with Conductor(repo, "r") as c:
            agent = await c.hire("a", runtime="small")
            return [await agent.tell(prompt) for prompt in prompts][-1]

    return tell


@pytest.fixture
def model(monkeypatch):
    with ScriptedModel(Step("Hello.")) as model:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{model.url}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        yield model


async def test_an_agent_that_cannot_load_a_session_gets_a_recap(tell):
    assert "heron" in await tell("Think of a heron.", "Which bird?")


async def test_another_version_of_the_protocol_is_named(tell):
    with pytest.raises(TurnFailed, match="version 7"):
        await tell("Hello", version=7)


async def test_a_program_that_speaks_no_acp_is_not_waited_for(repo, configure, monkeypatch):
    monkeypatch.setattr(acp, "_GREETING_SECONDS", 0.1)
    configure('[runtimes.mute]\nacp = ["wc"]')
    async with Conductor(repo, "r") as c:
        with pytest.raises(TurnFailed, match="no ACP greeting"):
            await (await c.hire("a", runtime="mute")).tell("Hello")


async def test_the_reply_is_its_last_message(tell):
    assert await tell("twice") == "Done."


@pytest.mark.parametrize(("word", "cause"), [("silence", "no answer"), ("notice", "is retired")])
async def test_a_turn_in_which_nothing_happens_is_no_answer(tell, word, cause):
    with pytest.raises(TurnFailed, match=cause):
        await tell(word)


async def test_an_error_worded_as_an_answer_fails_the_turn(tell, model):
    model.script(Step("No such model", status=404))
    with pytest.raises(TurnFailed, match=r"refused \(HTTP 404\): No such model"):
        await tell("model", settings='api = "openai"')


@pytest.mark.parametrize("word", ["retry", "once"])
async def test_an_answer_that_breaks_off_is_replaced_by_the_next(tell, model, no_pauses, word):
    model.script(Step("Half of", breaks_off=True), Step("All of it."))
    assert await tell(word, settings='api = "openai"') == "All of it."


async def test_answers_that_keep_breaking_off_fail_the_turn(tell, model):
    model.script(*[Step("Half of", breaks_off=True)] * 20, Step("Too late."))
    with pytest.raises(TurnFailed, match="the answer broke off"):
        await tell("retry", settings='api = "openai"')


async def test_a_failed_side_request_does_not_spoil_an_answer(tell, model, repo):
    model.script(Step("Hello."), Step("No such small model", status=404))
    assert await tell("title", settings='api = "openai"') == "Hello."
    assert model.requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert Watched(repo, "r").state.spend.tokens == model.tokens


@pytest.mark.parametrize(
    ("word", "said"), [("quota", "waiting until"), ("overloaded", "trying again")]
)
async def test_a_setback_that_the_agent_reports_is_sat_out(tell, repo, no_pauses, word, said):
    assert (await tell(word)).endswith(word)
    assert said in Watched(repo, "r").log("info")


async def test_a_limit_that_ends_in_a_month_fails_the_turn(tell, model):
    model.script(Step("Used up", status=429, error={"resets_at": int(time.time()) + 30 * 86400}))
    with pytest.raises(TurnFailed, match=r"rate limit.*Used up"):
        await tell("model", settings='api = "openai"')


async def test_with_no_gates_an_agent_may_be_allowed_for_good(tell):
    assert json.loads(await tell("permission"))["optionId"] == "allow_always"


async def test_an_approval_is_never_stretched_to_later_actions(tell, repo):
    seen = Watched(repo, "r")

    async def approve():
        await until(lambda: seen.repository.run_tips() and seen.state.open_gates())
        gates.answer(seen.repository, "r", approved=True)

    async with anyio.create_task_group() as person:
        person.start_soon(approve)
        reply = await tell("permission", settings='permissions = "ask"')
    assert json.loads(reply) == {"outcome": "cancelled"}


async def test_cancelling_a_turn_answers_its_open_permission_request(tell, repo):
    seen = Watched(repo, "r")

    async def cancel():
        await until(lambda: seen.repository.run_tips() and seen.state.open_gates())
        await anyio.to_thread.run_sync(steering.cancel, seen.repository, "r", "ask/a#1")

    async with anyio.create_task_group() as person:
        person.start_soon(cancel)
        with pytest.raises(StepCancelled):
            await tell("permission", settings='permissions = "ask"')
    assert seen.log("text") == '{"outcome": "cancelled"}'
    assert not seen.state.open_gates()


async def test_an_agent_that_asks_nothing_is_paused_for_a_message(tell, repo, monkeypatch):
    monkeypatch.setattr(acp.AcpSession, "survives_cancelling", True)
    seen = Watched(repo, "r")

    async def speak():
        await until(lambda: seen.repository.run_tips() and seen.log("tool"))
        steering.say(seen.repository, "r", "a", "Use tabs")

    async with anyio.create_task_group() as person:
        person.start_soon(speak)
        assert "Use tabs" in await tell("tools")
    assert "Use tabs" in seen.log("human")


@pytest.mark.parametrize(
    ("usage", "counts"),
    [
        ({"inputTokens": 100, "outputTokens": 20, "totalTokens": 120}, (40, 60, 0, 20)),
        ({"inputTokens": 40, "outputTokens": 15, "totalTokens": 120}, (40, 60, 0, 20)),
        ({"totalTokens": 120}, (55, 60, 0, 5)),
    ],
    ids=["as the protocol says", "cache and thoughts apart", "only a total"],
)
def test_tokens_add_up_to_the_agents_total(usage, counts):
    assert read_tokens(usage | {"cachedReadTokens": 60, "thoughtTokens": 5})[:4] == counts
