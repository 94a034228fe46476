"""Commits that are on disk and safe from `git gc`, and that the next seal adds to the run's ref.

This is to candidates what the write-ahead file is to events. Each lies in a pack that git holds
with a .keep file, and an empty file named after both says that it is owed to the ref.
"""

from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from h5i_tui.errors import GitFailed
from h5i_tui.store.git import borrowing, git
from h5i_tui.store.refs import ATTEMPTS, DURABLE
from h5i_tui.store.repository import Repository


class Hold(NamedTuple):
    commit: str
    pack: str


def hold(
    repository: Repository,
    run: str,
    commit: str,
    *,
    objects: Path,
    known: Iterable[str],
    check: Callable[[], object],
) -> None:
    """Copy a commit, less what the `known` ones reach, from that folder of objects.

    `check` may raise, and then the repository is left as it was.
    """
    wanted = "".join([f"{commit}\n", *(f"^{other}\n" for other in known)]).encode()
    for attempts_left in reversed(range(ATTEMPTS)):
        try:
            pack = _add_kept_pack(repository, objects, wanted, check)
            break
        except GitFailed, FileNotFoundError:  # A prune took the half-written pack.
            if not attempts_left:
                raise
    marker = _marker(repository, run, Hold(commit, pack))
    marker.parent.mkdir(parents=True, exist_ok=True)
    marker.touch()


def holds(repository: Repository, run: str) -> list[Hold]:
    markers = repository.run_directory(run).glob("holds/*-*")
    return sorted(Hold(*marker.name.split("-")) for marker in markers)


def release(repository: Repository, run: str, held: Iterable[Hold]) -> None:
    """For when the ref reaches them."""
    for one in held:
        _keep_file(repository, one.pack).unlink(missing_ok=True)
        _marker(repository, run, one).unlink()


def _add_kept_pack(
    repository: Repository, objects: Path, wanted: bytes, check: Callable[[], object]
) -> str:
    # Git looks for no pack in a folder of this name, and prunes one that a crash left.
    with TemporaryDirectory(prefix="tmp_", dir=repository.common_dir / "objects") as draft:
        pack = git(
            repository.common_dir,
            *(*DURABLE, "-c", "pack.packSizeLimit=0"),
            *("pack-objects", "-q", "--revs", "--window=0", f"{draft}/pack"),
            stdin=wanted,
            env=borrowing(objects),
        )
        check()
        keep = _keep_file(repository, pack)
        keep.touch()
        for suffix in (".pack", ".idx"):  # A pack exists for git once its index does.
            Path(draft, keep.name).with_suffix(suffix).replace(keep.with_suffix(suffix))
    return pack


def _keep_file(repository: Repository, pack: str) -> Path:
    return repository.common_dir / f"objects/pack/pack-{pack}.keep"


def _marker(repository: Repository, run: str, held: Hold) -> Path:
    return repository.run_directory(run) / "holds" / "-".join(held)
