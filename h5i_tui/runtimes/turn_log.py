"""What a coding agent says and does, as the lines and counts that every protocol comes down to."""

import json

from h5i_tui.model.budget import Spend
from h5i_tui.model.logline import LogKind
from h5i_tui.runtimes.fields import Json, string
from h5i_tui.runtimes.turn import Logged, Spent, TurnHost

_OUTPUT_LINES = 200


class TurnLog:
    def __init__(self, host: TurnHost, checkout_inside: str) -> None:
        self._emit = host.emit
        self._checkout = checkout_inside

    def write(self, kind: LogKind, text: str) -> None:
        if text.strip():
            self._emit(Logged(kind, text.rstrip("\n")))

    def said(self, text: str, *, by_subagent: bool) -> None:
        self.write("text", f"(subagent) {text}" if by_subagent else text)

    def called(self, description: str, *, delegates: bool = False) -> None:
        self.write("tool", description)
        self._emit(Spent(Spend(tool_calls=1, delegations=int(delegates))))

    def output(self, text: str, *, failed: bool) -> None:
        """A tool's output. Its end says how a command went; a file it read need not be whole."""
        lines = text.rstrip("\n").split("\n")
        if (skipped := len(lines) - _OUTPUT_LINES) > 0:
            half = _OUTPUT_LINES // 2
            lines[half:-half] = [f"[{skipped} lines left out]"]
        self.write("err" if failed else "out", "\n".join(lines))

    def edited(self, *paths: object) -> None:
        for path in dict.fromkeys(map(self.relative, paths)):
            self.write("edit", path)

    def relative(self, path: object) -> str:
        return string(path).removeprefix(f"{self._checkout}/")


def describe_call(tool: str, arguments: Json) -> str:
    if command := string(arguments.get("command")):
        return command
    return f"{tool} {json.dumps(arguments, ensure_ascii=False)}" if arguments else tool
