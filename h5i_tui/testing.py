"""Test your own scores for free: functions play the agents and the person at the gates.

Journal, checkouts, verification and landing are the real ones.
"""

import inspect
import os
import tempfile
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest import mock

from pydantic_core import to_json

from h5i_tui.engine.directions import Directions, directed
from h5i_tui.errors import BadInput, RunStopped
from h5i_tui.model.events import GateAnswered, GateOpened
from h5i_tui.runtimes.turn import Logged, Turn, TurnHost
from h5i_tui.sandbox.access import Access, Box
from h5i_tui.store.git import git


@dataclass(frozen=True)
class ScriptedTurn:
    agent: str
    kind: str
    """work, revise, review, reflect or ask."""
    prompt: str
    checkout: Path

    def write(self, path: str, text: str) -> None:
        (self.checkout / path).parent.mkdir(parents=True, exist_ok=True)
        (self.checkout / path).write_text(text)


type Script = Callable[[ScriptedTurn], Any]
"""Sync or async. It returns the reply: text, or a value that is sent as JSON."""


@dataclass(frozen=True)
class Decision:
    approved: bool
    note: str = ""
    choice: str | None = None


@dataclass
class Rehearsal[Value]:
    result: Value = field(init=False)
    """What the score returned."""
    turns: list[ScriptedTurn] = field(default_factory=list)
    questions: list[str] = field(default_factory=list)
    steps: list[str] = field(default_factory=list)
    """The key of each step that ran to its end, in order. One that ran twice is here twice."""
    resumes: int = 0


async def rehearse[Value](
    score: Callable[[], Awaitable[Value]],
    *,
    agents: Script | Mapping[str, Script],
    gates: bool | Callable[[str], bool | Decision] = True,
    resume_after_every_step: bool = False,
    isolation: str | None = None,
) -> Rehearsal[Value]:
    """Run the score, whatever runtimes it hires, with none of the operator's settings.

    `gates` answers every gate, or is asked with each question. With `resume_after_every_step` the
    run is stopped and the score called again each time, which shows up any choice that it makes
    outside of a step.
    """
    rehearsal: Rehearsal[Value] = Rehearsal()
    stopped = False

    def stand_in(agent: str) -> _ScriptedRuntime:
        script = agents.get(agent) if isinstance(agents, Mapping) else agents
        if script is None:
            raise BadInput(f"No script plays agent {agent!r}.", remedy="Add one to `agents`.")
        return _ScriptedRuntime(script, rehearsal.turns)

    def answer(gate: GateOpened) -> GateAnswered:
        rehearsal.questions.append(gate.question)
        given = gates(gate.question) if callable(gates) else gates
        decision = given if isinstance(given, Decision) else Decision(given)
        return GateAnswered(by="rehearsal", key=gate.key, tree=gate.tree, **vars(decision))

    def stop_after(key: str) -> bool:
        nonlocal stopped
        rehearsal.steps.append(key)
        stopped = resume_after_every_step
        return stopped

    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        mock.patch.dict(os.environ, XDG_CONFIG_HOME=scratch, XDG_STATE_HOME=scratch),
    ):
        while True:
            stopped = False
            directions = Directions(
                isolation=isolation,
                announce=None,
                stand_in=stand_in,
                answer=answer,
                stop_after=stop_after,
            )
            try:
                with directed(directions):
                    rehearsal.result = await score()
            except RunStopped:
                if not stopped:
                    raise
                rehearsal.resumes += 1
            else:
                return rehearsal


def make_repository(directory: Path, files: Mapping[str, str]) -> Path:
    """A repository on branch main, with those files in its one commit."""
    directory.mkdir(parents=True, exist_ok=True)
    git(directory, "init", "-q", "-b", "main")
    settings = {"user.name": "rehearsal", "user.email": "rehearsal@localhost"}
    for name, value in {**settings, "commit.gpgsign": "false"}.items():
        git(directory, "config", name, value)
    for path, text in files.items():
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        (directory / path).write_text(text)
    git(directory, "add", "-A")
    git(directory, "commit", "-q", "--allow-empty", "-m", "Start")
    return directory


@dataclass(frozen=True)
class _ScriptedRuntime:
    script: Script
    turns: list[ScriptedTurn]
    access = Access()
    secrets = ()
    reports_usage_live = True
    scripted = True

    async def run(self, turn: Turn, box: Box | None, host: TurnHost) -> str:
        assert box is not None
        self.turns.append(ScriptedTurn(turn.agent, turn.kind, turn.prompt, box.checkout))
        reply = self.script(self.turns[-1])
        if inspect.isawaitable(reply):
            reply = await reply
        text = reply if isinstance(reply, str) else "" if reply is None else to_json(reply).decode()
        host.emit(Logged("text", text))
        return text
