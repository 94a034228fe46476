"""How Gemini CLI's ACP server is started."""

from h5i_tui.errors import TurnFailed, suggest
from h5i_tui.runtimes.acp import AcpSession
from h5i_tui.runtimes.fields import Json
from h5i_tui.runtimes.gemini_setup import GOOGLE_LOGIN, VERTEX

_INSTRUCTIONS = "h5i-project.md"
_FENCE = "`" * 12
_THINKING_TOKENS = {"low": 1024, "medium": 8192, "high": 24576}
"""Gemini 3 takes a level of these names, and Gemini 2.5 a number of tokens."""


class GeminiSession(AcpSession):
    instruction_files = ("GEMINI.md", *AcpSession.instruction_files)
    starts_with_effort = starts_with_instructions = True

    def arguments(self) -> list[str]:
        return ["--acp"]

    def environment(self) -> dict[str, str]:
        return {
            "GEMINI_CLI_TRUST_WORKSPACE": "false",  # A trusted checkout's hooks would run.
            "GEMINI_CLI_NO_RELAUNCH": "true",
            "NO_BROWSER": "true",
        }

    def settings_files(self) -> dict[str, Json | str]:
        login = self.agent.login
        method = GOOGLE_LOGIN if login.subscription else "gemini-api-key" if login.apis else VERTEX
        settings: Json = {
            "context": {"fileName": ["GEMINI.md", _INSTRUCTIONS]},
            "general": {"enableAutoUpdate": False, "plan": {"enabled": False}},
            "experimental": {"enableAgents": False},  # Over ACP it refuses to start them.
            "privacy": {"usageStatisticsEnabled": False},
            "security": {"auth": {"selectedType": method}},
            "tools": {"shell": {"enableInteractiveShell": False}},
            "modelConfigs": {"customOverrides": _thinking(self.turn.effort)},
        }
        # Outside a fence, it would put an error in place of each word that starts with an @.
        fenced = self.instructions and f"{_FENCE}\n{self.instructions}\n{_FENCE}"
        return {".gemini/settings.json": settings, f".gemini/{_INSTRUCTIONS}": fenced}

    async def interrupt(self) -> None:
        """Cancelled in the middle of a model request, it would forget the whole turn."""
        if self.transcript.is_using_tools:
            await super().interrupt()


def _thinking(effort: str | None) -> list[Json]:
    if not effort:
        return []
    if effort not in _THINKING_TOKENS:
        raise TurnFailed(
            f"Gemini CLI offers no effort {effort!r}.", remedy=suggest(effort, _THINKING_TOKENS)
        )
    families = {
        "chat-base-3": {"thinkingLevel": effort.upper()},
        "chat-base-2.5": {"thinkingBudget": _THINKING_TOKENS[effort]},
    }
    return [
        {"match": {"model": name}, "modelConfig": {"generateContentConfig": {"thinkingConfig": to}}}
        for name, to in families.items()
    ]
