"""What sandboxes borrow from the user: dependency folders, caches and a few ignored files."""

import os
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path, PurePath
from typing import Literal, NamedTuple

from h5i_tui.errors import SandboxError
from h5i_tui.sandbox.objects import joined, split
from h5i_tui.sandbox.paths import is_plain_folder, remove, xdg
from h5i_tui.sandbox.python_envs import pointer_files
from h5i_tui.store.git import git

ENV_FILES = (".env", ".env.local", ".env.test", ".env.test.local")
# Build output is here only when its tool rebuilds what changed. A borrowed `dist` would be
# the user's code, tested in the candidate's name.
_WHEN_IGNORED = ("vendor", "Pods", ".gradle", ".bundle", "*.egg-info", "_version.py")


@dataclass(frozen=True)
class Loan:
    """A sandbox starts with it, and its writes there stay its own."""

    place: Literal["checkout", "home"]
    name: str
    layers: tuple[Path, ...]
    """The user's copy, and then what the setup command changed in it."""
    made_in: tuple[Path, Path]
    """The project folder and the home that paths written inside it refer to."""
    needed: bool = True
    """False for a cache that only saves downloads, and so is not worth copying."""

    @property
    def is_env_file(self) -> bool:
        name = PurePath(self.name).name
        return (name.startswith(".env") or name.endswith(".env")) and self.layers[0].is_file()

    @property
    def is_environment(self) -> bool:
        return self.place == "checkout" and (self.layers[0] / "pyvenv.cfg").is_file()

    def last_filled(self) -> list[int]:
        """Times that move when the user installs or builds into it."""
        if self.place == "home":
            return []
        folder = self.layers[0]
        places = [folder, *folder.glob("lib/python*/site-packages")]
        if folder.name == "target":
            places += [*folder.glob("*/deps"), *folder.glob("*/*/deps")]
        return [place.stat().st_mtime_ns for place in places if place.exists()]


class Cache(NamedTuple):
    name: str
    """Its usual place under a home."""
    variable: str
    below: str
    """Its place under the folder that the variable names."""
    manifests: tuple[str, ...]
    needed: bool = False


_PYTHON = ("pyproject.toml", "setup.py", "requirements.txt")
_NODE = ("package.json",)
PNPM_STORE = ".local/share/pnpm/store"
CACHES = (
    Cache(".cache/uv", "UV_CACHE_DIR", "", _PYTHON),
    Cache(".cache/pip", "PIP_CACHE_DIR", "", _PYTHON),
    Cache(".npm/_cacache", "npm_config_cache", "_cacache", _NODE),
    Cache(PNPM_STORE, "PNPM_HOME", "store", ("pnpm-lock.yaml",)),
    Cache(".cache/pnpm", "npm_config_cache_dir", "", ("pnpm-lock.yaml",)),
    Cache(".cache/yarn", "YARN_CACHE_FOLDER", "", ("yarn.lock",)),
    Cache(".cache/node/corepack", "COREPACK_HOME", "", _NODE, needed=True),
    Cache(".cargo/registry", "CARGO_HOME", "registry", ("Cargo.toml",), needed=True),
    Cache(".cargo/git", "CARGO_HOME", "git", ("Cargo.toml",), needed=True),
    Cache("go/pkg/mod", "GOMODCACHE", "", ("go.mod",), needed=True),
    Cache(".cache/go-build", "GOCACHE", "", ("go.mod",)),
    Cache(".m2/repository", "", "", ("pom.xml",), needed=True),
    Cache(".gradle/caches", "GRADLE_USER_HOME", "caches", ("gradlew",), needed=True),
    Cache(".gradle/wrapper", "GRADLE_USER_HOME", "wrapper", ("gradlew",), needed=True),
)


def untracked(repo: Path) -> list[str]:
    """What git does not track in the user's tree, without going into untracked folders."""
    return [name.rstrip("/") for name in split(git(repo, "ls-files", "-z", "-o", "--directory"))]


def is_dependency_folder(path: Path) -> bool:
    cargo_output = path.name == "target" and (path.parent / "Cargo.toml").exists()
    return path.name == "node_modules" or cargo_output or (path / "pyvenv.cfg").is_file()


def is_usual(name: str) -> bool:
    return any(fnmatch(PurePath(name).name, pattern) for pattern in _WHEN_IGNORED)


def users_loans(repo: Path, base: str, extra: Iterable[str], *, env_files: bool) -> list[Loan]:
    found = untracked(repo)
    names = [name for name in found if is_dependency_folder(repo / name)]
    usual = [n for n in found if is_usual(n) or (env_files and PurePath(n).name in ENV_FILES)]
    if usual:
        asked = joined([f"./{name}" for name in usual])
        ignored = git(repo, "check-ignore", "-z", "--stdin", stdin=asked, ok=(0, 1))
        names += [name.removeprefix("./") for name in split(ignored)]
    names += [name for name in extra if _is_own_file(repo, name) and name not in names]
    in_base = split(git(repo, "ls-tree", "-r", "-t", "-z", "--name-only", base))
    loans = [
        Loan("checkout", name, ((repo / name).resolve(),), (repo, Path.home()))
        for name in sorted(set(names).difference(in_base))
        if (repo / name).exists() and not set(map(str, PurePath(name).parents)) & set(names)
    ]
    return loans + list(_caches({name.rpartition("/")[2] for name in in_base}, repo))


def _is_own_file(repo: Path, name: str) -> bool:
    """A link could lead anywhere, and the project's settings may widen no permission."""
    return (repo / name).resolve() == repo / name


def _caches(file_names: set[str], repo: Path) -> Iterator[Loan]:
    for cache in CACHES:
        source = Path.home() / cache.name
        for kind, usual in (("CACHE", ".cache/"), ("DATA", ".local/share/")):
            if cache.name.startswith(usual):
                source = xdg(kind) / cache.name.removeprefix(usual)
        if moved := os.environ.get(cache.variable):
            source = Path(moved, cache.below)
        if file_names.intersection(cache.manifests) and source.is_absolute() and source.is_dir():
            yield Loan("home", cache.name, (source.resolve(),), (repo, Path.home()), cache.needed)


def copy(source: Path, target: Path, *, merge: bool = False) -> None:
    """Copy with shared blocks where the file system has them. Links stay links."""
    options = ["-a", "--reflink=auto"] if sys.platform == "linux" else ["-Rpc"]
    operands = [f"{source}/." if merge else str(source), str(target)]
    done = subprocess.run(["cp", *options, *operands], capture_output=True, text=True)
    if done.returncode:
        raise SandboxError(f"Cannot copy {source} into a sandbox: {done.stderr.strip()}")


def copy_loan(loan: Loan, target: Path, draft: Path, moves: dict[Path, Path]) -> None:
    """Copy it whole or not at all, pointing what it says of each old folder at the new one."""
    remove(draft)
    copy(loan.layers[0], draft)
    if moves and loan.place == "checkout" and draft.is_dir():
        _relocate(draft, moves)
    remove(target)
    draft.rename(target)


def _relocate(folder: Path, moves: dict[Path, Path]) -> None:
    new = {os.fsencode(old): os.fsencode(path) for old, path in moves.items()}
    names = b"|".join(map(re.escape, sorted(new, key=len, reverse=True)))
    mention = re.compile(rb"(?<![\w.-])(%s)(?![\w.-])" % names)

    def moved(text: bytes) -> bytes:
        return mention.sub(lambda match: new[match[1]], text)

    scripts = [*folder.glob("bin/*"), *folder.glob(".bin/*"), *folder.glob(".modules.yaml")]
    for file in (*scripts, *pointer_files(folder)):
        plain = is_plain_folder(folder, file.parent.relative_to(folder)) and not file.is_symlink()
        if plain and file.is_file() and b"\0" not in (text := file.read_bytes()):
            mode = file.stat().st_mode
            file.unlink()  # It may be read-only.
            file.write_bytes(_short_shebang(moved(text)))
            file.chmod(mode)
    # Package managers link a workspace's own packages at these two depths.
    for link in (*folder.glob("*"), *folder.glob("@*/*")):
        if is_plain_folder(folder, link.parent.relative_to(folder)) and link.is_symlink():
            target = moved(os.fsencode(link.readlink()))
            link.unlink()
            link.symlink_to(os.fsdecode(target))


def _short_shebang(script: bytes) -> bytes:
    """The kernel reads only 255 bytes of a `#!` line, and cuts it at a space."""
    line, _, rest = script.partition(b"\n")
    if not re.fullmatch(rb"#!/.*/python[\d.]*", line) or (len(line) < 250 and b" " not in line):
        return script
    return b"#!/bin/sh\n'''exec' \"%s\" \"$0\" \"$@\"\n' '''\n%s" % (line[2:], rest)
