"""Everyday jobs, from a sentence to a branch."""

import json

from h5i_tui.control import gates, steering
from h5i_tui.control.listing import list_runs
from h5i_tui.control.prepare import prepare
from h5i_tui.control.recipe import Recipe
from h5i_tui.model.format import short_id
from tests.support.commandline import PROGRAM, command_runtimes, eventually
from tests.support.repos import commit, git
from tests.support.terminal import Terminal

UNCONFINED = ("--isolation", "workspace")


def test_one_line_lands_on_a_branch_and_an_amendment_goes_another_round(cli, configure):
    configure(command_runtimes(only='echo "$H5I_TURN" >> a.txt'))
    start = commit(cli.repo, {".h5i-tui.toml": 'verify = "grep work a.txt"\n'})
    (cli.repo / "notes.txt").write_text("mine\n")

    job = ("--task", "Add a line, naïvely!", "--agent", "only", "--branch", "fix/line")
    started = cli("run", *job, *UNCONFINED, "--detach")
    run = started.stdout.strip()
    assert run == "add-a-line-naively"
    assert "will not see your uncommitted changes in notes.txt" in started.stderr
    cli.at_gate(run)
    gates.answer(cli.repository, run, approved=True)
    cli.ended(run)
    assert "git push -u origin fix/line" in cli("status", run).stdout

    assert f"h5i-tui attach {run}" in cli("amend", run, "And another").stdout
    tree = cli.at_gate(run, "gate#2").gates["gate#2"].opened.tree
    cli("approve", run, "--branch", "fix/line", "--tree", short_id(tree))
    cli.ended(run)

    assert git(cli.repo, "show", "fix/line:a.txt").split() == ["one", "work", "revise"]
    assert git(cli.repo, "rev-parse", "main") == start
    assert cli.json("compare", run, run)["runs"][0]["pattern"] == "single"


def test_include_dirty_shows_agents_the_working_tree_and_leaves_it_alone(cli, configure):
    configure(command_runtimes(a="cat a.txt new.txt > seen.txt"))
    commit(cli.repo, {".gitignore": ".env\n"})
    for name, text in {"a.txt": "staged\n", "new.txt": "untracked\n", ".env": "KEY=1\n"}.items():
        (cli.repo / name).write_text(text)
    git(cli.repo, "add", "a.txt")
    before = git(cli.repo, "status", "--porcelain")

    job = ("--task", "Look", "--agent", "a", "--verify-cmd", "true", "--include-dirty", "--apply")
    cli("run", *job, *UNCONFINED)

    assert git(cli.repo, "show", "main:seen.txt").split() == ["staged", "untracked"]
    assert git(cli.repo, "diff", "--name-only", "main~", "main") == "seen.txt"
    assert git(cli.repo, "status", "--porcelain") == before
    assert ".env" not in git(cli.repo, "ls-tree", "--name-only", cli.state("look").base).split()


def test_a_person_tests_again_and_lands_their_own_pick(cli, configure):
    configure(command_runtimes(short="echo x > a.txt", long="seq 3 > a.txt"))
    base = git(cli.repo, "rev-parse", "HEAD")
    commit(cli.repo, {"later.txt": "later\n"})
    team = ("--pattern", "arena", "--agent", "short", "--agent", "long", "--base", base)
    done = cli("run", *team, "--task", "Edit", "--verify-cmd", "true", *UNCONFINED)
    assert "h5i-tui apply edit" in done.stdout
    assert (cli.state("edit").base, cli.state("edit").selection().owner_agent) == (base, "short")

    cli("verify", "edit", "--cmd", "grep 2 a.txt")
    assert cli.state("edit").selection().owner_agent == "long"

    assert "exists already" in cli.refuses("apply", "edit", "--branch", "main")
    assert "overriding the verdict" in cli("apply", "edit", "short").stdout
    assert (cli.repo / "a.txt").read_text() == "x\n"
    assert (cli.repo / "later.txt").exists()


def test_edits_made_in_a_shell_become_a_verified_revision(cli, configure):
    configure(command_runtimes(a="echo two > a.txt"))
    body = """
        work = await (await c.hire('a', runtime='a')).work('Edit')
        await c.verify(work, ['grep', 'mine', 'a.txt'])
    """
    cli("run", cli.score(body), *UNCONFINED)
    assert "did not pass" in cli.refuses("apply", "job")
    cli("verify", "job", "--cmd", "grep -v half a.txt")

    cli("shell", "job", "a", "--submit", "--", "sh", "-c", "echo half >> a.txt; false", status=1)
    cli("shell", "job", "a", "--submit", "--", "sh", "-c", "echo mine >> a.txt")

    state = cli.state("job")
    revision = state.latest_submission("a")
    assert git(cli.repo, "show", f"{revision.commit_oid}:a.txt").split() == ["two", "mine"]
    assert revision.submitted_by == "tester" and revision.human_event_ids
    assert state.verification_of(revision).tests_passed
    assert f"{revision.id} has been submitted" in cli.refuses("apply", "job")


def test_a_manifest_and_a_flow_run_from_their_files(cli, configure, tmp_path):
    configure(command_runtimes(a='[ "$H5I_TURN" = work ] && echo $H5I_AGENT > a.txt; echo LGTM'))
    seats = "".join(f'[[agents]]\nname = "{name}"\nruntime = "a"\n' for name in "xy")
    (tmp_path / "team.toml").write_text(f'pattern = "ensemble"\nverify_cmd = "true"\n{seats}')
    cli("run", tmp_path / "team.toml", "--task", "Edit", *UNCONFINED)
    assert list(cli.state("team").agents) == ["x", "y"]

    configure(command_runtimes(a="""echo '{"output": "forty-two"}'"""))
    node = {"id": "solo", "kind": "llm_agent", "instruction": "Answer."}
    flow = {"spec_version": 1, "name": "ask", "pattern": "pipeline", "nodes": [node], "edges": []}
    (tmp_path / "ask.json").write_text(json.dumps(flow))
    done = cli("run", tmp_path / "ask.json", "--task", "How many?", "--agent", "a", *UNCONFINED)
    assert "forty-two" in done.stdout.splitlines()[-1]


def test_outside_a_repository_the_runs_that_need_a_person_come_first(cli, tmp_path_factory):
    cli("run", cli.score("await c.gate('Land it?')", "waits"), "--detach")
    cli.at_gate("waits")
    cli("run", cli.score("pass", "over"))

    listed = cli(cwd=tmp_path_factory.mktemp("elsewhere")).stdout.splitlines()[1:]

    assert [line.split()[:2] for line in listed] == [["waits", "waiting"], ["over", "finished"]]
    assert str(cli.repo) in listed[0] and "Land it?" in listed[0]
    steering.archive(cli.repository, "over")
    assert [run.id for run in list_runs(cli.repository)] == ["waits"]
    assert len(list_runs(cli.repository, archived=True)) == 2


def test_a_mistyped_verify_command_is_corrected_in_the_same_run(cli, configure):
    configure(command_runtimes(a="echo two > a.txt"))
    job = ("run", "--task", "Edit", "--agent", "a", "--branch", "fix", *UNCONFINED)
    cli(*job, "--verify-cmd", "no-such-runner", status=1)

    assert cli(*job, "--verify-cmd", "true", "--detach").stdout == "edit\n"
    assert cli.at_gate("edit").verdict.selected_submission


def test_a_job_with_no_winner_stops_asking_for_a_person_who_has_seen_to_it(cli, configure):
    configure(command_runtimes(a="date +%N >> a.txt"))
    commit(cli.repo, {".h5i-tui.toml": 'verify = "no-such-runner"\n'})
    cli("run", "--task", "Edit", "--agent", "a", *UNCONFINED, status=1)
    commit(cli.repo, {".h5i-tui.toml": 'verify = "false"\n'})

    done = cli("resume", "edit", status=1)
    assert "h5i-tui amend edit" in done.stderr and "h5i-tui resume" not in done.stdout
    assert cli.json("list")[0]["needs_person"]

    cli("verify", "edit", "--cmd", "true")
    assert cli("status", "edit").stdout.endswith("To land it: h5i-tui apply edit\n")

    cli("apply", "edit", "--branch", "fix")
    status = cli("status", "edit").stdout
    assert "git push -u origin fix" in status and "h5i-tui apply" not in status
    assert not cli.json("list")[0]["needs_person"]
    assert prepare(cli.repository, Recipe(task="Edit", agents=("a",)), None)[1] == "edit-2"

    cli("amend", "edit", "More")
    state = cli.at_gate("edit")
    assert state.verification_of(state.latest_submission()).command == ("true",)


def test_somebody_unknown_to_git_hears_of_it_before_any_turn(cli, configure, home):
    configure(command_runtimes(a="echo two > a.txt"))
    (home / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    job = ("run", "--task", "Edit", "--agent", "a", "--verify-cmd", "true", *UNCONFINED)

    assert "git config --global user.name" in cli.refuses(*job, "--apply")
    assert "git config --global user.name" in cli(*job, "--detach").stderr


def test_the_cockpit_names_the_files_that_agents_will_not_see(cli, configure):
    configure(command_runtimes(a="echo two > a.txt"))
    (cli.repo / "notes.txt").write_text("mine\n")
    (cli.repo / ".h5i-tui.toml").write_text('verify = "true"\n')
    command = [*PROGRAM, "run", "--task", "Edit", "--agent", "a", *UNCONFINED]

    with Terminal(command, cwd=cli.repo) as terminal:
        eventually(lambda: terminal.read_for(0.05) or terminal.output.count(b"notes.txt") > 1)

    before, _, cockpit = terminal.output.partition(b"\x1b[?1049h")
    assert b"changes in notes.txt;" in before and b"notes.txt" in cockpit
