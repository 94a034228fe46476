"""How each screen looks. After a deliberate change: pytest tests/ui --snapshot-update."""

import re
import time

import pytest
from syrupy.extensions.image import SVGImageSnapshotExtension as Svg

from h5i_tui.control.start import Choices
from h5i_tui.model import events
from h5i_tui.ui.app import Cockpit
from tests.support.cockpit import User
from tests.support.contest import contest, flow_in_its_loop
from tests.support.journals import busy_run
from tests.support.repos import make_repo

START = 1_800_000_000


def busy(repo):
    story = busy_run(repo, at=START)
    return story, story.at


def judged(repo):
    story, essay = contest(repo, at=START), flow_in_its_loop(repo, at=START)
    essay.add(events.Published(name="task", value="Explain the expiry to users."))
    return story, START + 600


VIEWS = {
    "run": (busy, "fix-auth", (120, 36), "dark", ""),
    "run-light-replay": (busy, "fix-auth", (200, 50), "light", "R <"),
    "run-small": (busy, "fix-auth", (80, 24), "terminal", ""),
    "run-phone": (busy, "fix-auth", (40, 14), "dark", "4"),
    "step": (busy, "fix-auth", (80, 24), "dark", "e enter"),
    "gate": (judged, "fix-auth", (120, 36), "dark", "a"),
    "gate-phone": (judged, "fix-auth", (40, 14), "terminal", "a"),
    "candidates": (judged, "fix-auth", (120, 36), "light", "c d"),
    "graph": (judged, "fix-auth", (120, 36), "dark", "v"),
    "flow": (judged, "essay", (80, 36), "dark", "v"),
    "runs": (judged, None, (100, 18), "dark", ""),
    "start": (judged, None, (80, 24), "dark", "s"),
    "compare": (judged, None, (120, 36), "dark", "c j c"),
}


@pytest.fixture
def any_machine(monkeypatch):
    """The same commits, times of day, agents and sandboxes on every machine."""
    offered = Choices(
        (), ("claude", "codex"), ("supervised",), (), "pytest -q", ("notes.md",), True
    )
    with monkeypatch.context() as patch:
        patch.setattr("h5i_tui.control.start.choices", lambda _: offered)
        patch.delenv("NO_COLOR", raising=False)
        for date in ("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"):
            patch.setenv(date, f"{START} +0000")
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize("view", VIEWS)
async def test_screen(view, any_machine, tmp_path, snapshot, monkeypatch):
    tell, run, size, theme, keys = VIEWS[view]
    story, now = tell(make_repo(tmp_path / "shop", {"a.txt": "one\n"}))
    for module in ("feed", "runs.table"):
        monkeypatch.setattr(f"h5i_tui.ui.{module}.wall_clock", lambda: now)
    monkeypatch.setenv("H5I_THEME", theme)

    async with Cockpit(story.repository, run).run_test(size=size) as pilot:
        user = User(pilot)
        await user.settles()
        await user.presses(*keys.split())
        picture = pilot.app.export_screenshot(simplify=True)

    # Rich names an image's styles after a hash of what it shows.
    assert re.sub(r"terminal-\d+", "terminal", picture) == snapshot(extension_class=Svg)
