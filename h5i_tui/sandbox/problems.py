"""What the user's clone lacks that agents and the verifier would need."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from h5i_tui.sandbox.objects import gitlinks, holds_commit, lfs_storage, split
from h5i_tui.sandbox.tiers import install_command
from h5i_tui.store.git import git


def project_problems(repo: Path, base: str) -> list[str]:
    listing = git(repo, "ls-tree", "-r", "-z", base)
    problems = [
        f"The submodule {path} is missing, or lacks the commit that the project names, so it "
        "will be empty in sandboxes. Run: git submodule update --init --recursive"
        for path in _missing_submodules(repo, listing)
    ]
    if ".gitattributes\0" in listing:
        problems += _lfs_problems(repo, base)
    return problems


def _missing_submodules(repo: Path, listing: str) -> Iterator[str]:
    for path, commit in gitlinks(listing).items():
        if holds_commit(repo / path, commit):
            inner = git(repo / path, "ls-tree", "-r", "-z", commit)
            yield from (f"{path}/{nested}" for nested in _missing_submodules(repo / path, inner))
        else:
            yield path


def _lfs_problems(repo: Path, base: str) -> Iterator[str]:
    in_lfs = ":(attr:filter=lfs)"
    if not split(git(repo, "ls-files", "-z", in_lfs)):
        return
    if not shutil.which("git-lfs"):
        yield (
            "The project keeps files in Git LFS, which is not installed, so sandboxes will get "
            f"only pointers. Run: {install_command('git-lfs')} && git lfs pull"
        )
        return
    storage = lfs_storage(repo) / "objects"
    entries = (line.split(" ", 2) for line in git(repo, "lfs", "ls-files", "-l", base).splitlines())
    absent = [name for oid, _, name in entries if not (storage / oid[:2] / oid[2:4] / oid).exists()]
    if absent:
        others = f" and {len(absent) - 1} more" if absent[1:] else ""
        yield (
            f"Git LFS has not fetched {absent[0]}{others}, so sandboxes will get only pointers. "
            "Run: git lfs pull"
        )
