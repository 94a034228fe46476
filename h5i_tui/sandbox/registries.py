"""The package registries that the user's own tools use, with the credentials kept apart.

Only the user's settings are read. A repository's `.npmrc` or `uv.toml` opens no host.
"""

import configparser
import netrc
import os
import re
import tomllib
from base64 import b64encode
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

lazy import tomlkit

from h5i_tui.sandbox.hosts import address_of, authority
from h5i_tui.sandbox.paths import xdg

PUBLIC = (
    *("pypi.org", "files.pythonhosted.org", "registry.npmjs.org", "registry.yarnpkg.com"),
    *("index.crates.io", "static.crates.io", "proxy.golang.org", "sum.golang.org"),
    *("repo.maven.apache.org", "index.rubygems.org", "rubygems.org"),
)
_VARIABLES = (
    *("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_TRUSTED_HOST", "UV_DEFAULT_INDEX", "UV_INDEX"),
    *("UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_NATIVE_TLS", "UV_SYSTEM_CERTS", "GOPROXY"),
    *("npm_config_registry", "NPM_CONFIG_REGISTRY", "COREPACK_NPM_REGISTRY"),
)
_PIP_KEYS = ("index-url", "extra-index-url", "trusted-host")
_UV_KEYS = (
    *("index", "index-url", "extra-index-url", "index-strategy", "allow-insecure-host"),
    *("native-tls", "system-certs", "exclude-newer"),
)
_URL = re.compile(r"https?://[^\s,|]+")


class Registries:
    def __init__(self) -> None:
        self.urls: list[str] = []
        self.secrets: set[str] = set()
        self.files: dict[str, str] = {}
        """Path under a sandbox's home -> that tool's settings, without credentials."""
        self._logins: dict[str, str] = {}
        self.env = {
            name: self._public(os.environ[name]) for name in _VARIABLES if name in os.environ
        }
        for read in (
            self._read_pip,
            self._read_uv,
            self._read_cargo,
            self._read_npm,
            self._read_netrc,
        ):
            # A file that its own tool cannot read either is no reason to stop a run.
            with suppress(OSError, ValueError, configparser.Error, netrc.NetrcParseError):
                read()

    @property
    def hosts(self) -> list[str]:
        return [*PUBLIC, *(authority(*address_of(url)) for url in self.urls)]

    @property
    def needs_tls(self) -> bool:
        return any(url.startswith("https:") for url in self._logins)

    def has_login(self, host: str, port: int) -> bool:
        return any(address_of(url) == (host, port) for url in self._logins)

    def login(self, url: str) -> str | None:
        """The Authorization header of the registry on that host whose path fits best."""
        path = urlsplit(url).path or "/"
        ranked = [
            (len(os.path.commonpath([urlsplit(known).path or "/", path])), header)
            for known, header in self._logins.items()
            if address_of(known) == address_of(url)
        ]
        return max(ranked)[1] if ranked else None

    def _public(self, value: Any) -> Any:
        """A setting with the credentials taken out of every URL in it, each of which is noted."""
        if isinstance(value, dict):
            return {key: self._public(inner) for key, inner in value.items() if key != "token"}
        if isinstance(value, list):
            return [self._public(inner) for inner in value]
        return _URL.sub(self._note_url, value) if isinstance(value, str) else value

    def _note_url(self, match: re.Match[str]) -> str:
        parts = urlsplit(match[0])
        url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        self.urls.append(url)
        if parts.username or parts.password:
            self._basic(url, unquote(parts.username or ""), unquote(parts.password or ""))
        return url

    def _basic(self, url: str, user: str, password: str) -> None:
        self._log_in(url, "Basic ", b64encode(f"{user}:{password}".encode()).decode())
        self.secrets.add(password or user)

    def _log_in(self, url: str, scheme: str, secret: str) -> None:
        self._logins.setdefault(url, scheme + secret)
        self.secrets.add(secret)

    def _read_pip(self) -> None:
        parser = configparser.RawConfigParser()
        files = ("/etc/pip.conf", Path.home() / ".pip/pip.conf", xdg("CONFIG") / "pip/pip.conf")
        parser.read([*files, os.environ.get("PIP_CONFIG_FILE", "")])
        found = {
            key.replace("_", "-"): " ".join(value.split())
            for section in ("global", "install")
            if section in parser
            for key, value in parser[section].items()
        }
        if lines := [f"{key} = {self._public(found[key])}\n" for key in _PIP_KEYS if key in found]:
            self.files[".config/pip/pip.conf"] = "".join(["[global]\n", *lines])

    def _read_uv(self) -> None:
        own = os.environ.get("UV_CONFIG_FILE") or xdg("CONFIG") / "uv/uv.toml"
        found = _toml(Path("/etc/uv/uv.toml")) | _toml(Path(own))
        kept = self._public({key: found[key] for key in _UV_KEYS if key in found})
        for index in kept.get("index", ()):
            prefix = "UV_INDEX_" + re.sub(r"\W", "_", index.get("name", "")).upper()
            if password := os.environ.get(f"{prefix}_PASSWORD"):
                self._basic(index["url"], os.environ.get(f"{prefix}_USERNAME", ""), password)
            index.pop("authenticate", None)
        self._write_toml(".config/uv/uv.toml", kept)

    def _read_cargo(self) -> None:
        cargo = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
        found = _toml(cargo / "config.toml")
        kept = self._public({key: found[key] for key in ("source", "registries") if key in found})
        self._write_toml(".cargo/config.toml", kept)

    def _read_npm(self) -> None:
        text = Path(os.environ.get("NPM_CONFIG_USERCONFIG") or Path.home() / ".npmrc").read_text()
        text = re.sub(r"\$\{(\w+)\??\}", lambda match: os.environ.get(match[1], ""), text)
        found = dict(re.findall(r"^\s*([^#;\s=]+)\s*=[ \t]*[\"']?([^\s\"']*)", text, re.MULTILINE))
        named = [key for key in found if key.rpartition(":")[2] == "registry"]
        self.files[".npmrc"] = "".join(f"{key}={self._public(found[key])}\n" for key in named)
        for key, secret in found.items():
            place, _, kind = key.rpartition(":")
            if secret and (scheme := {"_authToken": "Bearer ", "_auth": "Basic "}.get(kind)):
                plain = any(url.startswith(f"http://{urlsplit(place).netloc}") for url in self.urls)
                self._log_in(f"{'http' if plain else 'https'}:{place}", scheme, secret)

    def _read_netrc(self) -> None:
        machines = netrc.netrc(os.environ.get("NETRC") or str(Path.home() / ".netrc")).hosts
        for url in self.urls:
            if entry := machines.get(address_of(url)[0]):
                self._basic(url, entry[0], entry[2])

    def _write_toml(self, name: str, settings: dict[str, Any]) -> None:
        if settings:
            self.files[name] = tomlkit.dumps(settings)


def _toml(path: Path) -> dict[str, Any]:
    return tomllib.loads(path.read_text()) if path.is_file() else {}
