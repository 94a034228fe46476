"""Spawning a worker, and hearing from it for as long as the caller cares to.

The worker reads one `Order` on its standard input and writes `Word`s on its standard output: one
when its run exists, one when it ends. Everything else goes through the journal.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

from pydantic import BaseModel

from h5i_tui.control.recipe import Recipe
from h5i_tui.errors import AlreadyDriven, BadInput, OrchestraError, RunStopped
from h5i_tui.store.repository import Repository


class Order(BaseModel, frozen=True, defer_build=True):
    root: str
    run: str | None
    recipe: Recipe
    base: str | None = None
    """Where a new run starts."""
    dry_run: bool = False


class Word(BaseModel, frozen=True, defer_build=True):
    run: str | None = None
    root: str | None = None
    """The run's repository, which a score chooses."""
    status: int = 0
    problem: str = ""
    remedy: str = ""
    already_driven: bool = False
    reused: tuple[str, ...] = ()
    would_run: tuple[str, ...] = ()
    """These two answer a dry run."""

    def raise_problem(self) -> None:
        if self.status:
            kind = {2: BadInput, 3: RunStopped}.get(self.status, OrchestraError)
            raise (AlreadyDriven if self.already_driven else kind)(self.problem, remedy=self.remedy)


class Worker:
    """It is in a session of its own, so no hang-up or Ctrl-C at this terminal reaches it."""

    def __init__(self, order: Order) -> None:
        """Returns once the run exists, or a dry run is over. Raises what kept it from that."""
        recipe = order.recipe
        # -P: a file in the user's folder must not stand in for a module of ours.
        command = [recipe.python or sys.executable, "-P", "-u", "-m", "h5i_tui.control.worker"]
        directory = recipe.directory if Path(recipe.directory or "").is_dir() else order.root
        spawned_at = time.time()
        try:
            self._process = subprocess.Popen(
                command,
                cwd=directory,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                env={**os.environ, "MALLOC_ARENA_MAX": "1"},  # Or glibc keeps each thread's peak.
            )
        except OSError as error:
            raise BadInput(
                f"Cannot start {command[0]}: {error.strerror}.",
                remedy="Start the run again with `h5i-tui run FILE --run ID`.",
            ) from None
        self.spawned_at = spawned_at
        assert self._process.stdin
        try:
            with self._process.stdin as pipe:
                pipe.write(order.model_dump_json().encode())
            self.opening = self._listen()
        except KeyboardInterrupt:
            self._process.terminate()  # Or it would start spending with nobody told.
            raise
        self.opening.raise_problem()
        self.run = self.opening.run or ""
        self.repository = Repository.around(self.opening.root or order.root)

    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def wait(self) -> Word:
        """How it ended."""
        word = self._listen()
        self._process.wait()
        self.detach()
        return word

    def detach(self) -> None:
        assert self._process.stdout
        self._process.stdout.close()

    def _listen(self) -> Word:
        assert self._process.stdout
        noise = []
        for line in self._process.stdout:
            if line.startswith(b"{"):
                return Word.model_validate_json(line)
            noise.append(line.decode(errors="replace"))
        status = self._process.wait()
        how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        return Word(
            status=1,
            problem=f"The worker {how}.\n{''.join(noise[-20:])}".strip(),
            remedy="No finished step is lost. Run the same command again to resume.",
        )
