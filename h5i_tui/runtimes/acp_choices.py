"""Choosing among what an ACP agent offers: its options, and the answers to its requests."""

from h5i_tui.errors import TurnFailed, suggest
from h5i_tui.runtimes.fields import Json, tables

CANCELLED: Json = {"outcome": {"outcome": "cancelled"}}


def find_option(state: Json, category: str) -> Json | None:
    options = tables(state.get("configOptions"))
    return next((option for option in options if option.get("category") == category), None)


def option_value(option: Json, wanted: str, agent: str) -> str:
    """A model may be named without its provider, if only one has it."""
    entries = tables(option.get("options"))
    entries += [*tables(group.get("options")) for group in entries]
    values: list[str] = [one["value"] for one in entries if isinstance(one.get("value"), str)]
    matching = [wanted] if wanted in values else [x for x in values if x.endswith(f"/{wanted}")]
    if len(matching) != 1:
        raise TurnFailed(
            f"{agent} offers no {option.get('id')} {wanted!r}.", remedy=suggest(wanted, values)
        )
    return matching[0]


def permission_answer(options: list[Json], *, allowed: bool, has_gates: bool) -> Json:
    kinds = ["reject_once", "reject_always"]
    if allowed:  # Allowing for good would pass over later gates.
        kinds = ["allow_once"] if has_gates else ["allow_once", "allow_always"]
    chosen = next((one for kind in kinds for one in options if one.get("kind") == kind), None)
    if chosen is None:
        return CANCELLED
    return {"outcome": {"outcome": "selected", "optionId": chosen.get("optionId")}}
