"""Finished stories with rivals, reviews, ballots and a flow, for the screens that show them."""

from itertools import pairwise

from h5i_tui.model import events
from tests.support.flows import agent, bare, spec
from tests.support.journals import Story
from tests.support.repos import commit, git

SESSION = '''"""Sessions."""

import time

EXPIRY = 3600


def is_valid(token):
    # A token is good until it expires.
    return token.issued + EXPIRY > 0


def user_of(token):
    return token.user if is_valid(token) else None
'''
FIXED = SESSION.replace("EXPIRY > 0", "EXPIRY > time.time()")
TEST = "def test_expired(old):\n    assert user_of(old) is None\n"
PROJECT = {"api/session.py": SESSION, "tests/test_login.py": TEST}


def begins(story, key, op, agent=None, uses=()):
    story.add(events.StepStarted(key=key, op=op, agent=agent, uses=uses))


def submits(story, key, agent, files, **more):
    """Like `Story.submits`, with true sizes and any further fields of the artifact."""
    repo, base = story.repo, story.state.base
    git(repo, "checkout", "-q", "--detach", base)
    made = commit(repo, files)
    git(repo, "checkout", "-q", "main")
    sizes = [line.split() for line in git(repo, "diff", "--numstat", base, made).splitlines()]
    artifact = {
        "id": f"sub-{agent}-{len(story.state.submissions) + 1}",
        "owner_agent": agent,
        "commit_oid": made,
        "tree_oid": git(repo, "rev-parse", f"{made}^{{tree}}"),
        "files_changed": len(sizes),
        "insertions": sum(int(size[0]) for size in sizes if size[0] != "-"),
        "deletions": sum(int(size[1]) for size in sizes if size[1] != "-"),
        **more,
    }
    story.spends(key, agent, 60, input_tokens=90_000, cost_usd=1.2, turns=1)
    story.finishes(key, artifact, 5)
    return artifact


def verifies(story, artifact, passed):
    key = f"verify/{artifact['owner_agent']}#1"
    begins(story, key, "verify", uses=(story.state.produced_by[artifact["id"]],))
    check = {
        "id": f"ver-{artifact['id']}",
        "submission_id": artifact["id"],
        "owner_agent": artifact["owner_agent"],
        "command": ["pytest", "-q"],
        "tests_passed": passed,
        "exit_code": int(not passed),
        "tree_oid": artifact["tree_oid"],
        "isolation": "supervised",
        "output": "2 passed in 0.1s" if passed else "FAILED tests/test_login.py::test_expired",
    }
    story.finishes(key, check, 20)
    return key


def reviews(story, reviewer, artifact, body):
    key = f"review/{reviewer}#1"
    begins(story, key, "review", reviewer, (story.state.produced_by[artifact["id"]],))
    about = {"target": artifact["owner_agent"], "referenced_artifacts": [artifact["id"]]}
    story.finishes(key, {"reviewer": reviewer, "body": body, **about}, 30)
    return key


def contest(repo, run="fix-auth", *, at=None):
    """Claude wins after a revision, Codex deletes a test, Mira's is red. A gate is open."""
    if not (repo / "api/session.py").exists():
        commit(repo, PROJECT)
    story = Story(repo, run, at=at)
    story.add(events.Published(name="task", value="Make expired tokens log the user out."))
    for name in ("claude", "codex", "mira"):
        story.hires(name, runtime=name)
        begins(story, f"work/{name}#1", "work", name)
    first = submits(story, "work/claude#1", "claude", {"api/session.py": FIXED}, independent=True)
    cheat = submits(story, "work/codex#1", "codex", {"tests/test_login.py": None}, independent=True)
    red = submits(story, "work/mira#1", "mira", {"a.txt": "two\n"}, independent=True)
    review = reviews(story, "codex", first, "Add a test for a [fresh] token.")
    begins(story, "revise/claude#1", "revise", "claude", ("work/claude#1", review))
    shown = story.add(
        events.Influenced(key="revise/claude#1", agent="claude", via="review", sources=("codex",))
    )
    files = {
        ".github/workflows/ci.yml": "on: push\n",
        "api/session.py": FIXED,
        "tests/test_login.py": TEST + "\n\ndef test_fresh(new):\n    assert user_of(new)\n",
    }
    said = {"summary": "Compare the expiry with the clock.", "influence_event_ids": [shown.id]}
    best = submits(story, "revise/claude#1", "claude", files, **said)
    checks = [verifies(story, one, one is not red) for one in (best, cheat, red)]
    _judges(story, checks, best, cheat, red)
    begins(story, "gate#1", "gate", uses=("revise/claude#1", "judge#1"))
    about = {"artifact": best["id"], "tree": best["tree_oid"]}
    story.add(events.GateOpened(key="gate#1", question="Land the fix on main?", **about))
    story.journal.seal()
    return story


def _judges(story, checks, best, cheat, red):
    ballots = [
        {
            "judge": "mira",
            "artifact_id": one["id"],
            "score": score,
            "rationale": why,
            "cited_ids": [f"ver-{one['id']}"],
        }
        for one, score, why in ((best, 9, "Fixes it, with a test."), (cheat, 1, "Hides the bug."))
    ]
    story.add(events.Published(name="ballots:1", value=ballots))
    sides = [("claude", "Expire them on the server."), ("codex", "Let the client do it.")]
    debate = {
        "question": "Who expires tokens?",
        "transcript": [{"agent": name, "argument": words} for name, words in sides],
        "winner": "claude",
        "rationale": "Clients lie.",
    }
    story.add(events.Published(name="debate:1", value=debate))
    begins(story, "judge#1", "judge", uses=tuple(checks))
    verdict = {
        "method": "tests, then reviews, then size",
        "decided_by": "policy",
        "selected_submission": best["id"],
        "ranking": [best["id"], cheat["id"]],
        "reasons": ["claude passes, and keeps every test"],
        "remarks": {cheat["id"]: "deletes tests/test_login.py", red["id"]: "tests fail"},
    }
    story.finishes("judge#1", verdict)


def flow_in_its_loop(repo, run="essay", *, at=None):
    """A writer is on its third draft; the critic has sent it back twice."""
    story = Story(repo, run, at=at)
    nodes = [agent("sort", "hard", "easy"), bare("route", "router"), agent("quick")]
    nodes += [agent("writer"), agent("critic", "pass", "again"), agent("publish")]
    edges = "sort route", "route writer hard", "route quick easy", "writer critic"
    document = spec("critic_loop", nodes, *edges, "critic writer again 3", "critic publish pass")
    story.add(events.Published(name="flow", value=document))
    visits = ["sort", "route", "writer", "critic", "writer", "critic", "writer"]
    for number, name in enumerate(visits, 1):
        if name != "route":
            story.starts(key := f"ask/{name}#{number}", "ask", name, f"Play {name}.")
            story.spends(key, name, 9, input_tokens=4000, cost_usd=0.05, turns=1)
            if number < len(visits):
                story.finishes(key, "A draft.")
    story.add(events.Published(name="flow.path", value=[*pairwise(visits)]))
    story.journal.seal()
    return story
