"""The user's repository, and where its runs keep their local state."""

import getpass
import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pygit2

from h5i_tui.errors import BadInput, GitFailed, suggest
from h5i_tui.model.names import JOURNAL_REFS, is_run_id, run_id
from h5i_tui.store.git import git
lazy from h5i_tui.settings.places import state_directory

_UNSUPPORTED = {"objectformat": "SHA-256 object ids", "refstorage": "reftable refs"}

# Older partial clones carry this mark. They differ in no other way from the newer ones.
pygit2.option(pygit2.enums.Option.SET_EXTENSIONS, ["partialclone"], 1)


@dataclass(frozen=True)
class Repository:
    root: Path
    """The top of the working tree; for a bare repository, the repository itself."""
    common_dir: Path

    @classmethod
    def around(cls, directory: str | Path = ".") -> Repository:
        place = Path(directory).resolve()
        try:
            if not (place.is_dir() and pygit2.discover_repository(place)):
                raise BadInput(
                    f"{place} is not inside a git repository.",
                    remedy="Change to your project, name it with --repo, or run `git init` here.",
                )
            # From the place, not from what was found: only a `.git` file says where its tree is.
            opened = pygit2.Repository(place)
        except pygit2.GitError as error:
            raise _cannot_open(place, str(error)) from None
        for extension in _UNSUPPORTED:
            setting = f"extensions.{extension}"
            if setting in opened.config and opened.config[setting] not in ("sha1", "files"):
                raise _cannot_open(place, extension)
        git_dir = Path(opened.path)
        link = git_dir / "commondir"
        common_dir = git_dir / link.read_text().strip() if link.exists() else git_dir
        # Inside a separate git directory, libgit2 takes the folder around it for a working tree.
        has_tree = opened.workdir and Path(opened.workdir, ".git").exists()
        return cls(Path(opened.workdir if has_tree else git_dir).resolve(), common_dir.resolve())

    def open(self) -> pygit2.Repository:
        """A handle for one job. A kept one would hold on to every pack that it ever saw."""
        return pygit2.Repository(str(self.common_dir), pygit2.enums.RepositoryOpenFlag.NO_SEARCH)

    def tip(self, ref: str) -> str | None:
        found = self.open().references.get(ref)
        return str(found.target) if found else None

    def tree(self, commit: str) -> pygit2.Tree:
        return self.open()[commit].peel(pygit2.Tree)

    def commit(self, revision: str = "HEAD") -> str:
        try:
            return git(
                self.root, "rev-parse", "--verify", "--end-of-options", revision + "^{commit}"
            )
        except GitFailed:
            if revision == "HEAD":
                raise BadInput(
                    f"{self.root} has no commit yet, and agents start from one.",
                    remedy="Make a first commit: git add -A && git commit -m 'Start'",
                ) from None
            raise BadInput(
                f"{revision!r} names no commit here.", remedy="Give a branch, a tag or a commit id."
            ) from None

    def branch(self) -> str | None:
        """The one that is checked out; None when HEAD is detached."""
        head = git(self.root, "symbolic-ref", "-q", "HEAD", ok=(0, 1))
        return head.removeprefix("refs/heads/") or None

    def person(self) -> str:
        """Who is at the keyboard, for the record."""
        with suppress(KeyError, OSError):  # A container's user may have no name at all.
            return git(self.root, "config", "user.name", ok=(0, 1)) or getpass.getuser()
        return f"user {os.getuid()}"

    @property
    def local_state(self) -> Path:
        return self.common_dir / "h5i-tui"

    def run_directory(self, run: str) -> Path:
        """The run's write-ahead file, locks and logs."""
        return self.local_state / "runs" / run

    def workspace_directory(self, run: str) -> Path:
        """The run's checkouts and agent homes: outside the repository, which agents never see."""
        return state_directory() / "workspaces" / self.writer / run

    @cached_property
    def writer(self) -> str:
        """This clone's name in journals.

        It follows the token file's inode, so a moved repository keeps it and a copy gets its own.
        """
        token = self.local_state / "clone"
        if not token.is_symlink():
            self.local_state.mkdir(exist_ok=True)
            with suppress(FileExistsError):
                token.symlink_to(os.urandom(16).hex())  # A link is written whole or not at all.
        identity = f"{token.readlink()}:{token.lstat().st_ino}"
        return hashlib.sha256(identity.encode()).hexdigest()[:8]

    def is_writer(self, writer: str) -> bool:
        """Whether this clone is that writer. Unlike `writer`, it never writes."""
        return (self.local_state / "clone").is_symlink() and writer == self.writer

    def run_tips(self) -> dict[str, str]:
        """Run id -> the commit at its ref."""
        listing = git(self.root, "for-each-ref", "--format=%(refname) %(objectname)", JOURNAL_REFS)
        tips = dict(line.removeprefix(JOURNAL_REFS).split() for line in listing.splitlines())
        return {run: tip for run, tip in tips.items() if is_run_id(run)}

    def existing_run(self, name: str) -> str:
        """The id of the run that `name` (an id or a full ref) stands for."""
        run = run_id(name)
        if self.tip(JOURNAL_REFS + run) is None:
            runs = self.run_tips()
            raise BadInput(
                f"There is no run {run!r} in {self.root}.",
                remedy=f"{suggest(run, runs)} `h5i-tui list` shows the runs here, "
                "and `h5i-tui share pull` fetches those of other clones.",
            )
        return run


def _cannot_open(place: Path, cause: str) -> BadInput:
    for extension, feature in _UNSUPPORTED.items():
        if extension in cause.lower() or feature.split()[0].lower().replace("-", "") in cause:
            return BadInput(
                f"The repository at {place} uses {feature}, which h5i-tui cannot read.",
                remedy="Work in a clone with SHA-1 object ids and the `files` ref format.",
            )
    return BadInput(
        f"Cannot open the repository at {place}: {cause}",
        remedy="Check that `git status` works there.",
    )
