"""An ACP agent's text and tool calls, put together from its updates."""

from h5i_tui.runtimes.fields import Json, string, table, tables
from h5i_tui.runtimes.turn_log import TurnLog, describe_call

_ENDED = ("completed", "failed")


class Transcript:
    def __init__(self, log: TurnLog) -> None:
        self._log = log
        self._said: list[str] = []
        self._unlogged: list[str] = []
        self._message: object = None
        self._calls: dict[str, Json] = {}
        self._open_calls: set[str] = set()
        self.is_empty = True
        self.starts_over = False
        """The next text replaces an answer that broke off. opencode joins the two."""

    @property
    def reply(self) -> str:
        """Its last message, unless a tool call came after that."""
        return "".join(self._said)

    @property
    def is_using_tools(self) -> bool:
        return bool(self._open_calls)

    def begin_prompt(self) -> None:
        self._begin_message()
        self._open_calls.clear()
        self.is_empty = True

    def add_text(self, update: Json) -> None:
        text, message = string(table(update, "content").get("text")), update.get("messageId")
        # Gemini CLI says so when it starts an answer again, after its stream broke.
        if message != self._message or table(update, "_meta").get("reset") or self.starts_over:
            self._begin_message()
        self._message, self.starts_over = message, False
        self.is_empty = self.is_empty and not text.strip()
        self._said.append(text)
        lines, newline, rest = text.rpartition("\n")
        if newline:
            self._unlogged.append(lines)
            self.flush()
        self._unlogged.append(rest)

    def flush(self) -> None:
        self._log.write("text", "".join(self._unlogged))
        self._unlogged.clear()

    def add_call(self, update: Json) -> None:
        """Updates carry only what changed. The arguments are whole once the call leaves pending."""
        known = self._calls.get(name := string(update.get("toolCallId")), {})
        call = self._calls[name] = known | {key: part for key, part in update.items() if part}
        before, now = known.get("status", "pending"), call.get("status", "pending")
        if not known:
            self._begin_message()
            self._open_calls.add(name)
            self.is_empty = False
        if before == "pending" and now != "pending":
            self._log.called(self.describe(name), delegates=_delegates(call))
        if before not in _ENDED and now in _ENDED:
            self._log_outcome(call)
            self._open_calls.discard(name)
            self._calls[name] = {"status": now}

    def describe(self, name: object) -> str:
        call = self._calls[string(name)]
        return describe_call(string(call.get("title")), table(call, "rawInput"))

    def _begin_message(self) -> None:
        self.flush()
        self._said.clear()

    def _log_outcome(self, call: Json) -> None:
        failed, content = call["status"] == "failed", tables(call.get("content"))
        if call.get("kind") in ("edit", "delete", "move") and not failed:
            places = tables(call.get("locations")) + content
            self._log.edited(*(place.get("path") for place in places))
        else:
            texts = (string(table(part, "content").get("text")) for part in content)
            self._log.output("\n".join(texts), failed=failed)


def _delegates(call: Json) -> bool:
    return "subagent_type" in table(call, "rawInput")
