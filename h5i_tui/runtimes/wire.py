"""Usage and errors as each provider's API reports them, read from what passes the proxy."""

import re
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

from h5i_tui.model.budget import Spend
from h5i_tui.runtimes.channel import LONGEST_MESSAGE
from h5i_tui.runtimes.fields import Json, count, parse_object, string, table, tables
from h5i_tui.runtimes.meter import Account
from h5i_tui.runtimes.streams import LineBuffer

_SECONDS = re.compile(r"(\d{1,9}(?:\.\d+)?)s?", re.ASCII)
_LONGEST_RATE_LIMIT = 60
"""Seconds. Being told to wait for longer means that an allowance is used up."""
_LONGEST_DETAIL = 100_000
_LAST_EVENT = re.compile(
    rb'"(stop_reason|finish_reason|finishReason|blockReason)": ?"'
    rb'|"(message_stop|response\.(completed|incomplete|done))"|^data: ?\[DONE]'
)


class ApiError(NamedTuple):
    status: int
    detail: str
    resets_at: float | None = None
    """For a usage limit: when it ends, in seconds since 1970."""
    broke_off: bool = False
    """The answer had begun, so the agent may have passed on a part of it."""


DROPPED = ApiError(500, "the answer broke off", broke_off=True)
"""A stream that ended early, and did not say why."""


class RequestHistory:
    """How an agent's model requests have fared, for an agent that does not say."""

    def __init__(self) -> None:
        self.failures: list[ApiError] = []
        """Since a request last succeeded."""
        self._before_answer: list[ApiError] = []
        """They count again if that answer breaks off."""
        self._last_error: ApiError | None = None
        self._was_answered = False

    def await_answer(self) -> None:
        """What the agent says next must come from a request that has not been made yet."""
        self._last_error, self._was_answered = None, False

    def add(self, error: ApiError | None) -> None:
        if error:
            if error.broke_off:
                self.failures, self._before_answer = self._before_answer + self.failures, []
            self.failures.append(error)
            self._last_error = error
        else:
            self._before_answer, self.failures = self.failures, []
            self._was_answered = True

    def error_behind(self, reply: str) -> ApiError | None:
        """Some agents word an error as their reply. Beside a real one, it is a side request's."""
        error = self._last_error
        is_quoted = error and error.detail and error.detail in reply
        return error if is_quoted or not self._was_answered else None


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

    def __init__(
        self,
        status: int,
        headers: Mapping[str, str],
        account: Account,
        failed: Callable[[ApiError], None],
    ) -> None:
        self._status = status
        self._retry_after = headers.get("retry-after")
        self._request = object()
        self._account = account
        self._failed = failed
        self._lines = LineBuffer(LONGEST_MESSAGE)
        self._document = bytearray()
        self._usage: Json = {}
        self._model: str | None = None
        self._error: Json = {}
        self._is_stream = self._is_whole = False
        self.is_open = True

    def __call__(self, chunk: bytes) -> None:
        for line in (self._lines.feed(chunk) if chunk else self._lines.flush()).splitlines():
            if not line.startswith(b"data:"):
                self._document += line[: LONGEST_MESSAGE - len(self._document)]
                continue
            self._is_stream = True
            self._is_whole = self._is_whole or bool(_LAST_EVENT.search(line))
            if b'"usage' in line or b'"error"' in line:
                self._read(parse_object(line[5:]))
        if not chunk:
            self.is_open = False
            self._end(self._document.decode(errors="replace"))

    def _read(self, event: Json) -> None:
        answer = table(event, "message") or table(event, "response") or event
        self._model = string(answer.get("model") or answer.get("modelVersion")) or self._model
        self._error = table(answer, "error") or self._error
        if usage := table(answer, "usage") or table(answer, "usageMetadata"):
            self._usage = merge_usage(self._usage, usage)
            self._account.record(self._request, read_usage(self._usage), self._model)

    def _end(self, body: str) -> None:
        self._read(parse_object(body.strip("[] ")))  # Google may put an error in a list.
        detail = string(self._error.get("message")) or body[:_LONGEST_DETAIL]
        if self._status >= 400:
            resets_at = self._limit_resets() if self._status == 429 else None
            self._failed(ApiError(self._status, detail, resets_at))
        elif self._error:
            self._failed(ApiError(500, detail, broke_off=True))
        elif self._is_stream and not self._is_whole:
            self._failed(DROPPED)

    def _limit_resets(self) -> float | None:
        if resets_at := count(self._error, "resets_at"):
            return resets_at
        details = tables(self._error.get("details"))
        delays = (self._retry_after, *(detail.get("retryDelay") for detail in details))
        found = (_SECONDS.fullmatch(string(delay)) for delay in delays)
        wait = max((float(match[1]) for match in found if match), default=0)
        used_up = any(detail.get("reason") == "QUOTA_EXHAUSTED" for detail in details)
        return time.time() + wait if wait > (0 if used_up else _LONGEST_RATE_LIMIT) else None
