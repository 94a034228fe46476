"""One line of a run's log, and how it is stored.

A log is UTF-8 text, one line per entry, with five tab-separated fields:
milliseconds since 1970 (13 digits, never decreasing in a file), source, kind, step key, text.
"""

from typing import Literal, NamedTuple

LogKind = Literal[
    "text",  # what an agent says
    "tool",  # a command or other tool call
    "edit",  # a file that an agent changed
    "out",  # standard output of a program or tool
    "err",  # standard error
    "error",  # a failure worth jumping to
    "refused",  # something that the sandbox refused
    "human",  # a person's message
    "info",  # the engine's own remarks
]

VERIFIER = "verify"
SCORE = "score"


class LogLine(NamedTuple):
    at: float
    source: str
    """An agent's id, `VERIFIER` or `SCORE`."""
    kind: str
    step: str
    text: str
    """As written, escape sequences included: pass it through `model.text` to show it."""

    @classmethod
    def parse(cls, raw: bytes) -> LogLine:
        """Never fails: a fetched log may hold anything."""
        line = raw.decode(errors="replace").removesuffix("\n")
        match line.split("\t", 4):
            case [stamp, source, kind, step, text] if len(stamp) == 13 and stamp.isdecimal():
                return cls(int(stamp) / 1000, source, kind, step, text)
            case _:
                return cls(0.0, "", "out", "", line)


def line_prefix(milliseconds: int, source: str, kind: LogKind, step: str) -> str:
    return f"{milliseconds:013d}\t{source}\t{kind}\t{step}\t"
