"""The project's instructions and skills for agents.

Claude Code, Codex, opencode and Gemini CLI each load these together with the checkout's hooks and
MCP servers, or not at all. A checkout may hold a rival's work, so we switch that off and pass the
text on ourselves.
"""

import re
import stat
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

_SKILLS = (".claude/skills/*/SKILL.md", ".agents/skills/*/SKILL.md")
_LONGEST_FILE = 32 << 10
_ROOM_FOR_FILES = 64 << 10
_LONGEST_TEXT = 120 << 10
"""In bytes. Claude Code gets it as one argument, which Linux limits to 128 KiB."""
_MOST_FILES = 100
_FRONT_MATTER = re.compile(r"\ufeff?---\r?\n(.*?)\r?\n---", re.DOTALL)
_SUMMARY = re.compile(r"^description:.*(?:\n[ \t].*)*", re.MULTILINE)
_FOR_PEOPLE_ONLY = re.compile(r"^disable-model-invocation:\s*true", re.MULTILINE)
_READ_IT = "Read {} before you start."
_SUBFOLDERS = "A subfolder may have a CLAUDE.md or AGENTS.md too; read it before you work there."


def project_instructions(checkout: Path, patterns: Iterable[str]) -> str:
    """The files that match, and a list of the skills.

    Call this while no agent runs in the checkout, so that no file can turn into a link.
    """
    text = "\n\n".join((*_instructions(checkout, patterns), *_skills(checkout)))
    return text.encode()[:_LONGEST_TEXT].decode(errors="ignore")


def _instructions(checkout: Path, patterns: Iterable[str]) -> Iterator[str]:
    found = {text: name for name, text in _texts(checkout, patterns)}
    room = _ROOM_FOR_FILES
    for text, name in found.items():
        if (room := room - len(text.encode())) < 0:
            yield _READ_IT.format(name)
        else:
            yield f"The project's instructions, from {name} (read any file it names as @path):"
            yield text
    if found:
        yield _SUBFOLDERS


def _skills(checkout: Path) -> Iterator[str]:
    for name, text in _texts(checkout, _SKILLS):
        header = match[1] if (match := _FRONT_MATTER.match(text)) else ""
        if not _FOR_PEOPLE_ONLY.search(header):
            summary = "".join(_SUMMARY.findall(header))
            yield f"The project has a skill in {name}. Read it when it fits your task.\n{summary}"


def _texts(checkout: Path, patterns: Iterable[str]) -> Iterator[tuple[str, str]]:
    paths = (path for pattern in patterns for path in sorted(checkout.glob(pattern)))
    for path in islice(paths, _MOST_FILES):
        name = path.relative_to(checkout)
        if str(name).isprintable() and (text := _read(checkout, name)):
            yield str(name), text


def _read(checkout: Path, name: Path) -> str:
    try:
        if any((checkout / parent).is_symlink() for parent in name.parents[:-1]):
            return ""
        facts = (checkout / name).lstat()
        if stat.S_ISLNK(facts.st_mode) or facts.st_size > _LONGEST_FILE:
            return _READ_IT.format(name)
        content = (checkout / name).read_bytes() if stat.S_ISREG(facts.st_mode) else b""
    except OSError:
        return ""
    return content.decode(errors="ignore").replace("\0", "").strip()
