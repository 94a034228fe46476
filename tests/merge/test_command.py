"""`h5i-tui resolve`, as a user runs it."""

import os
import subprocess
import sys
from pathlib import Path

import pygit2
import pytest

from h5i_tui.store.repository import Repository
from h5i_tui.store.scratch import open_scratch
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


def test_a_commit_cannot_have_attributes_written_outside_the_scratch_folder(repo, tmp_path):
    opened = pygit2.Repository(repo)
    name = os.fsencode(tmp_path / ".gitattributes")
    entry = b"100644 %s\0%s" % (name, opened.create_blob(b"* -merge\n").raw)
    tree = opened.write(pygit2.enums.ObjectType.TREE, entry)
    with open_scratch(Repository.around(repo), git(repo, "commit-tree", "-m", "Odd", str(tree))):
        assert not (tmp_path / ".gitattributes").exists()
