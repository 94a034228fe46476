"""Which kinds of isolation this host can give."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from h5i_tui.errors import BadInput, suggest
from h5i_tui.sandbox.access import TIERS, Tier
from h5i_tui.sandbox.seccomp import MACHINES
lazy from h5i_tui.sandbox import landlock

_INSTALLERS = {
    "apt-get": "sudo apt-get install",
    "dnf": "sudo dnf install",
    "pacman": "sudo pacman -S",
    "zypper": "sudo zypper install",
    "apk": "sudo apk add",
    "brew": "brew install",
}
_APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_APPARMOR_PROFILE = (
    "echo 'abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) {{ userns, }}'"
    " | sudo tee {0} && sudo apparmor_parser -r {0}"
).format("/etc/apparmor.d/bwrap")
_UNCONFINED = "To run agents unconfined, ask for it by name: --isolation workspace."


class Obstacle(NamedTuple):
    problem: str
    remedy: str


class Extras(NamedTuple):
    """What this host adds to the `process` tier."""

    namespaces: bool
    unix_sockets: bool

    def refused(self) -> list[str]:
        own = ["TCP servers", "terminals", "shared memory (multiprocessing)", "files in /tmp"]
        return ([] if self.namespaces else own) + ([] if self.unix_sockets else ["Unix sockets"])


def choose_tier(requested: str | None) -> Tier:
    """The tier asked for, or the strongest that confines. Never a weaker one in its place."""
    if requested in (None, "auto"):
        for tier in TIERS[:-1]:
            if not obstacle(tier):
                return tier
        problem, remedy = obstacle("supervised") or ("", "")
        remedy = remedy if remedy == _UNCONFINED else f"{remedy}\n{_UNCONFINED}"
        raise BadInput(f"This host cannot confine agents: {problem}.", remedy=remedy)
    if requested in ("container", "hardened-container", "microvm"):
        raise BadInput(
            f"h5i's {requested!r} isolation does not exist here.",
            remedy="Use 'supervised', the strongest tier.",
        )
    if requested not in TIERS:
        raise BadInput(
            f"There is no isolation tier {requested!r}.", remedy=suggest(requested, TIERS)
        )
    tier = TIERS[TIERS.index(requested)]
    if found := obstacle(tier):
        raise BadInput(
            f"{tier!r} isolation is not available: {found.problem}.", remedy=found.remedy
        )
    return tier


def available_tiers() -> tuple[Tier, ...]:
    return tuple(tier for tier in TIERS if not obstacle(tier))


def obstacle(tier: Tier) -> Obstacle | None:
    if tier == "workspace":
        return None
    if sys.platform != "linux" or os.uname().machine not in MACHINES:
        return Obstacle("confinement needs Linux on x86-64 or ARM64", _UNCONFINED)
    return _try_bubblewrap(shutil.which("bwrap")) if tier == "supervised" else _try_landlock()


@cache
def process_extras() -> Extras:
    script = Path(__file__).with_name("namespaces.py")
    trial = subprocess.run([sys.executable, "-I", "-S", script], capture_output=True)
    return Extras(not trial.returncode, landlock.abi() >= landlock.UNIX_SOCKETS_ABI)


def install_command(package: str) -> str:
    found = (command for program, command in _INSTALLERS.items() if shutil.which(program))
    command = f"{next(found, 'your package manager: install')} {package}"
    return command.removeprefix("sudo ") if os.geteuid() == 0 else command


def bubblewrap_error(command: Sequence[str], *options: str | Path) -> str:
    """Why a trivial sandbox with these options does not start; empty when it does."""
    system = ("--unshare-all", "--unshare-user", "--ro-bind", "/", "/", "--proc", "/proc")
    done = subprocess.run(
        [*command, *system, *options, "/bin/sh", "-c", ""],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    return (done.stderr.strip() or f"status {done.returncode}") if done.returncode else ""


@cache
def _try_bubblewrap(program: str | None) -> Obstacle | None:
    if not program:
        return Obstacle("bubblewrap is not installed", f"Run: {install_command('bubblewrap')}")
    if not (error := bubblewrap_error([program])):
        return None
    if _APPARMOR_SWITCH.exists() and _APPARMOR_SWITCH.read_text().strip() == "1":
        return Obstacle(f"AppArmor stops bubblewrap ({error})", f"Run: {_APPARMOR_PROFILE}")
    return Obstacle(
        f"bubblewrap cannot make namespaces ({error})",
        "Run: sudo sysctl user.max_user_namespaces=15000 (a container must allow them too)",
    )


def _try_landlock() -> Obstacle | None:
    if landlock.abi() >= landlock.NEEDED_ABI:
        return None
    return Obstacle(
        "it needs Linux 6.7 or later with Landlock enabled",
        f"Use 'supervised' instead, or a newer kernel. Run: {install_command('bubblewrap')}",
    )
