"""The tasks of one session: who owns them, and how a halt reaches them all."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any

import anyio
from anyio.abc import TaskGroup

from h5i_tui.errors import OrchestraError, sole_error

_OWN_NAME = "h5i-tui"
_WIND_DOWN_SECONDS = 30.0


class Tasks:
    group: TaskGroup
    """Owns all that the engine starts."""

    def __init__(self) -> None:
        """Make it in the score's own task."""
        self.halted: OrchestraError | None = None
        self.in_steps: dict[str, asyncio.Task[Any]] = {}
        """Key -> the score's task that is in that top-level step."""
        self._score = current_task()
        self._earlier = asyncio.all_tasks()
        self._cancels_sent = 0
        self._closing = False

    async def start(self, routine: Callable[[], Awaitable[None]]) -> None:
        """The group lives in a task of its own, so the score's exceptions are not wrapped by it."""
        ready = asyncio.Event()

        async def serve() -> None:
            try:
                async with anyio.create_task_group() as self.group:
                    ready.set()
                    await routine()
            except Exception as error:
                self.halt(OrchestraError(f"The engine failed: {sole_error(error)!r}"))

        self._service = asyncio.create_task(serve(), name=_OWN_NAME)
        await ready.wait()

    async def close(self) -> None:
        """Cancel what is still in flight. A step that ignores that is in the end left behind."""
        self._closing = True
        for _ in range(self._cancels_sent):
            self._score.uncancel()
        for task in set(self.in_steps.values()) - {current_task()}:
            task.cancel()
        deadline = time.monotonic() + _WIND_DOWN_SECONDS
        with anyio.CancelScope(shield=True):
            while self.in_steps and time.monotonic() < deadline:
                await asyncio.sleep(0.005)
            self.group.cancel_scope.cancel()
            await asyncio.wait([self._service])

    async def owned[Value](self, work: Callable[[], Awaitable[Value]]) -> Value:
        """Run `work` where cancelling the caller, however often, lets it clean up in order."""
        scope = anyio.CancelScope()
        done: asyncio.Future[Value] = asyncio.get_running_loop().create_future()

        async def carry_out() -> None:
            try:
                with scope:
                    done.set_result(await work())
            except Exception as error:
                done.set_exception(sole_error(error))
            except asyncio.CancelledError:
                pass  # Let through, it would cancel every other task of the session.
            done.cancel()

        self.group.start_soon(carry_out)
        try:
            return await asyncio.shield(done)
        except asyncio.CancelledError:
            scope.cancel()
            with anyio.CancelScope(shield=True):
                await asyncio.wait([done])
            raise

    def halt(self, error: OrchestraError) -> OrchestraError:
        """Stop the run in a way that no score can swallow: leaving its block raises the error."""
        if not self.halted:
            self.halted = error
            others = {*self.in_steps.values(), self._score} - {asyncio.current_task()}
            for task in () if self._closing else others:
                self._cancels_sent += task.cancel() and task is self._score
        return error

    def raise_if_halted(self) -> None:
        if self.is_ending:
            raise asyncio.CancelledError

    @property
    def is_ending(self) -> bool:
        return self._closing or self.halted is not None

    @property
    def cancel_depth(self) -> int:
        """Only its changes tell: a score that has caught a cancellation may leave it raised."""
        return self._score.cancelling()

    def cancelled_from_above(self, calm_depth: int) -> bool:
        """The caller is in a branch, and the score as a whole has been cancelled since."""
        return asyncio.current_task() is not self._score and self.cancel_depth > calm_depth

    @property
    def score_is_alone(self) -> bool:
        """It has no task but its first, so nothing else can be about to ask for a step."""
        return all(task.get_name() == _OWN_NAME for task in asyncio.all_tasks() - self._earlier)


def current_task() -> asyncio.Task[Any]:
    task = asyncio.current_task()
    assert task is not None
    return task
