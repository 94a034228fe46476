"""The policy of the built-in jobs. Smallest diff alone would reward the one who skips a test."""

import re
from collections.abc import Sequence
from posixpath import normpath
from typing import NamedTuple

from h5i_tui.model.format import inflect
from h5i_tui.model.records import Artifact, Run, Verdict
from h5i_tui.model.suite_edits import Edits, read_edits
from h5i_tui.policy import REJECTED, Policy, first_that_passes
lazy from h5i_tui import Conductor

METHOD = "rule:TestsPass,TestsIntact,ReviewsAnswered,SmallestCodeChange"
_NAMED_WEAKENINGS = 3
_SCRIPT = re.compile(r"(?:^|(?:-c|&&|\b(?:sh|bash|python[\d.]*|node|ruby)) )(\w*[./][\w./-]+)")
"""What a verify command runs. A candidate that edits it is editing the tests."""


class _Standing(NamedTuple):
    artifact: Artifact
    edits: Edits
    objectors: list[str]

    @property
    def order(self) -> tuple[bool | int | str, ...]:
        edits = self.edits
        return (
            any(weakening.grave for weakening in edits.weakenings),
            bool(self.objectors),
            bool(edits.weakenings),
            edits.code_files == 0,  # Or tests alone, which cost nothing, would beat any fix.
            edits.code_files,
            edits.code_lines,
            edits.test_lines == 0,
            self.artifact.id,
        )

    @property
    def concerns(self) -> list[str]:
        weakenings = sorted(self.edits.weakenings, key=lambda weakening: not weakening.grave)
        found = [weakening.what for weakening in weakenings[:_NAMED_WEAKENINGS]]
        if more := len(weakenings[_NAMED_WEAKENINGS:]):
            found.append(f"weakens tests in {more} more ways")
        return found + [f"has an unanswered rejecting review by {name}" for name in self.objectors]

    @property
    def merit(self) -> str:
        if self.concerns:
            return f"marked down because it {', and '.join(self.concerns)}"
        lines, added = self.edits.code_lines, self.edits.test_lines
        code = (
            f"changes {lines} {inflect('line', lines)} of code" if lines else "changes only tests"
        )
        return f"{code}, and adds {added} of tests" if lines and added else code


def safest_that_passes(c: Conductor, candidates: Sequence[Artifact] | None = None) -> Policy:
    """The smallest change to code that passes, where added tests cost nothing and break a tie.

    One that weakens tests, or leaves a rejecting review unanswered, ranks last. Weakened
    tests prove nothing, so they never land without a person. `candidates` are by default each
    agent's latest submission.
    """

    async def policy(run: Run) -> Verdict:
        latest = {one.owner_agent: one for one in run.submissions}
        commands = {" ".join(check.command) for check in run.verifications}
        checkers = {normpath(path) for one in commands for path in _SCRIPT.findall(one)}
        standings = [
            _Standing(one, read_edits(await c.diff(one), checkers=checkers), _objectors(run, one))
            for one in (latest.values() if candidates is None else candidates)
        ]
        standings.sort(key=lambda standing: standing.order)
        merits = {standing.artifact.id: standing.merit for standing in standings}
        ordered = [standing.artifact for standing in standings]
        if not run.verifications:
            return _untested(run, ordered, merits)
        verdict = first_that_passes(run, ordered, merits, method=METHOD)
        doubtful = {standing.artifact.id for standing in standings if standing.edits.weakenings}
        if verdict.selected_submission in doubtful:
            return verdict.model_copy(update={"can_auto_apply": False})
        return verdict

    return policy


def _objectors(run: Run, artifact: Artifact) -> list[str]:
    """Whose last word on exactly this work is a rejection. Any change to it counts as an answer."""
    unchanged = {
        one.id
        for one in run.submissions
        if (one.owner_agent, one.tree_oid) == (artifact.owner_agent, artifact.tree_oid)
    }
    last_words = {
        review.reviewer: review
        for review in run.reviews
        if review.reviewer != review.target and unchanged & set(review.referenced_artifacts)
    }
    return sorted(name for name, review in last_words.items() if not review.approved)


def _untested(run: Run, ordered: list[Artifact], merits: dict[str, str]) -> Verdict:
    """A project with no tests still gets a suggestion, for a person to decide on."""
    rejected = {one.id: REJECTED for one in ordered if one.tree_oid in run.rejected_trees}
    remarks = {one.id: f"not tested; {merits[one.id]}" for one in ordered if one.id not in rejected}
    winner = next(iter(remarks), None)
    remarks |= rejected
    return Verdict(
        method="rule:TestsIntact,ReviewsAnswered,SmallestCodeChange",
        decided_by="team-policy",
        selected_submission=winner,
        reasons=("nothing was tested", *(f"{name}: {why}" for name, why in remarks.items())),
        ranking=tuple(remarks),
        remarks=remarks,
    )
