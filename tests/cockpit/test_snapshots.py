"""How the Run screen looks. After a deliberate change: pytest tests/cockpit --snapshot-update."""

import time

import pytest

from h5i_tui.ui.app import Cockpit
from tests.support.cockpit import User
from tests.support.journals import busy_run
from tests.support.repos import make_repo

START = 1_800_000_000
VIEWS = {
    "run": ((120, 36), "dark", []),
    "run-light-replay": ((200, 50), "light", ["R", "<"]),
    "run-small": ((80, 24), "terminal", []),
    "run-phone": ((40, 14), "dark", ["4"]),
    "step": ((80, 24), "dark", ["e", "enter"]),
}


@pytest.fixture
def story(tmp_path, monkeypatch):
    """The same commits and the same times of day on every machine."""
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "UTC")
        for date in ("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"):
            patch.setenv(date, f"{START} +0000")
        time.tzset()
        story = busy_run(make_repo(tmp_path / "api", {"README.md": "An API.\n"}), at=START)
        patch.setattr("h5i_tui.ui.feed.wall_clock", lambda: story.at)
        yield story
    time.tzset()


@pytest.mark.parametrize("view", VIEWS)
def test_screen(view, story, snap_compare, monkeypatch):
    size, theme, keys = VIEWS[view]
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("H5I_THEME", theme)

    async def look(pilot):
        user = User(pilot)
        await user.settles()
        await user.presses(*keys)

    assert snap_compare(Cockpit(story.repository, story.run), terminal_size=size, run_before=look)
