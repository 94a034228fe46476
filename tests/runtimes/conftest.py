import pytest

from h5i_tui.runtimes import agent


@pytest.fixture
def no_pauses(monkeypatch):
    """A turn goes on as soon as the provider allows, with as many tries as ever."""
    monkeypatch.setattr(agent, "_PAUSES", [0] * len(agent._PAUSES))
