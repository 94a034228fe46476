"""The records that h5i itself keeps in a repository. They are read, and never written."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from typing import Annotated, Any

import pygit2
from pydantic import BaseModel, BeforeValidator, Field

from h5i_tui.model.events import Moment
from h5i_tui.model.names import JOURNAL_REFS
from h5i_tui.store.repository import Repository

TEAM_LOG = "events.jsonl"
MESSAGES = "refs/h5i/msg"
ENVS = "refs/h5i/env/meta"
CAPTURES = "refs/h5i/objects"
RAW_CAPTURES = "refs/h5i/objects-data"

_LARGEST_FILE = 1 << 29
_LARGEST_CAPTURE = 16 << 20
_RELEASE_SECONDS = 30
_SHA256 = re.compile(r"sha256:([0-9a-f]{64})")


def _seconds(text: object) -> float:
    return datetime.fromisoformat(str(text)).timestamp()


Time = Annotated[Moment, BeforeValidator(_seconds)]
"""Written as a date and time, and held as seconds since 1970."""


class _Line(BaseModel, frozen=True, defer_build=True):
    pass


class TeamEvent(_Line, frozen=True):
    id: str
    ts: Time
    actor: str
    kind: str = Field(pattern=r"^[\w.-]+$")
    run_id: str
    parent_event_id: str | None = None
    payload: Any = None

    @property
    def fields(self) -> dict[str, Any]:
        """The payload's, less those that are null, which h5i reads as left out."""
        given = self.payload if isinstance(self.payload, dict) else {}
        return {name: value for name, value in given.items() if value is not None}


class Message(_Line, frozen=True):
    id: str
    ts: Time
    sender: str = Field(alias="from")
    to: str
    body: str
    kind: str | None = None
    reply_to: str | None = None
    links: Any = None

    def link(self, name: str) -> Any:
        return self.links.get(name) if isinstance(self.links, dict) else None


class EnvEvent(_Line, frozen=True):
    ts: Time
    env_id: str
    event: str
    detail: str | None = None


class Capture(_Line, frozen=True):
    id: str
    timestamp: Time
    raw_oid: str
    summary: str = ""
    cmd: str | None = None
    exit_code: int | None = None
    env_id: str | None = None


class H5iRefs:
    """One run's view of them. Only its own log must be there; a clone may lack all the others."""

    def __init__(self, repository: Repository, run: str) -> None:
        self.run = run
        self.ref = JOURNAL_REFS + run
        self.damage: list[str] = []
        self._repository = repository
        self._opened = repository.open()

    @property
    def has_run(self) -> bool:
        return self._entry(self.ref, TEAM_LOG) is not None

    @property
    def tips(self) -> str:
        """Changes whenever anything that is read here does."""
        found = map(self._opened.references.get, (self.ref, MESSAGES, ENVS, CAPTURES, RAW_CAPTURES))
        return " ".join(str(one.target) if one else "-" for one in found)

    @cached_property
    def events(self) -> list[TeamEvent]:
        """In h5i's order, which goes by the clock. Of two lines with one id, the first counts."""
        by_id: dict[str, TeamEvent] = {}
        for number, line in enumerate(self._content(self.ref, TEAM_LOG).splitlines(), 1):
            try:
                event = TeamEvent.model_validate_json(line)
                by_id.setdefault(event.id, event)
            except ValueError:
                if line.strip():
                    self.damage.append(f"{self.ref}:{TEAM_LOG}, line {number}: not an event")
        ours = [event for event in by_id.values() if event.run_id == self.run]
        return sorted(ours, key=lambda event: (event.parent_event_id or "", event.ts, event.id))

    @cached_property
    def messages(self) -> list[Message]:
        """Those sent for this run, and the replies to them, oldest first."""
        everything = [*self._lines(MESSAGES, "messages.jsonl", Message)]
        ours = {one.id: one for one in everything if self._is_ours(one)}
        # Sorted first, so that a reply to a reply is found; skewed clocks lose only those.
        for message in sorted(everything, key=lambda one: one.ts):
            if message.reply_to in ours:
                ours.setdefault(message.id, message)
        return sorted(ours.values(), key=lambda one: (one.ts, one.id))

    def _is_ours(self, message: Message) -> bool:
        if message.kind != "TEAM_DONE":
            return bool(message.link("team") == self.run)
        # A release names no run. It goes to the roster right after a verdict or a landing.
        seats, endings = self._seats_and_endings
        return message.to in seats and any(
            0 <= message.ts - at < _RELEASE_SECONDS for at in endings
        )

    @cached_property
    def _seats_and_endings(self) -> tuple[list[Any], list[float]]:
        return (
            [one.fields.get("agent_id") for one in self.events if one.kind == "agent_added"],
            [one.ts for one in self.events if one.kind in ("verdict", "no_verdict", "applied")],
        )

    def env_events(self) -> Iterator[EnvEvent]:
        return self._lines(ENVS, "events.jsonl", EnvEvent)

    def captures(self) -> Iterator[Capture]:
        return self._lines(CAPTURES, "manifests.jsonl", Capture)

    def verifier_capture(self, submission: str, capture: str | None) -> Capture | None:
        return self._verifier_captures.get((f"team/{self.run}/{submission}", capture))

    @cached_property
    def _verifier_captures(self) -> dict[tuple[str | None, str | None], Capture]:
        # Equal output has equal ids, so the id alone does not say whose it is.
        return {(capture.env_id, capture.id): capture for capture in self.captures()}

    def output(self, capture: Capture) -> str:
        """What the command printed, or h5i's summary where this clone does not have that."""
        raw = b""
        if found := _SHA256.fullmatch(capture.raw_oid):
            name = found[1]
            path = self._repository.common_dir / ".h5i/objects" / name[:2] / name[2:4] / name
            with suppress(OSError), path.open("rb") as file:
                raw = file.read(_LARGEST_CAPTURE)
            raw = raw or self._content(RAW_CAPTURES, name)[:_LARGEST_CAPTURE]
        return raw.decode(errors="replace") or capture.summary

    def _lines[Line: _Line](self, ref: str, name: str, model: type[Line]) -> Iterator[Line]:
        """These logs are shared by all runs, so a bad line is no damage to this one."""
        for line in self._content(ref, name).splitlines():
            with suppress(ValueError):
                yield model.model_validate_json(line)

    def _entry(self, ref: str, name: str) -> pygit2.Oid | None:
        with suppress(pygit2.GitError, KeyError, ValueError):
            return self._opened.references[ref].peel(pygit2.Tree)[name].id
        return None

    def _content(self, ref: str, name: str) -> bytes:
        if (blob := self._entry(ref, name)) is None:
            return b""
        try:
            if self._opened.odb.read_header(blob)[1] > _LARGEST_FILE:
                raise ValueError(f"larger than {_LARGEST_FILE >> 20} MB")
            return self._opened.odb.read(blob)[1]
        except (pygit2.GitError, KeyError, ValueError) as error:
            self.damage.append(f"{ref}:{name}: {error}")
            return b""
