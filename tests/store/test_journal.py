"""The journal on disk: nothing that was acknowledged is lost, whatever goes wrong around it."""

import json
import os
import shutil
import subprocess
import sys
import threading

import pytest

from h5i_tui import Conductor
from h5i_tui.errors import BadInput, JournalError
from h5i_tui.model.events import Noted
from h5i_tui.store import wal
from h5i_tui.store.journal import Journal
from h5i_tui.store.refs import add_to_ref
from h5i_tui.store.repository import Repository
from tests.support.forked import FORKS
from tests.support.preloaded import append_and_seal
from tests.support.programs import missing, require
from tests.support.repos import git
from tests.support.runs import state_of


@pytest.fixture
async def journal(repo):
    async with Conductor(repo, "r") as c:
        await c.step("s", lambda: 1)
    with Journal.open(Repository.around(repo), "r") as journal:
        yield journal


def notes(repo):
    return [note.text for note in state_of(repo, "r").notes]


def segments(repo):
    return git(repo, "ls-tree", "-r", "--name-only", "refs/h5i/team/r", "events").split()


def overwrite(journal, path, content):
    add_to_ref(journal.repository, journal.ref, {path: content}, subject="Tamper")


async def test_the_ref_alone_is_the_whole_run_and_plain_git_shows_it(repo, journal, tmp_path):
    lines = [git(repo, "show", f"refs/h5i/team/r:{path}") for path in segments(repo)]
    kinds = [json.loads(line)["kind"] for line in "\n".join(lines).splitlines()]
    assert kinds == [
        "run.created",
        "worker.started",
        "step.started",
        "step.finished",
        "worker.ended",
    ]
    git(tmp_path, "clone", "-q", "--mirror", str(repo), "mirror")
    assert state_of(tmp_path / "mirror", "r") == journal.state
    assert git(repo, "status", "--porcelain") == ""


async def test_a_torn_last_line_is_ignored_and_then_replaced(repo, journal):
    journal.append(Noted(text="whole"))
    with (journal.directory / wal.CURRENT).open("ab") as file:
        file.write(b'{"kind":"noted","te')
    assert notes(repo) == ["whole"]
    journal.append(Noted(text="next"))
    journal.seal()
    assert notes(repo) == ["whole", "next"]


async def test_a_seal_that_was_killed_half_way_is_read_and_then_finished(repo, journal):
    journal.append(Noted(text="moved aside"))
    (journal.directory / wal.CURRENT).rename(journal.directory / wal.SEALING)
    (repo / ".git/refs/h5i/team/r.lock").touch()
    journal.append(Noted(text="after"))
    assert notes(repo) == ["moved aside", "after"]
    journal.seal()
    shutil.rmtree(journal.directory)
    assert notes(repo) == ["moved aside", "after"]


async def test_eight_processes_append_and_seal_at_once_while_a_reader_follows(repo, journal):
    writers = [FORKS.Process(target=append_and_seal, args=(repo, n)) for n in range(8)]
    for writer in writers:
        writer.start()
    while any(writer.is_alive() for writer in writers):
        journal.refresh()
        os.sched_yield()
    journal.refresh()
    assert [writer.exitcode for writer in writers] == [0] * 8
    assert sorted(notes(repo)) == sorted(f"{n}-{i}" for n in range(8) for i in range(40))
    assert (journal.damage, journal.state) == ([], state_of(repo, "r"))


async def test_gc_with_prune_now_in_mid_run_loses_nothing(repo, journal):
    done = threading.Event()

    def collect():
        while not done.is_set():
            subprocess.run(["git", "-C", repo, "gc", "-q", "--prune=now"], capture_output=True)

    collector = threading.Thread(target=collect)
    collector.start()
    try:
        for number in range(40):
            journal.append(Noted(text=str(number)))
            journal.seal()
    finally:
        done.set()
        collector.join()
    git(repo, "fsck", "--strict")
    assert notes(repo) == [str(number) for number in range(40)]


FULL_DISK = """
import asyncio, os, subprocess
from h5i_tui import Conductor, OrchestraError
subprocess.run("git init -q && git commit -q --allow-empty -m Start", shell=True, check=True)
open("ballast", "wb").write(bytes(3 << 20))
ran, acknowledged = [], []

async def score():
    async with Conductor(".", "r") as c:
        for number in range(100):
            step = c.step("s", lambda: ran.append(number) or os.urandom(8000).hex())
            await asyncio.gather(step, return_exceptions=True)
            if c._session.tasks.halted is None:
                acknowledged.append(number)

try:
    asyncio.run(score())
except OrchestraError as error:
    print(error)
before, ran[:] = list(acknowledged), []
os.unlink("ballast")
asyncio.run(score())
subprocess.run(["git", "fsck", "--no-progress"], check=True)
print(0 < len(before) < 100, ran == list(range(len(before), 100)))
"""


def test_a_full_disk_stops_the_run_and_a_resume_repeats_no_acknowledged_step(tmp_path):
    unshare = [require("unshare"), "-rm"]
    if subprocess.run([*unshare, "true"]).returncode:
        missing("user namespaces")
    mount = 'mount -t tmpfs -o size=4m disk "$0" && cd "$0" && exec "$@"'
    command = [*unshare, "sh", "-c", mount, tmp_path, sys.executable, "-c", FULL_DISK]
    said = subprocess.check_output(command, text=True)
    assert "No space left on device" in said
    assert said.endswith("True True\n")


async def test_a_damaged_line_is_named_and_the_rest_is_read(repo, journal):
    async with Conductor(repo, "other"):
        pass
    path = segments(repo)[-1]
    lines = git(repo, "show", f"refs/h5i/team/r:{path}").encode().splitlines()
    overwrite(journal, path, b"\n".join([lines[0], b"\xff{broken", *lines[2:]]) + b"\n")
    with Journal.open(journal.repository, "r") as damaged:
        assert damaged.damage[0] == f"refs/h5i/team/r:{path}, line 2: not an event"
        assert damaged.status == "finished"
    with pytest.raises(JournalError, match="line 2"):
        await Conductor(repo, "r").launch()
    assert state_of(repo, "other").status() == "finished"


async def test_a_ref_that_holds_no_journal_is_reported_and_never_written_over(repo):
    git(repo, "update-ref", "refs/h5i/team/r", "HEAD")
    assert "refs/h5i/team/r" in Journal.open(Repository.around(repo), "r").damage[0]
    with pytest.raises(JournalError, match="damaged"):
        await Conductor(repo, "r").launch()
    assert git(repo, "rev-parse", "refs/h5i/team/r") == git(repo, "rev-parse", "HEAD")


async def test_a_newer_format_gets_a_message(journal):
    overwrite(journal, "format", b"2\n")
    with pytest.raises(JournalError, match="format 2"):
        Journal.open(journal.repository, "r")


async def test_unknown_kinds_and_fields_are_kept(repo, journal):
    lines = [
        {"kind": "weather", "writer": "f", "seq": 1, "clock": 9, "sky": "clear"},
        {"writer": "f", "seq": 2, "clock": 10, "kind": "noted", "text": "hi", "mood": 3},
    ]
    content = "".join(json.dumps(line) + "\n" for line in lines).encode()
    overwrite(journal, "events/f/0000/00/00000001-00000002.jsonl", content)
    async with Conductor(repo, "r") as c:
        assert [event for event in await c.events() if event["writer"] == "f"] == lines
    assert notes(repo) == ["hi"]


async def test_sealing_leaves_no_loose_objects_and_few_packs(repo, journal):
    loose = git(repo, "count-objects")
    for number in range(40):
        journal.append(Noted(text=str(number)))
        journal.seal()
    assert git(repo, "count-objects") == loose
    async with Conductor(repo, "r"):
        pass
    assert len(list(repo.glob(".git/objects/pack/*.pack"))) < 10
    assert len(notes(repo)) == 40


async def test_a_copy_of_a_clone_is_another_writer_and_a_move_is_not(repo, journal, tmp_path):
    writer = journal.repository.writer
    shutil.copytree(repo, tmp_path / "copy", symlinks=True)
    repo.rename(tmp_path / "moved")
    assert Repository.around(tmp_path / "copy").writer != writer
    assert Repository.around(tmp_path / "moved").writer == writer


async def test_a_linked_worktree_shares_the_runs_of_its_repository(repo, journal, tmp_path):
    git(repo, "worktree", "add", "-q", str(tmp_path / "linked"))
    journal.append(Noted(text="unsealed"))
    assert notes(tmp_path / "linked") == ["unsealed"]


@pytest.mark.parametrize(
    ("prepare", "message"),
    [
        ([], "not inside a git repository"),
        (["init", "-q"], "no commit yet"),
        (["init", "-q", "--object-format=sha256"], "uses SHA-256"),
    ],
)
async def test_a_directory_that_cannot_hold_a_run_is_named_as_such(tmp_path, prepare, message):
    if prepare:
        git(tmp_path, *prepare)
    with pytest.raises(BadInput, match=message):
        await Conductor(tmp_path, "r").launch()
    assert not (tmp_path / ".git/h5i-tui").exists()


def test_a_reftable_repository_is_named_as_such(repo):
    git(repo, "config", "core.repositoryformatversion", "1")
    git(repo, "config", "extensions.refstorage", "reftable")
    with pytest.raises(BadInput, match="uses reftable"):
        Repository.around(repo)


def test_a_clone_with_a_separate_git_directory_has_its_own_tree_as_root(repo, tmp_path):
    git(tmp_path, "clone", "-q", "--separate-git-dir", "apart.git", str(repo), "tree")
    apart = tmp_path / "apart.git"
    assert Repository.around(tmp_path / "tree") == Repository(tmp_path / "tree", apart)
    assert Repository.around(apart) == Repository(apart, apart)


def test_a_partial_clone_made_by_an_older_git_opens(repo):
    git(repo, "config", "core.repositoryformatversion", "1")
    git(repo, "config", "extensions.partialClone", "origin")
    assert Repository.around(repo).root == repo
