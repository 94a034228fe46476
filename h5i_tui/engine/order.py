"""Hands the results of concurrent steps to the score one at a time, in the journal's order.

Live and on a resume alike, the score gets time to react to each result before the next. So a
score that branches on who finished first, or whose branches share an agent, takes the same path.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Iterable

from h5i_tui.model.steps import Step

_REACTION_HOPS = 12
"""Turns of the event loop. Each gather or task between a step and the score takes one or two."""
_FIRST_LOOK_SECONDS = 0.25


class Order:
    """The order of the steps directly under one parent, or at the top of the score."""

    def __init__(self, recorded: Iterable[Step], on_stuck: Callable[[str, float], bool]) -> None:
        """`on_stuck` hears which step replay has awaited for how long; True means keep waiting."""
        marks = []
        for step in recorded:
            marks.append((step.start_position, step.key, False))
            if step.is_settled:
                marks.append((step.end_position or 0, step.key, True))
        marks.sort()
        self._expected = deque((key, is_end) for _, key, is_end in marks)
        self._recorded_left = len(marks)
        self._on_stuck = on_stuck
        self._in_flight: set[str] = set()
        self._left: set[str] = set()
        self._ready: dict[str, asyncio.Future[None]] = {}
        self._held: list[asyncio.Future[None]] = []
        self._reacting = False
        self._timer: asyncio.TimerHandle | None = None

    @property
    def is_replaying(self) -> bool:
        return self._recorded_left > 0

    @property
    def awaited(self) -> str:
        """The step that must be asked for, or end, before any other result is handed back."""
        return self._expected[0][0] if self._expected else ""

    def expects_next(self, key: str) -> bool:
        return bool(self._expected) and self._expected[0] == (key, False)

    def enter(self, key: str) -> None:
        self._in_flight.add(key)
        self._advance()

    def leave(self, key: str, *, handed_back: bool) -> None:
        self._in_flight.discard(key)
        if not handed_back:
            self._ready.pop(key, None)
            self._left.add(key)
        self._advance()

    def ended(self, key: str) -> None:
        """The outcome of a live step has just been recorded."""
        self._expected.append((key, True))

    async def turn_of(self, key: str) -> None:
        """Wait until the score may have that step's outcome."""
        is_alone = len(self._in_flight) == 1 and not self._reacting
        if is_alone and self._expected[0] == (key, True):
            self._pop()
            return
        self._ready[key] = asyncio.get_running_loop().create_future()
        await self._wait_for(self._ready[key])

    async def replayed(self) -> None:
        """Wait until all that was recorded is replayed, so a divergence shows before any cost."""
        if self._recorded_left or self._held:
            self._held.append(asyncio.get_running_loop().create_future())
            await self._wait_for(self._held[-1])

    async def cancellation(self) -> None:
        """Wait for the score to cancel a step, as it did when the step was recorded."""
        await self._wait_for(asyncio.get_running_loop().create_future())

    async def _wait_for(self, future: asyncio.Future[None]) -> None:
        self._advance()
        self._watch()
        await future

    def _advance(self) -> None:
        while self._expected and not self._reacting:
            key, is_end = self._expected[0]
            if key in self._left or (not is_end and key in self._in_flight):
                self._pop()
            elif is_end and key in self._ready:
                self._pop()
                self._wake([self._ready.pop(key)])
            else:
                break
        if self._held and not self._recorded_left and not self._reacting:
            held, self._held = self._held, []
            self._wake(held)
        if self._ready or self._held:
            self._watch()

    def _pop(self) -> None:
        self._expected.popleft()
        if self._recorded_left:
            self._recorded_left -= 1
            if self._timer:
                self._timer.cancel()
                self._timer = None

    def _wake(self, waiters: list[asyncio.Future[None]]) -> None:
        for waiter in waiters:
            if not waiter.done():
                waiter.set_result(None)
        self._reacting = True
        self._let_react(_REACTION_HOPS)

    def _let_react(self, hops: int) -> None:
        if hops:
            asyncio.get_running_loop().call_soon(self._let_react, hops - 1)
        else:
            self._reacting = False
            self._advance()
            self._watch()

    def _watch(self, waited: float = 0.0) -> None:
        if self._recorded_left and self._in_flight and self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(
                _FIRST_LOOK_SECONDS, self._look, waited + _FIRST_LOOK_SECONDS
            )

    def _look(self, waited: float) -> None:
        self._timer = None
        if self._in_flight and self._on_stuck(self.awaited, waited):
            self._watch(waited)
