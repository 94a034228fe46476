"""JSON lines over a program's standard streams, and JSON-RPC on top of them."""

import json
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version

import anyio
from anyio.abc import Process

from h5i_tui.runtimes.fields import Json, parse_object, table
from h5i_tui.runtimes.streams import LineBuffer

CLIENT = {"name": "h5i-tui", "version": version("h5i-tui")}
LONGEST_MESSAGE = 32 << 20


class Hangup(Exception):
    """The program closed its output."""


class Refusal(Exception):
    """The program answered a request with an error."""

    def __init__(self, error: object) -> None:
        fields = table(error)
        self.code = code if isinstance(code := fields.get("code"), int) else 0
        details = f" {json.dumps(fields['data'])}" if fields.get("data") else ""
        super().__init__(f"{fields.get('message', error)}{details}")


class Channel:
    """Messages are read by whoever waits for one, so a cancelled wait loses none."""

    def __init__(
        self, process: Process, on_message: Callable[[Json], None], on_noise: Callable[[str], None]
    ) -> None:
        assert process.stdin and process.stdout
        self._stdin, self._stdout = process.stdin, process.stdout
        self._on_message = on_message
        self._on_noise = on_noise
        self._buffer = LineBuffer(LONGEST_MESSAGE)
        self._lines: deque[bytes] = deque()
        self._requests = 0

    async def send(self, message: Json) -> None:
        # A program that is gone shows as a hangup, after its last words have been read.
        with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError, ConnectionError):
            await self._stdin.send(json.dumps(message).encode() + b"\n")

    async def handle_next(self) -> Json:
        while True:
            line = await self._next_line()
            if message := parse_object(line):
                self._on_message(message)
                return message
            if line.strip():
                self._on_noise(line.decode(errors="replace"))

    async def handle_until(self, done: Callable[[], object]) -> None:
        while not done():
            await self.handle_next()

    async def close(self) -> None:
        """Tell the program that nothing more will come, and handle what it still says."""
        with suppress(anyio.BrokenResourceError, ConnectionError):
            await self._stdin.aclose()
        with suppress(Hangup):
            await self.handle_until(lambda: False)

    async def _next_line(self) -> bytes:
        while not self._lines:
            try:
                lines = self._buffer.feed(await self._stdout.receive())
            except anyio.EndOfStream:
                if not (lines := self._buffer.flush()):
                    raise Hangup from None
            self._lines.extend(lines.splitlines())
        return self._lines.popleft()

    async def request(self, method: str, params: Json) -> int:
        self._requests += 1
        number = self._requests
        await self.send({"jsonrpc": "2.0", "id": number, "method": method, "params": params})
        return number

    async def result_of(self, request: int) -> Json:
        message = await self.handle_next()
        while message.get("id") != request or "method" in message:
            message = await self.handle_next()
        if message.get("error") is not None:
            raise Refusal(message["error"])
        return table(message, "result")

    async def call(self, method: str, params: Json) -> Json:
        return await self.result_of(await self.request(method, params))

    async def notify(self, method: str, params: Json) -> None:
        await self.send({"jsonrpc": "2.0", "method": method, "params": params})

    async def answer(self, request: object, result: Json) -> None:
        await self.send({"jsonrpc": "2.0", "id": request, "result": result})

    async def decline(self, request: object) -> None:
        error = {"code": -32601, "message": "This client does not offer that method."}
        await self.send({"jsonrpc": "2.0", "id": request, "error": error})
