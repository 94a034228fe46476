"""The user's Codex login, instructions and model."""

import os
import tomllib
from pathlib import Path

from h5i_tui.errors import BadInput
from h5i_tui.runtimes.fields import Json, claims, count, read_json, string, strings, table
from h5i_tui.runtimes.login import Login, keyed, model_api
from h5i_tui.runtimes.providers import PROVIDERS
from h5i_tui.runtimes.setup import EACH_SKILL, Setup, common_skills, folder, in_use, present
from h5i_tui.runtimes.subscription import Lent, Subscription
from h5i_tui.settings.files import read_text

_OPENAI = PROVIDERS["openai"]
_BUILT_IN_PROVIDERS: Json = {
    "openai": {
        "requires_openai_auth": True,
        "env_http_headers": {
            "OpenAI-Organization": "OPENAI_ORGANIZATION",
            "OpenAI-Project": "OPENAI_PROJECT",
        },
    },
    "ollama": {"base_url": "http://localhost:11434/v1"},
    "lmstudio": {"base_url": "http://localhost:1234/v1"},
}
_RENEW = ("debug", "models")
_BROUGHT = ("AGENTS.md", "AGENTS.override.md", "prompts", EACH_SKILL)
_LEFT_OUT = {
    "mcp_servers": "MCP servers",
    "hooks": "hooks",
    "./hooks.json": "hooks",
    "plugins": "plugins",
    "rules/*": "permission rules",
    "developer_instructions": "developer_instructions",
    "model_instructions_file": "model_instructions_file",
}


def codex_setup() -> Setup:
    home = folder("CODEX_HOME", ".codex")
    config = _read_config(home / "config.toml")
    name = string(config.get("model_provider")) or "openai"
    provider = _provider(name, config)
    login = _login(name, provider, home / "auth.json")
    return Setup(
        login and login.sending(_headers(provider), strings(provider.get("query_params"))),
        "Run `codex login`, or set OPENAI_API_KEY.",
        present(home, ".codex", _BROUGHT) | common_skills(),
        model=string(config.get("model")) or None,
        effort=string(config.get("model_reasoning_effort")) or None,
        left_out=in_use(config, home, _LEFT_OUT),
    )


def _read_config(path: Path) -> Json:
    try:
        return tomllib.loads(read_text(path)) if path.exists() else {}
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{path} is not valid TOML: {error}.", remedy="Correct that line.") from None


def _provider(name: str, config: Json) -> Json:
    """Never another in its place, which would send the project where the user did not mean to."""
    provider = table(_BUILT_IN_PROVIDERS, name) or table(config, "model_providers", name)
    if not provider or "auth" in provider or "aws" in provider:
        raise BadInput(
            f"Your Codex provider {name!r} has no base_url and key that h5i-tui can use.",
            remedy="Give it base_url and env_key in Codex's config.toml, or choose another.",
        )
    gateway = os.environ.get(_OPENAI.url_variable) or config.get("openai_base_url")
    return provider | {"base_url": gateway} if name == "openai" else provider


def _headers(provider: Json) -> dict[str, str]:
    variables = strings(provider.get("env_http_headers"))
    values = {header: os.environ.get(name, "").strip() for header, name in variables.items()}
    values = {header: value for header, value in values.items() if value}
    return strings(provider.get("http_headers")) | values


def _login(name: str, provider: Json, auth_file: Path) -> Login | None:
    gateway, account = string(provider.get("base_url")), f"your Codex provider {name!r}"
    upstream = gateway or _OPENAI.own_url
    if variable := string(provider.get("env_key")):
        if not os.environ.get(variable):
            raise BadInput(f"Your Codex provider {name!r} has no key.", remedy=f"Set {variable}.")
        return keyed("openai", upstream, os.environ[variable], variable)
    if token := string(provider.get("experimental_bearer_token")):
        return keyed("openai", upstream, token, account)
    if provider.get("requires_openai_auth"):
        return _openai_login(auth_file, gateway)
    return Login(account, (model_api("openai", upstream),))


def _openai_login(file: Path, gateway: str) -> Login | None:
    """As in Codex, a stray OPENAI_API_KEY does not take the bill from a subscription."""
    saved, upstream = read_json(file), gateway or _OPENAI.own_url
    preferred = ["CODEX_API_KEY", *([_OPENAI.key_variable] if gateway or not saved else [])]
    for variable in preferred:
        if key := os.environ.get(variable):
            return keyed("openai", upstream, key, variable)
    if table(saved, "tokens") and saved.get("auth_mode") != "apikey":
        return Login(
            f"the ChatGPT subscription in {file}",
            (model_api("openai", gateway),) if gateway else (),
            hosts=("chatgpt.com",),
            subscription=Subscription(file, _lendable, _expiry, _RENEW),
        )
    key = string(saved.get("OPENAI_API_KEY"))
    return keyed("openai", upstream, key, str(file)) if key else None


def _lendable(saved: Json) -> Lent:
    login = {
        "auth_mode": "chatgptAuthTokens",  # Codex then leaves renewal to its client.
        "last_refresh": "2020-01-01T00:00:00Z",  # It needs a date here, and ignores which.
        "tokens": table(saved, "tokens") | {"refresh_token": ""},
    }
    return Lent({".codex/auth.json": login})


def _expiry(saved: Json) -> float:
    return count(claims(table(saved, "tokens").get("access_token")), "exp")
