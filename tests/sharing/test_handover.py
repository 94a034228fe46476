"""A run moves between clones with nothing but a git remote."""

import asyncio
import os
import shlex
import signal
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from h5i_tui import Conductor, RunStopped
from h5i_tui.control import gates, share
from h5i_tui.engine import sync
from h5i_tui.engine.directions import Directions, directed
from h5i_tui.errors import BadInput, RemoteFailed
from h5i_tui.model.events import Commented
from h5i_tui.store.logs import log_files
from h5i_tui.store.remote import Remote
from h5i_tui.store.repository import Repository
from tests.support.programs import require
from tests.support.repos import commit, git
from tests.support.runs import send, state_of, until
from tests.support.sharing import answer, pull, push, stop, waiting_at_gate
from tests.support.sshd import sshd

REF = "refs/h5i/team/r"


async def team(clone):
    async with Conductor(clone, "r") as c:
        a = await c.hire("a", command=["sh", "-c", "echo more >> a.txt; echo Added a line"])
        first = await a.work("Add a line")
        await c.verify(first, ["grep", "more", "a.txt"])
        assert (await c.gate("Go on?")).approved
        await c.apply(await a.work("Add another"), force=True)


async def gated(clone):
    async with Conductor(clone, "r") as c:
        await c.step("before", lambda: clone.name)
        decision = await c.gate("Go on?")
        await c.step("after", lambda: clone.name)
        return decision


@pytest.fixture(params=["path", "ssh"])
def transport(request, repo, remote, laptop, tmp_path):
    if request.param == "path":
        yield
        return
    with sshd(tmp_path) as server:
        for clone in (repo, laptop):
            git(clone, "config", "core.sshCommand", shlex.join(server.ssh))
            git(clone, "remote", "set-url", "origin", f"{server.destination}:{remote}")
        yield


@pytest.mark.parametrize("resumes_on", ["server", "laptop"])
async def test_a_gate_is_answered_on_a_laptop_whose_clock_is_wrong(
    repo, laptop, remote, transport, resumes_on, monkeypatch, capsys
):
    await stop(await waiting_at_gate(repo, team))
    assert "1 candidate commit, 1 kB of logs" in push(repo)
    with monkeypatch.context() as patch:
        real = time.time
        patch.setattr(time, "time", lambda: real() - 3600)
        pull(laptop, None)
        [candidate] = state_of(laptop, "r").submissions.values()
        assert git(laptop, "show", f"{candidate.commit_oid}:a.txt") == "one\nmore"
        assert "Added a line" in log_files(Repository.around(laptop), "r")[0].read_text()
        answer(laptop, True)
        assert "sent to origin 1 event" in push(laptop)
    pull(repo)
    driver, other = (repo, laptop) if resumes_on == "server" else (laptop, repo)
    await team(driver)
    assert ("last drove this run on" in capsys.readouterr().err) is (driver == laptop)
    assert (driver / "a.txt").read_text() == "one\nmore\nmore\n"
    push(driver)
    pull(other)
    assert state_of(other, "r") == state_of(driver, "r")
    assert state_of(other, "r").spend.turns == 2
    assert git(remote, "for-each-ref", "--format=%(refname)").split() == [
        "refs/h5i/logs/r",
        "refs/h5i/team/r",
        "refs/heads/main",
    ]
    assert git(remote, "rev-list", "--count", "main") == "1"


async def test_a_worker_that_syncs_notices_an_answer_and_pushes_its_end(repo, laptop, monkeypatch):
    monkeypatch.setattr(sync, "_SYNC_SECONDS", 0.05)
    with directed(Directions(remote="origin")):
        worker = await waiting_at_gate(repo, gated)

    def is_pushed(run):
        state = share.sync_state(Repository.around(repo), "r")
        opened = run.gates["gate#1"].opened
        return state and state.pushed.get(opened.writer, 0) >= opened.seq

    await until(repo, "r", is_pushed)
    pull(laptop)
    answer(laptop, True)
    push(laptop)
    assert (await worker).approved
    pull(laptop)
    assert state_of(laptop, "r").status() == "finished"


async def test_a_remote_that_never_answers_holds_nothing_up(repo, monkeypatch):
    monkeypatch.setattr(sync, "_LAST_PUSH_SECONDS", 0)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"http://user:hunter2@127.0.0.1:{silent.getsockname()[1]}/r.git"
        with directed(Directions(remote=address)):
            worker = await waiting_at_gate(repo, gated)
        answer(repo, True)
        assert (await worker).approved
    failed = await until(repo, "r", lambda _: share.sync_state(Repository.around(repo), "r"))
    assert failed.problem and failed.synced_at is None
    assert "hunter2" not in repr(failed)


async def test_a_sync_never_asks_for_a_password(repo, tmp_path):
    class WantsLogin(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(401)
            self.send_header("WWW-Authenticate", "Basic")
            self.end_headers()

    asks = tmp_path / "askpass"
    asks.write_text(f"#!/bin/sh\ntouch {tmp_path}/asked\n")
    asks.chmod(0o755)
    git(repo, "config", "core.askPass", str(asks))
    await stop(await waiting_at_gate(repo, gated))
    with HTTPServer(("127.0.0.1", 0), WantsLogin) as server:
        threading.Thread(target=server.handle_request).start()
        with pytest.raises(RemoteFailed, match="prompts disabled"):
            share.sync(Repository.around(repo), "r", f"http://127.0.0.1:{server.server_port}/r")
    assert not (tmp_path / "asked").exists()


async def test_a_rejection_wins_until_the_driver_has_acted(repo, laptop):
    await stop(await waiting_at_gate(repo, gated))
    push(repo), pull(laptop)
    answer(repo, True), answer(laptop, False)
    push(laptop), pull(repo)
    assert not (await gated(repo)).approved


async def test_an_answer_that_was_acted_on_stands_and_the_other_is_too_late(repo, laptop):
    worker = await waiting_at_gate(repo, gated)
    push(repo), pull(laptop)
    answer(laptop, False), answer(repo, True)
    await worker
    push(repo), push(laptop), pull(repo)
    gate = state_of(laptop, "r").gates["gate#1"]
    assert (gate.state, [late.approved for late in gate.too_late]) == ("approved", [False])
    assert state_of(repo, "r") == state_of(laptop, "r")


async def test_a_driver_that_learns_of_a_takeover_stops(repo, laptop):
    worker = await waiting_at_gate(repo, gated)
    push(repo), pull(laptop)
    answer(laptop, True)
    await gated(laptop)
    push(laptop), pull(repo)
    with pytest.raises(RunStopped, match="has taken the run over"):
        await worker
    state = state_of(repo, "r")
    assert (state.status(), state.steps["after#1"].result) == ("finished", "laptop")
    assert (state.steps["gate#1"].state, state.forks) == ("done", [])


async def test_two_clones_that_drove_apart_keep_both_histories(repo, laptop):
    worker = await waiting_at_gate(repo, gated)
    push(repo), pull(laptop)
    answer(repo, True), answer(laptop, True)
    await asyncio.gather(worker, gated(laptop))
    push(laptop)
    assert "drove r while apart" in push(repo)
    pull(laptop)
    state = state_of(laptop, "r")
    assert state == state_of(repo, "r")
    assert state.steps["after#1"].result == "laptop"
    assert state_of(repo, state.forks[0].fork).steps["after#1"].result == "repo"


async def test_a_dry_run_names_unpushed_commits_and_sends_nothing(repo, remote):
    commit(repo, {"private.txt": "not pushed\n"})
    await stop(await waiting_at_gate(repo, team))
    assert "1 commit of yours" in push(repo, dry_run=True)
    assert git(remote, "for-each-ref", "refs/h5i") == ""
    assert "logs" not in push(repo, logs=False)
    assert git(remote, "for-each-ref", "--format=%(refname)", "refs/h5i") == "refs/h5i/team/r"


async def test_remove_keeps_what_only_the_remote_had(repo, laptop, remote):
    await stop(await waiting_at_gate(repo, gated))
    push(repo), pull(laptop)
    gates.comment(Repository.around(laptop), "r", "Looks odd")
    push(laptop)
    share.remove(Repository.around(repo), "r")
    assert git(remote, "for-each-ref", "refs/h5i") == ""
    assert [one.text for one in state_of(repo, "r").commands_of(Commented)] == ["Looks odd"]
    with pytest.raises(BadInput, match="no run 'r' on origin"):
        pull(laptop)


async def test_a_push_that_is_killed_half_way_is_simply_made_again(repo, laptop, remote, tmp_path):
    await stop(await waiting_at_gate(repo, gated))
    push(repo)
    send(repo, "r", Commented(by="tester", text="Sent twice"))
    hook = remote / "hooks/pre-receive"
    hook.write_text(f"#!/bin/sh\ntouch {tmp_path}/received\nsleep 600\n")
    hook.chmod(0o755)
    command = [sys.executable, "-m", "h5i_tui", "share", "push", "r"]
    with subprocess.Popen(command, cwd=repo, start_new_session=True) as pusher:
        await until(repo, "r", lambda _: (tmp_path / "received").exists() or pusher.poll())
        os.killpg(pusher.pid, signal.SIGKILL)
    hook.unlink()
    assert "1 event" in push(repo)
    pull(laptop)
    assert state_of(laptop, "r") == state_of(repo, "r")
    git(remote, "fsck")


def test_an_unknown_remote_is_named(repo, remote):
    with pytest.raises(BadInput, match="'ORIGN' is not a remote") as refusal:
        pull(repo, remote="ORIGN")
    assert "Did you mean 'origin'" in refusal.value.remedy


@pytest.mark.parametrize("kind", ["--filter=blob:none", "--depth=1", "--mirror"])
async def test_a_run_comes_and_goes_from_any_kind_of_clone(repo, remote, tmp_path, kind):
    git(remote, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "-q", kind, remote.as_uri(), clone := tmp_path / "clone")
    git(clone, "tag", "only-here", "main")
    for setting in ("transfer.fsckObjects", "fetch.prune", "fetch.pruneTags", "push.followTags"):
        git(repo, "config", "--global", setting, "true")
    await stop(await waiting_at_gate(repo, gated))
    push(repo), pull(clone)
    answer(clone, True)
    push(clone), pull(repo)
    assert (await gated(repo)).approved
    assert (git(clone, "tag"), git(remote, "tag")) == ("only-here", "")


async def test_remove_spares_a_branch_whose_name_ends_like_the_runs_ref(repo, remote):
    await stop(await waiting_at_gate(repo, gated))
    git(remote, "branch", "backup/refs/h5i/team/r", "main")
    push(repo)
    share.remove(Repository.around(repo), "r")
    assert len(git(remote, "branch").splitlines()) == 2


async def test_logs_that_a_push_left_out_are_not_sent_by_a_later_sync(repo, remote):
    await stop(await waiting_at_gate(repo, team))
    push(repo, logs=False), pull(repo)
    share.sync(Repository.around(repo), "r", "origin")
    assert git(remote, "for-each-ref", "refs/h5i/logs") == ""


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("ssh://git@host:2222/r.git", "ssh://git@host:2222/r.git"),
        ("git@host:r.git", "git@host:r.git"),
        ("https://token@host/r.git", "https://host/r.git"),
        ("ftp://me:p@ss@host/r@2.git", "ftp://host/r@2.git"),
    ],
)
def test_an_address_is_remembered_with_its_ssh_user_and_without_its_password(repo, address, shown):
    assert Remote.named(Repository.around(repo), address).shown == shown


async def test_a_candidates_lfs_files_go_with_it(repo, remote):
    require("git-lfs")
    git(repo, "lfs", "install", "--local"), git(repo, "lfs", "track", "*.bin")
    commit(repo, {})
    git(repo, "remote", "set-url", "origin", remote.as_uri())
    async with Conductor(repo, "r") as c:
        await (await c.hire("a", command=["sh", "-c", "echo weights > a.bin"])).work("Train it")
    push(repo)
    assert [one.read_text() for one in remote.glob("lfs/objects/*/*/*")] == ["weights\n"]


async def test_a_push_does_not_wind_back_what_is_sealed_meanwhile(repo, remote):
    git(repo, "config", "--add", "remote.origin.fetch", "+refs/h5i/*:refs/h5i/*")
    await stop(await waiting_at_gate(repo, gated))
    there, earlier = Remote.named(Repository.around(repo), None), git(repo, "rev-parse", REF)
    gates.comment(Repository.around(repo), "r", "Written while the push is under way")
    there.push({REF: earlier})
    assert len(list(state_of(repo, "r").commands_of(Commented))) == 1
