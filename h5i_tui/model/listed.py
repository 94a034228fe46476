"""What a list of runs or of gates shows. It is small, so that hundreds can be cached."""

from typing import NamedTuple, Self

from h5i_tui.model.budget import NOTHING_SPENT, Spend
from h5i_tui.model.events import Commented
from h5i_tui.model.outcome import describe_artifact, describe_verification
from h5i_tui.model.state import RunState, Status
from h5i_tui.model.steps import Gate
from h5i_tui.model.text import one_line

_TITLE_LENGTH = 200


class OpenGate(NamedTuple):
    key: str
    question: str
    to: str | None = None
    artifact: str | None = None
    tree: str | None = None
    choices: tuple[str, ...] = ()
    about: str = ""
    tests: str = ""
    """These two are empty for a gate that is about no candidate."""
    comments: tuple[str, ...] = ()

    @classmethod
    def of(cls, state: RunState, gate: Gate) -> Self:
        opened = gate.opened
        artifact = state.submissions.get(opened.artifact or "")
        check = artifact and state.verification_of(artifact)
        return cls(
            gate.key,
            gate.question,
            opened.to,
            opened.artifact,
            opened.tree,
            opened.choices,
            about=describe_artifact(artifact) if artifact else "",
            tests=describe_verification(check) if check else "not run on it" * bool(artifact),
            comments=tuple(
                f"{comment.by}: {one_line(comment.text)}"
                for comment in state.commands_of(Commented)
                if comment.key in (None, gate.key)
            ),
        )

    def as_json(self) -> dict[str, object]:
        names = ("key", "question", "to", "artifact", "tree", "choices")
        return {name: getattr(self, name) for name in names}


class RunSummary(NamedTuple):
    id: str
    root: str
    """Its repository."""
    title: str = ""
    """The run's title, else the first line of its task."""
    state: Status = "failed"
    reason: str = ""
    """Why it stopped or failed."""
    gates: tuple[OpenGate, ...] = ()
    spend: Spend = NOTHING_SPENT
    agents: tuple[str, ...] = ()
    steps: int = 0
    budget_hit: bool = False
    applied: bool = False
    created_at: float = 0.0
    updated_at: float = 0.0
    archived: bool = False
    damage: tuple[str, ...] = ()
    host: str = ""
    """Where it was last driven."""
    driven_here: bool = False
    written_by_h5i: bool = False
    session: str = ""
    """The id of the event that started a session which has not ended."""
    landed_by_hand: bool = False
    """Since it ended. Whatever stopped it no longer matters to that person."""

    @classmethod
    def of(cls, run: str, root: str, state: RunState) -> Self:
        """Without what only its journal knows: damage, and who drove and wrote it."""
        created, worker = state.created, state.worker
        title = (created and created.title) or str(state.published.get("task") or "")
        landed_by_hand = bool(state.applied) and state.done_by_hand_since_end("apply")
        return cls(
            id=run,
            root=root,
            title=title.strip().partition("\n")[0][:_TITLE_LENGTH],
            state=state.status() if created else "failed",
            reason=state.ended.reason if state.ended and not landed_by_hand else "",
            gates=tuple(OpenGate.of(state, gate) for gate in state.open_gates()),
            spend=state.spend,
            agents=tuple(state.agents),
            steps=len(state.steps),
            budget_hit=state.budget_hit is not None,
            applied=bool(state.applied),
            created_at=created.at if created else 0.0,
            updated_at=state.updated_at,
            archived=state.archived,
            host=worker.host if worker else "",
            session=worker.id if worker and state.is_driven else "",
            landed_by_hand=landed_by_hand,
        )

    @property
    def needs_person(self) -> bool:
        is_stuck = self.budget_hit or self.state in ("failed", "lost")
        return bool(self.gates) or (is_stuck and not self.landed_by_hand)

    def as_json(self) -> dict[str, object]:
        fields = {name: value for name, value in self._asdict().items() if name != "session"}
        return fields | {
            "root": self.root.encode(errors="replace").decode(),  # JSON holds only Unicode.
            "needs_person": self.needs_person,
            "gates": [gate.as_json() for gate in self.gates],
            "spend": self.spend.as_json(),
        }
