"""Journals written event by event, on a clock of the test's own, for stories about the cockpit."""

import time

from h5i_tui.model import events
from h5i_tui.model.budget import Budget
from h5i_tui.model.logline import line_prefix
from h5i_tui.store.journal import Journal
from h5i_tui.store.logs import log_directory
from h5i_tui.store.repository import Repository
from tests.support.repos import commit, git


class Story:
    """Plays the worker: it holds the driver lock until `dies`, and writes what a worker would."""

    def __init__(self, repo, run="fix-auth", *, at=None):
        self.repo, self.run = repo, run
        self.repository = Repository.around(repo)
        self.journal = Journal(self.repository, run)
        self.journal.directory.mkdir(parents=True, exist_ok=True)
        self.at = float(int(at or time.time() - 1500))
        self.log_file = log_directory(self.repository, run) / f"0001-{self.repository.writer}.log"
        self.log_file.parent.mkdir(exist_ok=True)
        self.journal.driver_lock.acquire()
        base = git(repo, "rev-parse", "HEAD")
        self.add(events.RunCreated(format=events.FORMAT, run=run, base=base, branch="main"))
        self.resumes()
        self.journal.seal()

    @property
    def state(self):
        self.journal.refresh()
        return self.journal.state

    def add(self, event, after=0):
        self.at += after
        return self.journal.append(event.model_copy(update={"at": self.at}), sync=False)

    def resumes(self):
        limits = Budget(cost_usd=10, tokens=1_000_000, seconds=7200)
        self.add(events.WorkerStarted(host="devbox", pid=1, limits=limits))

    def dies(self):
        self.journal.driver_lock.release()

    def hires(self, name, isolation="supervised", **seat):
        self.starts(f"hire/{name}#1", "hire")
        seat |= {"agent_id": name, "env_id": name, "isolation_claim": isolation}
        self.finishes(f"hire/{name}#1", seat)

    def starts(self, key, op="step", agent=None, prompt=None, after=0):
        self.add(events.StepStarted(key=key, op=op, agent=agent), after)
        if prompt:
            self.add(events.TurnBegan(key=key, agent=agent, prompt=prompt))

    def finishes(self, key, result=None, after=0):
        self.add(events.StepFinished(key=key, result=result), after)

    def fails(self, key, message, after=0):
        failure = events.Failure(classes=("h5i_tui.errors:TurnFailed",), message=message)
        self.add(events.StepFailed(key=key, failure=failure), after)

    def spends(self, key, agent, after=0, **amounts):
        self.add(events.SpendReported(key=key, agent=agent, amounts=amounts), after)

    def logs(self, source, text, kind="out", step="", after=0):
        self.at += after
        prefix = line_prefix(int(self.at * 1000), source, kind, step).encode()
        data = text if isinstance(text, bytes) else text.encode()
        with self.log_file.open("ab") as file:
            file.writelines(prefix + line + b"\n" for line in data.split(b"\n"))

    def submits(self, key, agent, files, after=0):
        git(self.repo, "checkout", "-q", "--detach", self.state.base)
        made = commit(self.repo, files)
        git(self.repo, "checkout", "-q", "main")
        artifact = {
            "id": f"sub-{agent}-{len(self.state.submissions) + 1}",
            "owner_agent": agent,
            "commit_oid": made,
            "tree_oid": git(self.repo, "rev-parse", f"{made}^{{tree}}"),
            "files_changed": len(files),
            "insertions": sum(text.count("\n") for text in files.values() if text),
        }
        self.finishes(key, artifact, after)
        return artifact

    def verifies(self, key, artifact, passed, after=0):
        self.starts(key, "verify")
        check = {
            "id": key,
            "submission_id": artifact["id"],
            "owner_agent": artifact["owner_agent"],
            "command": ["pytest", "-q"],
            "tests_passed": passed,
            "exit_code": int(not passed),
            "tree_oid": artifact["tree_oid"],
        }
        self.finishes(key, check, after)

    def asks(self, question, artifact=None, key="gate#1"):
        about = {"artifact": artifact["id"], "tree": artifact["tree_oid"]} if artifact else {}
        self.starts(key, "gate")
        self.add(events.GateOpened(key=key, question=question, **about))
        self.journal.seal()


def busy_run(repo, *, at=None):
    """Three agents, a red test run, a resume, a merge, an open gate and two turns in flight."""
    story = Story(repo, at=at)
    for name in ("claude", "codex", "mira"):
        story.hires(name, runtime=name if name != "mira" else "claude")
    for name in ("claude", "codex"):
        story.starts(f"work/{name}#1", "work", name, "Make expired tokens log the user out.")
        story.logs(name, f"{name} reads api/session.py first.", "text", f"work/{name}#1")
    story.spends("work/claude#1", "claude", 300, input_tokens=140_000, cost_usd=1.9)
    story.submits("work/claude#1", "claude", {"api/session.py": "EXPIRY = 60\n"}, after=72)
    story.spends("work/codex#1", "codex", 60, input_tokens=110_000, cost_usd=1.41)
    red = story.submits("work/codex#1", "codex", {"api/routes.py": "import session\n"}, after=28)
    story.logs("verify", "FAILED tests/test_login.py::test_expired", step="verify/codex#1", after=1)
    story.verifies("verify/codex#1", red, False, after=47)
    story.resumes()
    story.starts("merge/mira#1", "merge", "mira")
    for path, rung, reason in [
        ("api/session.py", "agent", ""),
        ("api/routes.py", "resolve", "imports joined"),
        *((f"docs/{number}.md", "git", "") for number in range(11)),
    ]:
        conflict = "<<<<<<< ours\nEXPIRY = 60\n=======\nEXPIRY = 90\n>>>>>>> theirs"
        settled = {"path": path, "rung": rung, "reason": reason, "conflict": conflict}
        story.add(events.MergeFileSettled(key="merge/mira#1", **settled))
    story.spends("merge/mira#1", "mira", 30, input_tokens=20_000, cost_usd=0.22)
    merged = story.submits("merge/mira#1", "mira", {"api/session.py": "EXPIRY = 90\n"}, after=40)
    story.verifies("verify/mira#1", merged, True, after=50)
    story.starts("work/codex#2", "work", "codex", "Add a login command.")
    story.logs("codex", "pytest tests/cli -x", "tool", "work/codex#2", after=20)
    story.spends("work/codex#2", "codex", 200, input_tokens=100_000, cost_usd=1.57)
    story.add(events.TurnChanged(key="work/codex#2", activity="quiet", moment=story.at))
    story.asks("Land the merged API change on main?", merged)
    story.starts("work/mira#2", "work", "mira", "Document the login command.", after=120)
    story.logs("mira", "cli/login.py +18 −4", "edit", "work/mira#2", after=60)
    story.logs("mira", "sandbox refused example.org:443", "refused", "work/mira#2", after=30)
    story.add(events.HostRefused(key="work/mira#2", agent="mira", host="example.org:443"))
    story.spends("work/mira#2", "mira", 60, input_tokens=40_000, cost_usd=0.48)
    story.journal.seal()
    return story
