"""Slow reading, done in a thread so that keys never wait for it."""

from collections.abc import Callable

import anyio
from textual.widget import Widget
from textual.worker import WorkType

from h5i_tui.errors import OrchestraError


def is_open(widget: Widget) -> bool:
    """A screen that was closed still takes messages for a while, with its widgets gone."""
    return widget.is_attached and widget.screen in widget.app.screen_stack


def read[Found](
    widget: Widget,
    find: Callable[[], Found],
    show: Callable[[Found], object],
    *,
    group: str,
    after: float = 0,
) -> None:
    """Call `find` in a thread, `after` so many seconds, and then `show` with what it gives.

    A later read of the widget in the same group takes its place, and closing the screen drops it.
    Textual's own thread workers do neither, and would hold up the exit until they were done.
    """

    async def work() -> None:
        await anyio.sleep(after)
        found = await anyio.to_thread.run_sync(find, abandon_on_cancel=True)
        if is_open(widget):
            show(found)

    # Not `work()`: one that is replaced before it starts would warn that it was never awaited.
    job: WorkType[None] = work
    widget.run_worker(job, group=group, exclusive=True)


def or_error[Found](find: Callable[[], Found]) -> Callable[[], Found | OrchestraError]:
    """For a screen that shows the error in place of what it could not get."""

    def found() -> Found | OrchestraError:
        try:
            return find()
        except OrchestraError as error:
            return error
        except OSError as error:  # A full disk, or a repository that is somebody else's.
            return OrchestraError(str(error), remedy="")

    return found
