"""The user's Claude Code login, instructions and model."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from h5i_tui.runtimes.fields import Json, count, read_json, string, strings, table
from h5i_tui.runtimes.login import STAND_IN_KEY, Login, keyed, model_api
from h5i_tui.runtimes.providers import PROVIDERS
from h5i_tui.runtimes.setup import EACH_SKILL, Setup, by_hand, folder, in_use, present
from h5i_tui.runtimes.subscription import Lent, Subscription

_ANTHROPIC = PROVIDERS["anthropic"]
_CLOUDS = ("Bedrock", "Vertex", "Foundry")
_SUBSCRIPTION_HOSTS = ("api.anthropic.com",)
_RENEW = ("--print", "--safe-mode", "--no-session-persistence", "/usage")
"""Waits for the renewal. An empty prompt may exit in the middle, and `auth status` may skip it."""
_BROUGHT = ("CLAUDE.md", "rules", EACH_SKILL, "agents", "commands")
_LEFT_OUT = {
    "hooks": "hooks",
    "enabledPlugins": "plugins",
    "permissions": "permission rules",
    "apiKeyHelper": "apiKeyHelper",
    "mcpServers": "MCP servers",
}
_MODEL_CHOICES = (
    *(f"ANTHROPIC_DEFAULT_{size}_MODEL" for size in ("OPUS", "SONNET", "HAIKU")),
    "CLAUDE_CODE_SUBAGENT_MODEL",
)


def claude_setup() -> Setup:
    home = folder("CLAUDE_CONFIG_DIR", ".claude")
    settings = read_json(home / "settings.json")
    state = read_json(folder("CLAUDE_CONFIG_DIR", ".") / ".claude.json")
    env = {**os.environ, **strings(settings.get("env"))}
    cloud = next((name for name in _CLOUDS if _is_on(env, f"CLAUDE_CODE_USE_{name.upper()}")), "")
    login = None if cloud else _login(home, env, state)
    return Setup(
        login and replace(login, url_variable=_ANTHROPIC.url_variable).sending(_headers(env)),
        by_hand("claude", cloud) if cloud else "Run `claude auth login`, or set ANTHROPIC_API_KEY.",
        present(home, ".claude", _BROUGHT),
        {name: env[name] for name in _MODEL_CHOICES if env.get(name)}
        | ({f"CLAUDE_CODE_USE_{cloud.upper()}": "1"} if cloud else {}),
        model=env.get("ANTHROPIC_MODEL") or string(settings.get("model")) or None,
        effort=env.get("CLAUDE_CODE_EFFORT_LEVEL") or string(settings.get("effortLevel")) or None,
        left_out=in_use(state | settings, home, _LEFT_OUT),
    )


def _is_on(env: Mapping[str, str], switch: str) -> bool:
    return env.get(switch, "").lower() in ("1", "true", "yes", "on")


def _headers(env: Mapping[str, str]) -> dict[str, str]:
    lines = (line.partition(":") for line in env.get("ANTHROPIC_CUSTOM_HEADERS", "").splitlines())
    return {name.strip(): value for name, colon, value in lines if colon}


def _login(home: Path, env: Mapping[str, str], state: Json) -> Login | None:
    """In the order in which Claude Code itself chooses."""
    upstream = env.get(_ANTHROPIC.url_variable) or _ANTHROPIC.own_url

    def by_key(key: str, source: str, variable: str = _ANTHROPIC.key_variable) -> Login:
        header = _ANTHROPIC.key_header if variable == _ANTHROPIC.key_variable else "authorization"
        login = keyed("anthropic", upstream, key, source, header)
        return replace(login, env={variable: STAND_IN_KEY})

    for variable in ("ANTHROPIC_AUTH_TOKEN", _ANTHROPIC.key_variable):
        if env.get(variable):
            return by_key(env[variable], variable, variable)
    gateway = () if upstream == _ANTHROPIC.own_url else (model_api("anthropic", upstream),)
    if token := env.get("CLAUDE_CODE_OAUTH_TOKEN"):
        account = "the Claude subscription in CLAUDE_CODE_OAUTH_TOKEN"
        held = {"CLAUDE_CODE_OAUTH_TOKEN": token}
        return Login(account, gateway, (token,), held, hosts=_SUBSCRIPTION_HOSTS)
    file = home / ".credentials.json"
    if table(read_json(file), "claudeAiOauth"):
        return Login(
            f"the Claude subscription in {file}",
            gateway,
            hosts=_SUBSCRIPTION_HOSTS,
            subscription=Subscription(file, _lendable, _expiry, _RENEW),
        )
    key = string(state.get("primaryApiKey"))
    return by_key(key, ".claude.json") if key else None


def _lendable(saved: Json) -> Lent:
    tokens = table(saved, "claudeAiOauth") | {"refreshToken": ""}
    return Lent({".claude/.credentials.json": {"claudeAiOauth": tokens}})


def _expiry(saved: Json) -> float:
    return count(table(saved, "claudeAiOauth"), "expiresAt") / 1000
