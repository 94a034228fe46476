"""Running the real agent programs where they can reach nothing but a scripted model."""

import fcntl
import functools
import gc
import multiprocessing
import os
import socket
import struct
import traceback
import warnings
from importlib import import_module
from pathlib import Path

import anyio
import pytest

from h5i_tui.control.logs import read_log
from h5i_tui.control.runs import open_run
from h5i_tui.model.budget import Spend
from h5i_tui.runtimes.pricing import price
from h5i_tui.store.repository import Repository
from tests.support.programs import missing, require
from tests.support.scripted_model import ScriptedModel

PROGRAMS = Path(__file__).parents[2] / ".agents/node_modules/.bin"
KEY = "dummy-key-for-a-scripted-model"

_SET_INTERFACE_FLAGS, _UP = 0x8914, 1


def offline(test):
    """Run an async test in a child with only loopback, a cleared environment and a scratch home."""

    @functools.wraps(test)
    def in_child(**fixtures):
        if not (PROGRAMS / "claude").exists():
            missing("the agent programs from tests/support/install-agents.sh")
        node = Path(require("node")).parent
        require("bwrap")
        _load_once_for_all_children()
        forking = multiprocessing.get_context("fork")
        report, reporter = forking.Pipe(duplex=False)
        child = forking.Process(target=_child, args=(test, fixtures, node, reporter), daemon=True)
        # Only a fork keeps the fixtures. The other threads, pytest's and idle pools, hold no lock.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            child.start()
        reporter.close()
        try:
            outcome, detail = report.recv()
        finally:
            child.kill()
            child.join()
        if outcome == "no namespace":
            missing(f"user namespaces ({detail})")
        if outcome == "failed":
            pytest.fail(detail, pytrace=False)

    return in_child


@functools.cache
def _load_once_for_all_children():
    for module in ("engine.desk", "runtimes.presets", "runtimes.command"):
        import_module(f"h5i_tui.{module}")
    price(Spend(input_tokens=1), "gpt-4o")


def _child(test, fixtures, node, reporter):
    gc.freeze()  # A collection would copy every page that the two processes share.
    try:
        _leave_the_network()
    except OSError as error:
        return reporter.send(("no namespace", str(error)))
    home = os.environ["HOME"]
    os.environ.clear()
    os.environ.update(HOME=home, PATH=f"{PROGRAMS}:{node}:/usr/bin:/bin", GIT_CONFIG_NOSYSTEM="1")
    try:
        assert [name for _, name in socket.if_nameindex()] == ["lo"]
        anyio.run(functools.partial(test, **fixtures))
    except BaseException:
        return reporter.send(("failed", traceback.format_exc()))
    return reporter.send(("passed", ""))


def _leave_the_network():
    user, group = os.getuid(), os.getgid()
    os.unshare(os.CLONE_NEWUSER | os.CLONE_NEWNET)
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
    Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))


def model_for(runtime, *steps):
    """A scripted model, and the dummy key and base URL that send that runtime to it."""
    model = ScriptedModel(*steps, chores=True)
    anthropic = {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": model.url}
    os.environ.update(
        {
            "claude": anthropic,
            "opencode": anthropic,
            "codex": {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": f"{model.url}/v1"},
            "gemini": {
                "GEMINI_API_KEY": KEY,
                "GOOGLE_GEMINI_BASE_URL": model.url,
                "GEMINI_MODEL": "gemini-2.5-pro",  # Else it asks a second model to choose one.
            },
        }[runtime]
    )
    return model


class Watched:
    """What a person would see of a run."""

    def __init__(self, repo, run):
        self.repository, self.run = Repository.around(repo), run

    @property
    def state(self):
        with open_run(self.repository, self.run, readonly=True) as opened:
            return opened.state

    def log(self, kind=None):
        lines = read_log(self.repository, self.run)
        return "\n".join(line.text for line in lines if kind in (None, line.kind))


async def until(condition):
    with anyio.fail_after(120):
        while not (found := condition()):
            await anyio.sleep(0.05)
    return found
