"""The user's Gemini CLI login, instructions and model."""

import os
from collections.abc import Mapping
from pathlib import Path

from h5i_tui.model.secrets import variables_in_env_file
from h5i_tui.runtimes.fields import Json, count, read_json, string, table
from h5i_tui.runtimes.login import Login, keyed_by_variables, model_api
from h5i_tui.runtimes.providers import PROVIDERS
from h5i_tui.runtimes.setup import (
    EACH_SKILL,
    Setup,
    by_hand,
    common_skills,
    folder,
    in_use,
    present,
)
from h5i_tui.runtimes.subscription import Lent, Subscription
from h5i_tui.settings.files import read_text

GOOGLE_LOGIN, VERTEX = "oauth-personal", "vertex-ai"
_CODE_ASSIST = "https://cloudcode-pa.googleapis.com"
_LOGIN_HOSTS = ("www.googleapis.com",)
_RENEW = ("--list-extensions",)
"""It signs in first, and ends before it starts any hook or server."""
_RENEW_ENV = {"NO_BROWSER": "true"}  # Nobody is there to sign in.
_PROJECT = ("GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_PROJECT_ID", "GOOGLE_CLOUD_LOCATION")
_BROUGHT = ("GEMINI.md", EACH_SKILL, "commands")
_LEFT_OUT = {
    "mcpServers": "MCP servers",
    "hooks": "hooks",
    "extensions/*/": "extensions",
    "policies/*": "permission rules",
}


def gemini_setup() -> Setup:
    home = folder("GEMINI_CLI_HOME", ".") / ".gemini"
    settings = read_json(home / "settings.json")
    saved = variables_in_env_file(read_text(home / ".env")) if (home / ".env").is_file() else {}
    env = saved | dict(os.environ)
    method = table(settings, "security", "auth").get("selectedType")
    sign_in = "Run `gemini` and sign in, or set GEMINI_API_KEY."
    return Setup(
        None if method == VERTEX else _login(home, env, prefers_google=method == GOOGLE_LOGIN),
        by_hand("gemini", "Vertex AI") if method == VERTEX else sign_in,
        present(home, ".gemini", _BROUGHT) | common_skills(),
        {name: env[name] for name in _PROJECT if env.get(name)},
        model=env.get("GEMINI_MODEL") or string(table(settings, "model").get("name")) or None,
        left_out=in_use(settings, home, _LEFT_OUT),
    )


def _login(home: Path, env: Mapping[str, str], *, prefers_google: bool) -> Login | None:
    file, key = home / "oauth_creds.json", env.get("GEMINI_API_KEY")
    if file.exists() and (prefers_google or not key):
        return Login(
            f"the Google login in {file}",
            (model_api("google", _CODE_ASSIST),),  # Only the proxy hears when a quota resets.
            url_variable="CODE_ASSIST_ENDPOINT",
            hosts=_LOGIN_HOSTS,
            subscription=Subscription(file, _lendable, _expiry, _RENEW, _RENEW_ENV),
        )
    source = "GEMINI_API_KEY" if "GEMINI_API_KEY" in os.environ else str(home / ".env")
    gateway = env.get(PROVIDERS["google"].url_variable)
    return keyed_by_variables("google", key, source, gateway) if key else None


def _lendable(saved: Json) -> Lent:
    """Given a file with a token that is refused, it would wait for a person to sign in."""
    token = string(saved.get("access_token")) or "none"
    return Lent(env={"GOOGLE_GENAI_USE_GCA": "true", "GOOGLE_CLOUD_ACCESS_TOKEN": token})


def _expiry(saved: Json) -> float:
    return count(saved, "expiry_date") / 1000
