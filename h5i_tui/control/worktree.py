"""What the user has in their working tree: uncommitted changes, and files to run."""

import shutil
import tempfile
from pathlib import Path

from h5i_tui.store.git import git
from h5i_tui.store.repository import Repository


def uncommitted_files(repository: Repository) -> list[str]:
    if repository.root == repository.common_dir:
        return []
    listing = git(repository.root, "status", "--porcelain", "-z", "--no-renames", "-unormal")
    return [entry[3:] for entry in listing.split("\0") if entry]


def snapshot(repository: Repository) -> str:
    """A commit of the working tree on top of HEAD. The user's index, files and refs stay put."""
    root, head = repository.root, repository.commit()
    with tempfile.TemporaryDirectory() as scratch:
        index = Path(scratch, "index")
        own_index = root / git(root, "rev-parse", "--git-path", "index")
        if own_index.exists():
            shutil.copy2(own_index, index)  # Its time tells git which entries it can trust.
        env = {"GIT_INDEX_FILE": str(index)}
        git(root, "-c", "core.splitIndex=false", "add", "--all", env=env)
        tree = git(root, "-c", "core.splitIndex=false", "write-tree", env=env)
    # It is the user's work, and under --branch it becomes a commit of their pull request.
    is_known = git(root, "var", "GIT_COMMITTER_IDENT", ok=(0, 128))
    identity = () if is_known else ("-c", "user.name=h5i-tui", "-c", "user.email=h5i@tui.invalid")
    return git(root, *identity, "commit-tree", tree, "-p", head, "-m", "Uncommitted changes")


def runnable_files(repository: Repository) -> list[str]:
    """The files that look like a score, a manifest or a flow. None is run to find out."""
    signs = {
        "*.py": r"Conductor\(",
        "*.toml": r"^\[\[agents?\]\]",
        "*.json": r'"nodes" *: *\[',
    }
    found: list[str] = []
    for pathspec, sign in signs.items():
        search = ("grep", "--untracked", "-lIzE", sign, "--", pathspec, ":!*test*")
        found += filter(None, git(repository.root, *search, ok=(0, 1, 128)).split("\0"))
    return sorted(found)
