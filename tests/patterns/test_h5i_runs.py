"""Runs in h5i's own layout, written here from its format's description."""

import hashlib
import json
from copy import deepcopy
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from h5i_tui import BadInput
from h5i_tui.cli.status_text import status_text
from h5i_tui.control import errands, gates, standings
from h5i_tui.control.listing import list_runs
from h5i_tui.control.logs import read_log
from h5i_tui.control.runs import Repository, open_run
from h5i_tui.store.refs import add_to_ref
from tests.support.cockpit import cockpit
from tests.support.repos import git

RAW_OUTPUT = b"collected 3 items\n3 passed\n"
DIGEST = hashlib.sha256(RAW_OUTPUT).hexdigest()


class H5i:
    """Each record is ten seconds later than the one before."""

    def __init__(self, repo):
        self.repository = Repository.around(repo)
        self.commit = git(repo, "rev-parse", "HEAD")
        self.events, self.messages, self.captures, self.envs = [], [], [], []
        self._now = datetime(2026, 6, 1, tzinfo=UTC)
        self.event("created", name="Old work", base_oid=self.commit, max_rounds=1)

    def tick(self):
        self._now += timedelta(seconds=10)
        return self._now.strftime("%Y-%m-%dT%H:%M:%S.%fZ")

    def event(self, kind, **payload):
        name = f"e{len(self.events)}"
        envelope = {"id": name, "ts": self.tick(), "actor": "human", "kind": kind, "run_id": "old"}
        self.events.append({**envelope, "idempotency_key": kind, "payload": payload})
        return name

    def step(self, key, result=None):
        self.event("orch_step", key=key, label=key.split("#")[0], result=result, duration_ms=5000)

    def message(self, to, body, sender="human", **more):
        name = f"m{len(self.messages)}"
        self.messages.append(
            {"id": name, "ts": self.tick(), "from": sender, "to": to, "body": body, **more}
        )
        return name

    def turn(self, agent, kind, body):
        self.message(
            agent, body, kind="ASK", links={"team": "old", "agent_id": agent, "turn": kind}
        )

    def hire(self, agent):
        self.envs.append({"ts": self.tick(), "env_id": f"env/h/{agent}", "event": "created"})
        self.event("agent_added", agent_id=agent, env_id=f"env/h/{agent}", runtime=None)

    def submit(self, agent, name, **more):
        self.event(
            "submitted", id=name, owner_agent=agent, commit_oid=self.commit, tree_oid=name, **more
        )

    def capture(self, env, **more):
        fixed = {"id": DIGEST[:16], "raw_oid": f"sha256:{DIGEST}", "summary": "3 passed (summary)"}
        self.captures.append({**fixed, "timestamp": self.tick(), "env_id": env, **more})

    def ask_gate(self):
        asked = self.message("human", "[gate] Apply?", links={"team": "old", "gate": True})
        self.event("orch_gate_asked", to="human", question="Apply?", message_id=asked)
        self.step("gate_ask#1", asked)
        return asked

    def write(self, extra=b""):
        for ref, name, records in (
            ("team/old", "events.jsonl", self.events),
            ("msg", "messages.jsonl", self.messages),
            ("objects", "manifests.jsonl", self.captures),
            ("env/meta", "events.jsonl", self.envs),
        ):
            if records:
                text = "".join(f"{json.dumps(one)}\n" for one in records).encode() + extra
                add_to_ref(self.repository, f"refs/h5i/{ref}", {name: text}, subject="h5i")
        return open_run(self.repository, "old", seekable=True)


@pytest.fixture
def h5i(repo):
    return H5i(repo)


@pytest.fixture
def story(h5i):
    """Two attempts, a review, a revision, its verification and a verdict."""
    for agent in ("ada", "bob"):
        h5i.hire(agent)
    for agent in ("ada", "bob"):
        h5i.turn(agent, "work", "Fix the parser")
    h5i.message("ada", "About another run", links={"team": "other", "agent_id": "ada"})
    h5i.capture("env/h/bob", cmd="make lint", exit_code=2)
    for agent in ("bob", "ada"):
        h5i.submit(agent, f"sub-{agent}-1", independent=True)
        h5i.step(f"work/{agent}#1")
    h5i.event("frozen", missing_agents=[])
    h5i.message("bob", "Review ada", kind="REVIEW_REQUEST", links={"team": "old", "target": "ada"})
    h5i.event("review_submitted", reviewer="bob", target="ada", body="Handle tabs.")
    told = h5i.event(
        "discussion_msg", sender="bob", recipients=["ada"], referenced_artifact_ids=["sub-ada-1"]
    )
    h5i.turn("ada", "revise", "Address the review")
    h5i.submit("ada", "sub-ada-2", influence_event_ids=[told])
    h5i.step("revise/ada#1")
    h5i.capture("team/old/sub-ada-2", cmd="pytest", exit_code=0)
    h5i.event(
        "verified", id="ver-1", submission_id="sub-ada-2", owner_agent="ada", command=["pytest"],
        tests_passed=True, capture_id=DIGEST[:16], sealed_paths=None,
    )  # fmt: skip
    h5i.step("fetch#1", {"pages": 3})
    h5i.event("orch_note", text="Nearly there")
    h5i.event("verdict", selected_submission="sub-ada-2", method="rule", decided_by="team-policy")
    return h5i


def test_a_run_opens_with_its_steps_prompts_records_and_influence(story):
    with story.write() as run:
        state = run.state

    assert (run.status, run.readonly, run.damage) == ("finished", True, [])
    assert state.step_keys == [
        "hire/ada#1", "hire/bob#1", "work/ada#1", "work/bob#1", "freeze#1", "review/bob/ada#1",
        "revise/ada#1", "verify/ada#1", "fetch#1", "judge#1",
    ]  # fmt: skip
    assert state.steps["revise/ada#1"].prompts == ("Address the review",)
    assert state.steps["work/ada#1"].prompts == (state.published["task"],) == ("Fix the parser",)
    assert state.steps["fetch#1"].result == {"pages": 3}
    assert state.verification_of(state.selection()).output == "3 passed (summary)"
    assert standings.influences(state, state.selection()) == [
        "ada was reviewed by bob (revise/ada#1)"
    ]
    [listed] = list_runs(story.repository)
    assert (listed.id, listed.title, listed.state) == ("old", "Old work", "finished")


def test_replay_shows_turns_running_side_by_side(story):
    with story.write() as run:
        moments = [[*run.timeline.state_at(length).running] for length in range(len(run.timeline))]

    assert ["work/ada#1", "work/bob#1"] in moments and ["work/ada#1"] in moments


def test_the_log_has_this_runs_messages_and_the_raw_captures_that_the_clone_has(story):
    story.message("bob", "You may stop", kind="TEAM_DONE")
    story.message("cy", "Released from another run", kind="TEAM_DONE")
    story.write().close()
    add_to_ref(story.repository, "refs/h5i/objects-data", {DIGEST: RAW_OUTPUT}, subject="h5i")

    lines = [(one.source, one.text) for one in read_log(story.repository, "old")]

    assert ("ada", "human to ada: Fix the parser") in lines
    assert {("bob", "make lint"), ("bob", "exit 2"), ("bob", "Handle tabs.")} < set(lines)
    assert lines[-1] == ("bob", "human to bob: You may stop")
    assert lines[-4:-1] == [
        ("verify", text) for text in ("pytest", "collected 3 items", "3 passed")
    ]
    assert not any("another run" in text for _, text in lines)


def test_an_open_gate_is_shown_and_cannot_be_answered_here(story):
    story.ask_gate()
    with story.write() as run:
        assert (run.status, [gate.question for gate in run.state.open_gates()]) == (
            "stopped",
            ["Apply?"],
        )
    before = git(story.repository.root, "for-each-ref")

    with pytest.raises(BadInput, match="read-only"):
        gates.answer(story.repository, "old", approved=True)

    assert git(story.repository.root, "for-each-ref") == before


@pytest.mark.parametrize("has_open_gate", [False, True])
def test_status_offers_nothing_that_would_be_refused_and_there_is_no_fork(story, has_open_gate):
    if has_open_gate:
        story.ask_gate()
    with story.write() as run:
        status = status_text(run)

    assert "read-only here" in status and "h5i-tui " not in status
    with pytest.raises(BadInput, match="read-only"):
        errands.fork(story.repository, "old", at="revise/ada#1", new="again")
    assert list(story.repository.run_tips()) == ["old"]


@pytest.mark.parametrize(
    ("reply", "decision"), [("Verdict: **OK**, go on", "approved"), ("not OK", "rejected")]
)
def test_a_reply_decides_a_gate_as_it_did_in_h5i_also_while_the_run_is_open(story, reply, decision):
    asked = story.ask_gate()
    with story.write() as run:
        story.message("human", reply, sender="lee", reply_to=asked)
        story.step(f"gate_wait/{asked}#1", {"from": "lee", "body": reply})
        story.write().close()
        run.poll()

        gate = run.state.gates["gate#1"]
        assert (gate.state, gate.answer.by, run.status) == (decision, "lee", "finished")
        assert run.state.delivery(gate.answer) == "delivered"


def test_a_turn_that_never_came_back_is_interrupted_and_a_conflict_is_a_failed_step(h5i):
    h5i.hire("ada")
    h5i.submit("ada", "sub-ada-1")
    h5i.event("apply_conflict", submission_id="sub-ada-1", failure="patch does not apply")
    h5i.turn("ada", "work", "Try again")

    with h5i.write() as run:
        assert run.status == "stopped"
        assert run.state.steps["apply/ada#1"].failure.message == "patch does not apply"
        assert run.state.steps["work/ada#2"].state == "interrupted"


def test_lines_out_of_order_twice_or_broken_cost_only_themselves(story):
    story.event("submitted", id="no-owner")
    story.event("from_a_newer_h5i", anything=1)
    story.events = [
        *reversed(story.events),
        *story.events,
        {**story.events[1], "id": "x", "run_id": "z"},
    ]

    with story.write(extra=b'\n{"id": \xff\n') as run:
        assert [*run.state.submissions] == ["sub-bob-1", "sub-ada-1", "sub-ada-2"]
        assert len(run.damage) == 2 and "line" in run.damage[0] and "submitted" in run.damage[1]
        assert "h5i.from_a_newer_h5i" in [event.kind for event in run.timeline.events()]


def test_a_log_with_no_beginning_is_listed_as_damaged(h5i):
    h5i.hire("ada")
    del h5i.events[0]
    h5i.write().close()

    [listed] = list_runs(h5i.repository)

    assert listed.state == "failed" and "started from" in listed.damage[0]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=8)
@given(st.data())
def test_no_value_in_any_field_makes_a_run_unreadable(story, data):
    sound = story.events, story.messages, story.captures, story.envs
    story.events, story.messages, story.captures, story.envs = deepcopy(sound)
    odd = st.sampled_from([None, -1, 1e300, "", "a\tb\n", [], [[]], {"id": {}}])
    payloads = [event["payload"] for event in story.events[1:]]
    records = [*payloads, *story.events[1:], *story.messages[1:], *story.captures, *story.envs]
    for record in data.draw(st.lists(st.sampled_from(records), min_size=10, max_size=20)):
        record[data.draw(st.sampled_from(sorted(record)))] = data.draw(odd)

    with story.write() as run:
        assert [*run.timeline.events()] and run.state.base == story.commit
    assert any("Fix the parser" in line.text for line in read_log(story.repository, "old"))
    story.events, story.messages, story.captures, story.envs = sound


@pytest.mark.parametrize("replay", [False, True])
async def test_the_cockpit_shows_the_run(story, repo, replay):
    story.write().close()

    async with cockpit(repo, "old", replay=replay) as user:
        await user.presses("G")

        await user.waits_for("revise/ada#1")
        await user.waits_for("3 passed (summary)")
