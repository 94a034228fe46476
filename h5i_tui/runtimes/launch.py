"""An operator's command line, and what a sandbox needs in order to run it."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from h5i_tui.errors import BadInput
from h5i_tui.runtimes.working_tree import WorkingTree
from h5i_tui.sandbox.access import Access, Box
from h5i_tui.sandbox.toolchain import Toolchain
from h5i_tui.settings.runtimes import RuntimeSettings, handed_on, secrets_among

_OF_THE_PROCESS = re.compile(r"/(proc|sys|dev(?!/shm/))/")
"""The sandbox has its own of these, and the worker's must stay out of it."""


@dataclass(frozen=True)
class _InCheckout:
    path: Path


@dataclass(frozen=True)
class _InHome:
    path: str
    source: Path


_Word = str | Path | _InCheckout | _InHome
"""Plain text, a file seen at its own path, or a file that is somewhere else in the sandbox."""


@dataclass(frozen=True)
class Launch:
    words: tuple[_Word, ...]
    env: Mapping[str, str]
    secrets: tuple[str, ...]
    access: Access

    def argv(self, box: Box) -> list[str]:
        return [_spell(word, box) for word in self.words]

    @property
    def program_on_host(self) -> str | None:
        """None for a program that the repository supplies, which must not run outside a sandbox."""
        return str(self.words[0]) if isinstance(self.words[0], str | Path) else None


def plan_launch(command: Sequence[str], options: RuntimeSettings, cwd: Path) -> Launch:
    """Find the program and the files that the command names. Relative names start at `cwd`."""
    _check_words(command)
    words = (_program(command[0], cwd), *(_argument(word, cwd) for word in command[1:]))
    passed = handed_on(options.pass_env)
    access = Access(
        readable=(*(word for word in words if isinstance(word, Path)), *options.readable),
        home_files={word.path: word.source for word in words if isinstance(word, _InHome)},
        hosts=options.hosts,
    )
    return Launch(words, {**options.env, **passed}, secrets_among(passed), access)


def _check_words(command: Sequence[str]) -> None:
    words_ok = all(isinstance(word, str) and "\0" not in word for word in command)
    if isinstance(command, str) or not command or not words_ok:
        raise BadInput(
            f"The command {command!r} is not a list of words.",
            remedy='Write it like ["sh", "-c", "my-agent --fast"].',
        )


def _program(word: str, cwd: Path) -> _Word:
    if "/" not in word:
        folders = [*Toolchain(cwd).path, cwd / ".venv/bin", cwd / "node_modules/.bin"]
        if shutil.which(word, path=os.pathsep.join(map(str, folders))):
            return word  # Every sandbox has these on its PATH.
        raise BadInput(
            f"The agent program {word!r} is not on PATH.",
            remedy="Install it, or give its full path.",
        )
    path = _absolute(word, cwd)
    if not os.path.isfile(path):  # noqa: PTH113
        raise BadInput(f"The agent program {path} does not exist.", remedy="Check the path.")
    if not os.access(path, os.X_OK):
        raise BadInput(f"The agent program {path} is not executable.", remedy=f"chmod +x {path}")
    return _place(path, cwd)


def _argument(word: str, cwd: Path) -> _Word:
    path = _absolute(word, cwd)
    # Unlike Path.is_file, this takes a script too long to be a file name calmly.
    if not os.path.isfile(path) or _OF_THE_PROCESS.match(str(path)):  # noqa: PTH113
        return word
    placed = _place(path, cwd)
    return word if placed == _InCheckout(Path(word)) else placed


def _absolute(word: str, cwd: Path) -> Path:
    expanded = Path.home() / word[2:] if word.startswith("~/") else cwd / word
    return Path(os.path.normpath(expanded.absolute()))


def _place(path: Path, cwd: Path) -> _Word:
    """Where the agent finds a file. The user's working tree is not in the sandbox."""
    tree, real = WorkingTree.around(cwd), path.parent.resolve() / path.name
    if not (tree and real.is_relative_to(tree.root)):
        return path
    relative = real.relative_to(tree.root)
    if tree.is_committed(relative):
        return _InCheckout(relative)
    if "node_modules" in relative.parts or (path.parent.parent / "pyvenv.cfg").exists():
        return path  # The sandbox brings the project's dependencies, and they cannot be moved.
    return _InHome(f".h5i-command/{relative}", path)


def _spell(word: _Word, box: Box) -> str:
    match word:
        case _InCheckout(path):
            return f"{box.checkout_inside}/{path}"
        case _InHome(path):
            return f"{box.home_inside}/{path}"
        case _:
            return str(word)
