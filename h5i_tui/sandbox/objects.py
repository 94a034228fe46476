"""A run's Git objects: the host-only store, and the part of them that each agent may see."""

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import pygit2

from h5i_tui.sandbox.paths import remove, vacate, xdg
from h5i_tui.store.git import UNCONFIGURED, borrowing, git
from h5i_tui.store.locks import locked

HISTORY = 1000
"""Commits that agents can look back on. All of a long history would take minutes to pack."""

GITLINK = "160000"
LFS_FILTER = '[filter "lfs"]\nprocess = git-lfs filter-process\nrequired = true\n'
# Never work, even in a project that forgot to ignore them.
_ALWAYS_IGNORED = b"__pycache__/\nnode_modules/\n.venv/\n"


def split(output: str) -> list[str]:
    return output.split("\0")[:-1]


def joined(paths: list[str]) -> bytes:
    return os.fsencode("".join(f"{path}\0" for path in paths))


def git_path(repo: Path, name: str) -> Path:
    return repo / git(repo, "rev-parse", "--git-path", name)


def gitlinks(listing: str) -> dict[str, str]:
    """Submodule path -> commit, from the output of `ls-tree -r -z`."""
    entries = (entry.partition("\t") for entry in split(listing) if entry.startswith(GITLINK))
    return {path: head.split()[2] for head, _, path in entries}


def lfs_storage(repo: Path) -> Path:
    common = repo / git(repo, "rev-parse", "--git-common-dir")
    return common / (git(repo, "config", "--type=path", "lfs.storage", ok=(0, 1)) or "lfs")


def is_partial_clone(repo: Path) -> bool:
    return bool(git(repo, "config", "--get-regexp", r"^remote\..*\.promisor$", ok=(0, 1)))


class ObjectStore:
    """Reads the user's objects but never writes there. Agents see only packs cut from it."""

    def __init__(self, repo: Path, directory: Path, base: str) -> None:
        self.repo = repo
        self.base = base
        self.path = directory / "store.git"
        self.base_objects = directory / "base"
        self._rules = self.path / "ignore-rules"
        self._ready = self.path / "ready"

    def git(
        self,
        *arguments: str,
        tree: Path | None = None,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        ok: tuple[int, ...] = (0,),
    ) -> str:
        """Run git on the store, with `tree` as its work tree. A `.git` in there is not read."""
        place = {"GIT_DIR": str(self.path), **({"GIT_WORK_TREE": str(tree)} if tree else {})}
        env = {**UNCONFIGURED, **place, **(env or {})}
        return git(tree or self.path, *arguments, stdin=stdin, env=env, ok=ok)

    def prepare(self) -> None:
        if self._ready.exists():
            return
        with locked(self.path.with_name("store.lock")):
            if self._ready.exists():
                return
            self.path.parent.chmod(0o700)
            self._create()
            self._pack_base()
            self._copy_ignore_rules()
            self._ready.touch()

    @cached_property
    def uses_lfs(self) -> bool:
        return LFS_FILTER in (self.path / "config").read_text(errors="replace")

    def commit(self, tree: str, parents: Sequence[str], message: str, agent: str) -> str:
        author = pygit2.Signature(agent, "agent@h5i-tui.invalid")
        text = message.replace("\0", "").encode(errors="replace")
        store = pygit2.Repository(self.path)
        return str(store.create_commit(None, author, author, text, tree, [*dict.fromkeys(parents)]))

    def give(self, commit: str, objects: Path) -> None:
        """Leave in `objects` just what a reader of the base pack lacks to have that commit."""
        for earlier in (objects / "pack").iterdir():
            earlier.unlink()
        if commit != self.base:
            self._pack(f"{commit}\n^{self.base}\n", objects)

    def _export(self, commit: str, folder: Path, submodule: Path) -> None:
        env = borrowing(git_path(submodule, "objects"))
        with TemporaryDirectory(dir=self.path) as scratch:
            index = {"GIT_INDEX_FILE": f"{scratch}/index"}
            self.git("read-tree", "-u", "--reset", commit, tree=folder, env=env | index)
        links = gitlinks(self.git("ls-tree", "-r", "-z", commit, env=env))
        self.fill_submodules(links, folder, submodule)

    def fill_submodules(self, links: Mapping[str, str], folder: Path, source: Path) -> None:
        """Write submodules out as plain files, as far as the user's clone has them."""
        for path, commit in links.items():
            vacate(folder, path).mkdir()
            if holds_commit(source / path, commit):
                self._export(commit, folder / path, source / path)

    def ignored(self, paths: list[str], tree: Path | None = None) -> set[str]:
        """Those that the rules in `tree` ignore; by default the user's, as the run began."""
        if not paths:
            return set()
        asked = joined([f"./{path}" for path in paths])  # A leading colon would be pathspec magic.
        command = ("check-ignore", "--no-index", "-z", "--stdin")
        found = self.git(*command, tree=tree or self._rules, stdin=asked, ok=(0, 1))
        return {path.removeprefix("./") for path in split(found)}

    def _create(self) -> None:
        for folder in (self.path, self.base_objects):
            remove(folder)
            folder.mkdir()
        pygit2.init_repository(self.path, bare=True)  # Git's defaults may be beyond libgit2.
        (self.base_objects / "pack").mkdir()
        alternates = f"{self.base_objects}\n{git_path(self.repo, 'objects')}\n"
        (self.path / "objects/info/alternates").write_bytes(os.fsencode(alternates))
        if (shallow := git_path(self.repo, "shallow")).exists():
            shutil.copyfile(shallow, self.path / "shallow")
        self.git("config", "checkout.workers", "0")
        if (storage := lfs_storage(self.repo)).is_dir() and shutil.which("git-lfs"):
            # The URL leads nowhere and outranks `.lfsconfig`, so a checkout downloads nothing.
            with (self.path / "config").open("a") as config:
                config.write(
                    f"{LFS_FILTER}[lfs]\nurl = file:///dev/null\nskipdownloaderrors = true\n"
                )
            self.git("config", "lfs.storage", str(storage))

    def _pack_base(self) -> None:
        depth = 1 if is_partial_clone(self.repo) else HISTORY
        lines = self.git("rev-list", "--parents", f"-{depth}", self.base).splitlines()
        parents = {commit: rest for commit, *rest in map(str.split, lines)}
        edge = {commit for commit, rest in parents.items() if any(p not in parents for p in rest)}
        if (self.path / "shallow").exists():
            edge |= parents.keys() & set((self.path / "shallow").read_text().split())
        if edge:
            (self.base_objects / "shallow").write_text("".join(f"{commit}\n" for commit in edge))
        # Build tools take the version from `git describe`.
        tags = [(tag, name) for tag, name, target in self._tags() if target in parents]
        listing = "".join(f"{tag} {name}\n" for tag, name in tags)
        (self.base_objects / "packed-refs").write_bytes(os.fsencode(listing))
        wanted = [self.base, *(tag for tag, _ in tags)]
        self._pack("".join(f"{name}\n" for name in wanted), self.base_objects)

    def _tags(self) -> Iterator[tuple[str, str, str]]:
        shape = "--format=%(objectname) %(refname) %(*objectname)"
        for line in filter(None, git(self.repo, "for-each-ref", shape, "refs/tags").split("\n")):
            tag, name, peeled = line.split(" ")
            yield tag, name, peeled or tag

    def _pack(self, revisions: str, objects: Path) -> None:
        shallow = self.base_objects / "shallow"
        edge = shallow.read_text().split() if shallow.exists() else []
        request = "".join(f"--shallow {commit}\n" for commit in edge) + revisions
        options = ("-q", "--revs", "--window=0", "--non-empty", "--delta-base-offset")
        # Unsynced: `give` runs again at every reset, and an fsync would be most of its cost.
        sync = ("-c", "core.fsync=none") if objects != self.base_objects else ()
        self.git(*sync, "pack-objects", *options, f"{objects}/pack/pack", stdin=request.encode())

    def _copy_ignore_rules(self) -> None:
        named = git(self.repo, "config", "--type=path", "core.excludesFile", ok=(0, 1))
        personal = self.repo / (named or xdg("CONFIG") / "git/ignore")
        sources = [
            path for path in (personal, git_path(self.repo, "info/exclude")) if path.is_file()
        ]
        rules = [_ALWAYS_IGNORED, *(path.read_bytes() for path in sources)]
        (self.path / "info/exclude").write_bytes(b"\n".join(rules))

        self._rules.mkdir()
        in_base = split(self.git("ls-tree", "-r", "-z", "--name-only", self.base))
        # One that ignores itself counts too.
        ours = ("--exclude=!.gitignore", ":(glob)**/.gitignore")
        found = ("ls-files", "-z", "-co", "--exclude-standard", *ours)
        for name in {*in_base, *split(git(self.repo, *found))}:
            if name.rpartition("/")[2] == ".gitignore":
                (self._rules / name).parent.mkdir(parents=True, exist_ok=True)
                (self._rules / name).write_bytes(self._users_version(name))

    def _users_version(self, name: str) -> bytes:
        path = self.repo / name
        if path.is_file() and not path.is_symlink():
            return path.read_bytes()
        return os.fsencode(self.git("cat-file", "blob", f"{self.base}:{name}", ok=(0, 128)))


def holds_commit(submodule: Path, commit: str) -> bool:
    asked = ("rev-parse", "-q", "--verify", f"{commit}^{{commit}}")
    return (submodule / ".git").exists() and bool(git(submodule, *asked, ok=(0, 1, 128)))
