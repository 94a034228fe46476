"""The log of a run that h5i wrote: its messages, its agents' replies and its captured commands."""

import re
from collections.abc import Iterator
from math import inf
from pathlib import Path
from typing import NamedTuple

from h5i_tui.model.logline import SCORE, VERIFIER, LogKind, line_prefix
from h5i_tui.store.h5i_refs import Capture, EnvEvent, H5iRefs
from h5i_tui.store.h5i_steps import Span, read_spans
from h5i_tui.store.locks import locked
from h5i_tui.store.repository import Repository

_FILE = "0001-h5i.log"


class _Entry(NamedTuple):
    at: float
    source: str
    kind: LogKind
    step: str
    text: str


def unpack_h5i_log(repository: Repository, run: str, directory: Path) -> None:
    """Write it out as one of our logs, unless that is done or the run is not h5i's."""
    refs = H5iRefs(repository, run)
    if not refs.has_run:
        return
    made_from = directory / "h5i.tips"
    with locked(directory / "unpack.lock"):
        if made_from.exists() and made_from.read_text() == refs.tips:
            return
        spans = read_spans(refs)
        entries = [*_messages(refs, spans), *_results(refs, spans), *_commands(refs, spans)]
        draft = directory / "h5i.draft"
        with draft.open("w", encoding="utf-8", newline="\n") as file:
            for entry in sorted(entries, key=lambda one: one.at):
                file.writelines(_lines(entry))
        draft.replace(directory / _FILE)
        made_from.write_text(refs.tips)


def _lines(entry: _Entry) -> Iterator[str]:
    source, step = (re.sub("[\t\n]", " ", name) for name in (entry.source, entry.step))
    prefix = line_prefix(int(entry.at * 1000), source, entry.kind, step)
    for line in entry.text.replace("\r\n", "\n").removesuffix("\n").split("\n"):
        yield f"{prefix}{line}\n"


def _messages(refs: H5iRefs, spans: list[Span]) -> Iterator[_Entry]:
    roster = {span.agent for span in spans if span.op == "hire"}
    keys = {message.id: span.key for span in spans for message in span.prompts}
    for message in refs.messages:
        source = next((name for name in (message.to, message.sender) if name in roster), SCORE)
        text = f"{message.sender} to {message.to}: {message.body}"
        yield _Entry(message.ts, source, "info", keys.get(message.id, ""), text)
    for event in refs.events:
        if event.kind == "agent_reply":
            agent, body = (str(event.fields.get(name, "")) for name in ("agent_id", "body"))
            yield _Entry(event.ts, agent, "text", "", body)


def _results(refs: H5iRefs, spans: list[Span]) -> Iterator[_Entry]:
    for span in spans:
        if span.end is None or span.agent is None:
            continue
        if span.op in ("work", "revise", "review"):
            if said := span.result.get("body" if span.op == "review" else "summary"):
                yield _Entry(span.end, span.agent, "text", span.key, said)
        elif span.op == "verify":
            check = span.result
            if capture := refs.verifier_capture(check["submission_id"], check["capture_id"]):
                yield from _captured(refs, capture, span.end, VERIFIER, span.key)


def _commands(refs: H5iRefs, spans: list[Span]) -> Iterator[_Entry]:
    """What happened in each agent's environment while it was that agent's."""
    happenings, captures = sorted(refs.env_events(), key=lambda one: one.ts), [*refs.captures()]
    for seat in (span for span in spans if span.op == "hire"):
        agent, env = seat.result["agent_id"], seat.result["env_id"]
        own = [one for one in happenings if one.env_id == env]
        start, end = _lifetime(own, seat.end or seat.start)
        for one in own:
            if start <= one.ts <= end:
                kind: LogKind = "refused" if one.event == "violation" else "info"
                yield _Entry(one.ts, agent, kind, "", f"{one.event} {one.detail or ''}".strip())
        for capture in captures:
            if capture.env_id == env and start <= capture.timestamp <= end:
                yield from _captured(refs, capture, capture.timestamp, agent, "")


def _lifetime(happenings: list[EnvEvent], hired: float) -> tuple[float, float]:
    """An environment's id may be used again after it is removed."""
    made = (one.ts for one in happenings if one.event == "created" and one.ts <= hired)
    removed = (one.ts for one in happenings if one.event == "removed" and one.ts >= hired)
    return max(made, default=0), min(removed, default=inf)


def _captured(
    refs: H5iRefs, capture: Capture, at: float, source: str, step: str
) -> Iterator[_Entry]:
    if capture.cmd:
        yield _Entry(at, source, "tool", step, capture.cmd)
    if output := refs.output(capture):
        yield _Entry(at, source, "out", step, output)
    if capture.exit_code:
        yield _Entry(at, source, "error", step, f"exit {capture.exit_code}")
