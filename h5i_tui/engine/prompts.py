"""What agents are told. No digest covers these words, so they can improve between releases."""

import json
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from h5i_tui.model.records import Artifact, Review
from h5i_tui.model.steps import Step
from h5i_tui.model.text import cut

_LONGEST_PATCH = 80_000
_LONGEST_RECAP = 40_000

LEAVE_IT = (
    "Make your changes in the current directory and leave them there; they are collected when you "
    "finish, so there is no need to commit. Nobody can answer questions meanwhile. End with a "
    "short summary of what you changed and why."
)
_VERDICT = (
    "Change no files. Make your first line APPROVE if it can land as it is, and otherwise "
    "REQUEST CHANGES, followed by each thing that must change."
)


class Shown(NamedTuple):
    """An artifact as an agent gets to see it."""

    artifact: Artifact
    patch: str
    folder: str | None


def paragraphs(*parts: str | None) -> str:
    return "\n\n".join(part.strip("\n") for part in parts if part) + "\n"


def _describe(shown: Shown, longest: int = _LONGEST_PATCH) -> str:
    artifact = shown.artifact
    return paragraphs(
        f'<candidate id="{artifact.id}" author="{artifact.owner_agent}">',
        artifact.task and f"Its task: {artifact.task}",
        artifact.summary and f"Its author's summary: {artifact.summary}",
        shown.folder and f"The files that it changed are, whole, in {shown.folder}",
        cut(shown.patch, longest),
        "</candidate>",
    )


def with_materials(text: str, materials: Sequence[Shown]) -> str:
    if not materials:
        return text
    each = _LONGEST_PATCH // len(materials)
    described = (_describe(one, each) for one in materials)
    return paragraphs(text, "You may draw on this work of your team:", *described)


def work(task: str, materials: Sequence[Shown]) -> str:
    return paragraphs(with_materials(task, materials), LEAVE_IT)


def revise(artifact: Artifact, review: Review) -> str:
    return paragraphs(
        f"The current directory holds candidate {artifact.id}. Revise it in the light of this "
        f"feedback from {review.reviewer}. Where the feedback is mistaken, say so instead.",
        artifact.task and f"The task: {artifact.task}",
        f"<feedback>\n{review.body}\n</feedback>",
        LEAVE_IT,
    )


def review(shown: Shown, *, own: bool) -> str:
    whose = (
        "your own candidate, as a demanding colleague would" if own else "a teammate's candidate"
    )
    return paragraphs(
        f"Review {whose}: does it do its task, correctly and with tests?",
        _describe(shown),
        _VERDICT,
    )


def ask(prompt: str, schema: dict[str, Any] | None) -> str:
    fitting = f"It must fit this JSON Schema: {json.dumps(schema)}" if schema else None
    return paragraphs(prompt, "Reply with one JSON value and nothing else.", fitting)


def ask_again(prompt: str, objection: str) -> str:
    return paragraphs(f"Your last reply could not be used: {cut(objection, 4000)}", prompt)


def amendment(text: str) -> str:
    return f"The task has been amended, and this takes precedence: {text}"


def message(sender: str, text: str) -> str:
    return f"A message from {sender}, who runs this team: {text}"


def framed(prompt: str, additions: Iterable[str], *, continued: bool) -> str:
    carry_on = (
        "This turn was interrupted. What you had done is still in place: carry on from there."
    )
    additions = [*additions, *([carry_on] if continued else [])]
    return paragraphs(prompt, *additions) if additions else prompt


def recap(turns: Sequence[Step]) -> str:
    """An agent's earlier turns, for a conversation that has to start anew. The latest fit first."""
    told: list[str] = []
    room = _LONGEST_RECAP
    for step in reversed(turns):
        asked, replied = cut(step.prompts[0], 3000), cut(step.replies[-1], 3000)
        told.append(f"<turn>\nYou were asked:\n{asked}\nYou replied:\n{replied}\n</turn>")
        if (room := room - len(told[-1])) < 0:
            break
    opening = "Your earlier conversation in this run is not available. These were your turns:"
    return paragraphs(opening, *reversed(told)) if told else ""
