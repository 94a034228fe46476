"""Reading what an agent's program writes, which may be anything, in bounded memory."""

import signal
from collections.abc import AsyncIterator

from anyio.abc import ByteReceiveStream

from h5i_tui.model.logline import LogKind
from h5i_tui.runtimes.turn import Logged, TurnHost

LONGEST_LOG_LINE = 2 << 20


class LineBuffer:
    """Turns chunks into whole lines. A line past the limit comes out in pieces."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._pending = bytearray()

    def feed(self, chunk: bytes) -> bytes:
        """The lines that this chunk completes, with their newlines."""
        self._pending += chunk
        unfinished = len(chunk) - chunk.rfind(b"\n") - 1
        if b"\n" in chunk:
            return self._take(len(self._pending) - unfinished)
        return self.flush() if len(self._pending) > self._limit else b""

    def flush(self) -> bytes:
        return self._take(len(self._pending))

    def _take(self, size: int) -> bytes:
        taken = bytes(self._pending[:size])
        del self._pending[:size]
        return taken


async def whole_lines(stream: ByteReceiveStream, limit: int) -> AsyncIterator[bytes]:
    """Batches of lines, as they arrive."""
    buffer = LineBuffer(limit)
    async for chunk in stream:
        if lines := buffer.feed(chunk):
            yield lines
    if rest := buffer.flush():
        yield rest


class StreamLog:
    """Copies a stream to the log, and keeps its start (a reply) and its end (a last word)."""

    def __init__(self, kind: LogKind, host: TurnHost, *, keep: int = 0) -> None:
        self._kind = kind
        self._host = host
        self._keep = keep
        self.start = bytearray()
        self.size = 0
        self.end = ""

    async def copy(self, stream: ByteReceiveStream) -> None:
        async for lines in whole_lines(stream, LONGEST_LOG_LINE):
            self.size += len(lines)
            self.start += lines[: self._keep - len(self.start)]
            text = lines.decode(errors="replace")
            # Whole lines only: half of a secret would get past redaction.
            last = (self.end + text).splitlines(keepends=True)[-3:]
            self.end = "".join(line for line in last if len(line) < 1000)
            self._host.emit(Logged(self._kind, text.removesuffix("\n")))


def describe_exit(status: int, last_words: str) -> str:
    ending = f"exited with status {status}"
    if status < 0:
        ending = f"was ended by a signal ({signal.strsignal(-status)})"
    return f"{ending}: {last_words.strip()}" if last_words.strip() else f"{ending}."
