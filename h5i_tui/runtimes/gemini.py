"""Gemini CLI: the user's login and model, and how its ACP server is started."""

import os
from pathlib import Path

from h5i_tui.runtimes.acp import AcpSession
from h5i_tui.runtimes.setup import EACH_SKILL, STAND_IN_KEY, Login, Setup, folder, keyed, present
from h5i_tui.runtimes.streams import Json, read_json, string, table

_API = "https://generativelanguage.googleapis.com"
_GOOGLE_LOGIN = "oauth-personal"
_LOGIN_HOSTS = ("cloudcode-pa.googleapis.com", "oauth2.googleapis.com", "www.googleapis.com")
_BROUGHT = ("GEMINI.md", EACH_SKILL, "commands")
_LEFT_OUT = {"mcpServers": "MCP servers", "hooks": "hooks"}


class GeminiSession(AcpSession):
    instruction_files = ("GEMINI.md", *AcpSession.instruction_files)
    home_files = {".gemini/settings.json": Path(__file__).with_name("gemini-settings.json")}

    def arguments(self) -> list[str]:
        return ["--acp"]

    def environment(self) -> dict[str, str]:
        env = {
            "GEMINI_CLI_TRUST_WORKSPACE": "false",  # A trusted checkout's hooks would run.
            "GEMINI_CLI_NO_RELAUNCH": "true",
            "H5I_GEMINI_LOGIN": _GOOGLE_LOGIN
            if self.agent.login.shared_files
            else "gemini-api-key",
            "NO_BROWSER": "true",
        }
        for api in self.agent.login.apis:
            env["GEMINI_API_KEY"] = STAND_IN_KEY
            env["GOOGLE_GEMINI_BASE_URL"] = self.box.model_url(api.name)
        return env


def gemini_setup() -> Setup:
    home = folder("GEMINI_CLI_HOME", ".") / ".gemini"
    settings = read_json(home / "settings.json")
    return Setup(
        _login(home / "oauth_creds.json", settings),
        "Run `gemini` and sign in, or set GEMINI_API_KEY.",
        present(home, ".gemini", _BROUGHT),
        model=os.environ.get("GEMINI_MODEL")
        or string(table(settings, "model").get("name"))
        or None,
        left_out=tuple(what for key, what in _LEFT_OUT.items() if settings.get(key)),
    )


def _login(credentials: Path, settings: Json) -> Login | None:
    key = os.environ.get("GEMINI_API_KEY")
    chosen = table(settings, "security", "auth").get("selectedType") == _GOOGLE_LOGIN
    if credentials.exists() and (chosen or not key):
        return Login(
            f"the Google login in {credentials}",
            shared_files={".gemini/oauth_creds.json": credentials},
            hosts=_LOGIN_HOSTS,
        )
    upstream = os.environ.get("GOOGLE_GEMINI_BASE_URL") or _API
    return keyed("google", upstream, key, "GEMINI_API_KEY", "x-goog-api-key") if key else None
