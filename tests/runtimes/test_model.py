"""The model runtime's own guards. What it does in a flow is shown with the flows."""

import pytest

from h5i_tui import Conductor, TurnFailed
from tests.support.agents import KEY, Watched
from tests.support.scripted_model import ScriptedModel, Step


async def test_a_key_that_a_long_error_quotes_is_not_cut_past_redaction(repo, monkeypatch):
    with ScriptedModel(Step(KEY * 40, status=401)) as model:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{model.url}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        async with Conductor(repo, "r") as c:
            with pytest.raises(TurnFailed, match="401"):
                await (await c.hire("a", runtime="model", model="gpt-4o")).tell("Hello?")

    logged = Watched(repo, "r").log("error")
    assert "[redacted]" in logged and KEY[:3] not in logged
