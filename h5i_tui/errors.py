"""Errors that say what happened and what to do next."""

from collections.abc import Iterable
from difflib import get_close_matches


class OrchestraError(Exception):
    """Base of every error that h5i-tui raises on purpose."""

    exit_status = 1

    def __init__(self, problem: str, *, remedy: str = "") -> None:
        super().__init__(problem)
        self.remedy = remedy
        if remedy:
            self.add_note(remedy)  # A bare traceback from a score shows it too.


class BadInput(OrchestraError):
    """The request cannot be carried out as given. Nothing was written."""

    exit_status = 2


class GitFailed(OrchestraError):
    """The git program reported an error."""


class RemoteFailed(GitFailed):
    """A git remote could not be reached, or refused."""


class NeedsConsent(BadInput):
    """It rests on fetched data. Show the message to the person, and go on only if they agree."""


class JournalError(OrchestraError):
    """A run's journal cannot be read or written."""


class AlreadyDriven(BadInput):
    """Another process holds the run's driver lock."""


class Diverged(OrchestraError):
    """A resumed score asked for something other than what the journal recorded."""


class LabelInUse(OrchestraError):
    def __init__(self, label: str) -> None:
        super().__init__(
            f"Two steps labelled {label!r} are running at once; a resume could swap their results.",
            remedy=f"Give each branch its own scope: c.scope(name).step({label!r}, ...).",
        )


class RunStopped(OrchestraError):
    """A budget, a cancel or a takeover stopped the run. Its work is intact and it can resume."""

    exit_status = 3


class StepCancelled(OrchestraError):
    """A person cancelled one step; the rest of the run goes on."""


class SandboxError(OrchestraError):
    """A checkout or its confinement could not be prepared."""


class TurnFailed(OrchestraError):
    """An agent's turn ended without a usable result."""


class AskParseError(TurnFailed):
    """An agent's replies were refused as many times as `ask` allows."""

    def __init__(self, problem: str, last_value: object = None, *, remedy: str = "") -> None:
        super().__init__(problem, remedy=remedy)
        self.last_value = last_value


class NotIndependent(OrchestraError):
    """Work that had to be independent comes from an agent that has seen a rival's."""


class MergeUnresolved(OrchestraError):
    """The merge ladder ended with conflicts, or with failing tests."""


class ApplyRefused(OrchestraError):
    """A candidate did not land; the user's branch and files are as they were."""


def suggest(typed: str, known: Iterable[str]) -> str:
    """A remedy for an unknown name: the nearest known one, else the choices."""
    names = sorted(known)
    by_letters = {name.lower(): name for name in names}
    if nearest := get_close_matches(typed.lower(), by_letters, n=1):
        return f"Did you mean {by_letters[nearest[0]]!r}?"
    if not names:
        return "There are none yet."
    return f"Choose from: {', '.join(names[:12])}{', ...' if len(names) > 12 else ''}."


def sole_error(error: BaseException) -> BaseException:
    """The error itself, out of the groups that task groups put around it."""
    while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]
    return error
