"""Bad input gets one message with its remedy and exit status 2, and nothing is written."""

import subprocess

import pytest

from h5i_tui.control.prepare import parse_seats, prepare
from h5i_tui.control.recipe import Recipe
from h5i_tui.errors import BadInput
from h5i_tui.settings.places import config_file
from tests.support.commandline import command_runtimes

UNCONFINED = ("--isolation", "workspace")


def test_outside_a_repository(cli, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("elsewhere")

    assert "git init" in cli.refuses("run", "--task", "Fix it", cwd=elsewhere)
    assert not list(elsewhere.iterdir())


def test_a_repository_with_no_commit(cli, tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path / "empty"], check=True)

    assert "first commit" in cli.refuses("--repo", tmp_path / "empty", "run", "--task", "Fix it")
    assert not (tmp_path / "empty/.git/h5i-tui").exists()


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("status", "nothing"), "no run 'nothing'"),
        (("run", "--task", "x", "--agent", "a", "--run", "../up"), "cannot be a run id"),
        (("run", "--task", "x", "--agent", "a/b=a"), "cannot be an agent id"),
        (("run", "--task", "x", "--agent", "gone"), "no-such-agent"),
    ],
)
def test_unknown_names_and_missing_programs(cli, configure, home, arguments, said):
    configure(command_runtimes(a="true") + '[runtimes.gone]\ncommand = ["no-such-agent"]\n')

    assert said in cli.refuses(*arguments)
    assert not (cli.repo / ".git/h5i-tui").exists()
    assert not (home / ".local").exists()


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("x = 1\nimport no_such_library\n", "No module named 'no_such_library' (line 2)"),
        ("print('usage: give me a task'); raise SystemExit(2)", "usage: give me a task"),
    ],
)
def test_a_score_that_fails_before_it_opens_its_run(cli, tmp_path, source, said):
    (tmp_path / "score.py").write_text(source)

    assert said in cli.refuses("run", tmp_path / "score.py", "--detach")
    assert not (cli.repo / ".git/h5i-tui").exists()


@pytest.mark.parametrize(
    ("recipe", "said"),
    [
        (Recipe(), "nothing to run"),
        (Recipe(file="fix the login"), "--task"),
        (Recipe(task="caf\udce9", agents=("a",)), "not UTF-8"),
        (Recipe(file="README.md"), r"score \(.py\)"),
        (Recipe(task="x", agents=("a",), pattern="ensembel"), "Did you mean 'ensemble'"),
        (Recipe(file="README.md"), "--task-file"),
        (Recipe(task="x", agents=("a=",)), "NAME="),
        (Recipe(task="x", agents=("a,a",)), "--agent for each"),
        (Recipe(task="x", agents=("a",), rounds=3), "only an ensemble has"),
        (Recipe(task="x", agents=("a", "a"), pattern="arena", rounds=3), "only an ensemble has"),
        (Recipe(task="x", agents=("a",), branch="main"), "exists already"),
        (Recipe(task="x", agents=("a",), branch="main/fix"), "beside 'main'"),
        (Recipe(task="x", agents=("a",), branch="two..dots"), "branch"),
        (Recipe(task="x", agents=("a",), base="nowhere"), "names no commit"),
        (Recipe(task="x", agents=("a",), base="main", include_dirty=True), "Drop one"),
        (Recipe(task="x", agents=("a",), remote="origin"), "not a remote"),
        (Recipe(file="score.py", verify_cmd="true"), "--verify-cmd has no meaning"),
    ],
)
def test_recipes_that_cannot_run(cli, configure, recipe, said):
    configure(command_runtimes(a="true"))
    (cli.repo / "score.py").touch()

    with pytest.raises(BadInput, match=said):
        prepare(cli.repository, recipe.replace(isolation="workspace"), None)


def test_settings_are_checked_as_settings_and_not_as_a_manifest(cli, configure):
    configure(command_runtimes(a="true"))
    (project := cli.repo / ".h5i-tui.toml").write_text('verify = "pytest"\n')
    draft = config_file().copy_into(cli.repo)
    for file in (project.name, config_file(), draft):
        assert cli("check", file).stdout.endswith(" is valid.\n")

    project.write_text('verify_cmd = "pytest"\n')
    [error] = cli.json("check", project, status=2)["errors"]
    assert error["loc"] == ["verify_cmd"] and "Did you mean 'verify'?" in error["msg"]


def test_init_says_when_it_found_no_test_command(cli):
    assert "No test command was found" in cli("init").stderr

    (cli.repo / "Makefile").write_text("test:\n\ttrue\n")
    assert "Check it" in cli("init", "--force").stderr


def test_seats_are_named_after_their_runtime_and_a_model_may_hold_colons():
    seats = parse_seats(["claude", "claude:opus", "local=opencode:ollama/qwen:7b"])

    assert [(seat.name, seat.runtime, seat.model) for seat in seats] == [
        ("claude", "claude", None),
        ("claude-2", "claude", "opus"),
        ("local", "opencode", "ollama/qwen:7b"),
    ]


def test_include_dirty_commits_no_credential(cli, configure):
    configure(command_runtimes(a="true"))
    (cli.repo / ".env").write_text("STRIPE_SECRET=made-up-0123456789abcdef\n")

    said = cli.refuses("run", "--task", "x", "--agent", "a", "--include-dirty", *UNCONFINED)

    assert "credentials, in .env" in said and "made-up" not in said
