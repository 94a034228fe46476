"""A run's checkouts and sandboxes: all that the engine asks of this package."""

import os
import shutil
import signal
import sys
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Self

import anyio
from anyio import to_thread

from h5i_tui.errors import SandboxError
from h5i_tui.model.format import listed
from h5i_tui.model.logline import LogKind
from h5i_tui.model.text import safe
from h5i_tui.sandbox.access import Access, Box, Log, Tier
from h5i_tui.sandbox.box import Purpose, Sandbox
from h5i_tui.sandbox.checkout import Checkout, folder_name
from h5i_tui.sandbox.diagnosis import likely_causes, limits_of, missing_runner
from h5i_tui.sandbox.hosts import checked_host
from h5i_tui.sandbox.index import MOST_LISTINGS
from h5i_tui.sandbox.objects import ObjectStore
from h5i_tui.sandbox.paths import remove, walk
from h5i_tui.sandbox.problems import project_problems
from h5i_tui.sandbox.python_envs import installs_from
from h5i_tui.sandbox.setup import Reporter, Setup, SetupFailed, Stock, installed_copies
from h5i_tui.sandbox.spawn import ProgramNotStarted
from h5i_tui.sandbox.surroundings import Surroundings
from h5i_tui.sandbox.verifiers import VerifierCheckout, idle_checkout
from h5i_tui.settings.project import ProjectSettings
from h5i_tui.settings.sandbox import SandboxSettings

__all__ = ["CheckResult", "Checkout", "Log", "Workspace", "project_problems", "remove_workspace"]


@dataclass(frozen=True)
class CheckResult:
    exit_code: int | None
    failure: str | None = None
    """Why there is no exit code, or why it may be the sandbox's doing."""
    could_run: bool = True
    """False when the fault lies with this machine or the settings, and not with the commit."""


class CandidateNotSetUp(SandboxError):
    """The setup command works on the base, and fails on this commit."""


class Workspace:
    def __init__(
        self,
        repo: Path,
        directory: Path,
        base: str,
        settings: SandboxSettings,
        project: ProjectSettings,
    ) -> None:
        self._directory = directory.resolve()
        self._store = ObjectStore(repo.resolve(), self._directory, base)
        self._around = Surroundings(self._store, settings, project)
        self._setup = Setup(self._around, self._directory / "setup")
        self._listers = anyio.CapacityLimiter(MOST_LISTINGS)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        """Each sandbox ends with its own block, so nothing is left to stop."""

    @cached_property
    def store(self) -> Path:
        """The bare repository that holds snapshots. No sandbox can see it."""
        self._store.prepare()
        return self._store.path

    @property
    def secrets(self) -> tuple[str, ...]:
        """Values from `.env` files and registry logins, to be redacted from all output."""
        return self._around.secrets

    def allow_host(self, host: str) -> None:
        self._around.hosts_for_this_run.add(checked_host(host))

    async def checkout(self, agent: str) -> Checkout:
        """The agent's checkout as it left it, or a new one of the base."""
        directory = self._directory / "agents" / folder_name(agent)
        checkout = Checkout(self._store, directory, agent)
        await to_thread.run_sync(checkout.build, self._store.base)
        return checkout

    @asynccontextmanager
    async def box(
        self,
        checkout: Checkout,
        tier: Tier,
        access: Access,
        *,
        log: Log,
        on_refused: Callable[[str], None],
    ) -> AsyncGenerator[Box]:
        """An agent's sandbox. The project's services run for as long as each program in it does."""
        reporter = Reporter(log, on_refused)
        with closing(await self._agents_box(checkout, tier, access, reporter)) as box:
            yield box
        if edits := await to_thread.run_sync(checkout.submodule_edits):
            log("error", f"Edits inside a submodule are not submitted: {listed(edits)}")

    async def run_check(
        self,
        commit: str,
        argv: Sequence[str],
        tier: Tier,
        *,
        timeout: float,
        log: Log,
        on_refused: Callable[[str], None],
    ) -> CheckResult:
        """Run a command on exactly that commit, in a sandbox of its own with no credentials."""
        reporter = Reporter(log, on_refused)
        with idle_checkout(self._store, self._directory / "checks") as checkout:
            try:
                with closing(await self._verifiers_box(checkout, commit, tier, reporter)) as box:
                    result = await self._check(box, argv, tier, timeout)
            except CandidateNotSetUp as error:
                result = CheckResult(None, str(error))
            except SandboxError as error:
                result = CheckResult(None, f"{error} {error.remedy}".strip(), could_run=False)
        if result.failure:
            log("error", result.failure)
        return result

    async def shell(self, checkout: Checkout, tier: Tier, argv: Sequence[str] | None = None) -> int:
        """Run a shell, or `argv`, in an agent's sandbox on this process's terminal."""
        # Services are chatty, and the terminal is the shell's.
        reporter = Reporter(
            lambda kind, line: _tell(line) if kind != "info" else None, lambda _: None
        )
        prompt = {"PS1": f"({folder_name(checkout.agent)}) \\w\\$ "}
        argv = argv or (["bash", "--norc"] if shutil.which("bash") else ["sh"])
        with closing(await self._agents_box(checkout, tier, Access(), reporter)) as box:
            try:
                async with box.spawn(argv, prompt, terminal=True) as process:
                    return await process.wait()
            finally:
                _take_back_terminal()

    def likely_causes(self, lines: Sequence[tuple[LogKind, str]], tier: Tier) -> list[str]:
        """What in the log of a failed check points at the sandbox, each with its remedy."""
        return likely_causes(lines, self._around.repo, tier, self._around.shows)

    async def _agents_box(
        self, checkout: Checkout, tier: Tier, access: Access, reporter: Reporter
    ) -> Sandbox:
        stock = await self._setup.stock(tier, reporter)
        try:
            await self._setup.catch_up(checkout, tier, stock, reporter)
        except SetupFailed as error:
            # A candidate broke it, and this agent may be the one to say so or to mend it.
            reporter.log("error", str(error))
        return await self._sandbox(checkout, tier, "agent", access, stock, reporter)

    async def _sandbox(
        self,
        checkout: Checkout,
        tier: Tier,
        purpose: Purpose,
        access: Access,
        stock: Stock,
        reporter: Reporter,
    ) -> Sandbox:
        build = partial(Sandbox, self._around, checkout, tier, purpose, access, stock.loans)
        return await to_thread.run_sync(build, reporter.log, reporter.on_refused)

    async def _verifiers_box(
        self, checkout: VerifierCheckout, commit: str, tier: Tier, reporter: Reporter
    ) -> Sandbox:
        await to_thread.run_sync(self._store.prepare)
        await to_thread.run_sync(self._refuse_to_test_the_users_code, tier)
        # In this order, since build tools take output that is newer than its sources as current.
        stock = await self._setup.stock(tier, reporter)
        await to_thread.run_sync(
            checkout.make_new, commit, tier, stock.loans, limiter=self._listers
        )
        try:
            await self._setup.catch_up(checkout, tier, stock, reporter)
        except SetupFailed as error:
            if self._around.project.setup or not stock.complete:
                raise CandidateNotSetUp(str(error)) from None
            reporter.log("error", f"{error} It was only a guess, so the tests run anyway.")
        untouched = checkout.notes.matches == commit
        box = await self._sandbox(checkout, tier, "verify", Access(), stock, reporter)
        if untouched and stock.loans and not box.view.mounter:
            with anyio.CancelScope(shield=True):
                await to_thread.run_sync(checkout.keep_copies, stock.loans)
        return box

    async def _check(
        self, box: Sandbox, argv: Sequence[str], tier: Tier, timeout: float
    ) -> CheckResult:
        try:
            with anyio.fail_after(timeout):
                status = await box.run(argv)
        except TimeoutError:
            return CheckResult(None, f"It timed out after {timeout:g} s.")
        except ProgramNotStarted as error:
            if "/" in argv[0] and self._is_in_base(argv[0]):
                return CheckResult(None, str(error))
            raise
        if runner := missing_runner(argv, status, box.last_line):
            raise SandboxError(
                f"{runner} is not installed.",
                remedy="Install it, or name a setup command in .h5i-tui.toml that does.",
            )
        if status and box.was_denied and (limits := await to_thread.run_sync(limits_of, tier)):
            blame = f"It exited with status {status}, perhaps through no fault of its own."
            return CheckResult(status, f"{blame} {limits}")
        return CheckResult(status)

    def _is_in_base(self, path: str) -> bool:
        name = f"{self._store.base}:{os.path.normpath(path)}"
        return bool(self._store.git("rev-parse", "-q", "--verify", name, ok=(0, 1, 128)))

    def _refuse_to_test_the_users_code(self, tier: Tier) -> None:
        around = self._around
        if (copies := installed_copies(around.loans)) and not self._setup.command:
            raise SandboxError(
                f"{copies[0]} is installed as a copy of your tree, which would be tested instead.",
                remedy="Install it editable, or name a setup command in .h5i-tui.toml.",
            )
        if tier == "supervised" or around.editable_folders:
            return
        for environment in around.outside_environments:
            if installs := installs_from(environment, around.repo, editable=True):
                raise SandboxError(
                    f"{environment} imports {installs[0]} from your own tree in a way that "
                    f"{tier!r} isolation cannot redirect to a candidate.",
                    remedy="Use 'supervised' isolation, or a .venv in the project.",
                )


def remove_workspace(directory: Path) -> int:
    """Delete a run's checkouts and all that goes with them. Returns the bytes freed."""
    if not directory.is_dir():
        return 0
    size = sum(status.st_blocks * 512 for status in walk(directory))
    remove(directory)
    return size


def _tell(line: str) -> None:
    print(safe(line, colour=True), file=sys.stderr)


def _take_back_terminal() -> None:
    """A shell in its own namespace cannot see our process group to hand the terminal back."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTOU])
    with suppress(OSError):
        os.tcsetpgrp(0, os.getpgrp())
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
