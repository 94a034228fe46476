"""A git remote, as far as one run's refs go. Everything passes through the user's own git."""

import atexit
import hashlib
import os
import re
import signal
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from shutil import which

from h5i_tui.errors import BadInput, RemoteFailed, suggest
from h5i_tui.model.names import JOURNAL_REFS, LOG_REFS, is_run_id
from h5i_tui.store.git import NO_HOOKS, git, git_environment
from h5i_tui.store.refs import DURABLE, clear_stale_lock
from h5i_tui.store.repository import Repository

UNATTENDED_SECONDS = 120.0

_NO_QUESTIONS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
}
_ONLY_THESE_REFS = ("--no-tags", "--prune", "--no-prune-tags", "--refmap=", "--no-write-fetch-head")
_NO_SIDE_JOBS = ("--no-recurse-submodules", "--no-auto-gc", "--no-write-commit-graph")
_ONLY_THERE = ("mirror=false", "fetch=^refs/h5i/*")
"""After a push, git sets each local ref that a fetch rule names, even if that winds it back."""
_LOGIN = re.compile(r"(?<=://)(?:(?<=http://)|(?<=https://)|(?=[^/]*:[^/]*@))[^/]*@")
"""Over HTTP a token may stand alone before the @. An SSH user's name is needed, and no secret."""


@dataclass(frozen=True)
class Remote:
    repository: Repository
    name: str
    """A configured remote, a URL or a path."""
    unattended: bool = False
    """Nobody is there to type a password, and no call may hang."""

    @classmethod
    def named(cls, repository: Repository, name: str | None, *, unattended: bool = False) -> Remote:
        configured = _configured(repository)
        name = name or (configured[0] if len(configured) == 1 else "origin")
        is_address = ":" in name or (repository.root / name).exists()
        if name.startswith("-") or not (name in configured or is_address):
            raise BadInput(
                f"{name!r} is not a remote of {repository.root}.",
                remedy=f"{suggest(name, configured)} `git remote add NAME URL` adds one.",
            )
        return cls(repository, name, unattended)

    @property
    def shown(self) -> str:
        """Its name, without any password in it."""
        return _LOGIN.sub("", self.name)

    @property
    def _has_lfs_files(self) -> bool:
        return any(self.repository.common_dir.glob("lfs/objects/*")) and bool(which("git-lfs"))

    def tracking(self, ref: str) -> str:
        """Where this clone keeps what it last saw of that ref there."""
        is_plain = re.fullmatch(r"[\w-]+", self.name)
        key = self.name if is_plain else hashlib.sha256(os.fsencode(self.name)).hexdigest()[:12]
        return f"refs/h5i/remotes/{key}/{ref.removeprefix('refs/h5i/')}"

    def runs(self) -> list[str]:
        listing = self._git("ls-remote", "--refs", self.name, f"{JOURNAL_REFS}*")
        names = (ref.removeprefix(JOURNAL_REFS) for ref in listing.split()[1::2])
        return [name for name in names if is_run_id(name)]

    def fetch(self, run: str) -> dict[str, str]:
        """Bring its refs of that run under `tracking`, and return ref -> commit for those."""
        refs = (JOURNAL_REFS + run, LOG_REFS + run)
        for ref in refs:
            clear_stale_lock(self.repository, self.tracking(ref))
        # A pattern, unlike a name, may match nothing. And unlike `ls-remote`, it spares the remote
        # from listing all of its refs. The + only ever moves our own tracking refs.
        patterns = [f"{folder.removesuffix('/')}*/{run}" for folder in (JOURNAL_REFS, LOG_REFS)]
        self._git(
            # As a pack, like all else of a run, and whole even into a partial clone.
            *(*DURABLE, "-c", "fetch.unpackLimit=1", "fetch", "-q", "--no-filter"),
            *(*_ONLY_THESE_REFS, *_NO_SIDE_JOBS, self.name),
            *(f"+{pattern}:{self.tracking(pattern)}" for pattern in patterns),
        )
        return {ref: tip for ref in refs if (tip := self.repository.tip(self.tracking(ref)))}

    def push(self, tips: Mapping[str, str | None]) -> None:
        """Move each ref there forward to that commit, or delete it for None. Never by force."""
        for ref, tip in tips.items():
            if tip and ref.startswith(JOURNAL_REFS) and self._has_lfs_files:
                with suppress(RemoteFailed):  # A remote without LFS can still carry the run.
                    self._git("lfs", "push", self.name, tip)  # As its pre-push hook would.
        overrides = _ONLY_THERE if self.name in _configured(self.repository) else ()
        self._git(
            *(*("-c", f"remote.{self.name}.{one}") for one in overrides),
            *("push", "-q", "--no-follow-tags", "--no-verify", "--recurse-submodules=no"),
            *(self.name, *(f"{tip or ''}:{ref}" for ref, tip in tips.items())),
        )
        for ref, tip in tips.items():
            if self.repository.tip(tracking := self.tracking(ref)) != tip:
                clear_stale_lock(self.repository, tracking)
                change = (tracking, tip) if tip else ("-d", tracking)
                git(self.repository.root, "update-ref", *change)

    def _git(self, *arguments: str) -> str:
        with subprocess.Popen(
            ["git", *NO_HOOKS, *arguments],
            cwd=self.repository.root,
            env=git_environment(_NO_QUESTIONS if self.unattended else None),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=self.unattended,  # ssh asks on the terminal, if it can find one.
            text=True,
            errors="replace",
        ) as process:
            end = partial(os.killpg, process.pid, signal.SIGTERM)
            if self.unattended:  # It would outlive us, waiting for a remote that never answers.
                atexit.register(end)
            try:
                output, errors = process.communicate(
                    timeout=UNATTENDED_SECONDS if self.unattended else None
                )
            except subprocess.TimeoutExpired:
                end()
                output, errors = "", f"no answer in {UNATTENDED_SECONDS:.0f} s"
            finally:
                atexit.unregister(end)
        if process.returncode:
            said = [line for line in errors.splitlines() if line.strip() and line[:5] != "hint:"]
            raise RemoteFailed(
                f"{self.shown}: " + " ".join(said).replace(self.name, self.shown),
                remedy=f"Check that `git ls-remote {self.shown}` works, and that you may push "
                "there. Nothing here is lost.",
            )
        return output


def _configured(repository: Repository) -> list[str]:
    return git(repository.root, "remote").split()
