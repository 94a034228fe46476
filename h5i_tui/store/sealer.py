"""Seals a run in the background while it is driven."""

import threading
import time
from contextlib import suppress

import pygit2

from h5i_tui.errors import GitFailed
from h5i_tui.store.logs import LogWriter, seal_logs
from h5i_tui.store.refs import roll_up_packs
from h5i_tui.store.repository import Repository
from h5i_tui.store.segments import seal
from h5i_tui.store.wal import CURRENT

_EVENT_SECONDS = 0.8
_LOG_SECONDS = 10.0
_PASSING_TROUBLE = (GitFailed, OSError, pygit2.GitError)


class Sealer:
    """A thread, since a score's sync steps can keep the event loop to themselves."""

    def __init__(self, repository: Repository, run: str, log: LogWriter) -> None:
        self._repository = repository
        self._run = run
        self._log = log
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._keep_sealing, name="sealer", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def seal_everything(self) -> None:
        self._log.unsealed = False
        seal_logs(self._repository, self._run)
        seal(self._repository, self._run)

    def finish(self) -> None:
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join()
        # What cannot be sealed now stays in the write-ahead file, for the next writer.
        with suppress(*_PASSING_TROUBLE):
            self.seal_everything()
            roll_up_packs(self._repository)

    def _keep_sealing(self) -> None:
        current = self._repository.run_directory(self._run) / CURRENT
        logs_due = time.monotonic() + _LOG_SECONDS
        while not self._stopping.wait(_EVENT_SECONDS):
            with suppress(*_PASSING_TROUBLE):
                if self._log.unsealed and time.monotonic() > logs_due:
                    self.seal_everything()
                    logs_due = time.monotonic() + _LOG_SECONDS
                elif current.stat().st_size:
                    seal(self._repository, self._run)
                else:
                    continue
                roll_up_packs(self._repository)
