"""What deserves a look in each candidate, found in a thread, since that reads its diff."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from rich.text import Text
from textual.widget import Widget

from h5i_tui.errors import OrchestraError
from h5i_tui.model.format import listed
from h5i_tui.model.records import Artifact
from h5i_tui.model.state import RunState
from h5i_tui.ui import look
from h5i_tui.ui.app import is_open
from h5i_tui.ui.feed import Feed

if TYPE_CHECKING:
    from h5i_tui.control.attention import Concern

_PATHS_NAMED = 4


class Concerns:
    def __init__(self, node: Widget, feed: Feed, found: Callable[[], object]) -> None:
        self._node, self._feed, self._found = node, feed, found
        self._known: dict[str, Sequence[Concern]] = {}

    def about(self, artifact: Artifact) -> "Sequence[Concern]":
        """Nothing at first; `found` is called when there is more to tell."""
        if artifact.id not in self._known:
            self._known[artifact.id] = ()
            self._node.run_worker(partial(self._look, self._feed.state, artifact), thread=True)
        return self._known[artifact.id]

    def _look(self, state: RunState, artifact: Artifact) -> None:
        from h5i_tui.control.attention import worth_a_look

        with suppress(OrchestraError):  # The diff says why it cannot be read.
            self._known[artifact.id] = worth_a_look(self._feed.repository, state, artifact)
            self._node.call_later(self._tell)

    def _tell(self) -> None:
        if is_open(self._node.screen):
            self._found()


def concern_lines(concerns: "Sequence[Concern]") -> Iterator[Text]:
    for concern in concerns:
        paths = listed(concern.paths, _PATHS_NAMED)
        yield Text.assemble(
            (f"! {concern.summary}", look.ATTENTION), "  ", look.label(paths, look.MUTED, 400)
        )
