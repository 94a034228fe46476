"""Whether work could land on a branch, asked before anything is paid for or approved."""

from collections.abc import Sequence

from h5i_tui.errors import BadInput
from h5i_tui.model.records import ApplyResult
from h5i_tui.store.branches import check_branch_name
from h5i_tui.store.git import git
from h5i_tui.store.repository import Repository


def require_free_branch(
    repository: Repository, branch: str, landed: Sequence[ApplyResult] = ()
) -> None:
    """A new one, or one on which the run has `landed` work before."""
    check_branch_name(repository.root, branch)
    if any(branch == one.branch for one in landed):
        return
    top = f"refs/heads/{branch.partition('/')[0]}"
    for other in git(repository.root, "for-each-ref", "--format=%(refname:lstrip=2)", top).split():
        if other == branch:
            raise BadInput(f"The branch {branch!r} exists already.", remedy="Choose a new name.")
        if other.startswith(f"{branch}/") or branch.startswith(f"{other}/"):
            raise BadInput(
                f"Git cannot have a branch {branch!r} beside {other!r}.",
                remedy="Choose another name.",
            )
