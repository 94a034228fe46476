"""The styles and glyphs that all screens share.

Styles name the sixteen terminal colours, and each theme says what those are, so text that is
already built follows a change of theme. Write Unicode: `ui.themes` turns it to ASCII when asked.
"""

from collections.abc import Iterable
from itertools import accumulate, cycle

from rich.style import Style
from rich.text import Text
from textual.geometry import Size

from h5i_tui.model.format import status_word
from h5i_tui.model.state import Status
from h5i_tui.model.text import one_line, safe

GOOD = "green"
BAD = "red"
ATTENTION = "yellow"
ACTIVE = "cyan"
ACCENT = "blue"
MUTED = "dim"
STRONG = "bold"
KEY = "bold blue"
MATCH = "reverse yellow"

STATES = {
    "running": ("●", ACTIVE),
    "waiting": ("◆", ATTENTION),
    "open": ("◆", ATTENTION),
    "paused": ("‖", ATTENTION),
    "stopped": ("■", ATTENTION),
    "interrupted": ("■", ATTENTION),
    "lost": ("!", BAD),
    "failed": ("✗", BAD),
    "rejected": ("✗", BAD),
    "finished": ("✓", GOOD),
    "done": ("✓", GOOD),
    "approved": ("✓", GOOD),
    "queued": ("○", MUTED),
    "withdrawn": ("○", MUTED),
}
"""The glyph and style of each state of a run, a step or a gate."""

_ROOMY = Size(100, 28)
_TESTS = {"passed": ("✓", GOOD), "not tested": ("!", ATTENTION)}
_AGENT_STYLES = ("magenta", "blue", "cyan", "bright_magenta", "bright_blue", "bright_cyan")
_HEIGHTS = "▁▂▃▄▅▆▇█"


def is_roomy(terminal: Size) -> bool:
    """A screen can show all its panes at once."""
    return terminal.width >= _ROOMY.width and terminal.height >= _ROOMY.height


def glyph(state: str) -> Text:
    return Text.assemble(STATES[state])


def status(state: Status) -> Text:
    """Such as `● running`."""
    mark, style = STATES[state]
    return Text.assemble((f"{mark} {status_word(state)}", f"bold {style}"))


def tests(word: str) -> Text:
    """Such as `✓ passed`, from `outcome.tests_word`."""
    mark, style = _TESTS.get(word, ("✗", BAD))
    return Text.assemble((f"{mark} {word}", style))


def agent_styles(agents: Iterable[str]) -> dict[str, str]:
    return dict(zip(agents, cycle(_AGENT_STYLES)))


def label(untrusted: str, style: str = "", limit: int = 200) -> Text:
    """Any text as one line. A `Text` is never read as markup, so use it for titles too."""
    return Text.assemble((one_line(untrusted, limit), style))


def lines(untrusted: str, style: str = "", *, colour: bool = False) -> list[Text]:
    """Any text, line by line. With `colour`, its own colours show."""
    rows = safe(untrusted, colour=colour).expandtabs(4).rstrip("\n").split("\n")
    return [Text.from_ansi(row, style=style) if "\x1b" in row else Text(row, style) for row in rows]


def fit(text: Text, width: int, *, right: bool = False) -> Text:
    """A copy that is exactly `width` cells wide."""
    fitted = text.copy()
    fitted.truncate(max(width, 0), overflow="ellipsis" if width > 0 else "crop")
    padding = Text(" " * (width - fitted.cell_len))
    return Text.assemble(padding, fitted) if right else Text.assemble(fitted, padding)


def tail(untrusted: str, width: int) -> str:
    """One line that is cut at its start, for a path or an error, whose end says the most."""
    line = one_line(untrusted[-8 * width :], 8 * width)
    return line if len(line) <= width else "…" + line[len(line) - width + 1 :]


def spread(left: Text, right: Text, width: int) -> Text:
    """One line with `right` at its right edge. `left` is cut to make room."""
    return Text.assemble(fit(left, width - right.cell_len - bool(right)), " " * bool(right), right)


def joined(*parts: Text | str, by: str = " · ") -> Text:
    """The parts that are not empty."""
    return Text.assemble((by, MUTED)).join(Text.assemble(part) for part in parts if part)


def hint(key: str, action: str) -> Text:
    return Text.assemble((key, KEY), " ", (action, MUTED))


def clickable(text: Text, action: str, *arguments: object) -> Text:
    """The arguments are passed as they are, and never parsed as part of the action."""
    text.stylize(Style(meta={"@click": (action, arguments)}))
    return text


def gauge(fraction: float, width: int) -> Text:
    style = BAD if fraction >= 0.95 else ATTENTION if fraction >= 0.75 else GOOD
    whole, half = divmod(round(min(max(fraction, 0.0), 1.0) * width * 2), 2)
    filled = "━" * whole + "╸" * half
    return Text.assemble((filled, style), ("·" * (width - len(filled)), MUTED))


def sparkline(values: list[float]) -> str:
    top = max(values, default=0) or 1
    return "".join(_HEIGHTS[round(max(value, 0) / top * 7)] for value in values)


def window(tabs: list[Text], active: int, width: int) -> Text:
    """As many tabs around the active one as fit, with a count of those left out."""
    edges = [0, *accumulate(tab.cell_len + 2 for tab in tabs)]
    first, last = 0, len(tabs)
    while True:
        before, after = f"‹{first}" * (first > 0), f"{len(tabs) - last}›" * (last < len(tabs))
        counts = sum(len(count) + 2 for count in (before, after) if count)
        if edges[last] - edges[first] + counts - 2 <= width or last - first == 1:
            return joined(label(before, MUTED), *tabs[first:last], label(after, MUTED), by="  ")
        if last - 1 - active >= active - first:
            last -= 1
        else:
            first += 1
