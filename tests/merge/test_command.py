"""`h5i-tui resolve`, as a user runs it."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.forked import ForkedCommandLine
from tests.support.repos import commit, git

BODY = "".join(f"step({number})\r\n" for number in range(9))


@pytest.fixture
def diverged(repo):
    commit(repo, {"src/a.py": f"import os\r\n{BODY}", "b.py": "x = 1\n"})
    git(repo, "branch", "other")
    commit(
        repo, {"src/a.py": None, "src/c.py": f"import os\r\nimport re\r\n{BODY}", "b.py": "x = 2\n"}
    )
    git(repo, "switch", "-q", "other")
    commit(repo, {"src/a.py": f"import os\r\nimport sys\r\n{BODY}", "b.py": "x = 3\n"})
    return repo


def resolve(directory, *arguments):
    command = [Path(sys.executable).with_name("h5i-tui"), "resolve", *arguments]
    return subprocess.run(command, cwd=directory, capture_output=True)


def test_it_prints_the_settled_file_exactly_and_writes_nothing(diverged):
    objects = git(diverged, "count-objects")
    done = resolve(diverged / "src", "main", "other", "c.py")
    assert done.stdout == f"import os\r\nimport re\r\nimport sys\r\n{BODY}".encode()
    assert (done.returncode, done.stderr) == (0, b"c.py: imports joined\n")
    assert git(diverged, "count-objects") == objects


def test_it_prints_a_conflict_that_needs_judgement_and_fails(diverged, tmp_path):
    done = resolve(tmp_path, "main", "other", "b.py", "--repo", diverged)
    assert (
        done.stdout == b"<<<<<<< ours\nx = 2\n||||||| base\nx = 1\n=======\nx = 3\n>>>>>>> theirs\n"
    )
    assert done.returncode == 1


def test_a_file_without_a_conflict_is_printed_as_git_merges_it(diverged):
    done = resolve(diverged, "main", "other", "a.txt")
    assert (done.returncode, done.stdout) == (0, b"one\n")


@pytest.mark.parametrize("theirs, file", [("nowhere", "b.py"), ("other", "src"), ("other", "../x")])
def test_an_unknown_commit_or_file_is_bad_input(diverged, theirs, file):
    with ForkedCommandLine(diverged) as cli:
        assert cli("resolve", "main", theirs, file, status=2).stdout == ""
