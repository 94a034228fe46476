"""What the user has in their working tree: uncommitted changes, and files to run."""

import shutil
import tempfile
from pathlib import Path

import pygit2

from h5i_tui.control.recipe import Recipe
from h5i_tui.errors import BadInput
from h5i_tui.model.format import listed
from h5i_tui.settings.project import PROJECT_FILE
from h5i_tui.store.credentials import known_secrets
from h5i_tui.store.git import changed_paths, git
from h5i_tui.store.repository import Repository

SET_IDENTITY = "git config --global user.name NAME && git config --global user.email ADDRESS"
UNKNOWN_TO_GIT = f"Git does not know who you are. Before you approve: {SET_IDENTITY}"

_NOT_TESTS = (":(exclude,glob)**/tests/**", ":(exclude,glob)**/test_*")


def uncommitted_files(repository: Repository) -> list[str]:
    if repository.root == repository.common_dir:
        return []
    listing = git(repository.root, "status", "--porcelain", "-z", "--no-renames", "-unormal")
    return [entry[3:] for entry in listing.split("\0") if entry]


def unseen_files(repository: Repository, running: str | None = None) -> list[str]:
    """Uncommitted files, less the project's settings and what is run, which are read in place."""
    read_in_place = {repository.root / PROJECT_FILE, Path(running or "")}
    files = uncommitted_files(repository)
    return [name for name in files if repository.root / name not in read_in_place]


def can_commit(repository: Repository) -> bool:
    """Whether git knows whose name to put on a commit."""
    roles = ("GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT")
    return all(git(repository.root, "var", role, ok=(0, 128)) for role in roles)


def caveats(repository: Repository, recipe: Recipe) -> list[str]:
    """What a person should hear as a new run starts, while there is time to act on it."""
    found = []
    files = unseen_files(repository, recipe.file)
    names = listed(files)
    if files and recipe.include_dirty:
        found.append(f"Agents start from your uncommitted changes in {names}.")
    elif files:
        found.append(
            f"Agents will not see your uncommitted changes in {names}; --include-dirty adds them."
        )
    if recipe.job and recipe.job.landing == "gate" and not can_commit(repository):
        found.append(UNKNOWN_TO_GIT)
    return found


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
    _refuse_secrets(repository, head, tree)
    # It is the user's work, and under --branch it becomes a commit of their pull request.
    stand_in = ("-c", "user.name=h5i-tui", "-c", "user.email=h5i@tui.invalid")
    identity = () if can_commit(repository) else stand_in
    return git(root, *identity, "commit-tree", tree, "-p", head, "-m", "Uncommitted changes")


def _refuse_secrets(repository: Repository, head: str, tree: str) -> None:
    """The snapshot goes to agents, into the run's ref, and to whoever the run is shared with."""
    secrets, old, new = known_secrets(repository), repository.tree(head), repository.tree(tree)

    def held_by(files: pygit2.Tree, path: str) -> set[bytes]:
        found = files[path] if path in files else None
        return secrets.found_in(found.data) if isinstance(found, pygit2.Blob) else set()

    changed = changed_paths(repository.root, head, tree) if secrets else []
    if leaks := [path for path in changed if held_by(new, path) - held_by(old, path)]:
        raise BadInput(
            f"--include-dirty would commit one of your credentials, in {listed(leaks)}.",
            remedy="Take it out, or list the file in .gitignore.",
        )


def runnable_files(repository: Repository) -> list[str]:
    """The files that look like a score, a manifest or a flow. None is run to find out."""
    signs = {
        "*.py": r"Conductor\(",
        "*.toml": r"^\[\[agents?\]\]",
        "*.json": r'"nodes" *: *\[',
    }
    found: list[str] = []
    for pathspec, sign in signs.items():
        search = ("grep", "--untracked", "-lIzE", sign, "--", pathspec, *_NOT_TESTS)
        found += filter(None, git(repository.root, *search, ok=(0, 1, 128)).split("\0"))
    return sorted(found)
