"""The variables that a sandbox starts with. Nothing else of the user's environment goes in."""

import os
from collections.abc import Iterator
from pathlib import Path
from string import Template
from typing import Any

from h5i_tui.sandbox.loans import PNPM_STORE
from h5i_tui.sandbox.surroundings import Surroundings
from h5i_tui.sandbox.upstream import CA_VARIABLES
from h5i_tui.sandbox.view import USER, View
from h5i_tui.settings.project import Service

_INHERITED = (
    *("LANG", "LC_ALL", "LC_CTYPE", "TZ", "TERM", "COLORTERM", "SSL_CERT_DIR", "CC", "CXX"),
    *("JAVA_HOME", "GOROOT", "PYENV_VERSION", "RUSTUP_TOOLCHAIN", *CA_VARIABLES),
)
OFFLINE = {"UV_OFFLINE": "1", "CARGO_NET_OFFLINE": "true"}


def base_environment(around: Surroundings, view: View, temp: Path) -> dict[str, str]:
    inherited = (*_INHERITED, *around.grants.pass_env)
    env = {name: os.environ[name] for name in inherited if name in os.environ}
    env |= around.toolchain.managers | around.registries.env
    env |= {"HOME": str(view.home), "TMPDIR": str(temp), "USER": USER, "LOGNAME": USER}
    env |= {"PATH": os.pathsep.join(map(str, dict.fromkeys(_path(around, view))))}
    env["GIT_CONFIG_NOSYSTEM"] = "1"  # Git stops at a file that exists but that it may not read.
    # A cache and the folder it fills are on different mounts, so they cannot share files.
    env |= {"UV_LINK_MODE": "copy", "pnpm_config_verify_deps_before_run": "false"}
    if (around.repo / "pnpm-lock.yaml").exists():
        env["pnpm_config_store_dir"] = env["npm_config_store_dir"] = str(view.home / PNPM_STORE)
    env |= around.project.env
    if view.root != around.repo and around.editable_folders:
        # This comes before what an editable install adds, which leads to the user's own tree.
        own = [str(view.root / folder) for folder in around.editable_folders]
        env["PYTHONPATH"] = os.pathsep.join(filter(None, [env.get("PYTHONPATH"), *own]))
    return env


def proxy_environment(url: str) -> dict[str, str]:
    env = {"http_proxy": url, "https_proxy": url, "no_proxy": "localhost,127.0.0.1,::1"}
    return env | {name.upper(): value for name, value in env.items()}


def with_services(
    services: dict[str, Service], ports: list[int], temp: Path, env: dict[str, str]
) -> tuple[list[dict[str, Any]], dict[str, str]]:
    """The keeper's instructions for each service, and the environment with all they export."""
    plans = []
    for (name, service), port in zip(services.items(), ports, strict=True):
        own = {"PORT": str(port), "DATA": str(temp / "services" / name)}
        env = env | {key: Template(text).safe_substitute(own) for key, text in service.env.items()}
        asked = service.model_dump(include={"command", "ready", "timeout"})
        plans.append({**asked, "name": name, "env": env | own})
    return plans, env


def _path(around: Surroundings, view: View) -> Iterator[Path]:
    environments = [
        loan.name for loan in view.loans if loan.is_environment and "/" not in loan.name
    ]
    for name in sorted({".venv", *environments}):
        yield view.root / name / "bin"
    for folder in around.toolchain.path:
        in_repo = folder.is_relative_to(around.repo)
        yield view.root / folder.relative_to(around.repo) if in_repo else folder
    yield view.root / "node_modules/.bin"
