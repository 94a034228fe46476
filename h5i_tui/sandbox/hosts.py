"""Which hosts a sandbox may reach."""

import os
from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path
from urllib.parse import urlsplit

from h5i_tui.errors import BadInput
from h5i_tui.settings.places import state_directory
from h5i_tui.settings.sandbox import host_rule

LOOPBACK = ("localhost", "127.0.0.1", "::1")


def checked_host(text: str) -> str:
    try:
        return host_rule(text)
    except ValueError as error:
        raise BadInput(f"{error}.") from None


def allow_host_for_repository(repo: Path, host: str) -> None:
    """Remember a host on this machine. Runs under way take it up at their next request."""
    rule = checked_host(host)
    if rule not in remembered_hosts(repo):
        remembered_hosts_file(repo).parent.mkdir(parents=True, exist_ok=True)
        with remembered_hosts_file(repo).open("a") as file:
            file.write(f"{rule}\n")


def remembered_hosts(repo: Path) -> list[str]:
    path = remembered_hosts_file(repo)
    return path.read_text().split() if path.exists() else []


def remembered_hosts_file(repo: Path) -> Path:
    digest = sha256(os.fsencode(repo.resolve())).hexdigest()[:16]
    return state_directory() / "allowed-hosts" / f"{digest}.txt"


def address_of(url: str) -> tuple[str, int]:
    parts = urlsplit(url)
    return parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)


def authority(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def permits(rules: Iterable[str], host: str, port: int) -> bool:
    """A rule with no port covers the web's two. `*.a.org` covers subdomains, not `a.org`."""
    exact = authority(host, port)
    names = [exact, exact.rpartition(":")[0]] if port in (80, 443) else [exact]
    return any(
        name == rule or (rule.startswith("*.") and name.endswith(rule[1:]))
        for rule in rules
        for name in names
    )


def loopback_ports(rules: Iterable[str]) -> dict[int, str]:
    """Port -> host, for the rules that name this machine: programs ask no proxy for those."""
    parts = (rule.rpartition(":") for rule in rules)
    return {int(port): host.strip("[]") for host, _, port in parts if host.strip("[]") in LOOPBACK}
