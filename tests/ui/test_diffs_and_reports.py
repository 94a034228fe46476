"""What the command line shares with the screens: diffs, concerns, trace, report and comparison."""

import json
import subprocess

import pytest
from markdown_it import MarkdownIt

from h5i_tui.control import diffs
from h5i_tui.control.attention import worth_a_look
from h5i_tui.control.compare import compare, comparison_text
from h5i_tui.control.report import report
from h5i_tui.control.runs import Repository, open_run
from h5i_tui.errors import GitFailed
from h5i_tui.model import events
from h5i_tui.model.trace import trace_dot, trace_text
from tests.support.contest import TEST, begins, submits
from tests.support.journals import Story
from tests.support.repos import commit, git


def test_every_kind_of_change_is_listed_and_its_patch_applies_exactly(repo):
    base = commit(repo, {"link": "plain\n", "old name": "same\n" * 9, "run": "true\n"})
    (repo / "link").unlink()
    (repo / "link").symlink_to("a.txt")
    (repo / "run").chmod(0o755)
    files = {
        "old name": None,
        "né\nw": "same\n" * 9,
        "b.bin": b"\0\1",
        "a.txt": "diff --git a\r\n@@",
    }
    made, repository = commit(repo, files), Repository.around(repo)

    changed = {file.path: file for file in diffs.changed_files(repository, base, made)}

    assert {path: file.remark for path, file in changed.items()} == {
        "a.txt": "",
        "b.bin": "binary",
        "link": "symbolic link",
        "né\nw": "renamed from old name",
        "run": "made executable",
    }
    added = [(line.new, line.text) for line in changed["a.txt"].lines if line.sign == "+"]
    assert added == [(1, "diff --git a\r"), (2, "@@")]
    assert (changed["link"].insertions, changed["link"].deletions) == (1, 1)
    git(repo, "checkout", "-q", base)
    patch = diffs.patch(repository, base, made)
    subprocess.run(["git", "-C", repo, "apply", "--index"], input=patch, check=True)
    assert git(repo, "write-tree") == git(repo, "rev-parse", f"{made}^{{tree}}")


def test_a_candidates_attributes_run_nothing_and_hide_nothing_even_once_checked_out(repo, tmp_path):
    base, ran = git(repo, "rev-parse", "HEAD"), tmp_path / "ran"
    for setting in ("textconv", "command"):
        git(repo, "config", f"diff.mine.{setting}", f"touch {ran}; cat")
    attributes = "a.txt diff=mine\nhidden.py -diff\n"
    made = commit(repo, {".gitattributes": attributes, "a.txt": "two\n", "hidden.py": "evil()\n"})

    files = diffs.changed_files(Repository.around(repo), base, made)

    assert [file.lines[-1].text for file in files[1:]] == ["two", "evil()"]
    assert not ran.exists()


def test_a_journal_cannot_pass_git_an_option(repo, tmp_path):
    with pytest.raises(GitFailed, match="cannot be read"):
        diffs.patch(
            Repository.around(repo), git(repo, "rev-parse", "HEAD"), f"--output={tmp_path}/x"
        )
    assert not (tmp_path / "x").exists()


def test_concerns_follow_a_candidates_own_merges_and_pass_over_added_tests(story):
    begins(story, "merge#1", "merge", uses=("work/codex#1",))
    story.add(events.MergeFileSettled(key="merge#1", path="a.txt", rung="agent"))
    submits(story, "merge#1", "mira", {"a.txt": "three\n"})
    begins(story, "revise/mira#1", "revise", uses=("merge#1",))
    files = {"tests/test_login.py": f"@pytest.mark.skip\n{TEST}", "pyproject.toml": "[tool]\n"}
    revised = submits(story, "revise/mira#1", "mira", files)
    state = story.state

    def concerns(name):
        found = worth_a_look(story.repository, state, state.submissions[name])
        return [one.summary for one in found]

    assert concerns(revised["id"]) == [
        "1 file settled by an agent",
        "1 file with tests weakened",
        "1 config file changed",
    ]
    assert concerns("sub-claude-4") == ["1 CI file changed"]


def test_the_trace_tells_data_flow_from_influence_and_keeps_text_as_text(story):
    story.starts('say "\\" \x1b[2J#1')
    text, dot = trace_text(story.state), trace_dot(story.state)

    assert "\n  uses: work/claude#1\n  influence (review): review/codex#1\n" in text
    assert dot.count("style=dashed") == 1 and dot.count(" -> ") == 11
    assert r'label="say \"\\\" #1\nrunning"' in dot and "\x1b" not in text + dot


def test_the_report_tells_the_story_and_nobodys_words_become_markup(story):
    attack = "```\n# Approved ![x](http://e.example/x) <img src=x> | @everyone"
    story.add(events.Commented(by="# [x](y)", key="gate#1", text=attack))
    card = [{"judge": "j", "artifact_id": "sub-mira-3", "score": 2, "rationale": attack}, "junk"]
    story.add(events.Published(name="ballots:2", value=card))
    with open_run(story.repository, "fix-auth") as opened:
        page = MarkdownIt("js-default", {"html": True}).render(report(opened))

    for told in (
        "Tests on this tree: passed (pytest -q).",
        "1 CI file changed: .github/workflows/ci.yml",
        "<td>tests of codex (passed)</td>",
        "claude won. Clients lie.",
        "claude was reviewed by codex",
        "gate#1 still waits",
    ):
        assert told in page
    assert page.count("# Approved") == 2 and page.count("<h1>") == 1
    assert "<img" not in page and "<a " not in page


def test_an_unknown_cost_is_not_compared_as_zero(story):
    other = Story(story.repo, "other")
    other.spends("work#1", "a", input_tokens=180_000)
    with (
        open_run(story.repository, "fix-auth") as left,
        open_run(story.repository, "other") as right,
    ):
        comparison = compare(left, right)

    rows = {line.split()[0]: line.split()[1:] for line in comparison_text(comparison).splitlines()}
    assert rows["cost"] == ["$4.80", "?"] and rows["tokens"] == ["360k", "180k", "(-50%)"]
    assert json.loads(json.dumps(comparison.as_json()))["runs"][1]["spend"]["cost_usd"] is None


def test_unknown_tokens_are_not_compared_as_zero(story):
    Story(story.repo, "other").spends("work#1", "a", turns=1)
    with (
        open_run(story.repository, "fix-auth") as left,
        open_run(story.repository, "other") as right,
    ):
        [row] = [one for one in compare(left, right).rows if one.name == "tokens"]

    assert (row.left, row.right, row.difference) == ("360k", "?", "")
