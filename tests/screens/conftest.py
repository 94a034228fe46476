import pytest

from tests.support.contest import contest


@pytest.fixture
def story(repo):
    """The run fix-auth, with three rivals judged and a gate open on the winner."""
    return contest(repo)
