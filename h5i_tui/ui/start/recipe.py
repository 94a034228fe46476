"""From the values of the start form to the recipe of a run."""

from collections.abc import Mapping

from h5i_tui.control.recipe import Recipe
from h5i_tui.control.steering import parse_budget
from h5i_tui.errors import BadInput
from h5i_tui.model.amounts import parse_amount
from h5i_tui.ui.start.form import FIELDS, JOBS


def recipe_from(values: Mapping[str, str]) -> tuple[Recipe, str | None]:
    """And the id of the run. A field that is empty, or does not suit the job, is left out."""
    what = values["what"]
    given: dict[str, object] = {
        field.name: text
        for field in FIELDS
        if field.suits(what) and (text := values[field.name].strip())
    }
    given["pattern" if what in JOBS else "file"] = given.pop("what")
    run = str(given.pop("run", "")) or None
    given["agents"] = str(given.get("agents", "")).replace(",", " ").split()
    given["parts"] = _parts(str(given.get("parts", "")))
    if "rounds" in given and not str(given["rounds"]).isdecimal():
        raise BadInput(f"{given['rounds']!r} is no number of rounds.", remedy="Give 0, 1, 2 or so.")
    if "cost_usd" in given:
        given["budget"] = parse_budget({"cost_usd": _dollars(str(given.pop("cost_usd")))})
    return Recipe.model_validate(given), run


def _dollars(text: str) -> float:
    if (amount := parse_amount("cost_usd", text)) is None:
        raise BadInput(f"{text!r} is no amount.", remedy="Give dollars, such as 5 or 2.50.")
    return amount


def _parts(text: str) -> dict[str, str]:
    parts: dict[str, str] = {}
    for line in filter(str.strip, text.split("\n")):
        name, _, task = (piece.strip() for piece in line.partition("="))
        if not (name and task) or name in parts:
            raise BadInput(
                f"{line!r} cannot be a part.",
                remedy="Write NAME=TASK, with a new name on each line.",
            )
        parts[name] = task
    return parts
