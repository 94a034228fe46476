"""What all the sandboxes of one run share: this machine, this repository and their settings."""

from functools import cached_property
from pathlib import Path

from h5i_tui.sandbox.access import Tier
from h5i_tui.sandbox.hosts import remembered_hosts
from h5i_tui.sandbox.loans import Loan, users_loans
from h5i_tui.sandbox.objects import ObjectStore
from h5i_tui.sandbox.overlays import Mounter, find_mounter
from h5i_tui.sandbox.python_envs import editable_sources, environment_of
from h5i_tui.sandbox.registries import Registries
from h5i_tui.sandbox.tiers import Extras, process_extras
from h5i_tui.sandbox.toolchain import Toolchain
from h5i_tui.sandbox.upstream import Interceptor, ca_files
from h5i_tui.settings.project import ProjectSettings
from h5i_tui.settings.sandbox import SandboxSettings
from h5i_tui.store.credentials import env_file_secrets
from h5i_tui.store.repository import Repository

_SHORTEST_SECRET = 8


class Surroundings:
    """Each fact is looked up when it is first needed, in a worker thread."""

    def __init__(
        self, store: ObjectStore, settings: SandboxSettings, project: ProjectSettings
    ) -> None:
        self.store = store
        self.repo = store.repo
        self.settings = settings
        self.project = project
        self.grants = settings.grants(self.repo)
        self.toolchain = Toolchain(self.repo)
        self.hosts_for_this_run: set[str] = set()

    @property
    def allowed_hosts(self) -> list[str]:
        return [*self.grants.allowed_hosts, *self.hosts_for_this_run, *remembered_hosts(self.repo)]

    @cached_property
    def registries(self) -> Registries:
        return Registries()

    @cached_property
    def interceptor(self) -> Interceptor | None:
        return Interceptor() if self.registries.needs_tls else None

    @cached_property
    def loans(self) -> list[Loan]:
        extra, env_files = self.project.files, self.settings.env_files
        return users_loans(self.repo, self.store.base, extra, env_files=env_files)

    @cached_property
    def secrets(self) -> tuple[str, ...]:
        found = set(self.registries.secrets)
        for loan in self.loans:
            if loan.is_env_file:
                found |= env_file_secrets(Repository.around(self.repo), loan.layers[0])
        return tuple(sorted(secret for secret in found if len(secret) >= _SHORTEST_SECRET))

    @cached_property
    def readable(self) -> list[Path]:
        found = [*self.toolchain.readable, *self.grants.readable, self.store.base_objects]
        found += self.toolchain.needed_by(ca_files().values())
        for loan in self.loans:
            if loan.is_environment:
                found += self.toolchain.for_environment(loan.layers[0])
        return found

    @cached_property
    def outside_environments(self) -> list[Path]:
        """The Python installs on PATH that are not in the repository."""
        folders = [f for f in self.toolchain.path if not f.is_relative_to(self.repo)]
        found = [environment_of(folder) for folder in folders]
        return [*filter(None, found), Path.home() / ".local", *self.toolchain.python_installs]

    @cached_property
    def editable_folders(self) -> list[Path]:
        """The folders of the repository that those import from, relative to it."""
        sources = (*editable_sources(env) for env in self.outside_environments)
        return [s.relative_to(self.repo) for s in sources if s.is_relative_to(self.repo)]

    def shows(self, path: Path) -> bool:
        """Whether something outside the commit is there in a sandbox."""
        lent = [self.repo / loan.name for loan in self.loans if loan.place == "checkout"]
        folders = [*self.readable, *lent, Path("/dev"), Path("/proc")]
        return any(path.is_relative_to(shown) or shown.is_relative_to(path) for shown in folders)

    def extras(self, tier: Tier) -> Extras:
        return process_extras() if tier == "process" else Extras(False, False)

    def mounter(self, tier: Tier) -> Mounter | None:
        return self._mounter if tier == "supervised" else None

    @cached_property
    def _mounter(self) -> Mounter | None:
        return find_mounter(self.store.path)
