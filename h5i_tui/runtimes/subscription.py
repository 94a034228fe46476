"""Lending a subscription login to an agent without putting the user's own at risk.

A refresh token may work only once, so an agent that renewed a copy would log the user out. Sharing
the file is no cure: Claude Code replaces a link to it, and Codex cannot replace a mounted one, and
either way the new token is lost. An agent could also wreck a shared file. So agents get the
short-lived access token only, and the user's own program renews the login where it lives.
"""

import fcntl
import os
import subprocess
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import anyio

from h5i_tui.runtimes.fields import Json, read_json
from h5i_tui.settings.places import state_directory

_RENEW_SECONDS = 60
_RENEW_ATTEMPTS = 3
_DUE_SECONDS = 600
"""The programs renew a login only in its last few minutes."""


@dataclass(frozen=True, repr=False)
class Lent:
    """An access token, in a file for the agent's home or in a variable."""

    files: Mapping[str, Json] = frozendict()
    env: Mapping[str, str] = frozendict()


@dataclass(frozen=True)
class Subscription:
    source: Path
    lendable: Callable[[Json], Lent]
    """Of that file: neither its refresh token, nor any logins for other services."""
    expiry: Callable[[Json], float]
    """When the file's access token expires, in seconds since 1970; 0 if it does not say."""
    renew_arguments: tuple[str, ...]
    """Make the program renew a login that is about to expire, at no cost. Empty: it cannot."""
    renew_env: Mapping[str, str] = frozendict()

    async def lend(self, program: str | None, *, refused: bool) -> Lent:
        """`refused`: the provider has just turned the last one down."""
        # A cancelled turn leaves the renewal to finish: half of one would lose the login.
        if program and self.renew_arguments:
            await anyio.to_thread.run_sync(self._renew, program, refused, abandon_on_cancel=True)
        return self.lendable(read_json(self.source))

    def _renew(self, program: str, refused: bool) -> None:
        # Outside any project, and always the same: the programs keep notes on each folder.
        folder = state_directory() / "renewal"
        folder.mkdir(parents=True, exist_ok=True)
        # If this fails, the turn will too, with the provider's own words.
        with (folder / "lock").open("w") as lock, suppress(OSError, subprocess.TimeoutExpired):
            fcntl.flock(lock, fcntl.LOCK_EX)  # Two runs must not both spend one refresh token.
            if self.expiry(read_json(self.source)) > time.time() + _DUE_SECONDS and not refused:
                return
            for _ in range(_RENEW_ATTEMPTS):  # A program may give up at one dropped connection.
                self._start_program(program, folder)
                if not 0 < self.expiry(read_json(self.source)) < time.time():
                    return

    def _start_program(self, program: str, folder: Path) -> None:
        subprocess.run(
            [program, *self.renew_arguments],
            cwd=folder,
            env={**os.environ, "PWD": str(folder), **self.renew_env},
            # No pipes: with the worker gone, a write to one could end it halfway.
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=_RENEW_SECONDS,
            start_new_session=True,
        )
