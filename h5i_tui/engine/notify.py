"""Running the operator's notify command."""

import json
import shlex
import subprocess
import threading
from typing import Any, Literal

from h5i_tui.model.logline import SCORE
from h5i_tui.model.secrets import Secrets
from h5i_tui.settings.operator import Settings
from h5i_tui.store.logs import LogWriter
from h5i_tui.store.repository import Repository

Occasion = Literal["gate", "budget", "stalled", "lost", "ended"]

_SECONDS = 10


def notify(
    settings: Settings,
    repository: Repository,
    run: str,
    occasion: Occasion,
    message: str,
    *,
    then: tuple[str, ...],
    **facts: Any,
) -> None:
    """Returns at once; the process does not exit before the command has had its time.

    `then` is the h5i-tui command that a person would type next.
    """
    if not settings.notify:
        return
    payload = {
        "event": occasion,
        "run": run,
        "repository": str(repository.root),
        "message": message,
        "command": shlex.join(["h5i-tui", *then, "--repo", str(repository.root)]),
        **facts,
    }
    threading.Thread(target=_deliver, args=(settings.notify, repository, payload)).start()


def _deliver(command: tuple[str, ...], repository: Repository, payload: dict[str, Any]) -> None:
    try:
        subprocess.run(
            command,
            input=json.dumps(payload).encode() + b"\n",
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError) as error:
        # Not the error's own text: that repeats the command, which may hold a webhook's token.
        cause = getattr(error, "strerror", None) or type(error).__name__
        log = LogWriter(repository, payload["run"], Secrets())
        log.write(SCORE, "", "error", f"The notify command {command[0]} failed: {cause}.")
        log.close()
