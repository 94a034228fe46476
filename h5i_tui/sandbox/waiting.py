"""Waiting for a folder that another task or process is using."""

from collections.abc import AsyncGenerator, Callable
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path

import anyio

from h5i_tui.store.locks import locked


@asynccontextmanager
async def taking_turns(
    lock: Path, on_wait: Callable[[], None] = lambda: None
) -> AsyncGenerator[None]:
    """Hold a file lock. Waiting for it in a thread could not be cancelled."""
    with ExitStack() as held:
        waited = False
        while True:
            try:
                held.enter_context(locked(lock, wait=False))
                break
            except BlockingIOError:
                if not waited:
                    on_wait()
                waited = True
                await anyio.sleep(0.05)
        yield
