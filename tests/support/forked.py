"""The command line in a fork of a process that has done its imports, which spares each call them.

That process is a fork server with one thread. The test runner has many, and its forks could hang.
"""

import multiprocessing
import os
import subprocess
import tempfile
from pathlib import Path

from tests.support.commandline import PATIENCE_SECONDS, CommandLine
from tests.support.preloaded import command_line

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["pytest", "tests.support.preloaded"])


class ForkedCommandLine(CommandLine):
    """Workers are forks too. A call that asks for an `env` of its own is a new interpreter."""

    forks_workers = True

    def _run(self, arguments, cwd, **options):
        if options:
            return super()._run(arguments, cwd, **options)
        with tempfile.TemporaryDirectory() as scratch:
            outputs = Path(scratch, "out"), Path(scratch, "err")
            order = arguments, cwd, dict(os.environ), outputs, self.forks_workers
            child = FORKS.Process(target=command_line, args=order)
            child.start()
            child.join(PATIENCE_SECONDS)
            child.kill()
            said = [path.read_text() for path in outputs]
        return subprocess.CompletedProcess(arguments, child.exitcode, *said)
