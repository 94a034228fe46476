"""Any agent that speaks the Agent Client Protocol (version 1) on its standard streams."""

import json

from h5i_tui.errors import TurnFailed, suggest
from h5i_tui.model.budget import Spend
from h5i_tui.runtimes.channel import CLIENT, Refusal
from h5i_tui.runtimes.failures import ConversationGone
from h5i_tui.runtimes.instructions import project_instructions
from h5i_tui.runtimes.session import Agent, Session, describe_call
from h5i_tui.runtimes.streams import Json, count, figure, parse_object, string, table, tables
from h5i_tui.runtimes.turn import Turn, TurnHost
from h5i_tui.sandbox.access import Box

_VERSION = 1
_AUTHENTICATION_REQUIRED = -32000


class AcpSession(Session):
    instruction_files: tuple[str, ...] = ("AGENTS.md", "CLAUDE.md")

    def __init__(self, agent: Agent, turn: Turn, box: Box, host: TurnHost) -> None:
        super().__init__(agent, turn, box, host)
        self._instructions = project_instructions(box.checkout, self.instruction_files)
        earlier = parse_object(turn.conversation or "") or {}
        self._session = string(earlier.get("session"))
        self._cost_before = figure(earlier.get("cost")) if self._session else 0.0
        """The agent reports its cost over the whole conversation. None after a killed turn."""
        self._cost: float | None = None
        self._model = turn.model
        self._prompt_request: int | None = None
        self._said: list[str] = []
        self._unlogged: list[str] = []
        self._calls: dict[str, Json] = {}
        self._failed_requests = 0
        self._last_error: tuple[str, int] | None = None

    def arguments(self) -> list[str]:
        return []

    def environment(self) -> dict[str, str]:
        return {}

    async def converse(self) -> str:
        hello = {
            "protocolVersion": _VERSION,
            "clientInfo": CLIENT,
            "clientCapabilities": {"session": {"tokenUsage": {}}},
        }
        greeting = await self.channel.call("initialize", hello)
        if (version := greeting.get("protocolVersion")) != _VERSION:
            raise self.failure(f"it speaks version {version} of the protocol, not {_VERSION}")
        abilities = table(greeting, "agentCapabilities")
        try:
            await self._choose_model_and_effort(await self._open_session(abilities))
            self._remember_with_cost(None)
            preface = "" if self.turn.conversation else self._instructions
            blocks = [{"type": "text", "text": text} for text in (preface, self.prompt) if text]
            self.prompted = True
            self._prompt_request = await self.channel.request(
                "session/prompt", {"sessionId": self._session, "prompt": blocks}
            )
            stop = (await self._prompt_result()).get("stopReason")
        except Refusal as refusal:
            status = 401 if refusal.code == _AUTHENTICATION_REQUIRED else 0
            raise self.failure(*self._last_error or (str(refusal), status)) from None
        if stop != "end_turn":
            raise self.failure(f"it stopped early ({stop})")
        return "".join(self._said)

    async def interrupt(self) -> None:
        if self._prompt_request is not None:
            await self.channel.notify("session/cancel", {"sessionId": self._session})
            await self._prompt_result()

    def response_ended(self, status: int, detail: str) -> None:
        """The protocol has no word for a failed request, so the proxy's view is all there is."""
        self._last_error = (detail, status) if status >= 400 else None
        self._failed_requests = self._failed_requests + 1 if status >= 400 else 0
        if status in (401, 429) or status >= 500:
            self.request_failed(status, detail, self._failed_requests)

    async def _open_session(self, abilities: Json) -> Json:
        place: Json = {"cwd": self.box.checkout_inside, "mcpServers": []}
        if not self.turn.conversation:
            opened = await self.channel.call("session/new", place)
            self._session = string(opened.get("sessionId"))
            return opened
        resumes = "resume" in table(abilities, "sessionCapabilities")
        if not (resumes or abilities.get("loadSession")):
            raise ConversationGone
        try:
            return await self.channel.call(
                "session/resume" if resumes else "session/load",
                {**place, "sessionId": self._session},
            )
        except Refusal:
            raise ConversationGone from None

    async def _choose_model_and_effort(self, opened: Json) -> None:
        options = tables(opened.get("configOptions"))
        for category, wanted in (("model", self.turn.model), ("thought_level", self.turn.effort)):
            option = next((each for each in options if each.get("category") == category), None)
            if option and wanted:
                choice = {"configId": option.get("id"), "value": self._choice(option, wanted)}
                changed = await self.channel.call(
                    "session/set_config_option", {"sessionId": self._session, **choice}
                )
                options = tables(changed.get("configOptions"))  # Efforts depend on the model.
            elif category == "model" and wanted:
                choice = {"sessionId": self._session, "modelId": wanted}
                await self.channel.call("session/set_model", choice)
            elif category == "model" and option:
                self._model = string(option.get("currentValue"))
            elif wanted:
                self.log("info", f"{self.agent.title} has no effort setting for this model.")

    def _choice(self, option: Json, wanted: str) -> str:
        entries = tables(option.get("options"))
        entries += [entry for group in entries for entry in tables(group.get("options"))]
        values = [entry["value"] for entry in entries if isinstance(entry.get("value"), str)]
        matching = [value for value in values if value.endswith(f"/{wanted}")]
        if wanted in values or len(matching) == 1:
            return wanted if wanted in values else str(matching[0])
        raise TurnFailed(
            f"{self.agent.title} offers no {option.get('id')} {wanted!r}.",
            remedy=suggest(wanted, values),
        )

    async def _prompt_result(self) -> Json:
        assert self._prompt_request is not None
        try:
            result = await self.channel.result_of(self._prompt_request)
        finally:
            self._log_text()
        if not self.meter.agent.total.tokens:
            self.meter.agent.record("turn", _spend(table(result, "usage")), self._model)
        if self._cost is not None:
            if self._cost_before is not None and self._cost > self._cost_before:
                counts = self.meter.agent.total[:4]
                self.meter.agent.settle(Spend(*counts, self._cost - self._cost_before), self._model)
            self._remember_with_cost(self._cost)
        return result

    def _remember_with_cost(self, cost: float | None) -> None:
        self.remember(json.dumps({"session": self._session, "cost": cost}))

    def handle(self, message: Json) -> None:
        params = table(message, "params")
        match message:
            case {"method": "session/request_permission", "id": number}:
                self._log_text()
                self.tasks.start_soon(self._decide, number, params)
            case {"method": str(), "id": number}:
                self.tasks.start_soon(self.channel.decline, number)
            # Before the prompt, updates are the replayed history of a loaded conversation.
            case {"method": "session/update"} if self.prompted:
                self._update(table(params, "update"))

    def _update(self, update: Json) -> None:
        match update:
            case {"sessionUpdate": "agent_message_chunk", "content": {"text": str(text)}}:
                self._said.append(text)
                lines, newline, rest = text.rpartition("\n")
                if newline:
                    self._unlogged.append(lines)
                    self._log_text()
                self._unlogged.append(rest)
            case {"sessionUpdate": "tool_call" | "tool_call_update", "toolCallId": str()}:
                self._tool_call(update)
            case {"sessionUpdate": "token_usage", "usage": dict(usage)}:
                model = string(update.get("model")) or self._model
                self.meter.agent.record(object(), _spend(usage), model)
            case {"sessionUpdate": "usage_update", "cost": {"currency": "USD", "amount": amount}}:
                self._cost = figure(amount)

    def _log_text(self) -> None:
        self.log("text", "".join(self._unlogged))
        self._unlogged.clear()

    def _tool_call(self, update: Json) -> Json:
        """Updates carry only what changed. The arguments are whole once the call leaves pending."""
        known = self._calls.get(name := string(update.get("toolCallId")), {})
        call = self._calls[name] = known | {key: part for key, part in update.items() if part}
        before, now = known.get("status", "pending"), call.get("status", "pending")
        if not known:
            self._log_text()
            self._said.clear()  # The reply is what it says after its last tool call.
        if before == "pending" and now != "pending":
            self.log("tool", _describe(call))
            self.count_tool_call(delegates="subagent_type" in table(call, "rawInput"))
        if before != now and now in ("completed", "failed"):
            self._log_outcome(call)
            self._calls[name] = {"status": now}
        return call

    def _log_outcome(self, call: Json) -> None:
        failed, content = call["status"] == "failed", tables(call.get("content"))
        if call.get("kind") in ("edit", "delete", "move") and not failed:
            paths = (string(place.get("path")) for place in tables(call.get("locations")) + content)
            self.log("edit", "\n".join(map(self.relative, dict.fromkeys(filter(None, paths)))))
        else:
            texts = (string(table(part, "content").get("text")) for part in content)
            self.log_output("\n".join(texts), failed=failed)

    async def _decide(self, number: object, params: Json) -> None:
        call = self._tool_call(table(params, "toolCall") | {"status": None})
        wanted = "allow_once" if await self.permitted(_describe(call)) else "reject_once"
        outcome: Json = {"outcome": "cancelled"}
        for option in tables(params.get("options")):
            if option.get("kind") == wanted:
                outcome = {"outcome": "selected", "optionId": option.get("optionId")}
        await self.channel.answer(number, {"outcome": outcome})


def _describe(call: Json) -> str:
    return describe_call(string(call.get("title")), table(call, "rawInput"))


def _spend(usage: Json) -> Spend:
    parts = ("inputTokens", "cachedReadTokens", "cachedWriteTokens", "outputTokens")
    fresh, read, written, output = (count(usage, part) for part in parts)
    # Agents differ on whether input includes the cache; their own total tells which.
    if count(usage, "totalTokens") == fresh + output:
        fresh = max(fresh - read - written, 0)
    return Spend(fresh, read, written, output)
