"""The likely reason why a command that works on the host failed in a sandbox."""

import os
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from h5i_tui.model.logline import LogKind
from h5i_tui.sandbox.access import Tier
from h5i_tui.sandbox.loans import untracked
from h5i_tui.sandbox.tiers import obstacle, process_extras
from h5i_tui.settings.places import config_file
from h5i_tui.settings.project import PROJECT_FILE

_NO_RUNNER = re.compile(r"python[\d.]*: No module named (pytest|tox|nox)$")
_NO_PROGRAM = re.compile(r"([\w.+-]+): (?:command )?not found")
_NO_FILE = re.compile(r"no such file|ENOENT|permission denied|EACCES|not found|not exist", re.I)
_NO_SERVER = re.compile(r"connection refused|ECONNREFUSED|could(n't| not) connect|on socket", re.I)
_DENIAL = re.compile(
    r"not permitted|permission ?(denied|error)|\bE(ACCES|PERM)\b|out of pty|path too long", re.I
)
_PATH = re.compile(r"[\w.@+/-]*[./][\w.@+/-]*\w")
_SERVERS = {"Postgres": "5432", "Redis": "6379", "MySQL": "3306", "MongoDB": "27017"}


def missing_runner(argv: Sequence[str], status: int, last_line: str) -> str | None:
    """The test runner that the command names, if all that it said is that this is not installed."""
    found = _NO_PROGRAM.search(last_line) if status == 127 else _NO_RUNNER.search(last_line)
    return found[1] if found and found[1] in " ".join(argv).split() else None


def is_denial(line: str) -> bool:
    return bool(_DENIAL.search(line))


def limits_of(tier: Tier) -> str | None:
    """What sound tests may need and that tier refuses on this host, with the remedy."""
    if tier != "process" or not (refused := process_extras().refused()):
        return None
    missing = obstacle("supervised")
    remedy = missing.remedy if missing else "Use --isolation supervised."
    return (
        f"On this host, 'process' isolation refuses the tests their own {', '.join(refused)}. "
        f"'supervised' allows them. {remedy}"
    )


def likely_causes(
    lines: Sequence[tuple[LogKind, str]], repo: Path, tier: Tier, is_shown: Callable[[Path], bool]
) -> list[str]:
    text = [line for _, line in lines]
    causes = [line for kind, line in lines if kind == "refused"]
    causes += _missing_programs(text)
    causes += _missing_service(text)
    causes += _hidden_paths([line for line in text if _NO_FILE.search(line)], repo, is_shown)
    if any(map(is_denial, text)):
        causes += filter(None, [limits_of(tier)])
    return list(dict.fromkeys(causes))[:5]


def _missing_programs(text: list[str]) -> Iterator[str]:
    for line in text:
        found = _NO_RUNNER.search(line) or _NO_PROGRAM.search(line)
        if found and (found.re is _NO_RUNNER or not shutil.which(found[1])):
            yield f"{found[1]} is not installed. Install it, or have `setup` do so."


def _missing_service(text: list[str]) -> Iterator[str]:
    if complaints := " ".join(line for line in text if _NO_SERVER.search(line)):
        known = (name for name, port in _SERVERS.items() if port in complaints)
        yield (
            f"The tests need {next(known, 'a server')}, and a sandbox cannot reach this machine's. "
            f"Start one under [services] in {PROJECT_FILE}, or set `forward_ports` for this "
            f"repository in {config_file()}."
        )


def _hidden_paths(text: list[str], repo: Path, is_shown: Callable[[Path], bool]) -> Iterator[str]:
    own = [repo / name for name in untracked(repo)]
    for word in (*_PATH.findall(line[:2000]) for line in text):
        path = Path(os.path.normpath(repo / word))
        if not os.path.lexists(path) or is_shown(path):
            continue
        if not path.is_relative_to(repo):
            yield f"{path} is hidden. Add it to `readable` under [sandbox] in {config_file()}."
        elif any(path.is_relative_to(name) for name in own):
            name = path.relative_to(repo)
            yield f"{name} is not committed. Commit it, or add it to `files` in {PROJECT_FILE}."
