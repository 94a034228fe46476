"""The user's programs: which folders a sandbox must be able to read for them to run."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from h5i_tui.sandbox.paths import outermost, xdg
from h5i_tui.sandbox.python_envs import editable_sources, environment_of
from h5i_tui.settings.places import config_file, state_directory

SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/gnu/store")
# Not all of /etc: for root that would include password hashes and private keys.
_SYSTEM_SETTINGS = (
    "alternatives ld.so.cache localtime protocols services mime.types fonts terminfo "
    "ssl/certs ssl/cert.pem ssl/openssl.cnf pki/tls/certs pki/tls/cert.pem pki/tls/openssl.cnf "
    "pki/ca-trust ca-certificates/extracted crypto-policies java java-*-openjdk maven/m2.conf "
    "maven/logging R bash.bashrc *-release *_version"
)
_INSTALL_MARKS = (
    "pyvenv.cfg",
    "versions",
    "installs",
    "release",
    "Cellar",
    "pkg/tool",
    "tools/image",
)
_INSTALL_PARTS = ("lib", "lib64", "libexec", "include", "share")
_CONDA_PARTS = ("conda-meta", "ssl", "etc", "compiler_compat", "*-conda-linux-gnu")
_VERSION_FILES = (".tool-versions", ".python-version", ".node-version", ".ruby-version")
_MANAGERS = {
    "rustup": ("RUSTUP_HOME", ".rustup"),
    "pyenv": ("PYENV_ROOT", ".pyenv"),
    "rbenv": ("RBENV_ROOT", ".rbenv"),
    "asdf": ("ASDF_DATA_DIR", ".asdf"),
    "mise": ("MISE_DATA_DIR", ".local/share/mise"),
    "volta": ("VOLTA_HOME", ".volta"),
    "uv": ("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python"),
}
_MAX_LINKS = 40

INTERPRETER = Path(getattr(sys, "_base_executable", sys.executable)).resolve()
"""Runs the keeper. It is not a virtual environment's, which may lie inside the repository."""


class Toolchain:
    def __init__(self, repo: Path) -> None:
        self._repo = repo
        self._home = Path.home()
        # Neither these nor any folder above them is ever shown whole.
        self._private = [
            *(repo, self._home, state_directory(), config_file(), Path("/tmp"), Path("/var/tmp")),
            *(self._home / name for name in (".local/share", ".local/lib", ".cargo", ".ssh")),
            *(xdg("DATA"), xdg("CACHE"), Path("/etc"), Path("/run"), Path("/opt")),
        ]

    @cached_property
    def path(self) -> list[Path]:
        """The user's PATH, and last the programs installed beside h5i-tui itself."""
        folders = [*os.get_exec_path(), os.fspath(Path(sys.executable).parent)]
        return [Path(os.path.normpath(f)) for f in dict.fromkeys(folders) if f.startswith("/")]

    @cached_property
    def own_program_folders(self) -> list[Path]:
        """Those on PATH that are not the system's."""
        real = set(map(Path.resolve, self.path))
        return [folder for folder in real if not any(map(folder.is_relative_to, SYSTEM))]

    @cached_property
    def managers(self) -> dict[str, str]:
        """Where version managers keep their installs, which they would look for in a new home."""
        places = {
            variable: Path(os.environ.get(variable) or self._managers_home(program) / default)
            for program, (variable, default) in _MANAGERS.items()
            if shutil.which(program)
        }
        return {variable: str(place) for variable, place in places.items() if place.is_dir()}

    def _managers_home(self, program: str) -> Path:
        """HOME may have been changed since the program was installed in a hidden folder of it."""
        found = Path(shutil.which(program) or "").parent.parent
        return found.parent if found.name.startswith(".") else self._home

    @cached_property
    def readable(self) -> list[Path]:
        found = [Path(folder) for folder in (*SYSTEM, *self.managers.values())]
        found += [*Path("/etc").glob(name) for name in _SYSTEM_SETTINGS.split()]
        found += [self._home / name for name in _VERSION_FILES]
        found += self._program(INTERPRETER)
        for folder in self.path:
            found += self._folder_of_programs(folder)
        return self._showable(found)

    @cached_property
    def python_installs(self) -> list[Path]:
        """The prefix of the `python3` on PATH; all of pyenv's, since a shim can lead to any."""
        python = Path(shutil.which("python3") or "/usr/bin/python3")
        if python.parent.name == "shims":
            return list(python.parent.parent.glob("versions/*"))
        return [python.parent.parent]

    def needed_by(self, paths: Iterable[Path]) -> list[Path]:
        """These files and folders, and for each program among them its install."""
        found: list[Path] = []
        for path in paths:
            is_program = path.is_file() and os.access(path, os.X_OK)
            found += self._program(path) if is_program else [path]
        return self._showable(found)

    def for_environment(self, environment: Path) -> list[Path]:
        """What a virtual environment in the project needs from outside it."""
        return self._showable([*self._program(environment / "bin/python"), *_sources(environment)])

    def _showable(self, paths: Iterable[Path]) -> list[Path]:
        existing = {path for path in set(paths) if os.access(path, os.R_OK)}
        resolved = {path: path.resolve() for path in existing}
        return outermost(
            *(path, real)
            for path, real in resolved.items()
            if not self._is_private(path) and not self._is_private(real)
        )

    def _is_private(self, path: Path) -> bool:
        inside = any(path.is_relative_to(root) for root in (self._repo, state_directory()))
        return inside or any(place.is_relative_to(path) for place in self._private)

    def _folder_of_programs(self, folder: Path) -> Iterator[Path]:
        if not os.access(folder, os.R_OK) or not folder.is_dir() or self._is_private(folder):
            return
        yield from self._install(folder)
        if folder.resolve() in (Path("/usr/bin"), Path("/usr/sbin")):
            return  # The system's own packages lead nowhere else, and there are thousands.
        with os.scandir(folder) as entries:
            links = [Path(entry) for entry in entries if entry.is_symlink() and entry.is_file()]
        for link in links:
            yield from self._program(link)

    def _program(self, path: Path) -> Iterator[Path]:
        """Every link on the way to a program, the installs they are in, and its interpreter's."""
        for _ in range(_MAX_LINKS):
            yield path
            if "node_modules" in path.parts:
                yield Path(*path.parts[: path.parts.index("node_modules") + 1])
            elif path.parent.name in ("bin", "sbin"):
                yield from self._install(path.parent)
            elif path.is_relative_to("/opt"):
                yield path.parent
            if path.is_symlink():
                path = Path(os.path.normpath(path.parent.resolve() / path.readlink()))
            elif interpreter := _interpreter(path):
                path = interpreter
            else:
                return

    def _install(self, folder: Path) -> Iterator[Path]:
        """A folder of programs, and what they were installed with."""
        yield folder
        root = folder.parent
        if folder.name == ".bin":
            yield root
        elif folder.name not in ("bin", "sbin", "shims") or root in (self._home, Path("/usr")):
            return
        elif self._is_private(root):
            yield from root.glob("lib/python*")
            yield root / "lib/node_modules"
        elif (root / "conda-meta").is_dir():
            # Its root holds other environments and a .condarc with channel tokens.
            yield from (*root.glob(part) for part in _INSTALL_PARTS + _CONDA_PARTS)
        elif any((root / mark).exists() for mark in _INSTALL_MARKS):
            yield root
        else:
            yield from (root / part for part in _INSTALL_PARTS)
        if environment := environment_of(folder):
            yield from _sources(environment)
            if (python := folder / "python").is_symlink() and python.resolve().parent != folder:
                yield from self._linked_python(python)

    def _linked_python(self, python: Path) -> Iterator[Path]:
        """A virtual environment's interpreter. Its links may name it by an alias of its folder."""
        target = python
        while target.is_symlink() and target.exists():
            target = Path(os.path.normpath(target.parent / target.readlink()))
            if not environment_of(target.parent):
                yield from self._program(target)
                return


def _sources(environment: Path) -> Iterator[Path]:
    """The packages of other projects that are installed editable, without the rest of those."""
    for folder in editable_sources(environment):
        yield from (marker.parent for marker in folder.glob("*/__init__.py"))
        yield from folder.glob("*.py")


def _interpreter(script: Path) -> Path | None:
    if not script.is_file() or not os.access(script, os.R_OK):
        return None
    with script.open("rb") as file:
        line = file.readline(256)
    words = os.fsdecode(line[2:]).split() if line.startswith(b"#!") else []
    return Path(words[0]) if words and words[0].startswith("/") and "\0" not in words[0] else None
