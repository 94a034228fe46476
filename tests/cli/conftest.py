import pytest

from tests.support.forked import ForkedCommandLine


@pytest.fixture
def cli(repo):
    with ForkedCommandLine(repo) as program:
        yield program
