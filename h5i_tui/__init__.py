"""Teams of sandboxed coding agents, conducted by a score and journaled in Git."""

lazy from h5i_tui import patterns, policy, testing
lazy from h5i_tui.engine.agent import Agent
lazy from h5i_tui.engine.conductor import Conductor
lazy from h5i_tui.engine.durable import RaceResult, Scope
lazy from h5i_tui.errors import (
    ApplyRefused,
    AskParseError,
    BadInput,
    Diverged,
    MergeUnresolved,
    NotIndependent,
    OrchestraError,
    RunStopped,
    StepCancelled,
    TurnFailed,
)
lazy from h5i_tui.model.budget import Budget
lazy from h5i_tui.model.records import (
    ApplyResult,
    Artifact,
    CompareRow,
    GateAnswer,
    Review,
    Run,
    RunAgent,
    Verdict,
    Verification,
)
lazy from h5i_tui.patterns import approves

__all__ = [
    "Agent", "ApplyRefused", "ApplyResult", "Artifact", "AskParseError", "BadInput", "Budget",
    "CompareRow", "Conductor", "Diverged", "GateAnswer", "MergeUnresolved", "NotIndependent",
    "OrchestraError", "RaceResult", "Review", "Run", "RunAgent", "RunStopped", "Scope",
    "StepCancelled", "TurnFailed", "Verdict", "Verification", "approves", "patterns", "policy",
    "testing",
]  # fmt: skip
