"""The user's opencode logins, instructions and model."""

import json
import os
import re
from collections.abc import Collection, Container, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from h5i_tui.runtimes.fields import Json, claims, count, read_json, string, table, tables
from h5i_tui.runtimes.login import Login, keyed, model_api
from h5i_tui.runtimes.providers import PROVIDERS, Provider
from h5i_tui.runtimes.setup import EACH_SKILL, Setup, common_skills, folder, in_use, present
from h5i_tui.runtimes.subscription import Lent, Subscription
from h5i_tui.sandbox.paths import xdg
from h5i_tui.settings.files import read_text

_OPENROUTER = Provider(
    "OPENROUTER_API_KEY", "OPENROUTER_BASE_URL", "https://openrouter.ai/api/v1", "authorization"
)
_KEYED = {**PROVIDERS, "openrouter": _OPENROUTER}
_VERSIONS = {"anthropic": "/v1", "google": "/v1beta"}
"""Their own libraries add these to a base URL; opencode's wants them in it."""
_OWN_SERVICES = {
    "opencode": "https://opencode.ai/zen/v1",
    "opencode-go": "https://opencode.ai/zen/go/v1",
}
_CHATGPT = "https://chatgpt.com/backend-api/codex"
_COPILOT = "github-copilot"
_LOGIN_HOSTS = {_COPILOT: ("api.githubcopilot.com", "api.github.com")}
_NEVER_MS = 10**13
_RENEW = ("run", "--title=renewal", "--model=openai/gpt-9", "renewal")
_NOWHERE = {"options": {"baseURL": "file:///dev/null"}, "models": {"gpt-9": {}}}
_RENEW_ENV = {
    "OPENCODE_CONFIG_CONTENT": json.dumps({"provider": {"openai": _NOWHERE}, "snapshot": False}),
    "OPENCODE_DB": ":memory:",
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
    "OPENCODE_DISABLE_PROJECT_CONFIG": "1",
    "OPENCODE_PURE": "1",
    "XDG_CONFIG_HOME": "config",  # Not the user's, whose MCP servers would start.
    "npm_config_offline": "true",
}
"""opencode renews a ChatGPT login only before a model request, so it makes one to no host."""
_CONFIGS = ("config.json", "opencode.json", "opencode.jsonc")
_REFERENCE = re.compile(r"\{(env|file):([^}]+)}")
_BROUGHT = ("AGENTS.md", EACH_SKILL, "skill/[!.]*", "agents", "agent", "commands", "command")
_LEFT_OUT = {
    "mcp": "MCP servers",
    "plugin": "plugins",
    "plugin*/*": "plugins",
    "permission": "permission rules",
    "instructions": "the files under instructions",
    "provider": "provider settings other than baseURL and apiKey",
}


def opencode_setup() -> Setup:
    home = xdg("CONFIG") / "opencode"
    config = {**read_json(home / name) for name in _CONFIGS}
    logins = _logins(xdg("DATA") / "opencode/auth.json", home)
    return Setup(
        _together(logins.values()) if logins else None,
        "Run `opencode auth login`, or set ANTHROPIC_API_KEY or OPENAI_API_KEY.",
        present(home, ".config/opencode", _BROUGHT)
        | present(Path.home() / ".claude", ".claude", ["CLAUDE.md", EACH_SKILL])
        | present(xdg("CACHE") / "opencode", ".cache/opencode", ["models.json"])
        | common_skills(),
        model=string(config.get("model")) or _last_picked(logins),
        left_out=in_use(config, home, _LEFT_OUT),
    )


def _last_picked(providers: Container[str]) -> str | None:
    state = read_json(folder("XDG_STATE_HOME", ".local/state") / "opencode/model.json")
    for model in tables(state.get("recent")):
        if (provider := string(model.get("providerID"))) in providers:
            return f"{provider}/{model.get('modelID')}"
    return None


def _logins(file: Path, home: Path) -> dict[str, Login]:
    saved = {name: entry for name, entry in read_json(file).items() if _is_usable(name, entry)}
    logins = {name: login for name in _KEYED if (login := _by_key(name, saved, file, home))}
    logins |= {name: _by_own_key(name, saved, file) for name in _OWN_SERVICES if name in saved}
    others = [name for name in saved if name not in logins]
    renew = _RENEW if "openai" in others else ()
    loan = Subscription(file, partial(_lendable, others), _expiry, renew, _RENEW_ENV)
    return logins | {name: _by_loan(name, table(saved, name), loan) for name in others}


def _is_usable(name: str, entry: object) -> bool:
    """A Claude or Google subscription works in opencode only through a plugin."""
    return name not in ("anthropic", "google") or table(entry).get("type") != "oauth"


def _together(logins: Collection[Login]) -> Login:
    return Login(
        " or ".join(login.account for login in logins),
        tuple(*login.apis for login in logins),
        tuple(*login.keys for login in logins),
        hosts=tuple(*login.hosts for login in logins),
        subscription=next((login.subscription for login in logins if login.subscription), None),
        bypasses_proxy=not all(login.apis for login in logins),
    )


def _by_key(name: str, saved: Json, file: Path, home: Path) -> Login | None:
    provider, version = _KEYED[name], _VERSIONS.get(name, "")
    if table(saved, name).get("type") == "oauth":
        return None
    if key := _option(home, name, "apiKey"):
        source = f"the settings in {home}"
    elif name in saved:
        key, source = string(table(saved, name).get("key")), str(file)
    else:
        key, source = os.environ.get(provider.key_variable, ""), provider.key_variable
    usual = provider.url.rstrip("/").removesuffix(version) + version
    url = _option(home, name, "baseURL") or usual
    return keyed(name, url, key, source, provider.key_header) if key else None


def _option(home: Path, provider: str, option: str) -> str:
    """From the last settings file that has it, with `{env:NAME}` and `{file:PATH}` filled in."""

    def fill(reference: re.Match[str]) -> str:
        if reference[1] == "env":
            return os.environ.get(reference[2], "")
        return read_text(home / Path(reference[2]).expanduser()).strip()

    files = (read_json(home / name) for name in _CONFIGS)
    options = {**table(config, "provider", provider, "options") for config in files}
    return _REFERENCE.sub(fill, string(options.get(option)))


def _by_own_key(name: str, saved: Json, file: Path) -> Login:
    """opencode's own services speak every provider's API, each with its own header for the key."""
    login = keyed(name, _OWN_SERVICES[name], string(table(saved, name).get("key")), str(file))
    return login.sending(dict.fromkeys(("x-api-key", "x-goog-api-key"), login.keys[0]))


def _by_loan(name: str, entry: Json, loan: Subscription) -> Login:
    """ChatGPT's requests pass the proxy, which hears of limits."""
    account = f"the {name} login in {loan.source}"
    login = Login(account, hosts=_LOGIN_HOSTS.get(name, ()), subscription=loan)
    if name != "openai":
        return login
    facts = table(claims(entry.get("access")), "https://api.openai.com/auth")
    region = string(facts.get("chatgpt_compute_residency")).replace("no_constraint", "")
    # opencode names the workspace's region only to chatgpt.com itself.
    headers = {"x-openai-internal-codex-residency": region} if region else {}
    return replace(login, apis=(model_api(name, _CHATGPT, headers),))


def _lendable(names: Iterable[str], saved: Json) -> Lent:
    entries = {name: table(saved, name) for name in names}
    for name, entry in entries.items():
        if "refresh" in entry and name != _COPILOT:  # Copilot's is the token that it sends.
            entry.update(refresh="", expires=_NEVER_MS)
    return Lent({".local/share/opencode/auth.json": entries})


def _expiry(saved: Json) -> float:
    return count(table(saved, "openai"), "expires") / 1000
