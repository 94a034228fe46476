"""Printing. What agents wrote is made safe, and a reader who has left is no error."""

import os
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence

lazy from pydantic_core import to_json  # Python's own is ten times slower once it indents.

from h5i_tui.errors import OrchestraError
from h5i_tui.model.text import safe


def write(data: bytes) -> bool:
    """Exactly these bytes. False if the pipe has just closed; later output goes nowhere."""
    try:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return False
    return True


def show(text: str = "") -> bool:
    line = safe(text, colour=wants_colour()).removesuffix("\n") + "\n"
    return write(line.encode(sys.stdout.encoding, "replace"))


def show_json(value: object) -> None:
    write(to_json(value, indent=2, ensure_ascii=True, inf_nan_mode="null") + b"\n")


def tell(text: str) -> None:
    """A remark for the person, kept out of what a pipe receives."""
    print(safe(text), file=sys.stderr)


def show_error(error: OrchestraError) -> None:
    tell(f"h5i-tui: {error}\n{error.remedy}".rstrip())


def wants_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR")


def is_interactive() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def table(rows: Iterable[Sequence[str]]) -> list[str]:
    """Lines with the columns aligned."""
    cells = list(rows)
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in cells]


def width() -> int:
    """The terminal's. A pipe has no edge."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize


def wrap_row(line: str, indent: str = "") -> list[str]:
    """A row that is too wide gives up its alignment, and goes on in lines set further in."""
    if len(indent + line) <= width():
        return [indent + line]
    cells = re.sub(" {3,}", "  ", line)
    return textwrap.wrap(
        cells,
        width(),
        initial_indent=indent,
        subsequent_indent=indent + "  ",
        break_on_hyphens=False,
    )


def clip(line: str) -> str:
    return line if len(line) <= width() else line[: width() - 1] + "…"
