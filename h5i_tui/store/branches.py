"""The user's own branches, which only a landing moves. Their git does it, by their settings."""

from pathlib import Path
from typing import NamedTuple

from h5i_tui.errors import ApplyRefused, BadInput, GitFailed
from h5i_tui.model.format import listed
from h5i_tui.store.git import changed_paths, git
from h5i_tui.store.locks import locked
from h5i_tui.store.refs import DURABLE
from h5i_tui.store.repository import Repository

_CAREFULLY = ("--ff-only", "--no-overwrite-ignore", "--no-autostash", "--no-verify-signatures")
_ONLY_THAT_REF = ("--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")


class CannotLand(Exception):
    """Why a branch stays as it is."""


class Landed(NamedTuple):
    commit: str
    submission: str


def check_branch_name(root: Path, name: str) -> None:
    # Git prints the name, or for one such as @{-1} the branch that it stands for.
    if not name or git(root, "check-ref-format", "--branch", name, ok=(0, 128)) != name:
        raise BadInput(f"{name!r} cannot be a branch name.", remedy="Use one such as fix-login.")


def branch_tip(repository: Repository, branch: str) -> str | None:
    return repository.tip(f"refs/heads/{branch}")


def commit_as_user(repository: Repository, tree: str, parent: str, message: str) -> str:
    # `commit-tree` does not read commit.gpgsign by itself.
    signs = git(repository.root, "config", "--bool", "commit.gpgsign", ok=(0, 1)) == "true"
    try:
        return git(
            repository.root,
            *(*DURABLE, "-c", "i18n.commitEncoding=UTF-8", "commit-tree"),
            *(*(["-S"] if signs else []), "-p", parent, tree),
            stdin=message.replace("\0", "").encode(errors="replace") + b"\n",
        )
    except GitFailed as error:
        raise ApplyRefused(
            f"The commit could not be made: {str(error).splitlines()[-1]}",
            remedy="Check user.name and user.email, and that your signing key is unlocked in its "
            "agent. Then apply again.",
        ) from None


def create_branch(repository: Repository, branch: str, commit: str) -> None:
    try:
        git(repository.root, *DURABLE, "update-ref", f"refs/heads/{branch}", commit, "")
    except GitFailed as error:
        raise ApplyRefused(
            f"Branch {branch} could not be made: {error}", remedy="Choose another name."
        ) from None


def advance(repository: Repository, branch: str, tip: str, commit: str) -> bool:
    """Move the branch forward from `tip`. False if it has moved by itself meanwhile."""
    with locked(repository.local_state / "landing.lock"):
        if branch_tip(repository, branch) != tip:
            return False
        try:
            if worktree := _worktree_of(repository.root, branch):
                _fast_forward(worktree, branch, tip, commit)
            else:  # Unlike `update-ref`, this refuses while that branch is being rebased.
                fetch = ("-c", "protocol.file.allow=always", "fetch", "-q", *_ONLY_THAT_REF)
                git(repository.root, *DURABLE, *fetch, ".", f"{commit}:refs/heads/{branch}")
        except GitFailed as error:
            raise CannotLand(" ".join(str(error).split()).rstrip(".")) from None
    return True


def _fast_forward(worktree: Path, branch: str, tip: str, commit: str) -> None:
    # A deleted file counts, which git's own check would quietly put back.
    status = git(worktree, "status", "--porcelain", "-z", "--no-renames", "-uno")
    uncommitted = {entry[3:] for entry in status.split("\0")[:-1]}
    if edited := uncommitted.intersection(changed_paths(worktree, tip, commit)):
        raise CannotLand(f"you have uncommitted changes in {listed(sorted(edited))}")
    # A strategy such as `ours` in either setting outranks --ff-only, and would drop the work.
    plain = ("-c", "pull.twohead=ort", f"--config-env=branch.{branch}.mergeOptions=NO_OPTIONS")
    git(worktree, *DURABLE, *plain, "merge", "-q", *_CAREFULLY, commit, env={"NO_OPTIONS": "-q"})


def _worktree_of(root: Path, branch: str) -> Path | None:
    for entry in git(root, "worktree", "list", "--porcelain", "-z").split("\0\0"):
        lines = entry.split("\0")
        if f"branch refs/heads/{branch}" in lines:
            return Path(lines[0].removeprefix("worktree "))
    return None


def last_landed(repository: Repository, branch: str, run: str, base: str) -> Landed | None:
    """The run's newest commit on the branch, known by its trailers."""
    trailers = (
        f"%(trailers:key=H5i-{key},valueonly,separator=%x2C)" for key in ("Submission", "Run")
    )
    log = git(
        repository.root,
        *("-c", "trailer.separators=:", "rev-list", "--no-commit-header", "--encoding=UTF-8"),
        *(f"--format=%H {' '.join(trailers)}", f"refs/heads/{branch}", f"^{base}", "--"),
    )
    rows = (line.split() for line in log.splitlines())
    return next((Landed(*row[:2]) for row in rows if row[2:] == [run]), None)
