import pytest

from tests.support.repos import git


@pytest.fixture
def remote(repo, tmp_path):
    """A bare remote named origin, which has the project's branch."""
    git(tmp_path, "init", "-q", "--bare", "remote.git")
    git(repo, "remote", "add", "origin", str(tmp_path / "remote.git"))
    git(repo, "push", "-q", "origin", "main")
    return tmp_path / "remote.git"


@pytest.fixture
def laptop(remote, tmp_path):
    git(tmp_path, "clone", "-q", "--no-local", str(remote), "laptop")
    return tmp_path / "laptop"
