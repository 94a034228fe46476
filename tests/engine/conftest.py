import asyncio
import time

import pytest


@pytest.fixture
def hire():
    """Hire an agent that is a shell script."""

    def hire(c, name, script):
        return c.hire(name, runtime="command", command=["sh", "-c", script])

    return hire


@pytest.fixture
def pass_time(monkeypatch):
    """Moves both clocks on, so that hours can pass at once."""
    passed, wall, steady = [], time.time, time.monotonic
    monkeypatch.setattr(time, "time", lambda: wall() + sum(passed))
    monkeypatch.setattr(time, "monotonic", lambda: steady() + sum(passed))

    async def pass_time(seconds, *, then_hang=False):
        passed.append(seconds)
        await asyncio.sleep(1e6 if then_hang else 0)

    return pass_time
