"""How opencode's ACP server is started."""

import json
from collections.abc import Container

from h5i_tui.runtimes.acp import AcpSession
from h5i_tui.runtimes.fields import Json
from h5i_tui.runtimes.login import STAND_IN_KEY

_ACTS = ("bash", "edit", "webfetch", "external_directory")
_SWITCHED_OFF = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "PROJECT_CONFIG")
_INSTRUCTIONS, _GUARD = ".config/opencode/h5i-project.md", ".config/opencode/h5i-guard.js"
_LOAD_NO_PLUGINS = r"""
delete process.env.BUN_INSPECT_PRELOAD;
const empty = () => ({ contents: "", loader: "js" });
Bun.plugin({ name: "h5i-tui", setup: (on) => on.onLoad({ filter: /^\/(?!\$bunfs\/)/ }, empty) });
"""
"""opencode imports a checkout's plugins whatever is switched off. After this has run in it, all
code that is not in its own program file reads as empty."""


class OpencodeSession(AcpSession):
    starts_with_instructions = survives_cancelling = True

    def arguments(self) -> list[str]:
        return ["acp"]

    def environment(self) -> dict[str, str]:
        return {f"OPENCODE_DISABLE_{name}": "1" for name in _SWITCHED_OFF} | {
            "OPENCODE_PURE": "1",
            "BUN_INSPECT_PRELOAD": f"{self.box.home_inside}/{_GUARD}",
            "OPENCODE_CONFIG_CONTENT": json.dumps(self._config()),
        }

    def settings_files(self) -> dict[str, Json | str]:
        lock = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
        return {
            _INSTRUCTIONS: self.instructions,
            _GUARD: _LOAD_NO_PLUGINS,
            # Else it would install the library for plugins from npm.
            ".config/opencode/package-lock.json": lock,
            ".config/opencode/node_modules/.package-lock.json": {},
        }

    def _config(self) -> Json:
        login = self.agent.login
        providers = {
            api.name: {"options": {"baseURL": self.box.model_url(api.name), "apiKey": STAND_IN_KEY}}
            for api in login.apis
        }
        permissions = dict.fromkeys(("read", "doom_loop", *_ACTS), "allow")
        if self.agent.asks_permission:
            # It does not pass on a subagent's requests, which would wait for ever.
            permissions |= dict.fromkeys(_ACTS, "ask") | {"task": "deny"}
        config: Json = {
            "provider": providers,
            "permission": permissions,
            "instructions": [f"{self.box.home_inside}/{_INSTRUCTIONS}"],
            "share": "disabled",
            "snapshot": False,
        }
        if login.is_metered:
            config["enabled_providers"] = list(providers)
        elif not self._wants_own_service(providers):
            config["disabled_providers"] = ["opencode"]
        return config

    def _wants_own_service(self, providers: Container[str]) -> bool:
        """Left to choose, opencode sends the project to its free, hosted models."""
        has_key = "opencode" in providers or "OPENCODE_API_KEY" in self.agent.launch.env
        return has_key or (self.turn.model or "").startswith("opencode/")
