import pytest


@pytest.fixture
def hire():
    """Hire an agent that is a shell script."""

    def hire(c, name, script):
        return c.hire(name, runtime="command", command=["sh", "-c", script])

    return hire
