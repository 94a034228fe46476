"""Taking what a score prints into its run's log. A detached worker has no terminal to print on."""

import os
import sys
import threading
from contextlib import suppress

from h5i_tui.errors import GitFailed
from h5i_tui.model.logline import SCORE, LogKind
from h5i_tui.model.secrets import Secrets, secrets_in
from h5i_tui.store.logs import LogWriter, seal_logs
from h5i_tui.store.repository import Repository

_LONGEST_LINE = 1 << 20
_DRAIN_SECONDS = 2.0


class ScoreOutput:
    """It takes over the descriptors, so the programs that a score starts are heard too."""

    def __init__(self) -> None:
        self._early: list[tuple[LogKind, str]] = []
        self._log: LogWriter | None = None
        self._run: tuple[Repository, str] | None = None
        self._lock = threading.Lock()
        self._readers = [self._capture(1, "out"), self._capture(2, "err")]

    def send_to(self, repository: Repository, run: str) -> None:
        with self._lock:
            self._run = repository, run
            self._log = LogWriter(repository, run, Secrets(secrets_in(os.environ)))
            for kind, text in self._early:
                self._log.write(SCORE, "", kind, text)
            self._early.clear()

    def finish(self) -> str:
        """Returns what was printed while there was no run to log it in."""
        sys.stdout.flush()
        nowhere = os.open(os.devnull, os.O_WRONLY)
        for descriptor, reader in enumerate(self._readers, 1):
            os.dup2(nowhere, descriptor)
            reader.join(_DRAIN_SECONDS)  # A program that the score left running holds the pipe.
        if self._run and self._log and self._log.unsealed:
            with suppress(GitFailed, OSError):  # The next worker seals what is left.
                seal_logs(*self._run)
        return "".join(text for _, text in self._early)

    def _capture(self, descriptor: int, kind: LogKind) -> threading.Thread:
        reading, writing = os.pipe()
        os.dup2(writing, descriptor)
        os.close(writing)
        reader = threading.Thread(target=self._copy, args=(reading, kind), daemon=True)
        reader.start()
        return reader

    def _copy(self, descriptor: int, kind: LogKind) -> None:
        with open(descriptor, "rb") as pipe:
            while line := pipe.readline(_LONGEST_LINE):
                text = line.decode(errors="replace")
                with self._lock, suppress(OSError):  # A full disk must not leave a print blocked.
                    if self._log:
                        self._log.write(SCORE, "", kind, text)
                    else:
                        self._early.append((kind, text))
