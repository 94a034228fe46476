"""A git remote, as far as one run's refs go. Everything passes through the user's own git."""

import atexit
import hashlib
import os
import re
import signal
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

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
_ONLY_THESE_REFS = ("--no-tags", "--no-prune", "--refmap=", "--no-write-fetch-head")
_NO_SIDE_JOBS = ("--no-recurse-submodules", "--no-auto-gc")


@dataclass(frozen=True)
class Remote:
    repository: Repository
    name: str
    """A configured remote, a URL or a path."""
    unattended: bool = False
    """Nobody is there to type a password, and no call may hang."""

    @classmethod
    def named(
        cls, repository: Repository, name: str | None, *, unattended: bool = False
    ) -> "Remote":
        configured = git(repository.root, "remote").split()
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
        return re.sub(r"//[^/@]*@", "//", self.name)

    def tracking(self, ref: str) -> str:
        """Where this clone keeps what it last saw of that ref there."""
        is_plain = re.fullmatch(r"[\w-]+", self.name)
        key = self.name if is_plain else hashlib.sha256(os.fsencode(self.name)).hexdigest()[:12]
        return f"refs/h5i/remotes/{key}/{ref.removeprefix('refs/h5i/')}"

    def tips(self, *refs: str) -> dict[str, str]:
        """Ref -> commit, for those of the refs or patterns that it has."""
        listing = self._git("ls-remote", "--refs", self.name, *refs)
        return {ref: commit for commit, ref in map(str.split, listing.splitlines())}

    def runs(self) -> list[str]:
        names = (ref.removeprefix(JOURNAL_REFS) for ref in self.tips(f"{JOURNAL_REFS}*"))
        return [name for name in names if is_run_id(name)]

    def fetch(self, run: str) -> dict[str, str]:
        """Bring its refs of that run under `tracking`, and return ref -> commit for those."""
        refs = (JOURNAL_REFS + run, LOG_REFS + run)
        there = self.tips(*refs)
        self.track({ref: None for ref in refs if ref not in there})
        stale = [ref for ref in refs if there.get(ref) != self.repository.tip(self.tracking(ref))]
        for ref in stale:
            clear_stale_lock(self.repository, self.tracking(ref))
        if stale:
            # As a pack, like all else of a run. The + only ever moves our own tracking refs.
            self._git(
                *(*DURABLE, "-c", "fetch.unpackLimit=1", "fetch", "-q"),
                *(*_ONLY_THESE_REFS, *_NO_SIDE_JOBS, self.name),
                *(f"+{ref}:{self.tracking(ref)}" for ref in stale),
            )
        return {ref: tip for ref in refs if (tip := self.repository.tip(self.tracking(ref)))}

    def push(self, tips: Mapping[str, str | None]) -> None:
        """Move each ref there forward to that commit, or delete it for None. Never by force."""
        self._git(
            *("push", "-q", "--no-follow-tags", "--no-verify", "--recurse-submodules=no"),
            *(self.name, *(f"{tip or ''}:{ref}" for ref, tip in tips.items())),
        )
        self.track(tips)

    def track(self, tips: Mapping[str, str | None]) -> None:
        for ref, tip in tips.items():
            if self.repository.tip(tracking := self.tracking(ref)) != tip:
                clear_stale_lock(self.repository, tracking)
                change = (tracking, tip) if tip else ("-d", tracking)
                git(self.repository.common_dir, "update-ref", *change)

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
