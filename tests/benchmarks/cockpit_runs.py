"""The runs that the cockpit is timed on."""

import time
from typing import NamedTuple

import pygit2

from h5i_tui.model import events
from tests.support.contest import begins
from tests.support.journals import Story
from tests.support.repos import make_repo


class Scale(NamedTuple):
    agents: int
    steps: int
    files: int
    """In each candidate's diff, and in the merge."""
    runs: int


def tournament(path, scale):
    """Rivals who have worked, reviewed and been judged, and a gate that is open on the winner."""
    files = {f"part{number % 40}/module{number}.py": _code(number) for number in range(scale.files)}
    story = Story(make_repo(path, files), "large", at=time.time() - 20_000)
    story.add(events.Published(name="task", value="Raise every limit."))
    names = [f"agent{number}" for number in range(scale.agents)]
    for name in names:
        story.hires(name)
    edited = _tree_of(path, {name: text.replace("= 1", "= 2") for name, text in files.items()})
    made = [_works(story, name, edited, scale) for name in names]
    for number in range(scale.steps - 3 * scale.agents):
        _reviews(story, number, names[(number + 1) % len(names)], made[number % len(made)])
    _merges(story, files)
    _judges(story, made)
    story.asks("Land the winner?", made[0])
    _other_runs(story, made[1], scale.runs - 1)
    return story


def _code(number):
    return "".join(f"def limit_{number}_{at}(size = 1):\n    return size\n" for at in range(5))


def _tree_of(path, files, start=None):
    repository, index = pygit2.Repository(path), pygit2.Index()
    if start:
        index.read_tree(repository[start])
    for name, text in files.items():
        blob = repository.create_blob(text.encode())
        index.add(pygit2.IndexEntry(name, blob, pygit2.enums.FileMode.BLOB))
    return str(index.write_tree(repository))


def _works(story, name, edited, scale):
    key = f"work/{name}#1"
    story.starts(key, "work", name, "Raise every limit.")
    story.logs(name, f"{name} begins\n" + "reading on\n" * 50, step=key)
    story.spends(key, name, input_tokens=900, cost_usd=0.01, turns=1)
    tree = _tree_of(story.repo, {"NOTES": f"notes_of_{name}\n"}, edited)
    artifact = {"id": f"sub-{name}", "owner_agent": name, "commit_oid": tree, "tree_oid": tree}
    story.finishes(key, artifact | {"files_changed": scale.files + 1}, after=1)
    story.verifies(f"verify/{name}#1", artifact, passed=True, after=1)
    return artifact


def _reviews(story, number, reviewer, artifact):
    key, author = f"review/{reviewer}#{number + 1}", artifact["owner_agent"]
    begins(story, key, "review", reviewer, (f"work/{author}#1",))
    story.logs(reviewer, "\n".join(["reading on"] * 20), step=key)
    story.spends(key, reviewer, input_tokens=10, cost_usd=0.0001, turns=1)
    body = "Needs_a_test. " + "The limit is raised, but nothing shows that it holds. " * 8
    about = {"target": author, "referenced_artifacts": [artifact["id"]]}
    story.finishes(key, {"reviewer": reviewer, "body": body, **about}, after=1)


def _merges(story, files):
    story.starts("merge#1", "merge")
    conflict = "<<<<<<< ours\nsize = 1\n=======\nsize = 2\n>>>>>>> theirs"
    for path in files:
        settled = {"path": path, "rung": "resolve", "conflict": conflict}
        story.add(events.MergeFileSettled(key="merge#1", **settled))
    story.fails("merge#1", "It was given up.")


def _judges(story, made):
    begins(story, "judge#1", "judge", uses=[f"verify/{one['owner_agent']}#1" for one in made])
    ranking = [one["id"] for one in made]
    verdict = {"method": "tests", "decided_by": "policy", "selected_submission": ranking[0]}
    story.finishes("judge#1", verdict | {"ranking": ranking, "reasons": ["All pass."]})


def _other_runs(story, artifact, count):
    """The newest has a result, to compare with."""
    for number in range(count):
        other = Story(story.repo, f"run-{number}")
        if number == count - 1:
            other.starts("work#1", "work", artifact["owner_agent"])
            other.finishes("work#1", artifact, after=600)
        other.add(events.WorkerEnded(outcome="finished"))
        other.dies()
        other.journal.close()


def one_long_file(path, lines):
    story = Story(make_repo(path, {"a.txt": "one\n"}))
    story.hires("a")
    story.starts("work/a#1", "work", "a", "Work.")
    text = "".join(f"value_{number} = {number}\n" for number in range(lines))
    story.asks("Land it?", story.submits("work/a#1", "a", {"big.py": text}))
    return story


def marathon(path, event_count, log_bytes):
    story = Story(make_repo(path, {}), "marathon", at=time.time() - 5000)
    for number in range(8):
        story.hires(f"agent{number}")
    steps = event_count // 3
    output = "\n".join(["x" * 60] * (log_bytes // steps // 100))
    for number in range(steps):
        key, agent = f"check/agent{number % 8}#{number}", f"agent{number % 8}"
        story.starts(key, agent=agent)
        story.logs(agent, output, step=key)
        story.spends(key, agent, input_tokens=10, cost_usd=0.0001)
        story.finishes(key, number, after=0.125)
    story.journal.seal()
    return story
