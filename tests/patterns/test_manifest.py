import subprocess
import sys
from pathlib import Path

import pytest

from h5i_tui import BadInput
from h5i_tui.control.manifest import check_manifest, read_manifest
from h5i_tui.patterns.job_options import Seat
from tests.support.teams import state_of

AGENTS = """
[[agents]]
name = "ada"
runtime = "claude"
model = "haiku"

[[agents]]
name = "codex"
"""


@pytest.fixture
def manifest(tmp_path):
    def write(settings, agents=AGENTS):
        path = tmp_path / "team.toml"
        path.write_text(f"{settings}\n{agents}")
        return path

    return write


def test_a_manifest_is_an_ensemble_whose_isolation_is_for_the_verifier(manifest, tmp_path):
    (tmp_path / "task.md").write_text("Fix the parser\n")
    path = manifest(
        'pattern = "ensemble"\ntask_file = "task.md"\nrounds = 2\nverify_cmd = "pytest -q"\n'
        'isolation = "workspace"\napply = true\ngate = true'
    )

    job = read_manifest(path).job()

    assert (job.pattern, job.task, job.rounds) == ("ensemble", "Fix the parser\n", 2)
    assert (job.verify_argv, job.verify_isolation) == (("pytest", "-q"), "workspace")
    assert job.landing == "gate"
    assert job.agents == (
        Seat(name="ada", runtime="claude", model="haiku"),
        Seat(name="codex", runtime="codex"),
    )
    assert check_manifest(path) == {"errors": [], "warnings": []}


def test_flags_win_and_a_task_file_that_they_replace_is_not_read(manifest):
    job = read_manifest(manifest('task_file = "gone.md"\nrounds = 3')).job(
        task="Other", rounds=0, verify=None
    )

    assert (job.task, job.rounds, job.landing) == ("Other", 0, "none")


@pytest.mark.parametrize(
    ("settings", "agents", "problem"),
    [
        ('task = "a"\ntask_file = "b"', AGENTS, "keep one"),
        ('task = "a"\npattern = "swarm"', AGENTS, "pattern: .*'ensemble'"),
        ('task = "a"\nverify = "make"', AGENTS, "Did you mean 'verify_cmd'"),
        ('task = "a"\nisolation = "container"', AGENTS, "no 'container' tier"),
        ('task = "a"\napply = "no"', AGENTS, "apply: "),
        ('task = "a"\napply = true', AGENTS, "needs a verify command"),
        ('task = "a"\nrounds = -1', AGENTS, "rounds: "),
        ('task = "a"', AGENTS + 'env = "env/human/x"', "agents.1.env: .*leave env out"),
        ('task = "a"', AGENTS + 'profile = "agent"', "agents.1.profile: .*no profiles"),
        ('task = "a"', AGENTS.replace("ada", "codex"), "2 agents would be named 'codex'"),
        ('task = "a"', '[[agents]]\nname = "claude"', "at least two agents"),
        ('task_file = "gone.md"', AGENTS, "Cannot read .*gone.md"),
        ("task = ", AGENTS, "not valid TOML"),
    ],
)
def test_run_and_check_both_name_what_is_wrong(manifest, settings, agents, problem):
    path = manifest(settings, agents)

    with pytest.raises(BadInput, match=problem):
        read_manifest(path).job()
    assert len(check_manifest(path)["errors"]) == 1


def test_check_only_warns_of_what_a_flag_can_supply(manifest):
    found = check_manifest(manifest("", agents=""))

    assert found["errors"] == []
    assert [one["loc"] for one in found["warnings"]] == ["task", "agents", "verify_cmd"]


def test_check_suggests_a_runtime_for_a_misspelt_one(manifest):
    [error] = check_manifest(manifest('task = "a"', AGENTS.replace('"claude"', '"cluade"')))[
        "errors"
    ]

    assert error["loc"] == "agents.0.runtime" and "Did you mean 'claude'?" in error["msg"]


def test_the_command_line_runs_a_manifest_to_its_landing(manifest, project, configure):
    script = '[ "$H5I_TURN" = review ] && echo APPROVE || echo 42 > answer.txt'
    stand_in = f"command = ['sh', '-c', '{script}']\n"
    configure(f"[runtimes.claude]\n{stand_in}[runtimes.codex]\n{stand_in}")
    path = manifest(
        'task = "Fix it"\nverify_cmd = "sh tests/test_answer.sh"\nisolation = "workspace"\n'
        "apply = true"
    )

    done = subprocess.run(
        [Path(sys.executable).with_name("h5i-tui"), "run", path, "--headless"],
        cwd=project,
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0, done.stdout + done.stderr
    state = state_of(project, "team")
    assert (project / "answer.txt").read_text() == "42\n" and len(state.reviews) == 2
    assert {check.isolation for check in state.verifications.values()} == {"workspace"}
    assert "workspace" not in {seat.isolation_claim for seat in state.agents.values()}


def test_the_manifest_in_the_manual_is_sound(manifest, tmp_path):
    page = (Path(__file__).parents[2] / "docs/from-h5i.md").read_text()
    (tmp_path / "task.md").write_text("Fix the parser\n")

    job = read_manifest(manifest(page.split("```toml")[1].split("```")[0], agents="")).job()

    assert (job.rounds, job.landing) == (2, "gate")
    assert [seat.runtime for seat in job.seats] == ["claude", "codex"]
