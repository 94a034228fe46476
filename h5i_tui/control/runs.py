"""Opening a run to read it, and writing what a person does into it."""

import math
import time
from collections.abc import Callable
from typing import Self

from h5i_tui.errors import BadInput, suggest
from h5i_tui.model.events import Command
from h5i_tui.model.records import Artifact
from h5i_tui.model.state import RunState, Status
from h5i_tui.model.steps import Step, StepState
from h5i_tui.model.timeline import Timeline
from h5i_tui.store.journal import Journal
from h5i_tui.store.repository import Repository as Repository
lazy from h5i_tui.control.lost import report_lost_worker
lazy from h5i_tui.settings.operator import load_settings
lazy from h5i_tui.store.signatures import sign

POLL_SECONDS = 0.05
RESUMABLE = ("paused", "stopped", "lost", "failed")
_LONGEST_TEXT = 1 << 20


class OpenRun:
    """A run that is being read or followed. Use it from one thread at a time."""

    def __init__(self, journal: Journal, *, readonly: bool = False) -> None:
        self.journal = journal
        self.repository = journal.repository
        self.id = journal.run
        self.readonly = readonly or journal.written_by_h5i
        self._notice_loss()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def timeline(self) -> Timeline:
        return self.journal.timeline

    @property
    def state(self) -> RunState:
        return self.journal.state

    @property
    def status(self) -> Status:
        return self.journal.status

    @property
    def damage(self) -> list[str]:
        return self.journal.damage

    @property
    def worker_lost(self) -> bool:
        return self.journal.worker_lost

    @property
    def driven_here(self) -> bool:
        """The last session ran in this clone. Of another's, only its last word is known."""
        return self.journal.driven_here

    @property
    def is_live(self) -> bool:
        """A worker drives it, here or (as far as is known) in another clone."""
        return self.state.is_driven and not self.worker_lost

    def step_state(self, step: Step) -> StepState:
        """A worker that died could not record that its steps were cut short."""
        return "interrupted" if step.state == "running" and self.worker_lost else step.state

    def poll(self) -> bool:
        """Take in what is new. True if anything changed."""
        if changed := self.journal.poll():
            self._notice_loss()
        return changed

    def wait_until(self, condition: Callable[[], object], seconds: float = math.inf) -> None:
        """Follow the run until the condition holds, or the time is up."""
        deadline = time.monotonic() + seconds
        while not condition() and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
            self.poll()

    def close(self) -> None:
        self.journal.close()

    def record[SomeCommand: Command](
        self, command: SomeCommand, check: Callable[[RunState], object] | None = None
    ) -> SomeCommand:
        """`check` sees the latest state while nobody else can write, and may refuse by raising."""
        if key := load_settings().sharing.signing_key:
            command = sign(self.journal, command, key)
        written = self.journal.append(command, check=check)
        self.journal.seal()
        return written

    def _notice_loss(self) -> None:
        if self.worker_lost and not self.readonly and (worker := self.state.worker):
            report_lost_worker(self.repository, self.id, worker.id)


def open_run(
    repository: Repository, name: str, *, readonly: bool = False, seekable: bool = False
) -> OpenRun:
    journal = Journal(repository, repository.existing_run(name), seekable=seekable)
    if not seekable:
        journal.skim()
    journal.poll()
    return OpenRun(journal, readonly=readonly)


def require_text(text: str, what: str, *, may_be_empty: bool = False) -> None:
    if not (may_be_empty or text.strip()):
        raise BadInput(f"The {what} is empty.", remedy="Give its text.")
    if len(text.encode(errors="replace")) > _LONGEST_TEXT:
        raise BadInput(f"The {what} is longer than 1 MB.", remedy="Shorten it.")


def find_step(state: RunState, key: str) -> Step:
    """By its key, or by its label where only one step has that."""
    if step := state.steps.get(key):
        return step
    labelled = [step for step in state.steps.values() if step.label == key]
    if len(labelled) == 1:
        return labelled[0]
    raise BadInput(f"The run has no step {key!r}.", remedy=suggest(key, state.steps))


def find_agent(state: RunState, agent: str) -> str:
    if agent not in state.agents:
        raise BadInput(f"The run has no agent {agent!r}.", remedy=suggest(agent, state.agents))
    return agent


def find_submission(state: RunState, name: str | None) -> Artifact:
    """By its id or its agent's; with no name, the verdict's selection or else the latest."""
    if name is None:
        if found := state.selection() or state.latest_submission():
            return found
        raise BadInput("The run has no submission yet.", remedy="Wait for an agent to finish.")
    if found := state.submissions.get(name) or state.latest_submission(name):
        return found
    owners = {artifact.owner_agent for artifact in state.submissions.values()}
    raise BadInput(
        f"The run has no submission {name!r}.", remedy=suggest(name, {*state.submissions, *owners})
    )
