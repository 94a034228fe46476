"""What one sandbox sees of the file system, and how each tier brings that about."""

import os
import shutil
import stat
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import NamedTuple

from h5i_tui.sandbox.channels import channels_in
from h5i_tui.sandbox.checkout import Checkout, folder_name
from h5i_tui.sandbox.loans import PNPM_STORE, Loan, copy_loan
from h5i_tui.sandbox.overlays import Mounter, Overlay, bubblewrap_for
from h5i_tui.sandbox.paths import is_within, make_plain_folder, outermost, remove, vacate
from h5i_tui.sandbox.toolchain import SYSTEM

USER = "agent"
_DEVICES = ("null", "zero", "full", "random", "urandom")
_MACHINE = ("/sys/devices/system/cpu", "/sys/fs/cgroup")
_NAME_LOOKUP = ("resolv.conf", "hosts", "nsswitch.conf", "gai.conf", "passwd", "group", "profile")


class Mount(NamedTuple):
    at: Path
    options: Sequence[str | bytes | Path]
    is_folder: bool = True


def overlay_of(checkout: Checkout, loan: Loan) -> Overlay:
    return Overlay(loan.layers, checkout.directory / "layers" / loan.place / folder_name(loan.name))


@dataclass(frozen=True)
class View:
    checkout: Checkout
    root: Path
    """The checkout, as seen inside."""
    home: Path
    loans: Sequence[Loan]
    mounter: Mounter | None
    """Of overlays. With none, loans are copied."""
    readable: Sequence[Path]
    home_files: Mapping[str, Path]
    programs: Sequence[Path]
    """The user's own folders on PATH."""
    sockets: Sequence[Path]

    @property
    def temp(self) -> Path:
        """For the tiers that cannot mount one."""
        return self.checkout.directory / "tmp"

    @property
    def writable(self) -> list[Path]:
        """In those tiers."""
        return [self.root, self.home, self.temp]

    def copy_loans(self) -> None:
        """Copy what no overlay will supply, unless it is there from an earlier turn."""
        for loan in self._placeable_loans():
            if self._is_overlay(loan) or not loan.needed:
                continue
            target = self._host_root(loan) / loan.name
            if not os.path.lexists(target) or _is_empty_folder(target):
                moves = self._moves(loan)
                copy_loan(loan, target, self.checkout.directory / "draft", moves)

    def bubblewrap(self) -> list[str | bytes | Path]:
        """Get the mount points ready, and return the command that builds this view."""
        overlays = self._overlays()
        mounts = sorted(self._mounts(overlays), key=lambda mount: len(mount.at.parts))
        points = {mount.at.parts: mount.at for mount in mounts}
        for number, mount in enumerate(mounts):
            above = (mount.at.parts[:-up] for up in range(1, len(mount.at.parts)))
            if holder := next(filter(None, map(points.get, above)), None):
                self._clear_mount_point(mount, holder)
            else:
                mounts[number] = _without_mounting(mount)
        user, group = self._identity()
        return [
            *bubblewrap_for(list(overlays.values()), self.mounter),
            *("--unshare-all", "--unshare-user", "--uid", str(user), "--gid", str(group)),
            *("--cap-drop", "ALL", "--die-with-parent", "--as-pid-1", "--hostname", "sandbox"),
            *(*(*mount.options, mount.at) for mount in mounts),
            *("--remount-ro", "/"),
        ]

    def link_home(self) -> None:
        """Without mounts, the user's files show in the home as links."""
        for name, source in self.home_files.items():
            vacate(self.checkout.home, name).symlink_to(source)
        remove(self.temp)
        self.temp.mkdir()

    def landlock(self, terminal: str | None) -> dict[str, list[str]]:
        readable = [*self.readable, *self.home_files.values(), "/proc", *_MACHINE]
        readable += [f"/etc/{name}" for name in _NAME_LOOKUP]
        devices = [f"/dev/{name}" for name in _DEVICES] + (
            [terminal, "/dev/tty"] if terminal else []
        )
        return {
            "readable": list(map(str, readable)),
            "writable": [*map(str, self.writable), *devices],
        }

    def _moves(self, loan: Loan) -> dict[Path, Path]:
        root, home = loan.made_in
        moves = {root: self.root, home / PNPM_STORE: self.home / PNPM_STORE}
        return {old: new for old, new in moves.items() if old != new}

    def _host_root(self, loan: Loan) -> Path:
        return self.checkout.path if loan.place == "checkout" else self.checkout.home

    def _is_overlay(self, loan: Loan) -> bool:
        return bool(self.mounter) and loan.layers[0].is_dir()

    def _placeable_loans(self) -> Iterator[Loan]:
        """A candidate may have made a link or a file of the folder that a loan belongs in."""
        for loan in self.loans:
            root, parent = self._host_root(loan), PurePath(loan.name).parent
            ways = (root / folder for folder in (parent, *parent.parents))
            blocked = any(way.is_symlink() or way.is_file() for way in ways)
            if loan.layers[0].exists() and (loan.place == "home" or not blocked):
                make_plain_folder(root, parent)
                yield loan

    def _mounts(self, overlays: Mapping[Path, Overlay]) -> Iterator[Mount]:
        yield Mount(Path("/proc"), ["--proc"])
        yield Mount(Path("/dev"), ["--dev"])
        yield Mount(Path("/tmp"), ["--tmpfs"])
        yield Mount(Path("/var/tmp"), ["--tmpfs"])
        yield Mount(self.home, ["--bind", self.checkout.home])
        yield Mount(self.root, ["--bind", self.checkout.path])
        yield from self._accounts()
        if self.mounter:
            yield from (Mount(at, one.options(self.mounter)) for at, one in overlays.items())
        for path in outermost([*self.readable, *map(Path, _MACHINE)]):
            if path.exists() and not any(is_within(path, at) for at in overlays):
                yield Mount(path, ["--ro-bind", path], path.is_dir())
        for name, source in self.home_files.items():
            if source.exists():
                yield Mount(self.home / name, ["--ro-bind", source], source.is_dir())
        for path in self.sockets:
            yield Mount(path, ["--ro-bind", path], is_folder=False)
        for path in self.channels():
            yield Mount(path, ["--ro-bind", os.devnull], is_folder=False)

    def channels(self) -> set[Path]:
        """Where the user's sockets and pipes would show, other than those forwarded."""
        shown = {path: path for path in self.readable}
        shown |= {self.home / name: source for name, source in self.home_files.items()}
        return channels_in(shown, self.programs).difference(self.sockets)

    def _overlays(self) -> dict[Path, Overlay]:
        roots = {"checkout": self.root, "home": self.home}
        return {
            roots[loan.place] / loan.name: overlay_of(self.checkout, loan)
            for loan in filter(self._is_overlay, self._placeable_loans())
        }

    def _identity(self) -> tuple[int, int]:
        # Postgres, Claude Code and others refuse to run as root.
        return (os.getuid(), os.getgid()) if os.getuid() else (1000, 1000)

    def _accounts(self) -> Iterator[Mount]:
        user, group = self._identity()
        for name, text in {
            "passwd": f"{USER}:x:{user}:{group}::{self.home}:{shutil.which('bash') or '/bin/sh'}\n",
            "group": f"{USER}:x:{group}:\n",
            "hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
        }.items():
            yield Mount(Path("/etc", name), ["--ro-bind-data", os.fsencode(text)], is_folder=False)

    def _clear_mount_point(self, mount: Mount, holder: Path) -> None:
        """bubblewrap follows links on the way to a mount point, and an agent can plant them."""
        if host := {self.home: self.checkout.home, self.root: self.checkout.path}.get(holder):
            if mount.is_folder:
                make_plain_folder(host, mount.at.relative_to(holder))
            else:
                vacate(host, mount.at.relative_to(holder)).touch()


def _without_mounting(mount: Mount) -> Mount:
    """Mounts are half of a sandbox's start, and its own root takes links and copies for less."""
    match mount.options:
        case ["--ro-bind-data", content]:
            return mount._replace(options=["--file", content])
        case ["--ro-bind", Path() as path] if str(path) in SYSTEM and path.is_symlink():
            if (real := path.resolve()).is_relative_to("/usr"):
                return mount._replace(options=["--symlink", real.relative_to("/")])
        case ["--ro-bind", Path() as path] if _is_small_setting(path):
            return mount._replace(options=["--file", path.read_bytes()])
    return mount


def _is_small_setting(path: Path) -> bool:
    """A plain file in /etc that all may read and none may run."""
    if path.parts[:2] != ("/", "etc"):
        return False
    status = path.stat()
    return status.st_mode & ~0o220 == stat.S_IFREG | 0o444 and status.st_size < 1 << 20


def _is_empty_folder(path: Path) -> bool:
    return not path.is_symlink() and path.is_dir() and not any(path.iterdir())
