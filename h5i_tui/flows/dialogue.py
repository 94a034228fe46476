"""What a node's agent is told, and how its reply is read. It is plain text, so any runtime can."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from h5i_tui.engine.replies import value_in
from h5i_tui.flows.spec import Node
from h5i_tui.model.text import as_text

REQUEST_ARGUMENTS = {
    "type": "object",
    "properties": {"request": {"type": "string", "description": "All that it will see."}},
    "required": ["request"],
}
"""What a helper and a remote agent take."""

_MEANT_AS_CALL = re.compile(r'\{\s*"call"\s*:')
_ONLY_JSON = re.compile(r"(```\w*\s*)?\{.*\}(\s*```)?", re.DOTALL)

type Offers = Mapping[str, Mapping[str, Any]]
"""The name of each helper or tool -> its "description" and its "arguments" as a JSON Schema."""


class Answer(NamedTuple):
    text: str
    label: str | None = None


class Call(NamedTuple):
    name: str
    arguments: dict[str, Any]


class Visit(NamedTuple):
    given: str
    answer: str


def prompt_for(
    node: Node,
    earlier: Sequence[Visit],
    text: str,
    offers: Offers,
    made: Sequence[tuple[Call, str]],
) -> str:
    """Complete in itself, with earlier laps and calls: a command runtime remembers nothing."""
    sections = [node.instruction]
    for visit in earlier:
        sections.append(f"<earlier_input>\n{visit.given}\n</earlier_input>")
        sections.append(f"<your_earlier_answer>\n{visit.answer}\n</your_earlier_answer>")
    sections.append(f"<input>\n{text}\n</input>")
    if offers:
        listed = "\n".join(
            f"- {name}: {offer['description']}\n  Arguments: {json.dumps(offer['arguments'])}"
            for name, offer in offers.items()
        )
        sections.append(f"You may call these, one in each reply:\n{listed}")
    for call, result in made:
        sent = json.dumps(call.arguments, ensure_ascii=False)
        sections.append(f"You called {call.name} with {sent}.\n<result>\n{result}\n</result>")
    return "\n\n".join([*sections, _reply_form(node, offers)])


def _reply_form(node: Node, offers: Offers) -> str:
    final = "reply with your answer and nothing else; it is passed on as it stands."
    if node.labels:
        final = (
            'reply with only the JSON object {"label": LABEL, "answer": TEXT}. '
            f"LABEL is one of: {', '.join(node.labels)}. TEXT is the string that is passed on."
        )
    if not offers:
        return f"Now {final}"
    return (
        'To make a call, reply with only the JSON object {"call": NAME, "arguments": OBJECT}, '
        f"and you will be given its result. When you need no more calls, {final}"
    )


def read_reply(node: Node, offers: Offers, reply: str) -> Answer | Call:
    """Raises `ValueError`, worded for the agent, if the reply is neither."""
    match value_in(reply) if offers or node.labels else None:
        case {"call": name, **rest} if offers and name is not None:
            return _call(name, rest.get("arguments", {}), offers)
        case {"label": label, "answer": answer} if label in node.labels and answer is not None:
            return Answer(as_text(answer), label)
        case _ if node.labels:
            raise ValueError(f"it needs an answer and one label of: {', '.join(node.labels)}")
        # Prose that quotes such an object is the answer as a whole.
        case {"answer": answer, **rest} if not any(rest.values()) and _ONLY_JSON.fullmatch(reply):
            return Answer(as_text(answer))
    if offers and _MEANT_AS_CALL.search(reply):
        raise ValueError("a call must be one valid JSON object, alone in the reply")
    return Answer(reply)


def _call(name: object, arguments: object, offers: Offers) -> Call:
    if not isinstance(name, str) or name not in offers:
        raise ValueError(f"there is no {name!r} to call; there are: {', '.join(offers)}")
    if not isinstance(arguments, dict):
        raise ValueError('"arguments" must be a JSON object')
    request = arguments.get("request")
    if offers[name]["arguments"] == REQUEST_ARGUMENTS and not (
        isinstance(request, str) and request
    ):
        raise ValueError(f'{name} takes "arguments": {{"request": TEXT}}')
    return Call(name, arguments)
