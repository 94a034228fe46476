"""The fields of the start form. It shows before the modules that start a run are imported."""

from typing import NamedTuple

lazy from h5i_tui.control.recipe import Recipe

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
        return not self.only_for or (what if what in JOBS else _kind_of(what)) in self.only_for


def _kind_of(file: str) -> str:
    return Recipe(file=file).kind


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
