"""How opencode's ACP server is started."""

import json

from h5i_tui.runtimes.acp import AcpSession
from h5i_tui.runtimes.fields import Json
from h5i_tui.runtimes.login import STAND_IN_KEY

_ACTS = ("bash", "edit", "webfetch", "external_directory")
_SWITCHED_OFF = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "PROJECT_CONFIG")


class OpencodeSession(AcpSession):
    def arguments(self) -> list[str]:
        return ["acp"]

    def environment(self) -> dict[str, str]:
        return {f"OPENCODE_DISABLE_{name}": "1" for name in _SWITCHED_OFF} | {
            "OPENCODE_PURE": "1",
            "OPENCODE_CONFIG_CONTENT": json.dumps(self._config()),
        }

    def _config(self) -> Json:
        login = self.agent.login
        providers = {
            api.name: {"options": {"baseURL": self.box.model_url(api.name), "apiKey": STAND_IN_KEY}}
            for api in login.apis
        }
        acting = "ask" if self.agent.asks_permission else "allow"
        config: Json = {
            "provider": providers,
            "permission": {"read": "allow", "doom_loop": "allow", **dict.fromkeys(_ACTS, acting)},
            "share": "disabled",
            "snapshot": False,
        }
        if login.is_metered:
            config["enabled_providers"] = list(providers)  # Else it may pick a free, hosted model.
        return config
