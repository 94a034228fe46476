import json

import pytest

from tests.support.flows import EXAMPLES, agent, labelled, spec
from tests.support.forked import ForkedCommandLine


@pytest.fixture
def h5i_tui(repo):
    with ForkedCommandLine(repo) as command_line:
        yield command_line


def test_check_prints_warnings_and_the_worst_case(h5i_tui, tmp_path):
    done = h5i_tui("check", EXAMPLES / "commit-message.json", cwd=tmp_path)
    assert "warning: nodes[2]: label 'approved' of 'signoff' has no edge" in done.stdout
    assert "Worst case: 18 turns" in done.stdout


def test_check_and_run_refuse_a_bad_flow_alike_and_write_nothing(h5i_tui, tmp_path):
    path = tmp_path / "flow.json"
    path.write_text(json.dumps(spec("router", [agent("a")], "a ghost")))
    errors = h5i_tui.json("check", path, status=2)["errors"]
    assert [(error["loc"], error["code"]) for error in errors] == [
        (["edges", 0, "to"], "unknown_node"),
        (["pattern"], "pattern_mismatch"),
    ]
    refusal = h5i_tui.refuses("run", path, "--task", "Go.", "--headless")
    assert all(error["msg"] in refusal for error in errors)
    assert h5i_tui.json("list") == []


def test_a_flow_runs_on_a_command_and_status_holds_its_output(h5i_tui, configure):
    configure(f"""
        [runtimes.rehearsal]
        command = ["sh", "-c", '''
            if [ $H5I_AGENT = sort ]; then echo '{labelled("bug", "It crashes.")}'
            else echo "$H5I_AGENT: $(grep crashes)"; fi
        ''']
    """)
    words = ["--run", "one", "--task", "Help!", "--agent", "rehearsal", "--headless"]
    h5i_tui("run", EXAMPLES / "triage.json", *words)
    assert h5i_tui.json("status", "one")["output"] == "reproduce: It crashes."


def test_check_reads_a_manifest_too(h5i_tui, tmp_path):
    (tmp_path / "team.toml").write_text('tsak = "Fix it."')
    errors = h5i_tui.json("check", "team.toml", cwd=tmp_path, status=2)["errors"]
    assert ["tsak"] in [error["loc"] for error in errors]
