"""Teams of sandboxed coding agents, conducted by a score and journaled in Git."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from h5i_tui import patterns, policy, testing
    from h5i_tui.engine.agent import Agent
    from h5i_tui.engine.conductor import Conductor
    from h5i_tui.engine.durable import RaceResult, Scope
    from h5i_tui.errors import (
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
    from h5i_tui.model.budget import Budget
    from h5i_tui.model.records import (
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
    from h5i_tui.patterns import approves

__all__ = [
    "Agent", "ApplyRefused", "ApplyResult", "Artifact", "AskParseError", "BadInput", "Budget",
    "CompareRow", "Conductor", "Diverged", "GateAnswer", "MergeUnresolved", "NotIndependent",
    "OrchestraError", "RaceResult", "Review", "Run", "RunAgent", "RunStopped", "Scope",
    "StepCancelled", "TurnFailed", "Verdict", "Verification", "approves", "patterns", "policy",
    "testing",
]  # fmt: skip

_HOMES = (
    "errors",
    "model.budget",
    "model.records",
    "engine.conductor",
    "engine.durable",
    "patterns",
)


def __getattr__(name: str) -> Any:
    """Loads a name on first use, so that the command line does not pay for the engine."""
    if name in ("patterns", "policy", "testing"):
        return import_module(f"{__name__}.{name}")
    if name in __all__:
        for home in _HOMES:
            if hasattr(module := import_module(f"{__name__}.{home}"), name):
                return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
