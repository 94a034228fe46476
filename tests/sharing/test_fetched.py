"""A fetched run is data: what is malformed is refused, and what is unsigned need not be obeyed."""

import json

import pytest

from h5i_tui import Budget, Conductor
from h5i_tui.control import share
from h5i_tui.engine.fork import fork_run
from h5i_tui.errors import JournalError, NeedsConsent
from h5i_tui.model import events
from h5i_tui.store import incoming
from h5i_tui.store.refs import add_to_ref
from h5i_tui.store.repository import Repository
from tests.support.repos import git
from tests.support.runs import send, state_of, until
from tests.support.sharing import answer, pull, push, stop, waiting_at_gate
from tests.support.sshd import make_key


async def gated(clone, run="r"):
    async with Conductor(clone, run) as c:
        return await c.gate("Go on?")


def segment(writer, seq, **fields):
    line = {"kind": "noted", "text": "x", "writer": writer, "seq": seq, "clock": 99, **fields}
    return {f"events/{writer}/0000/00/{seq:08d}-{seq:08d}.jsonl": json.dumps(line).encode() + b"\n"}


@pytest.mark.parametrize(
    ("files", "why"),
    [
        (lambda repo: {"run.sh": b"true"}, "not a file of a run"),
        (lambda repo: {"format": b"7\n"}, "format 7"),
        (lambda repo: segment("other", 1, text=None), "line 1, is not an event"),
        (lambda repo: segment("other", 5), "does not follow on"),
        (lambda repo: segment("other", 1, clock=2**63), "out of place"),
        (lambda repo: segment(Repository.around(repo).writer, 7), "bears this clone's name"),
        (lambda repo: {f"a/{n}": b"" for n in range(60)}, "past the limit"),
        (
            lambda repo: {
                git(repo, "ls-tree", "-r", "--name-only", "refs/h5i/team/r").split()[0]: b""
            },
            "may never change",
        ),
    ],
)
async def test_a_bad_ref_is_refused_and_changes_nothing(repo, remote, files, why, monkeypatch):
    monkeypatch.setattr(incoming, "MOST_FILES", 50)
    await stop(await waiting_at_gate(repo, gated))
    push(repo)
    before = state_of(repo, "r")
    add_to_ref(Repository.around(remote), "refs/h5i/team/r", files(repo), subject="Tamper")
    with pytest.raises(JournalError, match=why):
        pull(repo)
    assert state_of(repo, "r") == before


async def test_one_bad_ref_hides_no_other_and_two_runs_of_one_id_never_mix(repo, laptop, remote):
    for clone in (repo, laptop):
        async with Conductor(clone, "r"):
            pass
    push(repo)
    with pytest.raises(JournalError, match="another run that has the same id"):
        push(laptop)
    git(remote, "update-ref", "refs/h5i/team/bad", "main")
    git(laptop, "update-ref", "-d", "refs/h5i/team/r")
    with pytest.raises(JournalError, match="refs/h5i/team/bad"):
        pull(laptop, None)
    assert state_of(laptop, "r") == state_of(repo, "r")


async def test_another_clone_widens_no_permission(repo, laptop):
    worker = await waiting_at_gate(repo, gated)
    push(repo), pull(laptop)
    send(laptop, "r", events.BudgetSet(by="tester", limits=Budget(cost_usd=1e6)))
    last = send(laptop, "r", events.HostAllowed(by="tester", host="anywhere.invalid"))
    push(laptop), pull(repo)
    await until(repo, "r", lambda run: last.id in run.taken)
    await stop(worker)
    state = state_of(repo, "r")
    assert [bool(taken.refused) for taken in state.taken.values()] == [True, True]
    assert state.limits["cost_usd"] == 25


@pytest.fixture
def signing_as(configure, tmp_path):
    allowed = tmp_path / "allowed_signers"
    listed, _ = make_key(tmp_path / "listed"), make_key(tmp_path / "stranger")
    public = listed.with_suffix(".pub").read_text()
    allowed.write_text(f'*@example.org namespaces="git,h5i-tui" {public}')

    def signing_as(key):
        own = f'signing_key = "{tmp_path / key}"' if key else ""
        configure(f'[sharing]\nallowed_signers = "{allowed}"\n{own}')

    signing_as(None)
    return signing_as


async def test_only_an_allowed_signers_answer_is_acted_on(repo, laptop, signing_as):
    worker = await waiting_at_gate(repo, gated)
    for refused, key in enumerate([None, "stranger"], 1):
        push(repo), pull(laptop)
        signing_as(key)
        answer(laptop, False)
        push(laptop), pull(repo)
        await until(repo, "r", lambda run, n=refused: len(run.taken) == n and run.open_gates())
    push(repo), pull(laptop)
    signing_as("listed.pub")
    answer(laptop, True)
    signed = state_of(laptop, "r").commands[-1]
    send(laptop, "r", signed.model_copy(update={"approved": False}))
    copied = send(laptop, "r", signed)
    push(laptop), pull(repo)
    assert (await worker).approved
    assert "copy" in state_of(repo, "r").taken[copied.id].refused


async def test_with_signers_a_person_must_accept_another_clones_results(repo, laptop, signing_as):
    await stop(await waiting_at_gate(repo, gated))
    push(repo), pull(laptop)
    answer(laptop, True)
    fork_run(Repository.around(laptop), "r", at=None, new="f")
    for run in ("r", "f"):
        with pytest.raises(NeedsConsent, match="step results from elsewhere"):
            await gated(laptop, run)
    assert [share.accept(Repository.around(laptop), "r") for _ in range(2)] == [True, False]
    assert (await gated(laptop)).approved
