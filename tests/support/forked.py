"""The command line in a fork of this process, which spares each call the cost of its imports."""

import functools
import gc
import multiprocessing
import os
import subprocess
import sys
import tempfile
from importlib import import_module

from h5i_tui.cli import main
from tests.support.commandline import PATIENCE_SECONDS, CommandLine


class ForkedCommandLine(CommandLine):
    """Workers are still new interpreters, and so is a call that asks for an `env` of its own."""

    def _run(self, arguments, cwd, **options):
        if options:
            return super()._run(arguments, cwd, **options)
        _load_once_for_all_children()
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
            child = multiprocessing.get_context("fork").Process(
                target=_child, args=(arguments, cwd, out, err)
            )
            child.start()
            child.join(PATIENCE_SECONDS)
            child.kill()
            out.seek(0)
            err.seek(0)
            return subprocess.CompletedProcess(arguments, child.exitcode, out.read(), err.read())


@functools.cache
def _load_once_for_all_children():
    for module in ("cli.app", "cli.headless", "control.clean", "control.errands", "control.share"):
        import_module(f"h5i_tui.{module}")


def _child(arguments, cwd, out, err):
    gc.freeze()  # A collection would copy every page that the two processes share.
    os.chdir(cwd)
    os.dup2(out.fileno(), 1)
    os.dup2(err.fileno(), 2)
    sys.stdout, sys.stderr, sys.argv = out, err, ["h5i-tui", *arguments]
    main()
