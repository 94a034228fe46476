"""The host's side of the keeper: starting a confined program, and ending it."""

import marshal
import os
import signal
import socket
import subprocess
from collections.abc import AsyncGenerator, Callable, Coroutine, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import anyio
from anyio.abc import ByteReceiveStream, ByteSendStream, Process, TaskGroup, UNIXSocketStream
from anyio.lowlevel import RunVar
from anyio.streams.buffered import BufferedByteReceiveStream

from h5i_tui.errors import SandboxError
from h5i_tui.model.logline import LogKind
from h5i_tui.sandbox.access import Log
from h5i_tui.sandbox.toolchain import INTERPRETER

_KEEPER = Path(__file__).with_name("keeper.py")
_STOP_SECONDS = 10
_MAX_LINE = 1 << 20
_starting = RunVar[anyio.Lock]("starting")

type Taker = Callable[[int], Coroutine[Any, Any, None]]


class SandboxNotStarted(SandboxError):
    """Its first process ended before it had said anything."""


class ProgramNotStarted(SandboxError):
    """The sandbox is up, but the program is not in it or cannot be run."""


class ServiceNotReady(SandboxError):
    """One of the project's services exited or never answered."""


@dataclass(frozen=True)
class Launch:
    plan: dict[str, Any]
    """What the keeper is to do; see `keeper.py`."""
    takers: Sequence[Taker]
    """One for each descriptor that the plan has the keeper hand over, in order."""
    wrapper: Sequence[str | bytes | Path] = ()
    """The command that the keeper runs under. Bytes stand for a descriptor that holds them."""


class KeptProcess(Process):
    """Signals go through the keeper to the program. Killing the keeper would leave orphans."""

    def __init__(self, outer: Process, control: socket.socket) -> None:
        self._outer = outer
        self._control = control

    async def wait(self) -> int:
        return await self._outer.wait()

    def terminate(self) -> None:
        self.send_signal(signal.SIGTERM)

    def send_signal(self, signal: signal.Signals) -> None:
        with suppress(OSError):
            self._control.send(bytes([signal]))

    def kill(self) -> None:
        with suppress(OSError):
            self._control.shutdown(socket.SHUT_WR)

    async def aclose(self) -> None:
        self.kill()
        with anyio.move_on_after(_STOP_SECONDS, shield=True):
            await self._outer.aclose()

    @property
    def pid(self) -> int:
        return self._outer.pid

    @property
    def returncode(self) -> int | None:
        return self._outer.returncode

    @property
    def stdin(self) -> ByteSendStream | None:
        return self._outer.stdin

    @property
    def stdout(self) -> ByteReceiveStream | None:
        return self._outer.stdout

    @property
    def stderr(self) -> ByteReceiveStream | None:
        return self._outer.stderr


@asynccontextmanager
async def background() -> AsyncGenerator[TaskGroup]:
    """Tasks that end with the block, whose own error comes out as it is and not in a group."""
    try:
        async with anyio.create_task_group() as tasks:
            yield tasks
            tasks.cancel_scope.cancel()
    except BaseExceptionGroup as group:
        if len(group.exceptions) > 1:
            raise
        raise group.exceptions[0] from group.exceptions[0].__cause__


async def log_lines(stream: ByteReceiveStream, log: Log, kind: LogKind) -> None:
    pending = b""
    async for chunk in stream:
        *lines, pending = (pending + chunk).split(b"\n")
        if len(pending) > _MAX_LINE:
            lines, pending = [*lines, pending], b""
        for line in lines:
            log(kind, line.decode(errors="replace"))
    if pending:
        log(kind, pending.decode(errors="replace"))


@asynccontextmanager
async def spawn(launch: Launch, log: Log, meanwhile: Callable[[], None]) -> AsyncGenerator[Process]:
    """`meanwhile` runs in a thread while the sandbox boots, and ends before the program starts."""
    control, keepers_control = socket.socketpair()
    output, keepers_output = socket.socketpair()
    plan = {**launch.plan, "output": keepers_output.fileno(), "modules": str(_KEEPER.parent)}
    async with (
        await UNIXSocketStream.from_socket(control) as channel,
        await UNIXSocketStream.from_socket(output) as service_output,
        background() as tasks,
    ):
        with keepers_control, keepers_output:
            async with _one_start_at_a_time():
                outer = await _start(launch, keepers_control.fileno(), keepers_output.fileno())
        async with KeptProcess(outer, control) as process:
            logged = anyio.Event()
            tasks.start_soon(_log_services, service_output, log, logged)
            await anyio.to_thread.run_sync(meanwhile)
            try:
                await _hand_over(channel, plan, launch.takers, tasks)
            except anyio.EndOfStream, anyio.BrokenResourceError, anyio.IncompleteRead:
                raise SandboxNotStarted(
                    f"The sandbox did not start: {await _last_words(process)}",
                    remedy="Run `h5i-tui doctor`.",
                ) from None
            except ServiceNotReady:
                await logged.wait()
                raise
            yield process


def _one_start_at_a_time() -> anyio.Lock:
    """A start has over a dozen files open, and dozens at once would pass the limit on those."""
    _starting.set(lock := _starting.get(None) or anyio.Lock(fast_acquire=True))
    return lock


@cache
def _keepers_code() -> bytes:
    """Compiling it anew would be a third of the time that it takes to start."""
    return marshal.dumps(compile(_KEEPER.read_bytes(), _KEEPER, "exec"))


async def _start(launch: Launch, control: int, output: int) -> Process:
    passed = [control, output]
    with ExitStack() as files:

        def descriptor_of(content: bytes) -> int:
            file = files.enter_context(TemporaryFile())
            file.write(content)
            file.seek(0)
            passed.append(file.fileno())
            return file.fileno()

        code = f"open({descriptor_of(_keepers_code())}, 'rb').read()"
        load = f"import marshal; exec(marshal.loads({code}))"
        words = [*launch.wrapper, INTERPRETER, "-I", "-S", "-B", "-c", load, control]
        command = [str(descriptor_of(word) if isinstance(word, bytes) else word) for word in words]
        stream = None if launch.plan["terminal"] else subprocess.PIPE
        start = partial(anyio.open_process, stdin=stream, stdout=stream, stderr=stream)
        # The keeper's own environment can be read from inside, so it holds nothing.
        env = {"LC_ALL": "C.UTF-8"}
        return await start(command, env=env, pass_fds=passed, start_new_session=bool(stream))


async def _hand_over(
    channel: UNIXSocketStream, plan: dict[str, Any], takers: Sequence[Taker], tasks: TaskGroup
) -> None:
    message = marshal.dumps(plan)
    await channel.send(len(message).to_bytes(4, "big") + message)
    for take in takers:
        _, (descriptor,) = await channel.receive_fds(1, 1)
        os.set_inheritable(descriptor, False)
        tasks.start_soon(take, descriptor)
    answer = await BufferedByteReceiveStream(channel).receive_until(b"\n", _MAX_LINE)
    kind, _, detail = answer.decode(errors="replace").partition(" ")
    if kind == "program":
        raise ProgramNotStarted(
            f"Cannot run {detail}.",
            remedy="Install it on PATH, or add its folder to `readable` under [sandbox].",
        )
    if kind == "service":
        raise ServiceNotReady(
            f"The service {detail}.", remedy="Its output is in the log. Run `h5i-tui doctor`."
        )


async def _log_services(output: ByteReceiveStream, log: Log, done: anyio.Event) -> None:
    await log_lines(output, log, "info")
    done.set()


async def _last_words(process: Process) -> str:
    chunks = [chunk async for chunk in process.stderr] if process.stderr else []
    return b"".join(chunks).decode(errors="replace").strip() or f"status {await process.wait()}"
