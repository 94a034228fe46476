"""The verifier's checkouts. Writing one takes long, so an idle one is made as new and reused."""

import marshal
from collections.abc import Generator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path, PurePath
from posixpath import basename, dirname

from h5i_tui.sandbox import inventory
from h5i_tui.sandbox.access import Tier
from h5i_tui.sandbox.bytecode import CACHE, lend_bytecode
from h5i_tui.sandbox.checkout import Checkout, Notes
from h5i_tui.sandbox.loans import Loan, is_dependency_folder
from h5i_tui.sandbox.objects import GITLINK, ObjectStore, split
from h5i_tui.sandbox.paths import is_plain_folder, remove
from h5i_tui.store.files import write_whole
from h5i_tui.store.locks import locked


@dataclass
class Contents:
    """What was in a checkout before anything ran in it."""

    terms: str
    """The tier and the loans that it was made for."""
    files: inventory.Inventory = field(default_factory=dict)
    copies: dict[str, inventory.Inventory] = field(default_factory=dict)
    """Of each dependency folder that had to be copied in."""

    def packed(self) -> bytes:
        return marshal.dumps(vars(self))

    @classmethod
    def unpacked(cls, data: bytes) -> Contents:
        return cls(**marshal.loads(data))


class VerifierCheckout(Checkout):
    def __init__(self, store: ObjectStore, directory: Path) -> None:
        super().__init__(store, directory, "verifier")
        self._record = directory / "contents"
        self._contents = b""
        """Packed, since as objects they would take tens of megabytes all through a check."""

    def make_new(self, commit: str, tier: Tier, loans: Sequence[Loan]) -> None:
        """Make it that commit, with no trace of any earlier commit or check."""
        terms = ascii([tier, *((loan, loan.last_filled()) for loan in loans)])
        contents = self._take_record()
        stale = self._renew(commit, contents) if contents and contents.terms == terms else None
        if contents is None or stale is None:
            self._notes.unlink(missing_ok=True)
            self.build(commit)
            contents = Contents(terms, inventory.take(self.path, {".git"}, {}))
            stale = set(contents.files)
        lend_bytecode(self._store.repo, self.path, stale, same_path=tier == "supervised")
        contents.files = inventory.take(self.path, {".git", *contents.copies}, contents.files)
        self._contents = contents.packed()

    def keep_copies(self, loans: Sequence[Loan]) -> None:
        """Have later checks use the dependency folders just copied in. Nothing may have run."""
        contents = Contents.unpacked(self._contents)
        files, copies = contents.files, contents.copies
        for loan in loans:
            own = loan.name in copies or f"{loan.name}/" in files
            wanted = loan.place == "checkout" and is_dependency_folder(loan.layers[0])
            if wanted and not own and is_plain_folder(self.path, loan.name):
                copies[loan.name] = inventory.take(self.path / loan.name, (), {})
        self._contents = contents.packed()

    def release(self) -> None:
        """Only now is there a record, so what a killed worker left is never used again."""
        if self._contents:
            write_whole(self._record, self._contents, sync=False)
            self._contents = b""

    def _take_record(self) -> Contents | None:
        if not self._record.exists():
            return None
        recorded = self._record.read_bytes()
        self._record.unlink()
        try:
            return Contents.unpacked(recorded)
        except EOFError, ValueError:  # Cut short by a power failure.
            return None

    def _renew(self, commit: str, contents: Contents) -> set[str] | None:
        """Returns the folders whose files were written again, or None if all must be."""
        before = self.notes
        changed = self._changes(before.head, commit)
        if changed is None or not is_plain_folder(self.directory, self.path.name):
            return None
        lost = inventory.sweep(self.path, contents.files, spared=contents.copies)
        if "" in lost:
            return None
        self._sweep_copies(contents, changed)
        folders = {dirname(path) for path in (*changed, *lost)}
        stale = {dirname(folder) if basename(folder) == CACHE else folder for folder in folders}
        for folder in stale:
            if is_plain_folder(self.path, PurePath(folder, CACHE)):
                remove(self.path / folder / CACHE)
        self._empty_surroundings()
        self.index.git("read-tree", "-u", "--reset", commit)
        self._complete(commit, before.submodules, Notes(submodules=before.submodules))
        return stale

    def _changes(self, old: str, new: str) -> list[str] | None:
        """None if they reach further than their own paths, as line-ending rules do."""
        fields = split(self._store.git("diff-tree", "-r", "-z", old, new)) if old != new else []
        modes = {*change[1:].split()[:2] for change in fields[::2]}
        paths = fields[1::2]
        return None if GITLINK in modes or ".gitattributes" in map(basename, paths) else paths

    def _sweep_copies(self, contents: Contents, changed: list[str]) -> None:
        for name, listed in list(contents.copies.items()):
            around = {name, *map(str, PurePath(name).parents)}
            claimed = any(path in around or path.startswith(f"{name}/") for path in changed)
            there = is_plain_folder(self.path, name)
            if claimed or not there or inventory.sweep(self.path / name, listed):
                del contents.copies[name]
                if is_plain_folder(self.path, dirname(name)):
                    remove(self.path / name)

    def _empty_surroundings(self) -> None:
        """The home, temp, overlay layers and the objects of the last commit."""
        for path in self.directory.iterdir():
            if path not in (self.path, *self.index.files):
                remove(path)
        self._make_surroundings()


@contextmanager
def idle_checkout(store: ObjectStore, folder: Path) -> Generator[VerifierCheckout]:
    """The first that no thread or process is using. There are as many as checks ran at once."""
    with ExitStack() as held:
        for number in count():
            try:
                held.enter_context(locked(folder / f"{number}.held", wait=False))
                break
            except BlockingIOError:
                continue
        checkout = VerifierCheckout(store, folder / str(number))
        held.callback(checkout.release)
        yield checkout
