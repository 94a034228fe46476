"""Usage as each provider's API reports it, read from the responses that pass the key proxy."""

from collections.abc import Callable

from h5i_tui.model.budget import Spend
from h5i_tui.runtimes.channel import LONGEST_MESSAGE
from h5i_tui.runtimes.meter import Account
from h5i_tui.runtimes.streams import Json, LineBuffer, count, parse_object, string, table


def read_usage(usage: Json) -> Spend:
    """Anthropic counts cached input apart from the rest; OpenAI and Google count it in."""
    if "promptTokenCount" in usage:
        output = count(usage, "candidatesTokenCount") + count(usage, "thoughtsTokenCount")
        cached = count(usage, "cachedContentTokenCount")
        return split_input(count(usage, "promptTokenCount"), cached, 0, output)
    taken = count(usage, "input_tokens") or count(usage, "prompt_tokens")
    output = count(usage, "output_tokens") or count(usage, "completion_tokens")
    if cache := table(usage, "input_tokens_details") or table(usage, "prompt_tokens_details"):
        written = count(cache, "cache_write_tokens")
        return split_input(taken, count(cache, "cached_tokens"), written, output)
    written = count(usage, "cache_creation_input_tokens")
    return Spend(taken, count(usage, "cache_read_input_tokens"), written, output)


def split_input(all_input: int, cache_read: int, cache_write: int, output: int) -> Spend:
    return Spend(max(all_input - cache_read - cache_write, 0), cache_read, cache_write, output)


def merge_usage(known: Json, update: Json) -> Json:
    """A stream's later events restate some counts, and leave the others out or null."""
    return known | {key: value for key, value in update.items() if value}


class ResponseWatch:
    """Takes one response's body in chunks, then an empty one."""

    def __init__(self, status: int, account: Account, ended: Callable[[int, str], None]) -> None:
        self._status = status
        self._request = object()
        self._account = account
        self._ended = ended
        self._lines = LineBuffer(LONGEST_MESSAGE)
        self._document = bytearray()
        self._usage: Json = {}
        self._model: str | None = None

    def __call__(self, chunk: bytes) -> None:
        for line in (self._lines.feed(chunk) if chunk else self._lines.flush()).splitlines():
            if not line.startswith(b"data:"):
                self._document += line[: LONGEST_MESSAGE - len(self._document)]
            elif b'"usage' in line:
                self._read(parse_object(line[5:]) or {})
        if not chunk:
            body = self._document.decode(errors="replace")
            document = parse_object(body) or {}
            self._read(document)
            self._ended(self._status, string(table(document, "error").get("message")) or body)

    def _read(self, event: Json) -> None:
        answer = table(event, "message") or table(event, "response") or event
        self._model = string(answer.get("model") or answer.get("modelVersion")) or self._model
        if usage := table(answer, "usage") or table(answer, "usageMetadata"):
            self._usage = merge_usage(self._usage, usage)
            self._account.record(self._request, read_usage(self._usage), self._model)
