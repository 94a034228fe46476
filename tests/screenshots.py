"""`make screenshots`: runs the demo, and draws the cockpit's screens into screenshots/."""

import asyncio
import os
import subprocess
import tempfile
from pathlib import Path

from h5i_tui.control.runs import Repository, open_run
from tests.support.cockpit import cockpit
from tests.support.commandline import PROGRAM, CommandLine, eventually

FOLDER = Path(__file__).parent.parent / "screenshots"
SHOTS = {
    "run": ((132, 38), "dark", []),
    "gate": ((132, 38), "dark", ["a"]),
    "candidates": ((132, 38), "dark", ["c"]),
    "graph": ((132, 38), "dark", ["v"]),
    "replay": ((132, 38), "light", ["R", *"<<"]),
    "phone": ((40, 20), "dark", []),
}


def waits_at_gate(project):
    if not list(project.glob(".git/refs/h5i/team/demo")):
        return False
    with open_run(Repository.around(project), "demo") as run:
        assert run.status != "failed", run.state.ended
        return run.state.open_gates()


async def draw(project):
    for name, (size, theme, keys) in SHOTS.items():
        os.environ["H5I_THEME"] = theme
        async with cockpit(project, "demo", size=size) as user:
            await user.presses(*keys)
            (FOLDER / f"{name}.svg").write_text(user.app.export_screenshot())


def main(scratch):
    os.environ |= {"XDG_CONFIG_HOME": scratch, "XDG_STATE_HOME": scratch}
    os.environ.pop("NO_COLOR", None)
    FOLDER.mkdir(exist_ok=True)
    project = Path(scratch, "billing")
    demo = [*PROGRAM, "demo", "--dir", project, "--headless"]
    with (
        subprocess.Popen(demo, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL),
        CommandLine(project),
    ):
        eventually(lambda: waits_at_gate(project))
        asyncio.run(draw(project))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(directory)
