"""Answering a gate, and commenting without deciding."""

from typing import Literal

from h5i_tui.control.branches import require_free_branch
from h5i_tui.control.runs import Repository, open_run, require_text
from h5i_tui.errors import BadInput, suggest
from h5i_tui.model.events import Commented, GateAnswered
from h5i_tui.model.state import RunState
from h5i_tui.model.steps import Gate

_FEWEST_DIGITS = 7


def answer(
    repository: Repository,
    run: str,
    key: str | None = None,
    *,
    approved: bool,
    note: str = "",
    choice: str | None = None,
    tree: str | Literal["current"] | None = "current",
    branch: str | None = None,
    message: str | None = None,
) -> GateAnswered:
    """`tree` is the one that the person was shown. The answer is refused if the gate's differs."""
    for what, text in {"note": note, "commit message": message or ""}.items():
        require_text(text, what, may_be_empty=True)
    with open_run(repository, run) as opened:
        gate = find_gate(opened.state, key)
        shown = gate.opened.tree if tree == "current" or _abbreviates(tree, gate) else tree
        _require_open(gate, shown)
        _require_choice(gate, choice, approved)
        if branch is not None:
            require_free_branch(repository, branch, opened.state.applied)
        decision = GateAnswered(
            by=repository.person(),
            key=gate.key,
            tree=shown,
            approved=approved,
            note=note,
            choice=choice,
            branch=branch,
            message=message,
        )
        return opened.record(decision, lambda state: _require_open(state.gates[gate.key], shown))


def comment(repository: Repository, run: str, text: str, key: str | None = None) -> Commented:
    """With no `key` it is about the run as a whole."""
    require_text(text, "comment")
    with open_run(repository, run) as opened:
        about = find_gate(opened.state, key).key if key else None
        return opened.record(Commented(by=repository.person(), key=about, text=text))


def find_gate(state: RunState, key: str | None) -> Gate:
    """With no key, the only open one; if none is open, the last, whose answer explains why."""
    if key is not None:
        if key not in state.gates:
            raise BadInput(f"The run has no gate {key!r}.", remedy=suggest(key, state.gates))
        return state.gates[key]
    candidates = state.open_gates() or list(state.gates.values())[-1:]
    if not candidates:
        raise BadInput("The run has no open gate.", remedy="`h5i-tui gates` lists those that wait.")
    if len(candidates) > 1:
        keys = ", ".join(gate.key for gate in candidates)
        raise BadInput(f"{len(candidates)} gates are open.", remedy=f"Name one of them: {keys}.")
    return candidates[0]


def _abbreviates(tree: str | None, gate: Gate) -> bool:
    """As the cockpit and the report show it."""
    return len(tree or "") >= _FEWEST_DIGITS and (gate.opened.tree or "").startswith(str(tree))


def _require_open(gate: Gate, shown: str | None) -> None:
    if first := gate.answer:
        raise BadInput(
            f"{gate.key} was already {gate.state} by {first.by}.",
            remedy="The first answer stands. `h5i-tui gates` lists the gates that still wait.",
        )
    if gate.withdrawn:
        raise BadInput(f"{gate.key} was withdrawn.", remedy="It needs no answer.")
    if gate.opened.tree != shown:
        raise BadInput(
            f"{gate.key} is now about another tree than the one you were shown.",
            remedy="Read its diff again, then answer.",
        )


def _require_choice(gate: Gate, choice: str | None, approved: bool) -> None:
    offered = gate.opened.choices
    if choice is not None and choice not in offered:
        remedy = suggest(choice, offered) if offered else "It takes only approve or reject."
        raise BadInput(f"{gate.key} does not offer {choice!r}.", remedy=remedy)
    if offered and approved and choice is None:
        raise BadInput(
            f"{gate.key} asks for a choice.", remedy=f"Give --choice, one of: {', '.join(offered)}."
        )
