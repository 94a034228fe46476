"""A run's log, for the cockpit's pane and for `h5i-tui logs`."""

import time
from collections.abc import Iterator

from h5i_tui.control.runs import Repository, open_run
from h5i_tui.errors import BadInput, suggest
from h5i_tui.model.format import clock
from h5i_tui.model.logline import SCORE, VERIFIER, LogLine
from h5i_tui.model.state import RunState
from h5i_tui.model.text import one_line, safe
from h5i_tui.store.log_reader import Entry, LineFilter, LogReader

__all__ = ["MARKS", "Entry", "LineFilter", "LogReader", "line_text", "read_log", "sources"]

MARKS = {"tool": "$ ", "edit": "edit ", "error": "✗ ", "refused": "⊘ ", "human": "→ "}
"""What goes before a line of each kind, so that the kind shows without colour."""

_FOLLOW_SECONDS = 0.1


def sources(state: RunState) -> list[str]:
    return list(dict.fromkeys([*state.agents, VERIFIER, SCORE]))


def read_log(
    repository: Repository, run: str, source: str | None = None, *, follow: bool = False
) -> Iterator[LogLine]:
    """Every line, or one source's. With `follow`, new ones too for as long as a worker runs."""
    opened = open_run(repository, run, readonly=True)
    try:
        if source and source not in (known := sources(opened.state)):
            raise BadInput(
                f"Run {opened.id!r} has no agent {source!r}.", remedy=suggest(source, known)
            )
        log, wanted, place = LogReader(repository, opened.id), LineFilter(source=source or ""), 0
        while True:
            is_last_look = not (follow and opened.is_live)
            log.refresh()
            for entry in log.after(place, log.end, wanted):
                place = entry.end
                yield entry.line
            if is_last_look:
                return
            time.sleep(_FOLLOW_SECONDS)
            opened.poll()
    finally:
        opened.close()


def line_text(line: LogLine, *, colour: bool = False) -> str:
    """One line, safe to print."""
    text = MARKS.get(line.kind, "") + safe(line.text, colour=colour)
    return f"{clock(line.at)} {one_line(line.source):<8} {text}"
