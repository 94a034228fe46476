"""The ids of runs and agents. They become ref names and folder names, hence the rules."""

import os
import re

from h5i_tui.errors import BadInput

JOURNAL_REFS = "refs/h5i/team/"
LOG_REFS = "refs/h5i/logs/"
H5I_LOG = "events.jsonl"
"""The one file at the ref of a run that h5i itself wrote."""

_RUN_ID = re.compile(r"[a-z0-9][a-z0-9._-]{0,63}")
_AGENT_ID = re.compile(r"[A-Za-z0-9_][A-Za-z0-9._-]{0,63}")


def _suits_git(name: str) -> bool:
    return ".." not in name and not name.endswith((".", ".lock"))


def is_run_id(name: str) -> bool:
    return bool(_RUN_ID.fullmatch(name)) and _suits_git(name)


def run_id(name: str) -> str:
    """The id in `name`, which may be the run's full ref."""
    run = name.removeprefix(JOURNAL_REFS)
    if not is_run_id(run):
        raise BadInput(
            f"{name!r} cannot be a run id.",
            remedy="Use up to 64 lower-case letters, digits, '.', '_' and '-', such as fix-auth.",
        )
    return run


def new_run_id(task: str) -> str:
    """The task's first words and a few random characters, such as fix-the-login-3f9a."""
    words = "-".join(re.findall(r"[a-z0-9]+", task.lower())[:4])[:32].strip("-")
    return f"{words or 'run'}-{os.urandom(2).hex()}"


def agent_id(name: str) -> str:
    if not (_AGENT_ID.fullmatch(name) and _suits_git(name)):
        raise BadInput(
            f"{name!r} cannot be an agent id.",
            remedy="Use up to 64 letters, digits, '.', '_' and '-', such as reviewer-1.",
        )
    return name
