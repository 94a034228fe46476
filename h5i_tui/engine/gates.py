"""Asking a person, and waiting for as long as it takes."""

import shlex
from collections.abc import Sequence
from contextlib import suppress

import anyio.to_thread

from h5i_tui.engine.inputs import digest_inputs
from h5i_tui.engine.session import Session
from h5i_tui.engine.steps import Request
from h5i_tui.errors import BadInput, GitFailed
from h5i_tui.model.events import GateOpened
from h5i_tui.model.records import Artifact, GateAnswer
from h5i_tui.model.state import RunState


async def ask_person(
    session: Session,
    question: str,
    *,
    to: str | None = None,
    artifact: Artifact | None = None,
    choices: Sequence[str] = (),
) -> GateAnswer:
    if isinstance(choices, str) or len(set(choices)) != len(choices) or not all(choices):
        raise BadInput(
            f"{choices!r} cannot be a gate's choices.", remedy="Give a list of different texts."
        )
    state = session.state
    shown, binding = (artifact, "") if artifact or choices else _implied_artifact(state)
    inputs = {"question": question, "to": to, "artifact": artifact, "choices": choices or None}
    evidence = (shown.id, "verdict") if shown else ()
    uses = tuple(state.produced_by[one] for one in evidence if one in state.produced_by)

    async def wait(key: str) -> GateAnswer:
        opening = GateOpened(
            key=key,
            question=question,
            to=to,
            artifact=shown.id if shown else None,
            tree=shown.tree_oid if shown else None,
            binding=binding,
            choices=tuple(choices),
        )
        return await _answer_to(session, opening)

    request = Request("gate", "gate", digest_inputs(inputs), uses=uses)
    return await session.steps.perform(request, GateAnswer, wait)


async def ask_permission(session: Session, turn: str, agent: str, action: str) -> bool:
    # Each attempt of a turn has its own questions: an old answer must not allow a new action.
    label = f"permission-{session.state.steps[turn].attempts}"

    async def wait(key: str) -> GateAnswer:
        question = session.journal.secrets.redact_text(f"May {agent} do this?\n\n{action}")
        return await _answer_to(session, GateOpened(key=key, question=question, permission=True))

    return (await session.steps.perform(Request(label, "gate"), GateAnswer, wait)).approved


def _implied_artifact(state: RunState) -> tuple[Artifact | None, str]:
    if selected := state.selection():
        return selected, "the verdict's selection"
    latest = state.latest_submission()
    return latest, "the latest submission" if latest else ""


async def _answer_to(session: Session, opening: GateOpened) -> GateAnswer:
    key = opening.key
    is_new = not _is_open_already(session, opening)
    if is_new:
        session.record(opening, sync=True)
    gate, directions = session.state.gates[key], session.directions
    if not gate.answer and directions.answer:
        session.record(directions.answer(gate.opened))
    elif not gate.answer and directions.announce:
        directions.announce(_how_to_answer(session, gate.opened))
    if is_new:
        then = ("attach", session.run)
        session.notify("gate", gate.question, then=then, key=key, question=gate.question)
        with suppress(GitFailed, OSError):  # The sealer tries again.
            await anyio.to_thread.run_sync(session.sealer.seal_everything)
        if session.driver.syncer:
            session.driver.syncer.hurry()
    await session.until(lambda: session.state.gates[key].answer)
    answer = session.state.gates[key].answer
    assert answer is not None
    return GateAnswer(
        approved=answer.approved,
        sender=answer.by,
        body=answer.note,
        choice=answer.choice,
        branch=answer.branch,
        message=answer.message,
        answer_id=answer.id,
    )


def _is_open_already(session: Session, opening: GateOpened) -> bool:
    """A gate that waits keeps the tree that it first showed, even if that was only implied."""
    earlier = session.state.gates.get(opening.key)
    if earlier is None or earlier.question != session.journal.secrets.redact_text(opening.question):
        return False
    return earlier.opened.tree == opening.tree or bool(opening.binding and not earlier.acted_on)


def _how_to_answer(session: Session, gate: GateOpened) -> str:
    where = shlex.join([session.run, gate.key, "--repo", str(session.repository.root)])
    lines = [f"Waiting at {gate.key}: {gate.question}"]
    if gate.artifact:
        lines.append(f"  It is about {gate.artifact}" + (gate.binding and f", {gate.binding}"))
    choices = [f" --choice {shlex.quote(choice)}" for choice in gate.choices] or [""]
    lines += [f"  h5i-tui approve {where}{choice}" for choice in choices]
    return "\n".join([*lines, f"  h5i-tui reject {where} -m NOTE"])
