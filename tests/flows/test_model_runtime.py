import sys

import pytest

from h5i_tui import BadInput, Conductor, TurnFailed
from h5i_tui.flows.check import accept_flow
from h5i_tui.flows.score import preflight
from h5i_tui.settings.operator import load_settings
from tests.support import scripted_model_apis as figures
from tests.support.flows import agent, run_flow, spec, state_of
from tests.support.scripted_model import Step

ONE_NODE = spec("pipeline", [agent("a")])
CHAIN = """
[models]
default = "openai:first"
fallback = ["openai:second"]
allowed = ["openai:first"]
"""


def first_is_down(request):
    return Step("Gone.", status=404) if request.body["model"] == "first" else Step("Here.")


def models_asked(model):
    return [request.body["model"] for request in model.requests]


async def test_anthropic_is_reached_at_its_base_url_and_priced(repo, model, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", model.url)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
    assert await run_flow(repo, ONE_NODE) == "Hello."
    [request] = model.requests
    assert request.path.startswith("/v1/messages")
    assert "dummy" in request.headers.get("x-api-key", request.headers.get("authorization"))
    spend = state_of(repo).spend
    assert spend[:4] == (figures.FRESH, figures.CACHE_READ, figures.CACHE_WRITE, figures.OUTPUT)
    assert spend.cost_usd > 0


async def test_a_key_saved_with_its_line_ending_works(repo, model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "a-dummy-key\r\n")
    await run_flow(repo, ONE_NODE)
    assert model.requests[0].headers["authorization"] == "Bearer a-dummy-key"


async def test_a_local_endpoint_needs_no_key_and_is_not_sent_openais(repo, model, configure):
    configure(f'[models.endpoints.local]\nurl = "{model.url}/v1"')
    assert await run_flow(repo, ONE_NODE, agent="model:local:tiny:8b") == "Hello."
    assert models_asked(model) == ["tiny:8b"]
    assert model.requests[0].headers["authorization"] == "Bearer none"
    assert state_of(repo).spend.cost_usd is None


async def test_the_default_falls_back_and_the_journal_names_who_answered(repo, model, configure):
    configure(CHAIN)
    model.script(first_is_down)
    assert await run_flow(repo, ONE_NODE) == "Here."
    assert state_of(repo).steps["ask/a#1"].model == "openai:second"


async def test_a_nodes_own_model_runs_alone(repo, model, configure):
    configure(CHAIN)
    model.script(first_is_down)
    with pytest.raises(TurnFailed, match=r"openai:first at 127.0.0.1 failed.*Gone"):
        await run_flow(repo, spec("pipeline", [agent("a", model="openai:first")]))
    assert models_asked(model) == ["first"]


async def test_an_empty_reply_is_a_failure_that_is_still_counted(repo, model):
    model.script(Step(" "))
    with pytest.raises(TurnFailed, match="empty reply"):
        await run_flow(repo, ONE_NODE)
    assert state_of(repo).spend.tokens == figures.TOKENS_PER_ANSWER


async def test_a_mistyped_effort_is_named(repo, model):
    async with Conductor(repo, "r") as c:
        with pytest.raises(TurnFailed, match="no effort 'hihg'"):
            await (await c.hire("a", runtime="model", effort="hihg")).tell("Hello?")
    assert model.requests == []


def serve_only(monkeypatch, wanted):
    """Leave chunks out of the scripted model's stream."""
    complete = figures.chat_completions

    def partial(request, step):
        whole, chunks = complete(request, step)
        return whole, wanted(chunks)

    monkeypatch.setattr(figures, "chat_completions", partial)


async def test_a_stream_that_ends_early_is_not_taken_for_the_reply(repo, model, monkeypatch):
    serve_only(monkeypatch, lambda chunks: chunks[:1])
    with pytest.raises(TurnFailed, match="cut off"):
        await run_flow(repo, ONE_NODE)


async def test_a_server_that_reports_no_usage_still_spends_tokens(repo, model, monkeypatch):
    serve_only(monkeypatch, lambda chunks: [one for one in chunks if "usage" not in one])
    assert await run_flow(repo, ONE_NODE, "word " * 400) == "Hello."
    assert 500 < state_of(repo).spend.tokens < 600


async def test_a_debater_remembers_its_conversation_across_a_resume(repo, model):
    model.script(Step("Tabs."), Step("Still tabs."))
    for questions in (["Tabs or spaces?"], ["Tabs or spaces?", "Sure?"]):
        async with Conductor(repo, "debate") as c:
            side = await c.hire("side", runtime="model")
            for question in questions:
                await side.tell(question)
    said = [message["content"] for message in model.requests[-1].body["messages"]]
    assert said == ["Tabs or spaces?", "Tabs.", "Sure?"]


@pytest.mark.parametrize(
    ("runs_on", "problem"),
    [
        (None, "no model to call"),
        ("model:claude-opus-4-5", "needs a key"),
        ("model:antropic:claude", "No provider is known"),
        ("a=model", "named after its nodes"),
        ("nobody", "no runtime named"),
    ],
)
def test_what_this_machine_cannot_call_is_refused_up_front(runs_on, problem):
    settings = load_settings()
    with pytest.raises(BadInput, match=problem):
        preflight(accept_flow(ONE_NODE, settings), runs_on, settings)


def test_a_missing_library_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "pydantic_ai", None)
    settings = load_settings()
    with pytest.raises(BadInput) as refusal:
        preflight(accept_flow(ONE_NODE, settings), None, settings)
    assert refusal.value.remedy == (
        "In your clone of h5i-tui, install it again with the extra: "
        "pipx install --force '.[model,mcp,a2a]', or the same with uv tool"
    )
