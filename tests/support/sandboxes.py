"""Running shell scripts in real sandboxes, as an agent and as the verifier."""

import subprocess
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import ThreadingHTTPServer
from threading import Thread

import anyio
import pytest

from h5i_tui.sandbox.access import Access
from h5i_tui.sandbox.tiers import obstacle
from h5i_tui.sandbox.workspace import Workspace
from h5i_tui.settings.operator import load_settings
from h5i_tui.settings.places import state_directory
from h5i_tui.settings.project import load_project
from tests.support.programs import missing
from tests.support.repos import git

confining_tiers = pytest.mark.parametrize("tier", ["supervised", "process"])
all_tiers = pytest.mark.parametrize("tier", ["supervised", "process", "workspace"])


@dataclass
class Ran:
    status: int | None
    output: str


@dataclass
class Bench:
    """One run's workspace on a repository, with the settings that are on disk."""

    repo: object
    tier: str = "supervised"
    run: str = "run"
    lines: list = field(default_factory=list)
    refused: list = field(default_factory=list)

    def __post_init__(self):
        if found := obstacle(self.tier):
            missing(f"{self.tier} isolation: {found.problem}")
        self.base = git(self.repo, "rev-parse", "HEAD")
        self.directory = state_directory() / self.run
        settings, project = load_settings().sandbox, load_project(self.repo)
        self.workspace = Workspace(self.repo, self.directory, self.base, settings, project)
        self.reporting = {
            "log": lambda *line: self.lines.append(line),
            "on_refused": self.refused.append,
        }

    @property
    def log(self):
        return "\n".join(text for _, text in self.lines)

    async def box(self, agent="a", access=None):
        checkout = await self.workspace.checkout(agent)
        return self.workspace.box(checkout, self.tier, access or Access(), **self.reporting)

    async def sh(self, script, agent="a", access=None):
        async with await self.box(agent, access) as box:
            return await run_in(box, script)

    async def work(self, script, agent="a"):
        """Run the script, which must succeed, and return the candidate's commit."""
        ran = await self.sh(f"set -e\n{script}", agent)
        assert ran.status == 0, ran.output + self.log
        return await (await self.workspace.checkout(agent)).snapshot([self.base], "Work")

    async def check(self, commit, script, timeout=120):
        argv = ["sh", "-ec", script] if isinstance(script, str) else script
        return await self.workspace.run_check(
            commit, argv, self.tier, timeout=timeout, **self.reporting
        )

    async def passes(self, commit, script):
        result = await self.check(commit, script)
        assert result.exit_code == 0, self.log

    def changed(self, commit):
        return git(self.workspace.store, "diff", "--name-only", "-z", self.base, commit).split(
            "\0"
        )[:-1]


async def run_in(box, script):
    async with box.spawn(["sh", "-c", f"exec 2>&1\n{script}"], {}) as process:
        await process.stdin.aclose()
        output = b"".join([chunk async for chunk in process.stdout])
        return Ran(await process.wait(), output.decode())


async def eventually(condition):
    with anyio.fail_after(60):
        while not condition():
            await anyio.sleep(0.02)


def on_host(directory, script):
    done = subprocess.run(["sh", "-ec", script], cwd=directory, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@contextmanager
def serving(handler, address="127.0.0.1", tls=None):
    """An HTTP server on loopback. Yields its host:port."""
    with ThreadingHTTPServer((address, 0), handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"{address}:{server.server_port}"
        finally:
            server.shutdown()
