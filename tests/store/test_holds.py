import pytest

from h5i_tui.store.holds import hold
from h5i_tui.store.repository import Repository
from h5i_tui.store.segments import seal
from tests.support.repos import git


@pytest.fixture
def elsewhere(repo, tmp_path):
    """A commit that only another clone has, under a name with git's list separator."""
    clone = tmp_path / 'odd: "clone"'
    git(tmp_path, "clone", "-q", "--shared", repo, clone)
    (clone / "new.txt").write_text("held")
    git(clone, "add", ".")
    git(clone, "commit", "-qm", "Work")
    place = {"objects": clone / ".git/objects", "known": [git(repo, "rev-parse", "HEAD")]}
    return git(clone, "rev-parse", "HEAD"), place


def test_a_held_commit_outlives_gc_and_whoever_seals_next_adds_it(repo, elsewhere):
    commit, place = elsewhere
    hold(Repository.around(repo), "r", commit, **place, check=lambda: None)
    git(repo, "gc", "-q", "--prune=now")

    seal(Repository.around(repo), "r")

    assert list(repo.glob(".git/objects/pack/*.keep")) == []
    git(repo, "gc", "-q", "--prune=now")
    git(repo, "merge-base", "--is-ancestor", commit, "refs/h5i/team/r")
    assert git(repo, "show", f"{commit}:new.txt") == "held"


def test_a_refused_commit_leaves_nothing_in_the_repository(repo, elsewhere):
    commit, place = elsewhere
    before = set(repo.glob(".git/objects/**/*"))

    with pytest.raises(ZeroDivisionError):
        hold(Repository.around(repo), "r", commit, **place, check=lambda: 1 / 0)

    assert set(repo.glob(".git/objects/**/*")) == before
