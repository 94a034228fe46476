"""The user's Claude Code login, instructions and model."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from h5i_tui.runtimes.setup import (
    EACH_SKILL,
    STAND_IN_KEY,
    Login,
    Setup,
    folder,
    keyed,
    model_api,
    present,
)
from h5i_tui.runtimes.streams import Json, read_json, string, table
from h5i_tui.runtimes.subscription import Subscription

_API = "https://api.anthropic.com"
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
_MODEL_ALIASES = tuple(f"ANTHROPIC_DEFAULT_{size}_MODEL" for size in ("OPUS", "SONNET", "HAIKU"))


def claude_setup() -> Setup:
    home = folder("CLAUDE_CONFIG_DIR", ".claude")
    settings = read_json(home / "settings.json")
    state = read_json(folder("CLAUDE_CONFIG_DIR", ".") / ".claude.json")
    env = {**os.environ, **{name: string(text) for name, text in table(settings, "env").items()}}
    login = _login(home, env, state)
    aliases = {name: env[name] for name in _MODEL_ALIASES if env.get(name)}
    return Setup(
        login and replace(login, env={**aliases, **login.env}),
        "Run `claude auth login`, or set ANTHROPIC_API_KEY.",
        present(home, ".claude", _BROUGHT),
        model=env.get("ANTHROPIC_MODEL") or string(settings.get("model")) or None,
        effort=string(settings.get("effortLevel")) or None,
        left_out=tuple(what for key, what in _LEFT_OUT.items() if (state | settings).get(key)),
    )


def _login(home: Path, env: Mapping[str, str], state: Json) -> Login | None:
    """In the order in which Claude Code itself chooses."""
    upstream = env.get("ANTHROPIC_BASE_URL") or _API

    def by_key(key: str, source: str, variable: str = "ANTHROPIC_API_KEY") -> Login:
        header = "x-api-key" if variable == "ANTHROPIC_API_KEY" else "authorization"
        login = keyed("anthropic", upstream, key, source, header)
        return replace(login, env={variable: STAND_IN_KEY})

    for variable in ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"):
        if env.get(variable):
            return by_key(env[variable], variable, variable)
    gateway = () if upstream == _API else (model_api("anthropic", upstream, {}),)
    if token := env.get("CLAUDE_CODE_OAUTH_TOKEN"):
        account = "the Claude subscription in CLAUDE_CODE_OAUTH_TOKEN"
        held = {"CLAUDE_CODE_OAUTH_TOKEN": token}
        return Login(account, gateway, (token,), held, hosts=_SUBSCRIPTION_HOSTS)
    credentials = home / ".credentials.json"
    if table(read_json(credentials), "claudeAiOauth"):
        return Login(
            f"the Claude subscription in {credentials}",
            gateway,
            hosts=_SUBSCRIPTION_HOSTS,
            subscription=Subscription(
                credentials, ".claude", "claudeAiOauth", "refreshToken", _expiry, _RENEW
            ),
        )
    key = string(state.get("primaryApiKey"))
    return by_key(key, ".claude.json") if key else None


def _expiry(login: Json) -> float:
    milliseconds = login.get("expiresAt")
    return milliseconds / 1000 if isinstance(milliseconds, int | float) else 0
