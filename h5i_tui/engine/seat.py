"""Running a turn in a checkout: the one place where the engine meets runtimes and sandboxes.

All that goes in and out is plain data, so a seat could as well be on another machine.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from h5i_tui.runtimes.turn import Conversing, Logged, Runtime, Turn, TurnEvent, TurnHost
from h5i_tui.sandbox.access import Tier
from h5i_tui.sandbox.workspace import Checkout, Workspace
from h5i_tui.store.files import write_whole


@dataclass(frozen=True)
class Memory:
    """What this machine remembers of a seat between workers."""

    turn: str = ""
    """The step whose work is in the checkout."""
    start: str = ""
    digest: str = ""
    conversation: str | None = None


def recall(memory_file: Path) -> Memory:
    return Memory(**json.loads(memory_file.read_text())) if memory_file.exists() else Memory()


class Seat:
    def __init__(
        self,
        runtime: Runtime,
        tier: Tier | None,
        place: tuple[Workspace, Checkout] | None,
        memory_file: Path,
    ) -> None:
        """A runtime that runs no program has neither a tier nor a place."""
        self.runtime = runtime
        self.tier = tier
        self._place = place
        self._memory_file = memory_file
        self.memory = recall(memory_file)

    @property
    def has_checkout(self) -> bool:
        return self._place is not None

    def occupied(self, on_wait: Callable[[], None]) -> AbstractAsyncContextManager[None]:
        return self._place[1].occupied(on_wait) if self._place else nullcontext()

    def remember(self, memory: Memory) -> None:
        if memory != self.memory:
            self.memory = memory
            write_whole(self._memory_file, json.dumps(vars(memory)))

    async def begin(self, turn: Memory, commit: str) -> None:
        """Make the checkout that commit, for that turn to work on."""
        if self._place:
            self.remember(Memory(conversation=turn.conversation))
            await self._place[1].reset(commit)
        self.remember(turn)

    async def offer(self, name: str, files: Mapping[str, bytes]) -> str | None:
        """Where the agent can read those files."""
        return await self._place[1].offer(name, files=files) if self._place else None

    async def run(
        self,
        turn: Turn,
        host: TurnHost,
        *,
        on_refused: Callable[[str], None],
        on_reply: Callable[[str], None],
    ) -> None:
        """`on_reply` comes before the sandbox is taken down, which a stop could cut short."""

        def emit(event: TurnEvent) -> None:
            if isinstance(event, Conversing):
                self.remember(replace(self.memory, conversation=event.conversation))
            host.emit(event)

        turn = replace(turn, conversation=self.memory.conversation)
        inner = replace(host, emit=emit)
        if self._place is None:
            on_reply(await self.runtime.run(turn, None, inner))
            return
        workspace, checkout = self._place
        access = self.runtime.access
        assert self.tier and access
        async with workspace.box(
            checkout,
            self.tier,
            access,
            log=lambda kind, text: host.emit(Logged(kind, text)),
            on_refused=on_refused,
        ) as box:
            on_reply(await self.runtime.run(turn, box, inner))

    async def snapshot(self, parents: Sequence[str], message: str) -> tuple[Path, str]:
        """The checkout as a commit, and the repository that has it."""
        assert self._place is not None
        workspace, checkout = self._place
        return workspace.store, await checkout.snapshot(parents, message)
