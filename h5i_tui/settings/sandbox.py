"""`[sandbox]`: what the operator lets sandboxes reach."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from h5i_tui.settings.section import Section

_HOST = re.compile(r"((\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*|\[[0-9a-f:]+\])(:(?P<port>\d{1,5}))?")


def host_rule(text: str) -> str:
    rule = text.strip().lower()
    match = _HOST.fullmatch(rule)
    if not match or not 0 < int(match["port"] or 443) < 65536:
        raise ValueError(
            f"{text!r} is not a host. Write example.org, *.example.org or example.org:8443"
        )
    return rule


def _absolute(path: Path) -> Path:
    if not path.expanduser().is_absolute():
        raise ValueError(f"{str(path)!r} must start with / or ~/")
    return path.expanduser()


Host = Annotated[str, AfterValidator(host_rule)]
Port = Annotated[int, Field(gt=0, lt=65536)]
AbsolutePath = Annotated[Path, AfterValidator(_absolute)]


class Grants(Section, frozen=True):
    allowed_hosts: tuple[Host, ...] = ()
    readable: tuple[AbsolutePath, ...] = ()
    """More files and folders that sandboxes may read."""
    pass_env: tuple[str, ...] = ()
    """More variables that sandboxes inherit."""


class RepositoryGrants(Grants, frozen=True):
    forward_ports: tuple[Port, ...] = ()
    forward_sockets: tuple[AbsolutePath, ...] = ()


class SandboxSettings(Grants, frozen=True):
    verifier_network: Literal["none", "allowed_hosts", "open"] = "none"
    env_files: bool = True
    """Whether sandboxes get a copy of the project's ignored `.env` files."""
    repositories: dict[AbsolutePath, RepositoryGrants] = Field(default_factory=dict)

    def grants(self, repo: Path) -> RepositoryGrants:
        """The grants for every repository together with those for this one."""
        tables = (table for path, table in self.repositories.items() if path.resolve() == repo)
        own = next(tables, RepositoryGrants())
        joined = {name: getattr(self, name) + getattr(own, name) for name in Grants.model_fields}
        return own.model_copy(update=joined)
