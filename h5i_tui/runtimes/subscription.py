"""Lending a subscription login to an agent without putting the user's own at risk.

A refresh token works once, so an agent that renewed a copy would log the user out. Sharing the file
is no cure: Claude Code replaces a link to it, and Codex cannot replace a mounted one, and either
way the new token is lost. So agents get the short-lived access token only, and the user's own
program renews the login where it lives.
"""

import json
import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import anyio

from h5i_tui.errors import TurnFailed
from h5i_tui.runtimes.streams import Json, read_json, table

_RENEWING = threading.Lock()
_RENEW_SECONDS = 60
_DUE_SECONDS = 600
"""Both programs renew a login only in its last few minutes."""


@dataclass(frozen=True)
class Subscription:
    source: Path
    folder: str
    """Where in its home the agent looks for a file of the same name."""
    section: str
    """The part of the file that is lent. The rest may hold logins for other services."""
    refresh_token: str
    expiry: Callable[[Json], float]
    """When the access token in that part expires, in seconds since 1970; 0 if it does not say."""
    renew_arguments: tuple[str, ...]
    """Make the program renew a login that is about to expire, at no cost."""
    marks: Json = field(default_factory=dict)
    """Fields that the lent file has beside that part."""

    async def fresh(self, program: str | None, *, refused: bool) -> Json:
        """What the agent may have. `refused`: the provider has just turned the last one down."""
        # A cancelled turn leaves the renewal to finish: half of one would lose the login.
        if program:
            await anyio.to_thread.run_sync(self._renew, program, refused, abandon_on_cancel=True)
        login = read_json(self.source)
        return self.marks | {self.section: table(login, self.section) | {self.refresh_token: ""}}

    def _renew(self, program: str, refused: bool) -> None:
        # If this fails, the turn will too, with the provider's own words.
        failure = suppress(OSError, subprocess.TimeoutExpired)
        with _RENEWING, tempfile.TemporaryDirectory() as outside_any_project, failure:
            expiry = self.expiry(table(read_json(self.source), self.section))
            if expiry > time.time() + _DUE_SECONDS and not refused:
                return
            subprocess.run(
                [program, *self.renew_arguments],
                cwd=outside_any_project,
                input=b"",
                capture_output=True,
                timeout=_RENEW_SECONDS,
                start_new_session=True,
            )

    @contextmanager
    def placed(self, login: Json, home: Path) -> Iterator[None]:
        """Have the login in the agent's home for a while, following no link that it left there."""
        name = self.source.name
        with ExitStack() as cleanup:
            try:
                (home / self.folder).mkdir(exist_ok=True)
                folder = os.open(home / self.folder, os.O_DIRECTORY | os.O_NOFOLLOW)
                cleanup.callback(os.close, folder)
                _remove(name, folder)
                file = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder)
            except OSError as error:
                raise TurnFailed(
                    f"The login cannot be put in {home / self.folder}: {error.strerror}.",
                    remedy="Remove that folder, then resume the run.",
                ) from None
            cleanup.callback(_remove, name, folder)
            with os.fdopen(file, "w") as opened:
                json.dump(login, opened)
            yield


def _remove(name: str, folder: int) -> None:
    with suppress(OSError):
        os.unlink(name, dir_fd=folder)
