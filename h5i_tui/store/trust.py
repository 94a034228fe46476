"""What in a journal this clone wrote itself, and what of others' its operator has accepted."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from h5i_tui.store.files import write_whole
from h5i_tui.store.repository import Repository


@dataclass
class Trust:
    """Local state, which no ref can change. Anyone who can push can claim any writer's name."""

    repository: Repository
    run: str
    fetched_as_ours: int = 0
    """Up to here, events under this clone's name came by a pull, so they prove nothing."""
    accepted: dict[str, int] = field(default_factory=dict)
    """Writer -> the last of its events that a person here agreed to build on."""

    @classmethod
    def of(cls, repository: Repository, run: str) -> Self:
        path = _file(repository, run)
        return cls(repository, run, **(json.loads(path.read_text()) if path.exists() else {}))

    def save(self) -> None:
        fields = {"fetched_as_ours": self.fetched_as_ours, "accepted": self.accepted}
        write_whole(_file(self.repository, self.run), json.dumps(fields))

    def is_local(self, writer: str, seq: int) -> bool:
        return self.repository.is_writer(writer) and seq > self.fetched_as_ours

    def unaccepted(self, authors: dict[str, int]) -> dict[str, int]:
        """Of writer -> its last step event, those that a person has yet to accept."""
        fetched = {
            writer: min(seq, self.fetched_as_ours) if self.repository.is_writer(writer) else seq
            for writer, seq in authors.items()
        }
        return {name: seq for name, seq in fetched.items() if seq > self.accepted.get(name, 0)}


def _file(repository: Repository, run: str) -> Path:
    return repository.run_directory(run) / "trust.json"
