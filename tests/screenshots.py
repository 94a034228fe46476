"""`make screenshots`: runs the demo, and draws the cockpit's screens into screenshots/."""

import asyncio
import os
import re
import tempfile
from pathlib import Path

from h5i_tui.control.demo.project import RUN, demo_repository
from h5i_tui.control.demo.start import start_demo
from h5i_tui.control.errands import fork
from tests.support.cockpit import cockpit
from tests.support.commandline import CommandLine

FOLDER = Path(__file__).parent.parent / "screenshots"
DESK = (132, 40)
AT_THE_GATE = {
    "run": (DESK, "dark", []),
    "gate": (DESK, "dark", ["a"]),
    "candidates": (DESK, "dark", ["c"]),
    "graph": (DESK, "dark", ["v"]),
    "replay": (DESK, "light", ["R", "<", "<"]),
    "phone": ((40, 20), "dark", []),
}


def save(user, name):
    """As an SVG that fetches no font, and keeps its spaces in every viewer."""
    svg = re.sub(r"\s*@font-face \{[^}]*\}", "", user.app.export_screenshot())
    svg = svg.replace("Fira Code", "Menlo, DejaVu Sans Mono")
    (FOLDER / f"{name}.svg").write_text(svg.replace("<svg ", '<svg xml:space="preserve" ', 1))


async def draw(repository):
    os.environ["H5I_THEME"] = "dark"
    async with cockpit(repository, RUN, size=DESK) as user:
        for stage in ("exit 1", "revising", "merge/"):
            await user.waits_for(stage)
        await user.waits_for("● working")
        save(user, "working")
        await user.waits_for("a review")
    for name, (size, theme, keys) in AT_THE_GATE.items():
        os.environ["H5I_THEME"] = theme
        async with cockpit(repository, RUN, size=size) as user:
            await user.presses(*keys)
            save(user, name)
    os.environ["H5I_THEME"] = "dark"
    fork(repository, RUN, at="merge/integrator#1", new="another-merge")
    async with cockpit(repository, size=(100, 20)) as user:
        save(user, "runs")


def hide_this_machine(scratch):
    """Neither its paths, nor its settings, nor the host name that the worker records may show."""
    (scratch / "sitecustomize.py").write_text(
        "import socket; socket.gethostname = lambda: 'devbox'"
    )
    os.environ |= {"HOME": str(scratch), "PYTHONPATH": str(scratch)}
    for name in ("XDG_CONFIG_HOME", "XDG_STATE_HOME", "NO_COLOR"):
        os.environ.pop(name, None)


def main(scratch):
    hide_this_machine(Path(scratch).resolve())
    FOLDER.mkdir(exist_ok=True)
    repository = demo_repository(Path.home() / "billing")
    with CommandLine(repository.root):  # It ends the worker.
        start_demo(repository, paced=True)
        asyncio.run(draw(repository))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(directory)
