"""How each screen looks. After a deliberate change: pytest tests/screens --snapshot-update."""

import pytest

from h5i_tui.control.start import Choices
from h5i_tui.model import events
from h5i_tui.ui.app import Cockpit
from tests.support.cockpit import User
from tests.support.contest import contest, flow_in_its_loop
from tests.support.repos import make_repo

START = 1_800_000_000
VIEWS = {
    "gate": ("fix-auth", (120, 36), "dark", "a"),
    "gate-phone": ("fix-auth", (40, 14), "terminal", "a"),
    "candidates": ("fix-auth", (120, 36), "light", "c d"),
    "graph": ("fix-auth", (120, 36), "dark", "v"),
    "flow": ("essay", (80, 36), "dark", "v"),
    "runs": (None, (100, 18), "dark", ""),
    "start": (None, (80, 24), "dark", "s"),
    "compare": (None, (120, 36), "dark", "c j c"),
}


@pytest.mark.parametrize("view", VIEWS)
def test_screen(view, tmp_path, snap_compare, monkeypatch):
    run, size, theme, keys = VIEWS[view]
    # Nothing of this machine may show: not its clock, its agents or its sandboxes.
    for date in ("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"):
        monkeypatch.setenv(date, f"{START} +0000")
    for module in ("feed", "runs.table"):
        monkeypatch.setattr(f"h5i_tui.ui.{module}.wall_clock", lambda: START + 600)
    offered = Choices((), ("claude", "codex"), ("supervised",), (), "pytest -q", ("notes.md",))
    monkeypatch.setattr("h5i_tui.control.start.choices", lambda _: offered)
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("H5I_THEME", theme)
    story = contest(make_repo(tmp_path / "shop", {"a.txt": "one\n"}), at=START)
    essay = flow_in_its_loop(story.repo, at=START)
    essay.add(events.Published(name="task", value="Explain the expiry to users."))

    async def look(pilot):
        user = User(pilot)
        await user.settles()
        await user.presses(*keys.split())

    assert snap_compare(Cockpit(story.repository, run), terminal_size=size, run_before=look)
