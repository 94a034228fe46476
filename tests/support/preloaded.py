"""What the fork server loads once, and what its children then run."""

import gc
import os
import runpy
import subprocess
import sys
from importlib import import_module
from types import SimpleNamespace

from h5i_tui.cli import main
from h5i_tui.control import launch
from h5i_tui.model.events import Event, Noted
from h5i_tui.model.records import Record
from h5i_tui.patterns.job_options import Job
from h5i_tui.settings.section import Section
from h5i_tui.store.journal import Journal
from h5i_tui.store.repository import Repository


def _warm_up():
    for module in ("app", "headless"):
        import_module(f"h5i_tui.cli.{module}")
    for module in ("clean", "errands", "score_output", "share"):
        import_module(f"h5i_tui.control.{module}")
    models = [Event, Record, Section, Job, launch.Order, launch.Word]
    while models:
        (model := models.pop()).model_rebuild()
        models += model.__subclasses__()


_warm_up()


def command_line(arguments, cwd, environment, outputs, forks_workers):
    gc.freeze()  # A collection would copy every page that the two processes share.
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
    _reopen_streams()
    sys.argv = ["h5i-tui", *arguments]
    if forks_workers:
        launch.subprocess = SimpleNamespace(**vars(subprocess) | {"Popen": _fork_worker})
    main()


def _reopen_streams():
    sys.stdout, sys.stderr = (os.fdopen(one, "w", buffering=1, closefd=False) for one in (1, 2))


def _fork_worker(command, **options):
    """`Popen` sets up the pipes, the folder and the session, and the module runs before `exec`."""

    def work():
        os.closerange(3, os.sysconf("SC_OPEN_MAX"))
        gc.freeze(), gc.enable()
        sys.stdin = os.fdopen(0)
        _reopen_streams()
        try:
            runpy.run_module(command[-1], run_name="__main__")
        except SystemExit as end:
            os._exit(end.code)
        finally:
            os._exit(1)

    return subprocess.Popen(command, preexec_fn=work, restore_signals=False, **options)


def append_and_seal(repo, writer):
    with Journal.open(Repository.around(repo), "r") as journal:
        for number in range(40):
            journal.append(Noted(text=f"{writer}-{number}"))
            if number % 10 == writer:
                journal.seal()
