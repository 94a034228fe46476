"""Every test gets a scratch home and git identity, so none can touch the developer's own."""

import os

import pytest
from hypothesis import settings

from tests.support.repos import make_repo

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")

AMBIENT = ("ANTHROPIC_", "OPENAI_", "CLAUDE", "CODEX_", "GEMINI_", "GIT_", "H5I_", "XDG_", "TMUX")


def pytest_xdist_auto_num_workers():
    return os.process_cpu_count() + 1  # Tests also wait, for disks and for other processes.


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True, scope="session")
def home_of_shared_fixtures(tmp_path_factory):
    with pytest.MonkeyPatch.context() as monkeypatch:
        yield move_into(tmp_path_factory.mktemp("home"), monkeypatch)


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    return move_into(tmp_path_factory.mktemp("home"), monkeypatch)


def move_into(home, monkeypatch):
    for name in list(os.environ):
        if name.startswith(AMBIENT):
            monkeypatch.delenv(name)
    for name in ("COLUMNS", "LINES"):  # readline sets these behind os.environ's back.
        monkeypatch.delenv(name, raising=False)
        os.unsetenv(name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    (home / ".gitconfig").write_text(
        "[user]\nname = tester\nemail = tester@example.org\n[init]\ndefaultBranch = main\n"
    )
    return home


@pytest.fixture
def repo(tmp_path):
    """A repository on branch main, with one commit."""
    return make_repo(tmp_path / "repo", {"README.md": "A small project.\n", "a.txt": "one\n"})


@pytest.fixture
def configure(home):
    """Write the operator's config.toml."""

    def write(text):
        path = home / ".config/h5i-tui/config.toml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    return write
