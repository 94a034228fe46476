"""Listing a folder before something runs in it, so that all it did there can be taken out."""

import os
import stat
import sys
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

from h5i_tui.sandbox.index import mark_of
from h5i_tui.sandbox.paths import remove

type Traits = tuple[int, int, list[tuple[str, bytes]]]
type Inventory = dict[str, tuple[int, Traits, dict[str, int]]]
"""Folder, as "" or "a/b/" -> its mark, its traits, and the mark of each entry (0 for a folder)."""


def take(root: Path, skipped: Container[str], earlier: Inventory) -> Inventory:
    """Files are never rewritten in place here, so a folder with its old mark has its old files."""
    inventory: Inventory = {}
    pending = [""]
    while pending:
        folder = pending.pop()
        path = f"{root}/{folder}"
        mark = mark_of(os.lstat(path))
        if folder in earlier and earlier[folder][0] == mark:
            inventory[folder] = earlier[folder]
        else:
            listed = {name: n for name, n in _entries(path).items() if folder + name not in skipped}
            inventory[folder] = (mark, _traits(path), listed)
        pending += [f"{folder}{name}/" for name, n in inventory[folder][2].items() if not n]
    return inventory


def sweep(root: Path, inventory: Inventory, spared: Container[str] = ()) -> list[str]:
    """Delete all that is new or was touched. Returns the listed paths that are now missing."""
    lost = []
    pending = [""]
    while pending:
        folder = pending.pop()
        path = f"{root}/{folder}"
        mark, traits, listed = inventory[folder]
        if mark_of(os.lstat(path)) != mark:
            if _traits(path) != traits:
                remove(Path(path))
                lost.append(folder.rstrip("/"))
                continue
            os.utime(path)
        found = _entries(path)
        for name, now in found.items():
            if listed.get(name) != now and folder + name not in spared:
                remove(Path(path, name))
        lost += [folder + name for name, then in listed.items() if found.get(name) != then]
        pending += [f"{folder}{name}/" for name, n in listed.items() if n == found.get(name) == 0]
    return lost


def _entries(path: str) -> dict[str, int]:
    folder = os.open(path, os.O_RDONLY)
    try:
        with os.scandir(folder) as entries:
            statuses = ((entry.name, entry.stat(follow_symlinks=False)) for entry in entries)
            return {name: 0 if stat.S_ISDIR(s.st_mode) else mark_of(s) for name, s in statuses}
    finally:
        os.close(folder)


def _traits(path: str) -> Traits:
    """What a folder has besides its entries. Access lists are among the attributes."""
    status, attributes = os.lstat(path), []
    if sys.platform == "linux":
        with suppress(OSError):
            attributes = [(name, os.getxattr(path, name)) for name in os.listxattr(path)]
    return status.st_mode, status.st_gid, attributes
