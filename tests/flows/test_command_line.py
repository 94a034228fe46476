import json
import subprocess
import sys
from pathlib import Path

from tests.support.flows import EXAMPLES, agent, labelled, spec

PROGRAM = Path(sys.executable).with_name("h5i-tui")


def h5i_tui(repo, *words):
    return subprocess.run([PROGRAM, *words], cwd=repo, capture_output=True, text=True)


def test_check_prints_warnings_and_the_worst_case(tmp_path):
    done = h5i_tui(tmp_path, "check", EXAMPLES / "commit-message.json")
    assert done.returncode == 0
    assert "warning: nodes[2]: label 'approved' of 'signoff' has no edge" in done.stdout
    assert "Worst case: 18 turns" in done.stdout


def test_check_and_run_refuse_a_bad_flow_alike_and_write_nothing(repo, tmp_path):
    path = tmp_path / "flow.json"
    path.write_text(json.dumps(spec("router", [agent("a")], "a ghost")))
    checked = h5i_tui(repo, "check", path, "--json")
    errors = json.loads(checked.stdout)["errors"]
    assert [(error["loc"], error["code"]) for error in errors] == [
        (["edges", 0, "to"], "unknown_node"),
        (["pattern"], "pattern_mismatch"),
    ]
    ran = h5i_tui(repo, "run", path, "--task", "Go.", "--headless")
    assert (checked.returncode, ran.returncode) == (2, 2)
    assert all(error["msg"] in ran.stderr for error in errors)
    assert json.loads(h5i_tui(repo, "list", "--json").stdout) == []


def test_a_flow_runs_on_a_command_and_status_holds_its_output(repo, configure):
    configure(f"""
        [runtimes.rehearsal]
        command = ["sh", "-c", '''
            if [ $H5I_AGENT = sort ]; then echo '{labelled("bug", "It crashes.")}'
            else echo "$H5I_AGENT: $(grep crashes)"; fi
        ''']
    """)
    words = ["--run", "one", "--task", "Help!", "--agent", "rehearsal", "--headless"]
    done = h5i_tui(repo, "run", EXAMPLES / "triage.json", *words)
    assert done.returncode == 0, done.stderr
    status = json.loads(h5i_tui(repo, "status", "one", "--json").stdout)
    assert status["output"] == "reproduce: It crashes."


def test_check_reads_a_manifest_too(tmp_path):
    (tmp_path / "team.toml").write_text('tsak = "Fix it."')
    done = h5i_tui(tmp_path, "check", "team.toml", "--json")
    assert done.returncode == 2
    assert ["tsak"] in [error["loc"] for error in json.loads(done.stdout)["errors"]]
