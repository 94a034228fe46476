"""What the integrator is told: only what the machines left."""

import shlex
from collections.abc import Mapping, Sequence

from h5i_tui.engine.ladder.fusion import Standing
from h5i_tui.engine.prompts import LEAVE_IT, paragraphs
from h5i_tui.model.records import Artifact, Verification
from h5i_tui.model.text import cut

_LONGEST_CONFLICTS = 80_000
_LONGEST_ACCOUNT = 4_000
_CONFLICTS = (
    "These files are still in conflict. Settle each so that every part's purpose is kept, and "
    "remove all conflict markers. A binary file, a link, or a file that one side deleted or "
    "renamed has no markers: one side's version is in place, and stays unless you change it. A "
    "file whose name ends in ~ours-... or ~theirs-... was set aside: rename or delete it."
)


def briefing(
    parts: Sequence[Artifact],
    *,
    conflicts: Mapping[str, Standing],
    folders: Mapping[str, str | None],
    failure: Verification | None,
    verify: Sequence[str] | None,
    task: str | None,
) -> str:
    """`folders` says where the files of `base` and of each part in conflict can be read."""
    return paragraphs(
        task,
        "The current directory holds the merged work of these parts:",
        *(_part(part, folders.get(part.id)) for part in parts),
        *(_conflicts(conflicts, folders.get("base")) if conflicts else ()),
        _failure(failure) if failure else None,
        f"The result must pass `{shlex.join(verify)}`." if verify else None,
        "If the merged work needs no change, make none." if not (conflicts or failure) else None,
        LEAVE_IT,
    )


def _part(part: Artifact, folder: str | None) -> str:
    return paragraphs(
        f'<part id="{part.id}" author="{part.owner_agent}">',
        part.task and f"Its task: {cut(part.task, _LONGEST_ACCOUNT)}",
        part.summary and f"Its author's summary: {cut(part.summary, _LONGEST_ACCOUNT)}",
        folder and f"Its own version of each changed file is in {folder}",
        "</part>",
    )


def _conflicts(conflicts: Mapping[str, Standing], base_folder: str | None) -> list[str]:
    each = _LONGEST_CONFLICTS // len(conflicts)
    return [
        _CONFLICTS,
        *(
            f"<conflict>\n{path}: {one.reason}\n{cut(one.conflict, each)}</conflict>"
            for path, one in conflicts.items()
        ),
        f"The changed files, as they were before any part, are in {base_folder}",
    ]


def _failure(check: Verification) -> str:
    return (
        f"The parts merged by themselves, but `{shlex.join(check.command)}` fails on the result. "
        "Make the parts work together, and do not weaken the tests.\n"
        f"<output>\n{check.failure or ''}{check.output}</output>"
    )
