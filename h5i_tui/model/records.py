"""What a score gets back from the Conductor. The names and fields are those of h5i's SDK."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, Self

from pydantic import BaseModel

_LABEL = re.compile(r"\W*(verdict|decision|result|review|status)\W*?:", re.IGNORECASE)
_APPROVAL = re.compile(r"[\W_]*((approved?|lgtm)(?![\w?]|-\w)|(ok|yes)[\s.!*_`]*$)", re.IGNORECASE)


def approves_text(body: str) -> bool:
    """Whether a review approves. OK and YES must stand alone: "OK, but do not merge" does not."""
    line = body.strip().partition("\n")[0].strip()
    label = _LABEL.match(line)
    return bool(_APPROVAL.match(line, label.end() if label else 0))


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


class Record(BaseModel, frozen=True, extra="allow", defer_build=True):
    @classmethod
    def from_raw(cls, raw: Mapping[str, Any]) -> Self:
        return cls.model_validate(raw)

    def to_payload(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    @property
    def raw(self) -> dict[str, Any]:
        return self.to_payload()


class RunAgent(Record, frozen=True):
    """One seat on the roster."""

    agent_id: str
    env_id: str
    runtime: str | None = None
    model: str | None = None
    effort: str | None = None
    isolation_claim: str = "unknown"
    """The tier; "workspace" is unconfined, and "none" is a model that runs no program."""
    scripted: bool = False
    reports_usage_live: bool = True
    state: str = "working"
    latest_submission_id: str | None = None


class Artifact(Record, frozen=True):
    """A candidate: a commit that an agent, a merge or a person submitted."""

    id: str
    owner_agent: str
    round: int = 1
    env_id: str = ""
    commit_oid: str
    tree_oid: str
    files_changed: int = 0
    insertions: int = 0
    deletions: int = 0
    submitted_at: str = ""
    summary: str | None = None
    task: str | None = None
    submitted_by: str | None = None
    """The person, when these are their own edits in the agent's checkout."""
    independent: bool = False
    """Its author had been shown no rival's work."""
    influence_event_ids: tuple[str, ...] = ()
    influence_artifact_ids: tuple[str, ...] = ()
    human_event_ids: tuple[str, ...] = ()
    """The messages and shells by which a person had steered its author."""
    capture_ids: tuple[str, ...] = ()


class Review(Record, frozen=True):
    reviewer: str
    target: str
    round: int = 1
    body: str
    referenced_artifacts: tuple[str, ...] = ()

    @property
    def approved(self) -> bool:
        return approves_text(self.body)


class Verification(Record, frozen=True):
    id: str
    submission_id: str
    owner_agent: str
    round: int = 1
    command: tuple[str, ...]
    applies_cleanly: bool = True
    tests_passed: bool
    isolation: str = "unknown"
    tree_oid: str | None = None
    exit_code: int | None = None
    output: str = ""
    """The start and the end of what the command printed; the log has the rest."""
    could_run: bool = True
    """False when setup failed or the program is missing, so nothing was tested."""
    capture_id: str | None = None
    failure: str | None = None
    sealed_from: str | None = None
    sealed_tree_oid: str | None = None
    sealed_paths: tuple[str, ...] = ()
    sealed_overridden: tuple[str, ...] = ()

    @property
    def sealed(self) -> bool:
        return self.sealed_from is not None


class Verdict(Record, frozen=True):
    method: str
    decided_by: str
    selected_submission: str | None = None
    can_auto_apply: bool = False
    reasons: tuple[str, ...] = ()
    ranking: tuple[str, ...] = ()
    """Submission ids, best first, where the policy ranks."""
    remarks: dict[str, str] = {}
    """Submission id -> why it stands where it does."""


class ApplyResult(Record, frozen=True):
    submission_id: str
    source_commit_oid: str
    target_commit_oid: str
    branch: str | None = None
    overrode_verdict: bool = False


class GateAnswer(Record, frozen=True):
    """A person's decision. `body` is their note, which never changes the decision."""

    approved: bool
    sender: str
    body: str = ""
    choice: str | None = None
    branch: str | None = None
    """Set by "approve to a branch": `apply` then leaves the current branch alone."""
    message: str | None = None
    """The commit message, where the person edited it."""
    answer_id: str = ""


class CompareRow(Record, frozen=True):
    agent_id: str
    env_id: str
    submitted: bool
    submission_id: str | None = None
    status: str
    base_commit: str = ""
    files_changed: int = 0
    insertions: int = 0
    deletions: int = 0
    last_exit: int | None = None
    last_tool: str | None = None
    last_result: str | None = None


class Run(Record, frozen=True):
    """What a policy decides over. Submissions, verifications and reviews are oldest first."""

    id: str
    name: str
    base_oid: str
    created_by: str
    created_at: str
    phase: str
    current_round: int = 1
    max_rounds: int = 1
    agents: tuple[RunAgent, ...] = ()
    submissions: tuple[Artifact, ...] = ()
    verifications: tuple[Verification, ...] = ()
    reviews: tuple[Review, ...] = ()
    rejected_trees: tuple[str, ...] = ()
    verdict: Verdict | None = None
