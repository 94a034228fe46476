"""The project's instructions and skills for agents.

Claude Code, Codex, opencode and Gemini CLI each load these together with the checkout's hooks and
MCP servers, or not at all. A checkout may hold a rival's work, so we switch that off and pass the
text on ourselves.
"""

import re
import stat
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path

from h5i_tui.runtimes.working_tree import WorkingTree
from h5i_tui.sandbox.access import Box
from h5i_tui.sandbox.paths import is_plain_folder

FOR_EVERY_AGENT = (
    *("AGENTS.md", "AGENTS.override.md"),
    *("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md", ".claude/rules/**/*.md"),
)
_SKILLS = (".claude/skills/*/SKILL.md", ".agents/skills/*/SKILL.md")
_IN_HOME = ".h5i-project"
_LONGEST_FILE = 32 << 10
_ROOM_FOR_FILES = 64 << 10
_LONGEST_TEXT = 120 << 10
"""In bytes. Claude Code gets it as one argument, which Linux limits to 128 KiB."""
_MOST_FILES = 100
_FRONT_MATTER = re.compile(r"---\n(.*?)\n---", re.DOTALL)
_SUMMARY = re.compile(r"^description:.*(?:\n[ \t].*)*", re.MULTILINE)
_FOR_PEOPLE_ONLY = re.compile(r"^disable-model-invocation:\s*true", re.MULTILINE)
_READ_IT = "Read {} before you start."
_SUBFOLDERS = "A subfolder may have a CLAUDE.md or AGENTS.md too; read it before you work there."

type Uncommitted = Mapping[str, Path]
"""Name in the project -> the user's own file, where that is new, edited or ignored by git."""


def find_uncommitted(project: Path, patterns: Iterable[str]) -> Uncommitted:
    if (tree := WorkingTree.around(project)) is None:
        return {}
    names = (name for name in _names(tree.root, (*patterns, *_SKILLS)) if tree.is_own(name))
    files = {name: (tree.root / name).resolve() for name in names if (tree.root / name).is_file()}
    # A link may have come with an applied candidate, and lead to any of the user's files.
    return {name: file for name, file in files.items() if file.suffix == ".md"}


def in_home(uncommitted: Uncommitted) -> dict[str, Path]:
    """Where an agent can read those: outside its checkout, so that no candidate holds them."""
    shown = {}
    for name, file in uncommitted.items():
        if _is_skill(name) and file.name == "SKILL.md":  # A skill comes with its scripts.
            shown[f"{_IN_HOME}/{Path(name).parent}"] = file.parent
        else:
            shown[f"{_IN_HOME}/{name}"] = file
    return shown


def project_instructions(box: Box, patterns: Iterable[str], uncommitted: Uncommitted) -> str:
    """The files that match, and a list of the skills.

    Call this while no agent runs in the checkout, so that no file can turn into a link.
    """
    own_skills = {name: file for name, file in uncommitted.items() if _is_skill(name)}
    own_files = {name: file for name, file in uncommitted.items() if name not in own_skills}
    files, skills = _texts(box, patterns, own_files), _texts(box, _SKILLS, own_skills)
    text = "\n\n".join((*_instructions(files), *_skills(skills)))
    return text.encode()[:_LONGEST_TEXT].decode(errors="ignore")


def _instructions(files: Iterable[tuple[str, str]]) -> Iterator[str]:
    found = {text: place for place, text in files}
    room = _ROOM_FOR_FILES
    for text, place in found.items():
        if (room := room - len(text.encode())) < 0:
            yield _READ_IT.format(place)
        else:
            yield f"The project's instructions, from {place} (an @ marks a file to read):"
            yield text
    if found:
        yield _SUBFOLDERS


def _skills(files: Iterable[tuple[str, str]]) -> Iterator[str]:
    for place, text in files:
        header = match[1] if (match := _FRONT_MATTER.match(text)) else ""
        if not _FOR_PEOPLE_ONLY.search(header):
            summary = "".join(_SUMMARY.findall(header))
            yield f"The project has a skill in {place}. Read it when it fits your task.\n{summary}"


def _is_skill(name: str) -> bool:
    return any(map(Path(name).match, _SKILLS))


def _texts(box: Box, patterns: Iterable[str], own: Uncommitted) -> Iterator[tuple[str, str]]:
    """Each file's path as the agent sees it, and its text."""
    files = {
        name: box.checkout / name
        for name in _names(box.checkout, patterns)
        if name not in own and is_plain_folder(box.checkout, Path(name).parent)
    }
    files |= {f"{box.home_inside}/{_IN_HOME}/{name}": file for name, file in own.items()}
    return ((place, text) for place, file in files.items() if (text := _read(file, place)))


def _names(root: Path, patterns: Iterable[str]) -> Iterator[str]:
    for pattern in patterns:
        names = (str(path.relative_to(root)) for path in islice(root.glob(pattern), _MOST_FILES))
        yield from sorted(filter(str.isprintable, names))


def _read(file: Path, place: str) -> str:
    try:
        facts = file.lstat()
        if stat.S_ISLNK(facts.st_mode) or facts.st_size > _LONGEST_FILE:
            return _READ_IT.format(place)
        text = file.read_text("utf-8-sig", "ignore") if stat.S_ISREG(facts.st_mode) else ""
    except OSError:
        return ""
    return text.replace("\0", "").strip()
