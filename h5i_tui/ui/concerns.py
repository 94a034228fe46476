"""What deserves a look in each candidate, found in a thread, since that reads its diff."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from rich.text import Text
from textual.widget import Widget

from h5i_tui.errors import OrchestraError
from h5i_tui.model.format import listed
from h5i_tui.model.records import Artifact
from h5i_tui.ui import look
from h5i_tui.ui.background import read
from h5i_tui.ui.feed import Feed
lazy from h5i_tui.control.attention import Concern, worth_a_look

_PATHS_NAMED = 4


class Concerns:
    def __init__(self, widget: Widget, feed: Feed, found: Callable[[], object]) -> None:
        self._widget, self._feed, self._found = widget, feed, found
        self._known: dict[str, Sequence[Concern]] = {}
        self._is_looking = False

    def about(self, artifact: Artifact) -> Sequence[Concern] | None:
        """None until it is known. One is looked at at a time, so ask again on `found`."""

        def keep(concerns: Sequence[Concern]) -> None:
            self._known[artifact.id], self._is_looking = concerns, False
            self._found()

        if artifact.id not in self._known and not self._is_looking:
            self._is_looking = True
            read(self._widget, partial(find_concerns, self._feed, artifact), keep, group="concerns")
        return self._known.get(artifact.id)


def find_concerns(feed: Feed, artifact: Artifact) -> Sequence[Concern]:
    try:
        return worth_a_look(feed.repository, feed.state, artifact)
    except OrchestraError:  # The diff says why it cannot be read.
        return ()


def concern_lines(concerns: Sequence[Concern] | None) -> Iterator[Text]:
    if concerns is None:  # Silence would read as "there is nothing".
        yield Text("Looking through the diff…", look.MUTED)
    for concern in concerns or ():
        paths = listed(concern.paths, _PATHS_NAMED)
        yield Text.assemble(
            (f"! {concern.summary}", look.ATTENTION), "  ", look.label(paths, look.MUTED, 400)
        )
