"""The project's instructions and skills, as an agent is given them."""

import os
from types import SimpleNamespace

from h5i_tui.runtimes.instructions import (
    FOR_EVERY_AGENT,
    find_uncommitted,
    in_home,
    project_instructions,
)
from tests.support.repos import commit, git

SKILL = "---\ndescription: Ship it.\n---\n"


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)


def given(checkout, uncommitted=None):
    box = SimpleNamespace(checkout=checkout, home_inside="/home")
    return project_instructions(box, FOR_EVERY_AGENT, uncommitted or {})


def test_instructions_are_never_read_through_a_link_or_from_a_pipe(tmp_path):
    checkout, private = tmp_path / "checkout", tmp_path / "private"
    checkout.mkdir()
    write(private, {"CLAUDE.md": "not for agents"})
    (checkout / "CLAUDE.md").symlink_to(private / "CLAUDE.md")
    (checkout / ".claude").symlink_to(private)
    os.mkfifo(checkout / "AGENTS.md")

    assert "Read CLAUDE.md" in given(checkout) and "not for agents" not in given(checkout)


def test_skills_are_listed_by_their_description_and_all_fits_in_one_argument(tmp_path):
    files = {
        ".claude/skills/a/SKILL.md": "\ufeff---\r\ndescription: >\r\n  Cut it.\r\n---\r\nSteps.",
        ".claude/skills/b/SKILL.md": "---\ndescription: Go.\ndisable-model-invocation: true\n---",
        **{f".claude/rules/api/{number}.md": f"{number} {'é' * 15_000}" for number in range(6)},
    }
    write(tmp_path, files)

    text = given(tmp_path)
    assert ".claude/skills/a/SKILL.md" in text and "Cut it." in text
    assert "Steps." not in text and "skills/b" not in text
    assert all(f"rules/api/{number}.md" in text for number in range(6))
    assert len(text.encode()) < 128 << 10


def test_what_the_user_has_not_committed_comes_from_their_working_tree(repo, tmp_path):
    commit(repo, {"AGENTS.md": "Stale.", "CLAUDE.md": "As committed.", ".gitignore": ".claude"})
    git(repo, "clone", "-q", ".", str(checkout := tmp_path / "checkout"))
    write(
        repo,
        {"AGENTS.md": "Edited.", "CLAUDE.local.md": "New.", ".claude/skills/s/SKILL.md": SKILL},
    )

    own = find_uncommitted(repo, FOR_EVERY_AGENT)
    text = given(checkout, own)

    assert all(part in text for part in ("Edited.", "New.", "As committed.", "Ship it."))
    assert "Stale." not in text
    assert "/home/.h5i-project/.claude/skills/s/SKILL.md" in text
    assert in_home(own)[".h5i-project/.claude/skills/s"] == repo / ".claude/skills/s"


def test_a_link_in_the_working_tree_brings_only_the_users_own_markdown(repo, home):
    write(home, {"key": "secret", "notes/CLAUDE.md": "private", "mine.md": "Mine."})
    (repo / ".claude").symlink_to(home / "notes")
    commit(repo, {"b.txt": "A candidate that brought a link.\n"})
    (repo / "AGENTS.md").symlink_to(home / "key")
    (repo / "CLAUDE.local.md").symlink_to(home / "mine.md")

    assert find_uncommitted(repo, FOR_EVERY_AGENT) == {"CLAUDE.local.md": home / "mine.md"}
