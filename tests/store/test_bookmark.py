"""A reader that starts from a bookmark sees exactly what one that reads everything does."""

import os
import pickle

import pytest

from h5i_tui.control.listing import list_runs
from h5i_tui.model import timeline
from h5i_tui.model.codec import encode
from h5i_tui.model.events import FORMAT, Noted, RunCreated
from h5i_tui.store import cache
from h5i_tui.store import journal as journal_module
from h5i_tui.store.bookmark import BOOKMARK_FILE
from h5i_tui.store.journal import Journal
from h5i_tui.store.refs import add_to_ref
from h5i_tui.store.repository import Repository
from h5i_tui.store.segments import Segment
from tests.support.repos import git


@pytest.fixture
def journal(repo, monkeypatch):
    """Two segments of three events each, with a bookmark after them."""
    monkeypatch.setattr(journal_module, "WORTH_A_BOOKMARK", 3)
    with Journal(Repository.around(repo), "r") as journal:
        journal.append(RunCreated(format=FORMAT, run="r", base=git(repo, "rev-parse", "HEAD")))
        write(journal, "a", "b")
        write(journal, "c", "d", "e")
        assert skim(journal) == 6
        yield journal


def write(journal, *texts):
    for text in texts:
        journal.append(Noted(text=text))
    journal.seal()


def skim(journal):
    """How many events it had to fold. The result must be that of a plain reading."""
    folded, fold = [], timeline.fold
    with pytest.MonkeyPatch.context() as patch, Journal(journal.repository, "r") as quick:
        patch.setattr(timeline, "fold", lambda *given: folded.append(fold(*given)))
        quick.skim()
    with Journal.open(journal.repository, "r") as plain:
        assert (quick.state, quick.damage) == (plain.state, plain.damage)
        assert quick.timeline.lines == plain.timeline.lines
        assert quick.timeline.heads == plain.timeline.heads
    return len(folded)


def fetch(journal, segment, writer, *stamps):
    lines = [encode(Noted(text="new", writer=writer, seq=seq, clock=at)) for seq, at in stamps]
    add_to_ref(journal.repository, journal.ref, {segment.path: b"\n".join(lines)}, subject="Add")


def test_only_what_came_after_the_bookmark_is_folded(journal):
    assert skim(journal) == 0
    write(journal, "sealed")
    journal.append(Noted(text="not sealed"))
    assert skim(journal) == 2
    write(journal, "enough for a new bookmark")
    assert (skim(journal), skim(journal)) == (3, 0)


def test_a_late_event_from_another_clone_takes_its_place(journal):
    fetch(journal, Segment("other", 1, 1), "other", (1, 2))
    assert skim(journal) >= 7
    assert skim(journal) == 0


def test_an_unsealed_event_that_is_earlier_than_a_fetched_one_takes_its_place(journal):
    journal.append(Noted(text="not sealed"))
    fetch(journal, Segment("other", 1, 1), "other", (1, 50))
    assert skim(journal) >= 8


@pytest.mark.parametrize(
    ("first", "last", "seq"),
    [(4, 6, 6), (1, 2, 2), (1, 2, 7), (2, 9, 7)],
    ids=["rewritten", "slipped in", "hidden under an old number", "overlapping"],
)
def test_a_tampered_segment_is_read_as_it_now_is(journal, first, last, seq):
    writer = journal.repository.writer
    fetch(journal, Segment(writer, first, last), writer, (seq, 50))
    assert skim(journal) > 1


def test_a_ref_that_was_wound_back_loses_its_later_events(repo, journal):
    git(repo, "update-ref", journal.ref, f"{journal.ref}~")
    assert skim(journal) == 3


def test_the_caches_of_other_code_are_not_used(journal, monkeypatch):
    list_runs(journal.repository)
    monkeypatch.setattr(cache, "CODE_VERSION", os.urandom(32))
    assert cache.load(journal.repository.local_state / "listing") is None
    assert skim(journal) == 6


def test_a_bookmark_with_one_letter_changed_is_not_used(journal):
    path = journal.directory / BOOKMARK_FILE
    path.write_bytes(path.read_bytes().replace(b"draft", b"dwarf"))
    assert skim(journal) == 6


@pytest.mark.parametrize("name", [b"os\nmkdir", b"h5i_tui.model.names\nos.mkdir"])
def test_a_cache_file_can_call_nothing(tmp_path, monkeypatch, name):
    body = b"\x80\x04c%s\n(V%s\ntR." % (name, bytes(tmp_path / "made"))
    monkeypatch.setattr(pickle, "dumps", lambda *_: body)
    cache.save(tmp_path / "cache", None)
    assert cache.load(tmp_path / "cache") is None
    assert not (tmp_path / "made").exists()
