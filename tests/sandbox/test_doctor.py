import pytest

from h5i_tui.control.doctor import project_findings
from h5i_tui.control.init import write_project_file
from h5i_tui.errors import BadInput
from h5i_tui.settings.operator import Settings
from h5i_tui.settings.project import ProjectSettings, load_project
from tests.support.repos import commit


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("cat {outside}", "is hidden. Add it to `readable`"),
        ("cat local.yml", "local.yml is not committed"),
        ("curl -f http://127.0.0.2:9/", "refused 127.0.0.2:9"),
        ("psql -h 127.0.0.1 -p 5432", "The tests need Postgres"),
        ("no-such-runner -q", "no-such-runner is not installed"),
        ("false", "Nothing points at the sandbox"),
    ],
)
def test_doctor_names_the_likely_cause(repo, tmp_path, command, cause):
    (tmp_path / "outside").touch()
    (repo / "local.yml").touch()
    project = ProjectSettings(verify=command.format(outside=tmp_path / "outside"))

    *_, trial = project_findings(repo, Settings(), project, "supervised", trial=True)

    assert trial.state == "failed"
    assert cause in "\n".join(trial.details)


def test_init_writes_settings_that_load_and_keeps_an_existing_file(repo):
    commit(repo, {"uv.lock": "", "pyproject.toml": '[project]\ndependencies = ["redis"]\n'})

    write_project_file(repo)

    project = load_project(repo)
    assert (project.verify, list(project.services)) == ("uv run pytest", ["redis"])
    with pytest.raises(BadInput, match="there already"):
        write_project_file(repo)


@pytest.mark.parametrize(
    ("job", "verify"),
    [
        ("pytest -q tests/", "pytest tests"),
        ("cd tests && py.test", "pytest tests"),
        ("pytest", "pytest"),
    ],
)
def test_init_keeps_to_the_tests_folder_when_the_project_does(repo, job, verify):
    commit(repo, {"setup.py": "", "tests/test_a.py": "", ".github/workflows/ci.yml": f"run: {job}"})

    write_project_file(repo)

    assert load_project(repo).verify == verify


def test_init_finds_python_tests_that_have_no_manifest(repo):
    commit(repo, {"tests/test_a.py": ""})

    write_project_file(repo)

    project = load_project(repo)
    assert project.verify == "pytest" and project.setup.endswith("pip install -q pytest")
