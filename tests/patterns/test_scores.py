"""Every example in scores/ runs to its end, and a second time without a turn."""

import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from h5i_tui.control.runs import Repository
from h5i_tui.testing import rehearse
from tests.support import teams
from tests.support.repos import make_repo
from tests.support.teams import FIX, WRONG, agent, scoring, state_of

SCORES = Path(__file__).parents[2] / "scores"
LONG_FIX = FIX | {"why": "Because.\n"}


def fixer():
    return agent(work=FIX)


def writer(name):
    return agent(work={name: "Words.\n"})


def judge():
    return agent(ask=scoring(claude=3, codex=8))


# Score -> who plays each agent, and the author of the work that it lands or selects.
CASTS = {
    "ensemble": lambda: ({"claude": agent(work=LONG_FIX), "codex": fixer()}, "codex"),
    "arena": lambda: (
        {"examiner": writer("tests/more.sh"), "claude": fixer(), "codex": agent(work=WRONG)},
        "claude",
    ),
    "pipeline": lambda: (
        {"planner": writer("PLAN.md"), "builder": fixer(), "tester": writer("tests/more.sh")},
        "tester",
    ),
    "integrate": lambda: (
        {"coder": fixer(), "writer": writer("README.md"), "editor": writer("README.md")},
        "editor",
    ),
    "map_reduce": lambda: (
        {
            "lead": agent(ask={"pieces": ["Fix", "Explain", "Check"]}, work="They agree."),
            "claude": fixer(),
            "codex": writer("why"),
        },
        "lead",
    ),
    "debate": lambda: (
        {
            "for": agent(ask="Yes."),
            "against": agent(ask="No."),
            "chair": agent(ask={"winner": "for"}),
        },
        None,
    ),
    "judge_panel": lambda: (
        {"claude": fixer(), "codex": agent(work=LONG_FIX)}
        | {f"judge-{number}": judge() for number in (1, 2, 3)},
        "codex",
    ),
    "tournament": lambda: (
        {name: fixer() for name in ("claude-1", "claude-2", "codex-2")}
        | {"codex-1": agent(work=WRONG)}
        | {"referee": agent(ask=scoring(claude_1=5, claude_2=9, codex_1=10, codex_2=7))},
        "claude-2",
    ),
    "self_repair": lambda: (
        {"claude": agent(work=WRONG, revise=[{"answer.txt": "44\n"}, FIX])},
        "claude",
    ),
    "escalation": lambda: (
        {
            "author": agent(work=WRONG, revise=FIX),
            "peer": agent(),
            "senior": agent(review="Say why.", revise=LONG_FIX),
        },
        "senior",
    ),
}


@pytest.mark.parametrize("name", sorted(path.stem for path in SCORES.glob("*.py")))
async def test_an_example_reaches_its_result_and_then_replays(name, project, monkeypatch):
    monkeypatch.chdir(project)
    main = runpy.run_path(str(SCORES / f"{name}.py"))["main"]
    main.__globals__["VERIFY"] = teams.VERIFY
    cast, author = CASTS[name]()

    first = await rehearse(lambda: main("Fix it"), agents=cast, isolation="process")
    second = await rehearse(lambda: main("Fix it"), agents=cast, isolation="process")

    [run] = Repository.around(project).run_tips()
    state = state_of(project, run)
    chosen = (
        state.submissions[state.applied[0].submission_id] if state.applied else state.selection()
    )
    assert (chosen and chosen.owner_agent) == author
    assert state.status() == "finished" and len(state.applied) == len(first.questions)
    assert first.turns and not second.turns


def test_an_example_runs_as_a_program_with_real_pytest_and_command_agents(tmp_path, configure):
    files = {
        "calc.py": "TOTAL = 1\n",
        "pytest.ini": "[pytest]\naddopts = --disable-plugin-autoload",
    }
    repo = make_repo(tmp_path / "calc", files)
    (tmp_path / "agent.sh").write_text(
        'case "$H5I_AGENT" in\n'
        "examiner) echo 'def test_total(): import calc; assert calc.TOTAL == 2' > test_calc.py;;\n"
        "claude) echo 'def test_total(): pass' > test_calc.py;;\n"
        "codex) echo 'TOTAL = 2' > calc.py;;\n"
        "esac\n"
    )
    stand_in = f"command = ['sh', '{tmp_path}/agent.sh']\n"
    configure(f"[runtimes.claude]\n{stand_in}[runtimes.codex]\n{stand_in}")

    done = subprocess.run(
        [sys.executable, SCORES / "arena.py", "Make it 2"], cwd=repo, capture_output=True, text=True
    )

    assert done.returncode == 0, done.stderr
    assert state_of(repo, "arena").selection().owner_agent == "codex"
