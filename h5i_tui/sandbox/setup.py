"""Running the setup command as seldom as is safe.

It runs once on the base commit, and every sandbox borrows the dependency folders that it filled.
A sandbox runs it again for itself when its manifests differ, or when the command builds something
from the project's sources: borrowing that would test the base in a candidate's name.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property, partial
from hashlib import sha256
from pathlib import Path, PurePath

import anyio
from anyio import to_thread

from h5i_tui.errors import SandboxError
from h5i_tui.sandbox.access import Access, Log, Tier
from h5i_tui.sandbox.box import CA_BUNDLE, Sandbox
from h5i_tui.sandbox.checkout import Checkout
from h5i_tui.sandbox.loans import CACHES, Loan, is_dependency_folder, is_usual
from h5i_tui.sandbox.objects import split
from h5i_tui.sandbox.paths import is_plain_folder, remove
from h5i_tui.sandbox.python_envs import installs_from
from h5i_tui.sandbox.recipes import is_manifest, likely_setup
from h5i_tui.sandbox.surroundings import Surroundings
from h5i_tui.sandbox.view import overlay_of
from h5i_tui.sandbox.waiting import taking_turns
from h5i_tui.store.files import write_whole

SETUP_SECONDS = 30 * 60
_AS_THE_BASE = "base"
_HARMLESS_IN_HOME = (
    ".config",
    ".local/state",
    ".npm",
    ".npmrc",
    ".profile",
    ".cargo",
    CA_BUNDLE,
    "go/pkg",
)


class SetupFailed(SandboxError):
    """The setup command exited with an error or ran out of time."""


@dataclass(frozen=True)
class Reporter:
    log: Log
    on_refused: Callable[[str], None]


@dataclass(frozen=True)
class Stock:
    """What a sandbox starts from."""

    loans: list[Loan]
    complete: bool
    """Whether that is all it needs, as long as its manifests are those of the base."""


class Setup:
    def __init__(self, around: Surroundings, directory: Path) -> None:
        self._around = around
        self._store = around.store
        self._directory = directory
        self._stocks: dict[Tier, Stock] = {}

    @cached_property
    def command(self) -> str | None:
        if self._around.project.setup:
            return self._around.project.setup
        top_level = split(self._store.git("ls-tree", "-z", "--name-only", self._store.base))
        has_environment = any(loan.is_environment for loan in self._around.loans)
        return likely_setup(top_level, has_environment=has_environment)

    def users_stock(self) -> Stock:
        loans = self._around.loans
        return Stock(loans, complete=not (self._around.project.setup or installed_copies(loans)))

    async def stock(self, tier: Tier, reporter: Reporter) -> Stock:
        if tier not in self._stocks:
            if self._around.project.setup:
                async with taking_turns(self._directory / f"{tier}.turn"):
                    self._stocks[tier] = await self._set_up_base(tier, reporter)
            else:
                self._stocks[tier] = await to_thread.run_sync(self.users_stock)
        return self._stocks[tier]

    async def catch_up(
        self, checkout: Checkout, tier: Tier, stock: Stock, reporter: Reporter
    ) -> None:
        """Run the command in this checkout if the stock does not fit its commit."""
        if wanted := await to_thread.run_sync(self._outstanding, checkout, stock):
            earlier = await to_thread.run_sync(checkout.index.untracked, checkout.notes.left_out)
            await self._run(checkout, tier, stock.loans, reporter)
            now = await to_thread.run_sync(checkout.index.untracked, checkout.notes.left_out)
            checkout.note(left_out=set(now) - set(earlier), set_up_for=wanted)

    def _outstanding(self, checkout: Checkout, stock: Stock) -> str | None:
        if not self.command:
            return None
        notes = checkout.notes
        wanted = self._manifests(notes.head)
        has = notes.set_up_for or (_AS_THE_BASE if stock.complete else "")
        return wanted if wanted != has else None

    def _manifests(self, commit: str) -> str:
        fields = split(self._store.git("diff-tree", "-r", "-z", self._store.base, commit))
        changed = [
            pair for pair in zip(fields[::2], fields[1::2], strict=True) if is_manifest(pair[1])
        ]
        return sha256(ascii(changed).encode()).hexdigest() if changed else _AS_THE_BASE

    async def _run(
        self, checkout: Checkout, tier: Tier, loans: list[Loan], reporter: Reporter
    ) -> Sandbox:
        assert self.command
        reporter.log("info", f"Setting up: {self.command}")
        build = partial(Sandbox, self._around, checkout, tier, "setup", Access(), loans)
        with closing(await to_thread.run_sync(build, reporter.log, reporter.on_refused)) as box:
            outcome = f"did not finish in {SETUP_SECONDS // 60} minutes"
            with anyio.move_on_after(SETUP_SECONDS):
                if not (status := await box.run(["sh", "-c", self.command])):
                    return box
                outcome = f"exited with status {status}"
        raise SetupFailed(
            f"The setup command `{self.command}` {outcome}.",
            remedy="Its output is in the log. `h5i-tui doctor` runs it and names the likely cause.",
        )

    async def _set_up_base(self, tier: Tier, reporter: Reporter) -> Stock:
        base = Checkout(self._store, self._directory / tier, "setup")
        done = base.directory / "done.json"
        if not done.exists():
            await to_thread.run_sync(remove, base.directory)
            await to_thread.run_sync(base.build, self._store.base)
            loans = await to_thread.run_sync(lambda: self._around.loans)
            box = await self._run(base, tier, loans, reporter)
            write_whole(done, json.dumps([box.checkout_inside, box.home_inside]))
        root, home = map(Path, json.loads(done.read_bytes()))
        return await to_thread.run_sync(self._take_stock, base, (root, home))

    def _take_stock(self, base: Checkout, made_in: tuple[Path, Path]) -> Stock:
        listing = base.index.git("ls-files", "-z", "-o", "--directory", "--no-empty-directory")
        made = {name.rstrip("/") for name in split(listing)}
        folders = {n for n in made if is_usual(n) or is_dependency_folder(base.path / n)}
        loans = {(loan.place, loan.name): loan for loan in self._around.loans}
        found = [Loan("checkout", name, (), made_in) for name in sorted(folders)]
        found += [Loan("home", cache.name, (), made_in, cache.needed) for cache in CACHES]
        loans = {(loan.place, loan.name): loan for loan in found} | loans
        stock = list(self._as_set_up(base, list(loans.values()), made_in))
        lent = {loan.name for loan in stock if loan.place == "checkout"}
        built = {name for name in made - lent if PurePath(name).name != "__pycache__"}
        leftovers = built or base.index.changed() or _installed_in_home(base.home)
        return Stock(stock, complete=not leftovers and not installed_copies(stock))

    def _as_set_up(
        self, base: Checkout, loans: list[Loan], made_in: tuple[Path, Path]
    ) -> Iterator[Loan]:
        for loan in loans:
            root = base.path if loan.place == "checkout" else base.home
            if loan.layers and (changes := overlay_of(base, loan).upper).is_dir():
                yield replace(loan, layers=(*loan.layers, changes))
            elif _is_plain(root, loan.name):  # The command could have left a link to anywhere.
                yield replace(loan, layers=(root / loan.name,), made_in=made_in)
            elif loan.layers:
                yield loan


def installed_copies(loans: list[Loan]) -> list[str]:
    """Packages of the project that an environment holds as copies, and not as links to it."""
    return [
        name
        for loan in loans
        if loan.is_environment
        for layer in loan.layers
        for name in installs_from(layer, loan.made_in[0], editable=False)
    ]


def _is_plain(root: Path, name: str) -> bool:
    path = root / name
    return is_plain_folder(root, PurePath(name).parent) and not path.is_symlink() and path.exists()


def _installed_in_home(home: Path) -> bool:
    """Whether the command left anything in its home but caches, logs and empty mount points."""
    kept = [*(cache.name for cache in CACHES), *_HARMLESS_IN_HOME]
    pending = [home]
    while pending:
        for path in pending.pop().iterdir():
            if str(path.relative_to(home)) in kept:
                continue
            if path.is_dir() and not path.is_symlink():
                pending.append(path)
            elif path.lstat().st_size:
                return True
    return False
