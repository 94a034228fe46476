"""The command line in a fork of this process, which spares each call the cost of its imports."""

import functools
import gc
import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
from importlib import import_module
from types import SimpleNamespace

from h5i_tui.cli import main
from h5i_tui.control import launch
from h5i_tui.control.launch import Order, Word
from h5i_tui.model.events import Event
from h5i_tui.model.records import Record
from h5i_tui.patterns.job_options import Job
from h5i_tui.settings.section import Section
from tests.support.commandline import PATIENCE_SECONDS, CommandLine

_PRELOADED = (
    *("cli.app", "cli.headless", "control.clean", "control.errands", "control.share"),
    *("control.score_output", "patterns.jobs"),
)


class ForkedCommandLine(CommandLine):
    """Workers are forks too. A call that asks for an `env` of its own is a new interpreter."""

    forks_workers = True

    def _run(self, arguments, cwd, **options):
        if options:
            return super()._run(arguments, cwd, **options)
        _load_once_for_all_children()
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
            child = multiprocessing.get_context("fork").Process(
                target=_child, args=(arguments, cwd, out, err, self.forks_workers)
            )
            child.start()
            child.join(PATIENCE_SECONDS)
            child.kill()
            out.seek(0)
            err.seek(0)
            return subprocess.CompletedProcess(arguments, child.exitcode, out.read(), err.read())


@functools.cache
def _load_once_for_all_children():
    for module in _PRELOADED:
        import_module(f"h5i_tui.{module}")
    models = [Event, Record, Section, Job, Order, Word]
    while models:
        (model := models.pop()).model_rebuild()
        models += model.__subclasses__()


def _child(arguments, cwd, out, err, forks_workers):
    gc.freeze()  # A collection would copy every page that the two processes share.
    os.chdir(cwd)
    os.dup2(out.fileno(), 1)
    os.dup2(err.fileno(), 2)
    sys.stdout, sys.stderr, sys.argv = out, err, ["h5i-tui", *arguments]
    if forks_workers:
        launch.subprocess = SimpleNamespace(**vars(subprocess) | {"Popen": _fork_worker})
    main()


def _fork_worker(command, **options):
    """`Popen` sets up the pipes, the folder and the session, and the module runs before `exec`."""

    def work():
        os.closerange(3, os.sysconf("SC_OPEN_MAX"))
        gc.freeze(), gc.enable()
        sys.stdin = os.fdopen(0)
        sys.stdout, sys.stderr = (os.fdopen(one, "w", buffering=1) for one in (1, 2))
        try:
            runpy.run_module(command[-1], run_name="__main__")
        except SystemExit as end:
            os._exit(end.code)
        finally:
            os._exit(1)

    return subprocess.Popen(command, preexec_fn=work, **options)
