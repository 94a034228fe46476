"""The fields of the start form, and the recipe that their values make."""

from collections.abc import Mapping
from typing import NamedTuple

from h5i_tui.control.recipe import Recipe
from h5i_tui.control.steering import parse_budget
from h5i_tui.errors import BadInput

JOBS = {
    "single": "One agent",
    "ensemble": "Ensemble: rivals who review each other",
    "arena": "Arena: rivals who work alone",
    "split": "Split: parts in parallel, then merged",
}
LANDINGS = {
    "gate": "Ask me first",
    "apply": "Land the winner without asking",
    "none": "Leave it as a candidate",
}


class Field(NamedTuple):
    name: str
    label: str
    help: str
    only_for: tuple[str, ...] = ()
    """The jobs and kinds of file that have a use for it; empty for all."""

    def suits(self, what: str) -> bool:
        return (
            not self.only_for or (what if what in JOBS else Recipe(file=what).kind) in self.only_for
        )


FIELDS = (
    Field("task", "Task", "What to do. Enter twice starts; ctrl+j breaks the line."),
    Field("what", "Run", "A built-in job, or a score, manifest or flow of this repository."),
    Field("parts", "Parts", "NAME=TASK, one a line (ctrl+j).", ("split",)),
    Field("agents", "Agents", "[NAME=]RUNTIME[:MODEL], with spaces between.", (*JOBS, "flow")),
    Field("verify_cmd", "Tests", "The command that tests each candidate.", (*JOBS,)),
    Field("rounds", "Rounds", "How often rivals review and revise.", ("ensemble",)),
    Field("landing", "At the end", "What becomes of the winner.", (*JOBS,)),
    Field("branch", "Branch", "A new branch to land on, for a pull request.", (*JOBS,)),
    Field("cost_usd", "Budget $", "The run stops at this cost, and can be resumed."),
    Field("isolation", "Isolation", "How agents are confined."),
    Field("include_dirty", "Edits", "Whether agents see your uncommitted files."),
    Field("base", "Start from", "A branch, a tag or a commit."),
    Field("run", "Run id", "Its name in lists and commands."),
)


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
    try:
        return float(text.removeprefix("$"))
    except ValueError:
        raise BadInput(
            f"{text!r} is no amount.", remedy="Give dollars, such as 5 or 2.50."
        ) from None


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
