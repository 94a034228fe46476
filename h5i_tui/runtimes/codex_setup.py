"""The user's Codex login, instructions and model."""

import os
import tomllib
from base64 import urlsafe_b64decode
from pathlib import Path

from h5i_tui.errors import BadInput
from h5i_tui.runtimes.setup import EACH_SKILL, Login, Setup, folder, keyed, model_api, present
from h5i_tui.runtimes.streams import Json, count, parse_object, read_json, string, table
from h5i_tui.runtimes.subscription import Subscription
from h5i_tui.settings.files import read_text

_API = "https://api.openai.com/v1"
_RENEW = ("debug", "models")
_LENT = {"auth_mode": "chatgptAuthTokens", "last_refresh": "2020-01-01T00:00:00Z"}
"""In this mode Codex leaves renewal to its client. It needs a date there, and ignores which."""
_BROUGHT = ("AGENTS.md", "AGENTS.override.md", "prompts", EACH_SKILL)
_LEFT_OUT = {"mcp_servers": "MCP servers", "hooks": "hooks", "plugins": "plugins"}


def codex_setup() -> Setup:
    home = folder("CODEX_HOME", ".codex")
    config = _read_config(home / "config.toml")
    return Setup(
        _login(home / "auth.json", config),
        "Run `codex login`, or set OPENAI_API_KEY.",
        present(home, ".codex", _BROUGHT)
        | present(Path.home() / ".agents", ".agents", [EACH_SKILL]),
        model=string(config.get("model")) or None,
        effort=string(config.get("model_reasoning_effort")) or None,
        left_out=tuple(what for key, what in _LEFT_OUT.items() if config.get(key)),
    )


def _read_config(path: Path) -> Json:
    try:
        return tomllib.loads(read_text(path)) if path.exists() else {}
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{path} is not valid TOML: {error}.", remedy="Correct that line.") from None


def _login(auth_file: Path, config: Json) -> Login | None:
    name = string(config.get("model_provider"))
    provider = table(config, "model_providers", name)
    if not (upstream := string(provider.get("base_url"))):
        gateway = os.environ.get("OPENAI_BASE_URL") or string(config.get("openai_base_url"))
        return _openai_login(auth_file, gateway)
    if variable := string(provider.get("env_key")):
        if not os.environ.get(variable):
            raise BadInput(f"Your Codex provider {name!r} has no key.", remedy=f"Set {variable}.")
        return keyed("openai", upstream, os.environ[variable], variable)
    if token := string(provider.get("experimental_bearer_token")):
        return keyed("openai", upstream, token, f"your Codex provider {name!r}")
    if provider.get("requires_openai_auth"):
        return _openai_login(auth_file, upstream)
    return Login(f"your Codex provider {name!r}", (model_api("openai", upstream, {}),))


def _openai_login(auth_file: Path, gateway: str) -> Login | None:
    """As in Codex, a stray OPENAI_API_KEY does not take the bill from a subscription."""
    auth = read_json(auth_file)
    preferred = ["CODEX_API_KEY", *(["OPENAI_API_KEY"] if gateway or not auth else [])]
    for variable in preferred:
        if key := os.environ.get(variable):
            return keyed("openai", gateway or _API, key, variable)
    if table(auth, "tokens") and auth.get("auth_mode") != "apikey":
        return Login(
            f"the ChatGPT subscription in {auth_file}",
            (model_api("openai", gateway, {}),) if gateway else (),
            hosts=("chatgpt.com",),
            subscription=Subscription(
                auth_file, ".codex", "tokens", "refresh_token", _expiry, _RENEW, _LENT
            ),
        )
    key = string(auth.get("OPENAI_API_KEY"))
    return keyed("openai", gateway or _API, key, str(auth_file)) if key else None


def _expiry(tokens: Json) -> float:
    """The access token is a JSON Web Token, whose middle part holds its claims."""
    try:
        _, claims, _ = string(tokens.get("access_token")).split(".")
        return count(parse_object(urlsafe_b64decode(f"{claims}==")) or {}, "exp")
    except ValueError:
        return 0
