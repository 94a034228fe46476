"""Any program as an agent: the prompt on its standard input, the reply on its standard output."""

import os
import re
import secrets
from collections.abc import Generator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import BinaryIO

import anyio
from anyio.abc import ByteSendStream

from h5i_tui.errors import TurnFailed
from h5i_tui.model.budget import Spend
from h5i_tui.runtimes.fields import figure, parse_object, string
from h5i_tui.runtimes.launch import Launch
from h5i_tui.runtimes.pricing import price
from h5i_tui.runtimes.streams import LineBuffer, StreamLog, describe_exit
from h5i_tui.runtimes.turn import Logged, Spent, Turn, TurnHost
from h5i_tui.sandbox.access import Access, Box
from h5i_tui.settings.places import config_file
from h5i_tui.settings.runtimes import RuntimeSettings

LONGEST_REPLY = 4 << 20
_USAGE_POLL_SECONDS = 0.03
_USAGE_READ_BYTES = 1 << 20
_NOT_THERE = re.compile("No such file|No module named|Cannot find module|Permission denied")
_COUNTS = (
    "input_tokens",
    "cache_read_tokens",
    "cache_write_tokens",
    "output_tokens",
    "tool_calls",
    "delegations",
    "remote_calls",
)


@dataclass(frozen=True)
class CommandRuntime:
    launch: Launch
    options: RuntimeSettings
    scripted: bool
    reports_usage_live = True

    @property
    def access(self) -> Access:
        return self.launch.access

    @property
    def secrets(self) -> tuple[str, ...]:
        return self.launch.secrets

    async def run(self, turn: Turn, box: Box | None, host: TurnHost) -> str:
        assert box is not None
        model, effort = turn.model or self.options.model, turn.effort or self.options.effort
        out, err = StreamLog("out", host, keep=LONGEST_REPLY), StreamLog("err", host)
        with _usage_file(box, host, model) as usage:
            facts = {
                "H5I_AGENT": turn.agent,
                "H5I_TURN": turn.kind,
                "H5I_USAGE": usage.path_inside,
                "H5I_MODEL": model,
                "H5I_EFFORT": effort,
            }
            env = {**self.launch.env, **{name: fact for name, fact in facts.items() if fact}}
            async with box.spawn(self.launch.argv(box), env) as process:
                assert process.stdin and process.stdout and process.stderr
                async with anyio.create_task_group() as helpers:
                    helpers.start_soon(_send, process.stdin, turn.prompt)
                    helpers.start_soon(usage.follow)
                    async with anyio.create_task_group() as readers:
                        readers.start_soon(out.copy, process.stdout)
                        readers.start_soon(err.copy, process.stderr)
                    status = await process.wait()
                    helpers.cancel_scope.cancel()
        if status:
            raise _failure(turn.agent, status, err.end or out.end)
        if out.size > LONGEST_REPLY:
            host.emit(Logged("info", f"The reply is cut to its first {LONGEST_REPLY >> 20} MB."))
        return out.start.decode(errors="replace")


def _failure(agent: str, status: int, last_words: str) -> TurnFailed:
    remedy = "Its log has all that it wrote."
    if _NOT_THERE.search(last_words):
        remedy += (
            " The sandbox hides your files, except those that are a whole word of the command."
            f" To show more, add them to `readable` under [sandbox] in {config_file()}."
        )
    return TurnFailed(
        f"The command of agent {agent!r} {describe_exit(status, last_words)}", remedy=remedy
    )


async def _send(stdin: ByteSendStream, prompt: str) -> None:
    with suppress(anyio.BrokenResourceError, ConnectionError):  # It need not read its prompt.
        await stdin.send(prompt.encode(errors="replace"))
        await stdin.aclose()


class _UsageFile:
    """The file named by `H5I_USAGE`, read through a descriptor that the agent cannot redirect."""

    def __init__(self, file: BinaryIO, path_inside: str, host: TurnHost, model: str | None) -> None:
        self.path_inside = path_inside
        self._file = file
        self._host = host
        self._model = model
        self._buffer = LineBuffer(_USAGE_READ_BYTES)

    async def follow(self) -> None:
        while True:
            await anyio.sleep(_USAGE_POLL_SECONDS)
            self._report(self._buffer.feed(self._file.read(_USAGE_READ_BYTES)))

    def finish(self) -> None:
        self._report(self._buffer.feed(self._file.read(_USAGE_READ_BYTES)) + self._buffer.flush())

    def _report(self, lines: bytes) -> None:
        for line in filter(bytes.strip, lines.splitlines()):
            self._host.emit(read_usage_line(line, self._model))


@contextmanager
def _usage_file(box: Box, host: TurnHost, model: str | None) -> Generator[_UsageFile]:
    # A new name, created exclusively, cannot be a link that an earlier turn left.
    path = box.home / f".h5i-usage-{secrets.token_hex(8)}"
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_CREAT | os.O_EXCL, 0o600), "rb", 0) as file:
        usage = _UsageFile(file, f"{box.home_inside}/{path.name}", host, model)
        try:
            yield usage
        finally:
            usage.finish()
            with suppress(OSError):
                path.unlink()


def read_usage_line(line: bytes, model: str | None) -> Spent | Logged:
    report = parse_object(line)
    given = {
        key: figure(report[key]) for key in (*_COUNTS, "cost_usd") if report.get(key) is not None
    }
    if not given or None in given.values():
        return Logged(
            "error",
            "This line of H5I_USAGE was not counted; write a JSON object with input_tokens, "
            f"output_tokens or cost_usd, none negative: {line.decode(errors='replace')}",
        )
    counts = {key: int(given.get(key) or 0) for key in _COUNTS}
    spend = Spend(cost_usd=given.get("cost_usd"))._replace(**counts)
    model = string(report.get("model")) or model
    return Spent(price(spend, model), model)
