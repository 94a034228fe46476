"""One prompt and its reply: logged, metered, watched, and open to messages meanwhile."""

import math
import time
from collections.abc import Callable
from dataclasses import replace

import anyio
from anyio.abc import ObjectSendStream

from h5i_tui.engine import prompts
from h5i_tui.engine.gates import ask_permission
from h5i_tui.engine.seat import Seat
from h5i_tui.engine.session import Session
from h5i_tui.errors import TurnFailed
from h5i_tui.model import events
from h5i_tui.model.budget import Spend
from h5i_tui.runtimes.turn import (
    Confided,
    Delivered,
    Logged,
    Message,
    Spent,
    Turn,
    TurnEvent,
    TurnHost,
    Waiting,
)

_WATCH_SECONDS = 0.1


class Exchange:
    def __init__(self, session: Session, seat: Seat, key: str, turn: Turn) -> None:
        self._session = session
        self._seat = seat
        self._key = key
        self._turn = turn
        self._heard_at = time.time()
        self._offered: set[str] = set()
        self._in_prompt: list[events.MessageSent] = []

    async def run(self, *, continued: bool, timeout: float | None) -> str:
        session, key, agent = self._session, self._key, self._turn.agent
        session.ledger.enforce_in_turn()
        session.ledger.charge(key, agent, Spend(turns=0 if continued else 1))
        session.journal.secrets.add(self._seat.runtime.secrets)  # A login's token may rotate.
        turn = self._begin(continued)
        send, receive = anyio.create_memory_object_stream[Message](math.inf)
        host = TurnHost(self._hear, receive, self._permit)
        with send, receive:
            async with anyio.create_task_group() as helpers:
                helpers.start_soon(self._watch, timeout)
                helpers.start_soon(self._pass_on_messages, send)
                await self._seat.run(turn, host, on_refused=self._refused, on_reply=self._replied)
                helpers.cancel_scope.cancel()
        return session.state.steps[key].replies[-1]

    def _replied(self, reply: str) -> None:
        self._confirm_prompt_messages()
        reply = self._session.journal.secrets.redact_text(reply)
        self._session.record(events.TurnReplied(key=self._key, reply=reply), sync=True)

    def _begin(self, continued: bool) -> Turn:
        session, turn = self._session, self._turn
        news = self._news()
        self._in_prompt = [one for one, _ in news if isinstance(one, events.MessageSent)]
        prompt = prompts.framed(turn.prompt, [text for _, text in news], continued=continued)
        prompt = prompt.encode(errors="replace").decode()
        session.record(
            events.TurnBegan(
                key=self._key, agent=turn.agent, prompt=prompt, isolation=self._seat.tier
            )
        )
        return replace(turn, prompt=prompt)

    def _news(self) -> list[tuple[events.Command, str]]:
        """What people have said that this exchange has not been offered yet."""
        self._session.look()
        state = self._session.state
        news: list[tuple[events.Command, str]] = [
            (one, prompts.amendment(one.text)) for one in state.commands_of(events.TaskAmended)
        ]
        for one in state.commands_of(events.MessageSent):
            taken = state.taken.get(one.id)
            if one.agent == self._turn.agent and (taken is None or taken.key == self._key):
                news.append((one, prompts.message(one.by, one.text)))
        news = [(one, text) for one, text in news if one.id not in self._offered]
        self._offered.update(one.id for one, _ in news)
        return news

    async def _pass_on_messages(self, send: ObjectSendStream[Message]) -> None:
        while True:
            await self._session.until(self._has_news())
            for command, text in self._news():
                await send.send(Message(command.id, text))

    def _has_news(self) -> Callable[[], bool]:
        count = len(self._session.state.commands)
        return lambda: len(self._session.state.commands) != count

    def _confirm_prompt_messages(self) -> None:
        while self._in_prompt:
            self._delivered(self._in_prompt.pop(0).id)

    def _delivered(self, command_id: str) -> None:
        session = self._session
        for one in session.state.commands_of(events.MessageSent):
            if one.id == command_id and command_id not in session.state.taken:
                session.record(events.CommandTaken(command=command_id, key=self._key))
                session.log.write(one.agent, self._key, "human", f"{one.by}: {one.text}")

    def _hear(self, event: TurnEvent) -> None:
        session, key, agent = self._session, self._key, self._turn.agent
        self._heard_at = time.time()
        if session.state.steps[key].activity == "quiet":
            session.record(events.TurnChanged(key=key, activity="working"))
        match event:
            case Logged(kind, text):
                if kind in ("text", "tool"):
                    self._confirm_prompt_messages()
                session.log.write(agent, key, kind, text)
            case Spent(spend, model):
                session.ledger.report(key, agent, spend, model)
                if self._seat.runtime.reports_usage_live:
                    session.ledger.enforce_in_turn()
            case Waiting(None):
                session.record(events.TurnChanged(key=key, activity="working"))
            case Waiting(until):
                session.record(events.TurnChanged(key=key, activity="limited", moment=until))
            case Confided(secrets):
                session.journal.secrets.add(secrets)
            case Delivered(message_id):
                self._delivered(message_id)

    def _refused(self, host: str) -> None:
        self._session.note_refusal(self._key, self._turn.agent, host)

    async def _permit(self, action: str) -> bool:
        return await ask_permission(self._session, self._key, self._turn.agent, action)

    async def _watch(self, timeout: float | None) -> None:
        """Time spent waiting for a person or a usage limit is neither silence nor overtime."""
        session, key, agent = self._session, self._key, self._turn.agent
        worked = 0.0
        while True:
            before = time.monotonic()
            await anyio.sleep(_WATCH_SECONDS)
            step = session.state.steps[key]
            if step.running_children or step.activity == "limited":
                self._heard_at = time.time()
                continue
            worked += time.monotonic() - before
            if timeout is not None and worked > timeout:
                raise TurnFailed(
                    f"The turn of agent {agent!r} ran past turn_timeout, {timeout:g} s.",
                    remedy="Its work so far is kept. Raise turn_timeout, or retry the step.",
                )
            silence = time.time() - self._heard_at
            if silence > session.settings.quiet_after and step.activity == "working":
                session.record(events.TurnChanged(key=key, activity="quiet", moment=self._heard_at))
                problem = f"Agent {agent} has been silent for {silence:.0f} s in {key}."
                then = ("attach", session.run)
                session.notify("stalled", problem, then=then, agent=agent, key=key)
