"""One process of a coding agent, from its start to the end of its turn, whatever it speaks."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar

import anyio
from anyio.abc import Process, TaskGroup

from h5i_tui.errors import TurnFailed
from h5i_tui.runtimes.channel import Channel, Hangup, Refusal
from h5i_tui.runtimes.failures import REFUSED, Setback, attempts_allowed, explain
from h5i_tui.runtimes.fields import Json
from h5i_tui.runtimes.instructions import FOR_EVERY_AGENT, Uncommitted, project_instructions
from h5i_tui.runtimes.launch import Launch
from h5i_tui.runtimes.login import Login
from h5i_tui.runtimes.meter import Meter
from h5i_tui.runtimes.setup import Setup
from h5i_tui.runtimes.streams import StreamLog, describe_exit
from h5i_tui.runtimes.turn import Conversing, Message, Turn, TurnHost
from h5i_tui.runtimes.turn_log import TurnLog
from h5i_tui.runtimes.wire import ApiError, ResponseWatch
from h5i_tui.sandbox.access import Box

_INTERRUPT_SECONDS = 1.5
_EXIT_SECONDS = 3.0


@dataclass(frozen=True)
class Agent:
    """An agent program as this operator has it."""

    title: str
    launch: Launch
    login: Login
    setup: Setup
    asks_permission: bool
    uncommitted: Uncommitted = frozendict()


class Session(ABC):
    instruction_files: ClassVar[tuple[str, ...]] = FOR_EVERY_AGENT
    channel: Channel
    tasks: TaskGroup

    def __init__(self, agent: Agent, turn: Turn, box: Box, host: TurnHost) -> None:
        self.agent = agent
        self.turn = turn
        self.box = box
        self.host = host
        self.conversation = turn.conversation
        self.instructions = project_instructions(box, self.instruction_files, agent.uncommitted)
        self.prompted = False
        """Until then, what an agent reports is the history of a resumed conversation."""
        self.login_refused = False
        self.other_answers: list[ResponseWatch] = []
        """When an answer begins: those that are still passing the proxy."""
        self.meter = Meter(host.emit)
        self.log = TurnLog(host, box.checkout_inside)
        self._stderr = StreamLog("err", host)
        self._conversing = anyio.CancelScope()
        self._reason_to_stop: TurnFailed | Setback | None = None
        self._gates: dict[str, anyio.CancelScope] = {}

    def arguments(self) -> list[str]:
        return []

    def environment(self) -> dict[str, str]:
        return {}

    def settings_files(self) -> Mapping[str, Json | str]:
        """What the program needs in its home while it runs."""
        return {}

    @abstractmethod
    async def converse(self) -> str:
        """Give the prompt, handle messages to the end of the turn, and return the reply."""

    @abstractmethod
    def handle(self, message: Json) -> None:
        """Act on one message, which may hold anything."""

    @abstractmethod
    async def interrupt(self) -> None:
        """Stop a turn that is under way, and handle messages until its usage is in."""

    def proxy_saw(self, error: ApiError | None) -> None:  # noqa: B027
        """A model request has failed, or None: an answer has begun."""

    async def run(self, lent_env: Mapping[str, str]) -> str:
        agent, login = self.agent, self.agent.login
        argv = [*agent.launch.argv(self.box), *self.arguments()]
        env = {**self.environment(), **agent.setup.env, **login.env, **lent_env}
        if login.url_variable and login.apis:
            env[login.url_variable] = self.box.model_url(login.apis[0].name)
        self.box.watch_model(self._watch)
        async with (
            self.box.spawn(argv, {**env, **agent.launch.env}) as process,
            anyio.create_task_group() as self.tasks,
        ):
            self.channel = Channel(process, self.handle, lambda noise: self.log.write("out", noise))
            outcome = await self._attend(process)
            self.tasks.cancel_scope.cancel()
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def _watch(self, status: int, headers: Mapping[str, str]) -> ResponseWatch:
        self.other_answers = [watch for watch in self.other_answers if watch.is_open]
        watch = ResponseWatch(status, headers, self.meter.proxy, self.proxy_saw)
        if status < 400:
            self.proxy_saw(None)
            self.other_answers.append(watch)
        return watch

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
            with anyio.move_on_after(_EXIT_SECONDS):
                await process.wait()
                await stderr_read.wait()
            if process.returncode is None:
                return self.failure("it closed its output")
            return self.failure(f"it {describe_exit(process.returncode, self._stderr.end)}")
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
        assert self._reason_to_stop
        return self._reason_to_stop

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

    async def permitted(self, request: object, action: str) -> bool | None:
        """None when the request is withdrawn before a person has answered it."""
        if not self.agent.asks_permission:
            return True
        with anyio.CancelScope() as self._gates[repr(request)]:
            try:
                return await self.host.permit(action)
            finally:
                self._gates.pop(repr(request), None)
        return None

    def withdraw(self, request: object) -> None:
        if gate := self._gates.get(repr(request)):
            gate.cancel()

    async def relay_messages(self, deliver: Callable[[Message], Awaitable[object]]) -> None:
        async for message in self.host.messages:
            text = f"{message.text}\n\nStill end with the reply that your task asks for."
            await deliver(Message(message.id, _as_words(text)))

    def request_failed(self, status: int, detail: str, attempt: int) -> None:
        """The agent means to retry. Left alone it may do so for minutes, or for ever."""
        if attempt < attempts_allowed(status):
            self.log.write("info", f"A model request failed and is tried again: {detail}")
        else:
            self.stop(self.failure(detail, status))

    def stop(self, reason: TurnFailed | Setback) -> None:
        """Interrupt the agent, and end with that."""
        self._reason_to_stop = self._reason_to_stop or reason
        self._conversing.cancel()

    def failure(self, detail: str, status: int = 0) -> TurnFailed:
        agent, remedy = self.agent, "Its log has more."
        self.login_refused = status in REFUSED
        if status:
            cause, remedy = explain(status, agent.login.account, agent.setup.how_to_log_in)
            detail = f"{cause}: {detail}"
        return TurnFailed(f"{agent.title} failed as {self.turn.agent!r}: {detail}", remedy=remedy)


def _as_words(text: str) -> str:
    """An agent would take "/login is broken" for its own command, which no model gets to see."""
    return f"Message: {text}" if text.lstrip().startswith(("/", "$")) else text
