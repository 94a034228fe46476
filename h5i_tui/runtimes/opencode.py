"""opencode: the user's logins and model, and how its ACP server is started."""

import json
import os
import re
from pathlib import Path

from h5i_tui.runtimes.acp import AcpSession
from h5i_tui.runtimes.setup import EACH_SKILL, STAND_IN_KEY, Login, Setup, folder, keyed, present
from h5i_tui.runtimes.streams import Json, parse_object, read_json, string, table
from h5i_tui.settings.files import read_text

_PROVIDERS = {
    # Its name in opencode: the key's variable, the address, the key's header.
    "anthropic": ("ANTHROPIC_API_KEY", "https://api.anthropic.com/v1", "x-api-key"),
    "openai": ("OPENAI_API_KEY", "https://api.openai.com/v1", "authorization"),
    "openrouter": ("OPENROUTER_API_KEY", "https://openrouter.ai/api/v1", "authorization"),
}
_LOGIN_HOSTS = {
    "anthropic": ("api.anthropic.com", "platform.claude.com"),
    "openai": ("chatgpt.com", "auth.openai.com"),
    "github-copilot": ("api.githubcopilot.com", "api.github.com"),
    "google": ("generativelanguage.googleapis.com",),
    "opencode": ("opencode.ai",),
}
_ACTS = ("bash", "edit", "webfetch", "external_directory")
_BROUGHT = ("AGENTS.md", EACH_SKILL, "agents", "commands")
_LEFT_OUT = {"mcp": "MCP servers", "plugin": "plugins", "provider": "provider settings"}
_STRING_OR_JSONC_EXTRA = re.compile(r'("(?:\\.|[^"\\])*")|//.*|/\*[\s\S]*?\*/|,(?=\s*[]}])')


class OpencodeSession(AcpSession):
    def arguments(self) -> list[str]:
        return ["acp"]

    def environment(self) -> dict[str, str]:
        providers = {
            api.name: {"options": {"baseURL": self.box.model_url(api.name), "apiKey": STAND_IN_KEY}}
            for api in self.agent.login.apis
        }
        acting = "ask" if self.agent.asks_permission else "allow"
        config: Json = {
            "provider": providers,
            "permission": {"read": "allow", "doom_loop": "allow", **dict.fromkeys(_ACTS, acting)},
            "share": "disabled",
            "snapshot": False,
        }
        if not self.agent.login.shared_files and providers:
            config["enabled_providers"] = list(providers)  # Else it may pick a free, hosted model.
        switches = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "PROJECT_CONFIG")
        return {f"OPENCODE_DISABLE_{name}": "1" for name in switches} | {
            "OPENCODE_PURE": "1",
            "OPENCODE_CONFIG_CONTENT": json.dumps(config),
        }


def opencode_setup() -> Setup:
    home = folder("XDG_CONFIG_HOME", ".config") / "opencode"
    config = _read_config(home / "opencode.json") | _read_config(home / "opencode.jsonc")
    return Setup(
        _login(folder("XDG_DATA_HOME", ".local/share") / "opencode/auth.json"),
        "Run `opencode auth login`, or set ANTHROPIC_API_KEY or OPENAI_API_KEY.",
        present(home, ".config/opencode", _BROUGHT),
        model=string(config.get("model")) or None,
        left_out=tuple(what for key, what in _LEFT_OUT.items() if config.get(key)),
    )


def _read_config(path: Path) -> Json:
    text = read_text(path) if path.exists() else ""
    for _ in range(2):  # A trailing comma may show only once the comment after it is gone.
        text = _STRING_OR_JSONC_EXTRA.sub(r"\1", text)
    return parse_object(text) or {}


def _login(auth_file: Path) -> Login | None:
    saved = read_json(auth_file)
    keys = []
    for name, (variable, address, header) in _PROVIDERS.items():
        saved_key = string(table(saved, name).get("key"))
        if key := saved_key or (name not in saved and os.environ.get(variable)):
            source = str(auth_file) if saved.pop(name, None) else variable
            keys.append(keyed(name, _gateway(name) or address, key, source, header))
    if not keys and not saved:
        return None
    held = [f"the {name} login in {auth_file}" for name in saved]
    return Login(
        " or ".join([*(login.account for login in keys), *held]),
        tuple(api for login in keys for api in login.apis),
        tuple(key for login in keys for key in login.key),
        shared_files={".local/share/opencode/auth.json": auth_file} if saved else {},
        hosts=tuple(host for name in saved for host in _LOGIN_HOSTS.get(name, ())),
    )


def _gateway(provider: str) -> str:
    url = os.environ.get(f"{provider.upper()}_BASE_URL", "").rstrip("/")
    # ANTHROPIC_BASE_URL leaves the version out by convention; opencode's client wants it in.
    return f"{url.removesuffix('/v1')}/v1" if url and provider == "anthropic" else url
