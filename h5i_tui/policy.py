"""Policies choose a run's winner. Any `(Run) -> Verdict`, sync or async, is one."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from shlex import join
from typing import Any

from h5i_tui.model.outcome import size
from h5i_tui.model.records import Artifact, Run, Verdict, Verification

__all__ = ["Policy", "first_that_passes", "tests_then_smallest_diff"]

_Decision = Verdict | Mapping[str, Any]
type Policy = Callable[[Run], _Decision | Awaitable[_Decision]]

REJECTED = "it was rejected at a gate"


def tests_then_smallest_diff(run: Run) -> Verdict:
    """Of the submissions that pass one command: fewest files, then insertions, then deletions."""
    ordered = sorted(
        run.submissions, key=lambda one: (one.files_changed, one.insertions, one.deletions, one.id)
    )
    return first_that_passes(
        run,
        ordered,
        {one.id: size(one) for one in ordered},
        method="rule:VerifierTestsPass,AppliesCleanly,SmallestDiff",
    )


# pytest would collect it from any test module that imports it by name.
tests_then_smallest_diff.__test__ = False  # type: ignore[attr-defined]


def first_that_passes(
    run: Run, ordered: Sequence[Artifact], merits: Mapping[str, str], *, method: str
) -> Verdict:
    """Select the first of `ordered` whose newest verification passed and that nobody rejected.

    `merits` says, for each submission id, what earned it its place in `ordered`.
    """
    checks = newest_verifications(run)
    faults = {one.id: fault for one in ordered if (fault := _fault(run, one, checks.get(one.id)))}
    green = [one.id for one in ordered if one.id not in faults]
    remarks = {name: f"tests passed; {merits[name]}" for name in green} | faults
    obstacle = (
        _why_no_winner([checks[name] for name in green]) if ordered else "nothing was submitted"
    )
    headline = obstacle or f"{len(green)} of {len(ordered)} passed"
    return Verdict(
        method=method,
        decided_by="team-policy",
        selected_submission=None if obstacle else green[0],
        can_auto_apply=not obstacle,
        reasons=(headline, *(f"{name}: {remark}" for name, remark in remarks.items())),
        ranking=tuple(remarks),
        remarks=remarks,
    )


def newest_verifications(run: Run) -> dict[str, Verification]:
    """Submission id -> its last verification in the journal."""
    return {check.submission_id: check for check in run.verifications}


def passed(check: Verification) -> bool:
    return check.applies_cleanly and check.tests_passed


def describe_result(check: Verification) -> str:
    """For verdicts and prompts, which need the whole command and cause."""
    command = f"`{join(check.command)}`"
    if passed(check):
        return f"{command} passed"
    if not check.applies_cleanly:
        return f"it does not apply cleanly ({check.failure or 'no cause was recorded'})"
    cause = check.failure or (f"exit {check.exit_code}" if check.exit_code else "")
    outcome = "failed" if check.could_run else "could not run"
    return f"{command} {outcome} ({cause})" if cause else f"{command} {outcome}"


def _fault(run: Run, artifact: Artifact, check: Verification | None) -> str | None:
    if artifact.tree_oid in run.rejected_trees:
        return REJECTED
    if check is None:
        return "it was not verified"
    return None if passed(check) else describe_result(check)


def _why_no_winner(green: Sequence[Verification]) -> str | None:
    if not green:
        return "every candidate failed, was not tested or was rejected"
    if len(commands := dict.fromkeys(join(check.command) for check in green)) > 1:
        listed = ", ".join(f"`{command}`" for command in commands)
        return f"the candidates passed different commands ({listed}); verify all with one"
    if len({check.sealed_tree_oid for check in green}) > 1:
        return "the candidates passed different sealed tests; verify all with one sealed_from"
    return None
