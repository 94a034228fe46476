import pytest

from tests.support.commandline import CommandLine


@pytest.fixture
def cli(repo):
    with CommandLine(repo) as program:
        yield program
