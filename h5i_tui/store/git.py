"""Calling the git program."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import IO

from h5i_tui.errors import BadInput, GitFailed

# Set by a hook, an alias or an editor; they would point git at another repository or other paths.
_REDIRECTS = {
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"),
    *("GIT_OBJECT_DIRECTORY", "GIT_NAMESPACE"),
    *(f"GIT_{kind}_PATHSPECS" for kind in ("LITERAL", "GLOB", "NOGLOB", "ICASE")),
}
# Before 2.45, `safe.bareRepository=explicit` also refuses a clone's own .git folder, and ours.
_OWN_GIT_FOLDER = ("-c", "safe.bareRepository=all")

UNCONFIGURED = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_COUNT": "0",
    "GIT_CONFIG_PARAMETERS": "",
    "GIT_ATTR_NOSYSTEM": "1",
    "XDG_CONFIG_HOME": os.devnull,
}
"""In this environment, attributes that an agent wrote have no filter or driver to name."""

NO_HOOKS = ("-c", "core.hooksPath=/dev/null")


def git_environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name not in _REDIRECTS}
    return {**inherited, "LC_MESSAGES": "C", "GIT_OPTIONAL_LOCKS": "0", **(extra or {})}


def borrowing(objects: Path) -> dict[str, str]:
    """The environment in which git also reads that folder of objects. Quoted, for colons."""
    quoted = str(objects).replace("\\", "\\\\").replace('"', '\\"')
    return {"GIT_ALTERNATE_OBJECT_DIRECTORIES": f'"{quoted}"'}


def git_bytes(
    directory: Path,
    *arguments: str,
    stdin: bytes | IO[bytes] = b"",
    env: Mapping[str, str] | None = None,
    ok: tuple[int, ...] = (0,),
) -> bytes:
    """Run git in `directory`, with the user's configuration and no hooks, and return its output."""
    own = _OWN_GIT_FOLDER if directory.name.endswith(".git") else ()
    try:
        done = subprocess.run(
            ["git", "-C", directory, *NO_HOOKS, *own, *arguments],
            input=stdin if isinstance(stdin, bytes) else None,
            stdin=None if isinstance(stdin, bytes) else stdin,
            capture_output=True,
            env=git_environment(env),
            # Ctrl-C must not cut a write short, and a prompt must fail, not hang unseen.
            start_new_session=True,
        )
    except FileNotFoundError:
        raise BadInput("git is not on PATH.", remedy="Install git 2.38 or later.") from None
    if done.returncode not in ok:
        command = next(word for word in arguments if word[0] != "-" and "=" not in word)
        raise GitFailed(f"git {command} failed: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def git(
    directory: Path,
    *arguments: str,
    stdin: bytes | IO[bytes] = b"",
    env: Mapping[str, str] | None = None,
    ok: tuple[int, ...] = (0,),
) -> str:
    """`git_bytes` as text without the last newline. Paths survive whatever their encoding."""
    output = git_bytes(directory, *arguments, stdin=stdin, env=env, ok=ok)
    return os.fsdecode(output).removesuffix("\n")


def changed_paths(directory: Path, old: str, new: str) -> list[str]:
    """Where two commits differ. A renamed file counts under both of its names."""
    return git(directory, "diff-tree", "-r", "-z", "--name-only", old, new).split("\0")[:-1]
