"""Handing failed tests back to their author."""

from h5i_tui.model.records import Review, Verification
from h5i_tui.patterns.quoting import quoted
from h5i_tui.policy import describe_result

OUTPUT_CHARACTERS = 12_000


def failure_review(check: Verification) -> Review:
    """A failed verification in the form that `Agent.revise` takes."""
    return Review(
        reviewer="the verifier",
        target=check.owner_agent,
        body=(
            f"In a fresh checkout of this work, {describe_result(check)}. Its output:\n"
            f"{quoted(check.output, OUTPUT_CHARACTERS)}\n"
            "Fix the cause. Do not delete, skip or weaken a test to make it pass."
        ),
        referenced_artifacts=(check.submission_id,),
    )
