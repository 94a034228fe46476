"""The project's instructions for agents.

Claude Code, Codex, opencode and Gemini CLI each load these together with the checkout's hooks and
MCP servers, or not at all. A checkout may hold a rival's work, so we switch that off and pass the
text on ourselves.
"""

import stat
from collections.abc import Iterable
from pathlib import Path

_LONGEST_FILE = 32 << 10


def project_instructions(checkout: Path, names: Iterable[str]) -> str:
    """Call this while no agent runs in the checkout, so that no file can turn into a link."""
    found = {text: name for name in names if (text := _read(checkout, Path(name)))}
    return "\n\n".join(
        f"The project's instructions, from {name} (read any file it names as @path):\n\n{text}"
        for text, name in found.items()
    )


def _read(checkout: Path, name: Path) -> str:
    try:
        if any((checkout / parent).is_symlink() for parent in name.parents[:-1]):
            return ""
        facts = (checkout / name).lstat()
        if stat.S_ISLNK(facts.st_mode) or facts.st_size > _LONGEST_FILE:
            return f"Read {name} before you start."
        content = (checkout / name).read_bytes() if stat.S_ISREG(facts.st_mode) else b""
    except OSError:
        return ""
    return content.decode(errors="ignore").replace("\0", "").strip()
