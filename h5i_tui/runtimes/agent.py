"""A coding agent as a runtime: one process a turn, and another when that one meets a setback."""

import json
import time
from collections.abc import Generator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import anyio

from h5i_tui.errors import TurnFailed
from h5i_tui.runtimes.failures import ConversationGone, Overloaded, UsageLimit
from h5i_tui.runtimes.fields import Json
from h5i_tui.runtimes.instructions import in_home
from h5i_tui.runtimes.session import Agent, Session
from h5i_tui.runtimes.subscription import Lent
from h5i_tui.runtimes.turn import Confided, Logged, Turn, TurnHost, Waiting
from h5i_tui.sandbox.access import Access, Box
from h5i_tui.sandbox.paths import vacate

_PAUSES = (2, 4, 8, 16, 32)
"""The least seconds before each new try. A turn that needs more tries fails."""
_LONGEST_WAIT = 8 * 24 * 3600
_GO_ON = "This task was held up by the model's provider. Go on from where you stopped.\n\n"


@dataclass(frozen=True)
class AgentRuntime:
    agent: Agent
    session: type[Session]
    reports_usage_live: bool
    scripted: bool = False

    @property
    def access(self) -> Access:
        agent, base, login = self.agent, self.agent.launch.access, self.agent.login
        return replace(
            base,
            home_files={**agent.setup.home_files, **in_home(agent.uncommitted), **base.home_files},
            hosts=(*base.hosts, *login.hosts),
            model_apis=login.apis,
        )

    @property
    def secrets(self) -> tuple[str, ...]:
        return (*self.agent.login.secrets, *self.agent.launch.secrets)

    async def run(self, turn: Turn, box: Box | None, host: TurnHost) -> str:
        assert box is not None
        setup = self.agent.setup
        attempt = replace(turn, model=turn.model or setup.model, effort=turn.effort or setup.effort)
        pauses = iter(_PAUSES)
        lent = await self._lend(host)
        while True:
            session = self.session(self.agent, attempt, box, host)
            try:
                with _placed({**lent.files, **session.settings_files()}, box.home):
                    return await session.run(lent.env)
            except ConversationGone:
                host.emit(Logged("info", "The conversation is gone; a new one gets a recap."))
                attempt = replace(attempt, conversation=None)
                continue
            except (Overloaded, UsageLimit) as setback:
                await _sit_out(setback, next(pauses, None), host)
                lent = await self._lend(host)
            except TurnFailed:
                renewed = await self._lend(host, refused=True) if session.login_refused else lent
                if renewed == lent or next(pauses, None) is None:
                    raise
                host.emit(Logged("info", "The login had expired, and has been renewed."))
                lent = renewed
            attempt = replace(
                attempt, conversation=session.conversation, prompt=_GO_ON + turn.prompt
            )

    async def _lend(self, host: TurnHost, *, refused: bool = False) -> Lent:
        if not (subscription := self.agent.login.subscription):
            return Lent()
        lent = await subscription.lend(self.agent.launch.program_on_host, refused=refused)
        host.emit(Confided(self.secrets))
        return lent


@contextmanager
def _placed(files: Mapping[str, Json | str], home: Path) -> Generator[None]:
    """Have the files in the agent's home for as long as it runs."""
    try:
        for name, content in files.items():
            path = vacate(home, name)
            path.touch(0o600)
            path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
        yield
    finally:
        for name in files:
            vacate(home, name)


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
    host.emit(Logged("info", f"The usage limit is reached; waiting until {shown}."))
    host.emit(Waiting(until))
    try:
        while (left := until - time.time()) > 0:
            await anyio.sleep(min(left, 30))  # Timers stand still while a laptop sleeps.
    finally:
        host.emit(Waiting(None))
