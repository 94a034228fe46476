"""The manual's links lead somewhere, its commands exist, and its complete programs run."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

from h5i_tui.cli.app import build_app
from tests.support.repos import commit, git

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

STAND_INS = """
[runtimes.claude]
command = ["sh", "-c", "[ $H5I_TURN = review ] && echo APPROVE || echo $H5I_AGENT > done.txt"]
[runtimes.codex]
command = ["sh", "-c", "[ $H5I_TURN = review ] && echo APPROVE || echo $H5I_AGENT > done.txt"]
"""
TEST = """
import unittest
class Test(unittest.TestCase):
    def test(self): open("done.txt").close()
"""


def blocks(language):
    fence = re.compile(rf"^```{language}\n(.*?)^```", re.MULTILINE | re.DOTALL)
    return [(page, block) for page in PAGES for block in fence.findall(page.read_text())]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_each_command_shown_is_one_that_the_program_parses():
    shown = [
        shlex.split(line.replace("RUN", "a-run"), comments=True)
        for _, block in blocks("sh")
        for line in re.findall(r"^(?:\w+\$ )?h5i-tui ([^|>\n]*)", block.replace("\\\n", ""), re.M)
    ]
    assert len(shown) > 10
    for words in shown:
        command = get_command(build_app())
        while words and words[0] in getattr(command, "commands", ()):
            command = command.commands[words.pop(0)]
        command.make_context("h5i-tui", words)


@pytest.mark.parametrize(
    "program",
    [pytest.param(code, id=page.name) for page, code in blocks("python") if "asyncio.run(" in code],
)
def test_a_complete_program_runs(program, repo, configure, tmp_path):
    configure(STAND_INS)
    commit(repo, {"test_done.py": TEST})
    (tmp_path / "score.py").write_text(program)
    command = [sys.executable, tmp_path / "score.py"]
    with subprocess.Popen(command, cwd=repo, stderr=subprocess.PIPE, text=True) as score:
        for line in score.stderr:
            print(line, end="")
            if line.startswith("  h5i-tui approve"):
                subprocess.run(
                    [sys.executable, "-m", "h5i_tui", *shlex.split(line)[1:]], check=True
                )
    assert score.returncode == 0
    if "rehearse" not in program:
        assert git(repo, "for-each-ref", "refs/h5i/team")
        assert (repo / "done.txt").exists() is ("c.apply" in program)
