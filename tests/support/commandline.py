"""The real program as a subprocess, and the workers that it leaves running."""

import json
import os
import signal
import subprocess
import sys
import textwrap
import time
from contextlib import suppress

from h5i_tui.control.runs import Repository, open_run
from h5i_tui.store.locks import DriverLock

PROGRAM = [sys.executable, "-m", "h5i_tui"]
PATIENCE_SECONDS = 120


def eventually(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


def command_runtimes(**scripts):
    """A config.toml in which each name is an agent played by that shell script."""
    return "".join(
        f'[runtimes.{name}]\ncommand = ["sh", "-c", {json.dumps(script)}]\n'
        for name, script in scripts.items()
    )


class CommandLine:
    def __init__(self, repo):
        self.repo = repo
        self._started = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            process.kill()
            process.communicate()
        for directory in (self.repo / ".git/h5i-tui/runs").glob("*"):
            if DriverLock(directory).is_held():
                self.kill_worker(directory.name)

    def __call__(self, *arguments, status=0, cwd=None, **options):
        done = self._run([*map(str, arguments)], cwd or self.repo, **options)
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done

    def _run(self, arguments, cwd, **options):
        return subprocess.run(
            [*PROGRAM, *arguments],
            cwd=cwd,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
            **{"input": "", **options},
        )

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def refuses(self, *arguments, **options):
        """The message of bad input, which must leave every ref as it was."""
        refs = self._refs()
        done = self(*arguments, status=2, **options)
        assert (done.stdout, self._refs()) == ("", refs)
        return done.stderr

    def start(self, *arguments):
        process = subprocess.Popen(
            [*PROGRAM, *map(str, arguments)],
            cwd=self.repo,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        self._started.append(process)
        return process

    def score(self, body, run="job"):
        """A score beside the repository, whose body has a Conductor named c."""
        path = self.repo.parent / f"{run}.py"
        path.write_text(
            "import asyncio, pathlib, sys\nfrom h5i_tui import *\n\nasync def main():\n"
            f"    async with Conductor('.', {run!r}, isolation='workspace') as c:\n"
            f"{textwrap.indent(textwrap.dedent(body).strip(), ' ' * 8)}\n\nasyncio.run(main())\n"
        )
        return path

    @property
    def repository(self):
        return Repository.around(self.repo)

    def state(self, run, when=lambda opened: True):
        """The run's state, once `when` holds of the open run."""
        eventually(lambda: run in self.repository.run_tips())
        with open_run(self.repository, run, readonly=True) as opened:
            opened.wait_until(lambda: when(opened), PATIENCE_SECONDS)
            assert when(opened), opened.state.ended
            return opened.state

    def at_gate(self, run, key="gate#1"):
        return self.state(
            run, lambda opened: key in opened.state.gates and key in opened.state.running
        )

    def ended(self, run):
        lock = DriverLock(self.repository.run_directory(run))
        return self.state(run, lambda opened: opened.state.ended and not lock.is_held())

    def kill_worker(self, run):
        lock = DriverLock(self.repository.run_directory(run))
        with suppress(ProcessLookupError):
            os.killpg(int(lock.holder()), signal.SIGKILL)
        eventually(lambda: not lock.is_held())

    def _refs(self):
        listing = ["git", "for-each-ref"]
        return subprocess.run(listing, cwd=self.repo, capture_output=True).stdout
