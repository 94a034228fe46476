import pytest

from tests.support.forked import ForkedCommandLine


@pytest.fixture
def cli(repo):
    with ForkedCommandLine(repo) as program:
        yield program


@pytest.fixture
def real_workers(cli):
    """For a story about a worker's own process, which a fork would not tell truly."""
    cli.forks_workers = False
