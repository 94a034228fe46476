"""Testing exactly one commit, in a fresh sandbox that holds no credentials."""

import shlex
import time
from collections import deque
from collections.abc import Sequence
from typing import Any

import anyio.to_thread

from h5i_tui.engine.inputs import digest_inputs
from h5i_tui.engine.sealed_tests import put_back, sealing_artifact
from h5i_tui.engine.session import Session
from h5i_tui.engine.steps import Request
from h5i_tui.errors import BadInput, SandboxError
from h5i_tui.model.logline import VERIFIER, LogKind
from h5i_tui.model.records import Artifact, Verification, timestamp
from h5i_tui.model.text import left_out
lazy from h5i_tui.sandbox.tiers import choose_tier

TIMEOUT_SECONDS = 1800.0
_HEAD, _TAIL = 4_000, 12_000
_NO_PUNCTUATION = str.maketrans("", "", "-:.")


async def verify(
    session: Session,
    artifact: Artifact,
    command: Sequence[str],
    *,
    isolation: str | None = None,
    sealed_from: Artifact | str | None = None,
    label: str | None = None,
    must_run: bool = False,
) -> Verification:
    """`isolation` is what the score asked of this step; without it, the run's own applies."""
    argv = checked_command(command)

    async def check(key: str) -> Verification:
        commit, sealed = artifact.commit_oid, dict[str, Any]()
        if sealed_from:
            sealing = sealing_artifact(session, artifact, sealed_from)
            commit, sealed = await anyio.to_thread.run_sync(put_back, session, artifact, sealing)
        result = Verification(
            id=f"ver-{artifact.id}-{timestamp(time.time()).translate(_NO_PUNCTUATION)}",
            submission_id=artifact.id,
            owner_agent=artifact.owner_agent,
            command=tuple(argv),
            tree_oid=artifact.tree_oid,
            **sealed,
            **await _run(session, key, commit, argv, isolation or session.isolation),
        )
        if must_run and not result.could_run:
            raise SandboxError(
                f"The tests (`{shlex.join(argv)}`) cannot run in the sandbox. {result.failure}\n"
                f"{result.output.replace(result.failure or '', '')[-1500:]}".strip(),
                remedy="Correct `setup` or `verify` in .h5i-tui.toml, or --verify-cmd, and run it "
                "again. `h5i-tui doctor` looks for the cause.",
            )
        return result

    inputs = {"artifact": artifact, "command": argv, "isolation": isolation, "seal": sealed_from}
    request = Request(label or f"verify/{artifact.owner_agent}", "verify", digest_inputs(inputs))
    return await session.steps.perform(request, Verification, check)


def checked_command(command: Sequence[str]) -> list[str]:
    if isinstance(command, str | bytes) or not command:
        raise BadInput(
            f"{command!r} is not a verify command.",
            remedy='Give the program and its arguments as a list, such as ["pytest", "-q"].',
        )
    return [str(word) for word in command]


def stand_in_artifact(session: Session, name: str, commit: str) -> Artifact:
    """A commit that is to be tested, though nobody submitted it."""
    tree = session.repository.tree(commit).id
    return Artifact(id=name, owner_agent="", commit_oid=commit, tree_oid=str(tree))


async def _run(
    session: Session, key: str, commit: str, argv: list[str], isolation: str | None
) -> dict[str, Any]:
    tier, excerpt = choose_tier(isolation), _Excerpt()

    def log(kind: LogKind, text: str) -> None:
        session.log.write(VERIFIER, key, kind, text)
        excerpt.add(session.journal.secrets.redact_text(text))

    workspace = await session.workspace()
    session.log.write(VERIFIER, key, "tool", shlex.join(argv))
    outcome = await workspace.run_check(
        commit,
        argv,
        tier,
        timeout=session.turn_timeout or TIMEOUT_SECONDS,
        log=log,
        on_refused=lambda host: session.note_refusal(key, None, host),
    )
    passed = outcome.exit_code == 0 and not outcome.failure
    said = "passed" if passed else outcome.failure or f"failed with exit {outcome.exit_code}"
    session.log.write(VERIFIER, key, "info" if passed else "error", f"{key}: {said}")
    return {
        "isolation": tier,
        "tests_passed": passed,
        "exit_code": outcome.exit_code,
        "failure": outcome.failure,
        "could_run": outcome.could_run,
        "output": str(excerpt),
    }


class _Excerpt:
    """The start and the end of output of any length."""

    def __init__(self) -> None:
        self._head = ""
        self._tail: deque[str] = deque()
        self._tail_size = self._size = 0

    def add(self, text: str) -> None:
        text += "\n"
        self._size += len(text)
        room = _HEAD - len(self._head)
        self._head += text[:room]
        self._tail.append(text[room:][-_TAIL:])
        self._tail_size += len(self._tail[-1])
        while self._tail_size - len(self._tail[0]) >= _TAIL:
            self._tail_size -= len(self._tail.popleft())

    def __str__(self) -> str:
        tail = "".join(self._tail)[-_TAIL:]
        missing = self._size - len(self._head) - len(tail)
        gap = f"\n{left_out(missing)}\n" if missing else ""
        return self._head + gap + tail
