"""Lending a folder without copying it: the sandbox's writes go to a layer of its own."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from tempfile import mkdtemp
from typing import Literal, NamedTuple

from h5i_tui.sandbox.paths import remove, vacate
from h5i_tui.sandbox.tiers import bubblewrap_error

Mounter = Literal["bwrap", "mount"]
"""Bubblewrap does it from 0.11. For an older one, `mount` does it in a namespace around it."""

_MOUNTERS: tuple[Mounter, ...] = ("bwrap", "mount")
_AS_ROOT = ("--unshare-user", "--uid", "0", "--gid", "0", "--cap-add", "ALL", "--die-with-parent")
_MOUNT_EACH = """
while [ "$1" != -- ]; do
    (cd "$1" && exec "$0" -n -t overlay -o "$2" overlay merged) || exit
    shift 2
done
shift
exec "$@"
"""


class Overlay(NamedTuple):
    layers: Sequence[Path]
    """From the bottom up."""
    folder: Path
    """Holds the sandbox's own layer."""

    @property
    def upper(self) -> Path:
        return self.folder / "upper"

    def options(self, mounter: Mounter) -> list[str | Path]:
        """Make its folders, and return what bubblewrap needs besides the mount point."""
        for name in ("upper", "work", "merged"):
            (self.folder / name).mkdir(parents=True, exist_ok=True)
        if mounter == "mount":
            return ["--bind", self.folder / "merged"]
        sources: list[str | Path] = []
        for layer in self.layers:
            sources += ["--overlay-src", layer]
        return [*sources, "--overlay", self.upper, self.folder / "work"]

    def mount_options(self) -> str:
        """By short links, since a comma or a colon in a path would split them."""
        for number, layer in enumerate(self.layers):
            vacate(self.folder, str(number)).symlink_to(layer)
        lower = ":".join(map(str, reversed(range(len(self.layers)))))
        return f"lowerdir={lower},upperdir=upper,workdir=work,userxattr"


def bubblewrap_for(overlays: Sequence[Overlay], mounter: Mounter | None) -> list[str]:
    """The start of a bubblewrap command that can take the options of these overlays."""
    bwrap, mount = (shutil.which(program) or program for program in ("bwrap", "mount"))
    if mounter != "mount" or not overlays:
        return [bwrap]
    mounts = [*(str(one.folder), one.mount_options()) for one in overlays]
    outer = [bwrap, *_AS_ROOT, "--dev-bind", "/", "/"]
    return [*outer, "/bin/sh", "-c", _MOUNT_EACH, mount, *mounts, "--", bwrap]


def find_mounter(scratch: Path) -> Mounter | None:
    """The first that works with this bubblewrap, this kernel and the file system of `scratch`."""
    trial = Path(mkdtemp(dir=scratch))
    overlay = Overlay([Path(mkdtemp(dir=trial))], trial)
    try:
        for mounter in _MOUNTERS:
            options = overlay.options(mounter)
            if not bubblewrap_error(bubblewrap_for([overlay], mounter), *options, trial):
                return mounter
        return None
    finally:
        remove(trial)
