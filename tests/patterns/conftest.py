import pytest

from tests.support.repos import make_repo
from tests.support.teams import PROJECT


@pytest.fixture
def project(tmp_path):
    return make_repo(tmp_path / "project", PROJECT)
