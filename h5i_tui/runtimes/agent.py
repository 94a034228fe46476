"""A coding agent as a runtime: one process a turn, and another when that one meets a setback."""

import time
from contextlib import nullcontext
from dataclasses import dataclass, replace
from datetime import datetime

import anyio

from h5i_tui.errors import TurnFailed
from h5i_tui.runtimes.failures import ConversationGone, Overloaded, UsageLimit
from h5i_tui.runtimes.session import Agent, Session
from h5i_tui.runtimes.setup import Setup
from h5i_tui.runtimes.streams import Json
from h5i_tui.runtimes.turn import Confided, Logged, Turn, TurnHost, Waiting
from h5i_tui.sandbox.access import Access, Box

_PAUSES = (2, 4, 8, 16, 32)
"""The least seconds before each new try. A turn that needs more tries fails."""
_LONGEST_WAIT = 8 * 24 * 3600
_GO_ON = "This task was held up by the model's provider. Go on from where you stopped.\n\n"


@dataclass(frozen=True)
class AgentRuntime:
    agent: Agent
    setup: Setup
    session: type[Session]
    reports_usage_live: bool
    scripted: bool = False

    @property
    def access(self) -> Access:
        base, login = self.agent.launch.access, self.agent.login
        return replace(
            base,
            home_files={**self.setup.home_files, **self.session.home_files, **base.home_files},
            shared_files=login.shared_files,
            hosts=(*base.hosts, *login.hosts),
            model_apis=login.apis,
        )

    @property
    def secrets(self) -> tuple[str, ...]:
        return (*self.agent.login.secrets, *self.agent.launch.secrets)

    async def run(self, turn: Turn, box: Box | None, host: TurnHost) -> str:
        assert box is not None
        model, effort = turn.model or self.setup.model, turn.effort or self.setup.effort
        attempt = replace(turn, model=model, effort=effort)
        pauses = iter(_PAUSES)
        subscription, lent = self.agent.login.subscription, await self._lendable(host)
        while True:
            session = self.session(self.agent, attempt, box, host)
            try:
                with subscription.placed(lent, box.home) if subscription else nullcontext():
                    return await session.run()
            except ConversationGone:
                host.emit(Logged("info", "The conversation is gone; a new one gets a recap."))
                attempt = replace(attempt, conversation=None)
                continue
            except (Overloaded, UsageLimit) as setback:
                await _sit_out(setback, next(pauses, None), host)
                lent = await self._lendable(host)
            except TurnFailed:
                renewed = (
                    await self._lendable(host, refused=True) if session.login_refused else lent
                )
                if renewed == lent or next(pauses, None) is None:
                    raise
                host.emit(Logged("info", "The login had expired, and has been renewed."))
                lent = renewed
            attempt = replace(
                attempt, conversation=session.conversation, prompt=_GO_ON + turn.prompt
            )

    async def _lendable(self, host: TurnHost, *, refused: bool = False) -> Json:
        if not (subscription := self.agent.login.subscription):
            return {}
        lent = await subscription.fresh(self.agent.launch.program_on_host, refused=refused)
        host.emit(Confided(self.secrets))
        return lent


async def _sit_out(setback: Overloaded | UsageLimit, pause: int | None, host: TurnHost) -> None:
    if pause is None:
        raise setback.failure from None
    if isinstance(setback, Overloaded):
        host.emit(Logged("info", f"The provider is overloaded; trying again in {pause} s."))
        await anyio.sleep(pause)
        return
    until = max(setback.resets_at, time.time() + pause)
    if until > time.time() + _LONGEST_WAIT:
        raise setback.failure from None
    shown = datetime.fromtimestamp(until).astimezone().strftime("%a %H:%M %Z")
    host.emit(Logged("info", f"The subscription's usage limit is reached; waiting until {shown}."))
    host.emit(Waiting(until))
    try:
        while (left := until - time.time()) > 0:
            await anyio.sleep(min(left, 30))  # Timers stand still while a laptop sleeps.
    finally:
        host.emit(Waiting(None))
