"""Local files that other processes read, replace and remove at any moment."""

import os
import threading
from pathlib import Path


def write_whole(path: Path, content: str | bytes, *, sync: bool = True) -> None:
    """Readers find the old content or the new, not a part; with `sync`, after a power cut too."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.{threading.get_native_id()}.new")
    with draft.open("wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
        if sync:
            file.flush()
            os.fsync(file.fileno())
    draft.replace(path)


def size_of(path: Path) -> int:
    """Zero if it is not written yet, or `clean` has removed it."""
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0
