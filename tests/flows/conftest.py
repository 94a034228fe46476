import pytest

from tests.support.flows import Cast
from tests.support.scripted_model import ScriptedModel, Step


@pytest.fixture(autouse=True)
def no_certificates(monkeypatch):
    """All servers here are plain HTTP. Each new client would load the bundle that these name."""
    for variable in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(variable, raising=False)


@pytest.fixture
def model(monkeypatch):
    """The scripted model, where the model runtime looks by default."""
    with ScriptedModel(Step("Hello.")) as model:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{model.url}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "a-dummy-key-of-some-length")
        yield model


@pytest.fixture
def cast(model):
    def play(document, **replies):
        players = Cast(document, **replies)
        model.script(players)
        return players

    return play
