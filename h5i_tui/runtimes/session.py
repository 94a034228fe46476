"""One process of a coding agent, from its start to the end of its turn, whatever it speaks."""

import json
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import anyio
from anyio.abc import Process, TaskGroup

from h5i_tui.errors import TurnFailed
from h5i_tui.model.budget import Spend
from h5i_tui.model.logline import LogKind
from h5i_tui.runtimes.channel import Channel, Hangup, Refusal
from h5i_tui.runtimes.failures import REFUSED, Setback, attempts_allowed, explain
from h5i_tui.runtimes.launch import Launch
from h5i_tui.runtimes.meter import Meter
from h5i_tui.runtimes.setup import Login
from h5i_tui.runtimes.streams import Json, StreamLog, describe_exit, string
from h5i_tui.runtimes.turn import Conversing, Logged, Message, Spent, Turn, TurnHost
from h5i_tui.runtimes.wire import ResponseWatch
from h5i_tui.sandbox.access import Box

_INTERRUPT_SECONDS = 1.5
_EXIT_SECONDS = 3.0
_OUTPUT_LINES = 200


@dataclass(frozen=True)
class Agent:
    """An agent program as this operator has it."""

    title: str
    launch: Launch
    login: Login
    how_to_log_in: str
    asks_permission: bool


class Session(ABC):
    home_files: ClassVar[Mapping[str, Path]] = {}
    """Files of ours that the program needs in its home."""
    channel: Channel
    tasks: TaskGroup

    def __init__(self, agent: Agent, turn: Turn, box: Box, host: TurnHost) -> None:
        self.agent = agent
        self.turn = turn
        self.box = box
        self.host = host
        self.conversation = turn.conversation
        self.prompted = False
        """Until then, what an agent reports is the history of a resumed conversation."""
        self.login_refused = False
        self.meter = Meter(host.emit)
        self._stderr = StreamLog("err", host)
        self._conversing = anyio.CancelScope()
        self._failure: TurnFailed | None = None

    @abstractmethod
    def arguments(self) -> list[str]: ...

    @abstractmethod
    def environment(self) -> dict[str, str]: ...

    @abstractmethod
    async def converse(self) -> str:
        """Give the prompt, handle messages to the end of the turn, and return the reply."""

    @abstractmethod
    def handle(self, message: Json) -> None:
        """Act on one message, which may hold anything."""

    @abstractmethod
    async def interrupt(self) -> None:
        """Stop a turn that is under way, and handle messages until its usage is in."""

    def response_ended(self, status: int, detail: str) -> None:  # noqa: B027
        """A response has passed the key proxy. Most agents report failed ones themselves."""

    async def run(self) -> str:
        launch = self.agent.launch
        argv = [*launch.argv(self.box), *self.arguments()]
        env = {**self.environment(), **self.agent.login.env, **launch.env}
        self.box.watch_model(
            lambda status: ResponseWatch(status, self.meter.proxy, self.response_ended)
        )
        async with self.box.spawn(argv, env) as process, anyio.create_task_group() as self.tasks:
            self.channel = Channel(process, self.handle, lambda noise: self.log("out", noise))
            outcome = await self._attend(process)
            self.tasks.cancel_scope.cancel()
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    async def _attend(self, process: Process) -> str | Exception:
        """Failures are returned, so that they do not come out wrapped in an exception group."""
        stderr_read = anyio.Event()
        self.tasks.start_soon(self._read_stderr, process, stderr_read)
        try:
            outcome = await self._converse_or_interrupt()
        except Refusal as refusal:
            outcome = self.failure(str(refusal))
        except (TurnFailed, Setback) as error:
            outcome = error
        except Hangup:
            status = await process.wait()
            await stderr_read.wait()
            return self.failure(f"it {describe_exit(status, self._stderr.end)}")
        with anyio.move_on_after(_EXIT_SECONDS):  # It saves its conversation on the way out.
            await self.channel.close()
        return outcome

    async def _converse_or_interrupt(self) -> str | Exception:
        with self._conversing:
            try:
                return await self.converse()
            except anyio.get_cancelled_exc_class():
                grace = anyio.move_on_after(_INTERRUPT_SECONDS, shield=True)
                with grace, suppress(Hangup, Refusal):
                    await self.interrupt()
                raise
        assert self._failure
        return self._failure

    async def _read_stderr(self, process: Process, done: anyio.Event) -> None:
        assert process.stderr
        await self._stderr.copy(process.stderr)
        done.set()

    @property
    def prompt(self) -> str:
        recap = "" if self.turn.conversation else self.turn.recap
        return _as_words("\n\n".join(filter(None, (recap, self.turn.prompt))))

    def remember(self, conversation: str) -> None:
        if conversation != self.conversation:
            self.conversation = conversation
            self.host.emit(Conversing(conversation))

    def relative(self, path: str) -> str:
        return path.removeprefix(f"{self.box.checkout_inside}/")

    def log(self, kind: LogKind, text: str) -> None:
        if text.strip():
            self.host.emit(Logged(kind, text.rstrip("\n")))

    def log_output(self, text: str, *, failed: bool = False) -> None:
        """A tool's output. Its end says how a command went; a file it read need not be whole."""
        lines = text.rstrip("\n").split("\n")
        if (skipped := len(lines) - _OUTPUT_LINES) > 0:
            half = _OUTPUT_LINES // 2
            lines[half:-half] = [f"[{skipped} lines left out]"]
        self.log("err" if failed else "out", "\n".join(lines))

    def count_tool_call(self, *, delegates: bool = False) -> None:
        self.host.emit(Spent(Spend(tool_calls=1, delegations=int(delegates))))

    async def permitted(self, action: str) -> bool:
        return not self.agent.asks_permission or await self.host.permit(action)

    async def relay_messages(self, deliver: Callable[[Message], Awaitable[object]]) -> None:
        async for message in self.host.messages:
            text = f"{message.text}\n\nStill end with the reply that your task asks for."
            await deliver(Message(message.id, _as_words(text)))

    def request_failed(self, status: int, detail: str, attempt: int) -> None:
        """The agent means to retry. Left alone it may do so for minutes, or for ever."""
        if attempt < attempts_allowed(status):
            self.log("info", f"A model request failed and is tried again: {detail}")
        else:
            self._failure = self.failure(detail, status)
            self._conversing.cancel()

    def failure(self, detail: str, status: int = 0) -> TurnFailed:
        agent, remedy = self.agent, "Its log has more."
        self.login_refused = status in REFUSED
        if status:
            cause, remedy = explain(status, agent.login.account, agent.how_to_log_in)
            detail = f"{cause}: {detail}"
        return TurnFailed(f"{agent.title} failed as {self.turn.agent!r}: {detail}", remedy=remedy)


def _as_words(text: str) -> str:
    """An agent would take "/login is broken" for its own command, which no model gets to see."""
    return f"Message: {text}" if text.lstrip().startswith(("/", "$")) else text


def describe_call(tool: str, arguments: Json) -> str:
    if command := string(arguments.get("command")):
        return command
    return f"{tool} {json.dumps(arguments, ensure_ascii=False)}" if arguments else tool
