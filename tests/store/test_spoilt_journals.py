"""A fetched journal may hold anything. Each reader shows what it can, and never crashes."""

import json
import random

import pytest
from pydantic_core import to_json

from h5i_tui.cli.status_text import status_text
from h5i_tui.control import compare
from h5i_tui.control.listing import summarise
from h5i_tui.control.report import report
from h5i_tui.control.runs import OpenRun
from h5i_tui.control.status import status_json
from h5i_tui.errors import JournalError
from h5i_tui.model.trace import trace_dot, trace_text
from h5i_tui.store import wal
from h5i_tui.store.journal import Journal
from h5i_tui.store.repository import Repository
from tests.support.runs import restore_format_1

ROUNDS = 400
JUNK = [
    None, True, -1, 1e308, float("nan"), 10**30, 10**400, "", "x", "\0", "\x1b[2J", "gate", "work",
    "gate#1", [], {}, [[]], {"x": None},
]  # fmt: skip


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    repo = restore_format_1(tmp_path_factory.mktemp("stored") / "repo")
    with Journal.open(Repository.around(repo), "stored") as journal:
        return journal


def spoil_field(line, chance):
    holder = event = json.loads(line)
    name = chance.choice(sorted(holder))
    while isinstance(holder[name], dict) and holder[name] and chance.random() < 0.8:
        holder = holder[name]
        name = chance.choice(sorted(holder))
    holder[name] = chance.choice(JUNK)
    if chance.random() < 0.1:
        del holder[name]
    return json.dumps(event).encode()


def spoil(lines, chance):
    at, other = (chance.randrange(len(lines)) for _ in range(2))
    cut = chance.randrange(len(lines[at]))
    match chance.randrange(8):
        case 0:
            lines[at] = lines[at][:cut] + chance.randbytes(2) + lines[at][cut + 1 :]
        case 1:
            lines[at] = lines[other]
        case 2:
            stamp = {name: json.loads(lines[at])[name] for name in ("seq", "clock")}
            lines[at] = json.dumps(json.loads(lines[other]) | stamp).encode()
        case _:
            lines[at] = spoil_field(lines[at], chance)


def show_everything(opened):
    both = compare.compare(opened, opened)
    to_json([status_json(opened), summarise(opened.journal).as_json(), both.as_json()])
    opened.state.compare_rows(), status_text(opened)
    documents = [trace_text(opened.state), trace_dot(opened.state), report(opened)]
    assert "\x1b" not in "".join([*documents, compare.comparison_text(both)])


def read_spoilt(stored, seed):
    lines = list(stored.timeline.lines)
    spoil(lines, random.Random(seed))
    with Journal(stored.repository, "spoilt") as journal:
        journal.directory.mkdir(parents=True, exist_ok=True)
        (journal.directory / wal.CURRENT).write_bytes(b"\n".join(lines) + b"\n")
        journal.poll()
        assert len(journal.timeline) >= len(lines) - 1 or journal.damage
        show_everything(OpenRun(journal, readonly=True))


def test_a_journal_with_any_line_spoilt_is_shown_or_refused(stored):
    for seed in range(ROUNDS):
        try:
            read_spoilt(stored, seed)
        except JournalError as error:
            assert "journal format" in str(error), seed
