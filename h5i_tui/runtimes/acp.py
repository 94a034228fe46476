"""Any agent that speaks the Agent Client Protocol (version 1) on its standard streams."""

import json
from typing import ClassVar

import anyio

from h5i_tui.errors import TurnFailed
from h5i_tui.model.budget import Spend
from h5i_tui.runtimes.acp_accounts import quota_resets, read_tokens
from h5i_tui.runtimes.acp_choices import CANCELLED, find_option, option_value, permission_answer
from h5i_tui.runtimes.acp_transcript import Transcript
from h5i_tui.runtimes.channel import CLIENT, Refusal
from h5i_tui.runtimes.failures import ConversationGone, Overloaded, Setback, UsageLimit
from h5i_tui.runtimes.fields import Json, figure, parse_object, string, table, tables
from h5i_tui.runtimes.session import Agent, Session
from h5i_tui.runtimes.turn import Delivered, Message, Turn, TurnHost
from h5i_tui.runtimes.wire import DROPPED, ApiError, RequestHistory
from h5i_tui.sandbox.access import Box

_VERSION = 1
_GREETING_SECONDS = 120
_AUTHENTICATION_REQUIRED, _QUOTA_EXCEEDED, _OVERLOADED = -32000, -32003, -32004
_STATUS_OF = {_AUTHENTICATION_REQUIRED: 401, _QUOTA_EXCEEDED: 429, _OVERLOADED: 503}
_GO_ON = "You were stopped only to be given this. No tool call was refused; go on with your task."


class AcpSession(Session):
    starts_with_effort: ClassVar[bool] = False
    """The effort is in the program's settings, since it offers no option for it."""
    starts_with_instructions: ClassVar[bool] = False
    """They are in its system prompt. The protocol itself can only put them in a message."""
    survives_cancelling: ClassVar[bool] = False
    """It keeps what it has done when a model request is cancelled. Gemini CLI forgets it."""

    def __init__(self, agent: Agent, turn: Turn, box: Box, host: TurnHost) -> None:
        super().__init__(agent, turn, box, host)
        earlier = parse_object(turn.conversation or "")
        self._session = string(earlier.get("session"))
        self._cost_before = figure(earlier.get("cost")) if self._session else 0.0
        """The agent reports its cost over the whole conversation. None after a killed turn."""
        self._cost: float | None = None
        self._model = turn.model
        self._abilities: Json = {}
        self.transcript = Transcript(self.log)
        self._prompt_request: int | None = None
        self._is_cancelled = False
        self._counts_each_request = False
        self._unsent: list[Message] = []
        self._unread: list[Message] = []
        """People's messages that are in a prompt, to which nothing has come back yet."""
        self._permission_requests: list[object] = []
        self._error_notice = ""
        self._requests = RequestHistory()

    async def converse(self) -> str:
        try:
            await self._initialize()
            await self._choose_model_and_effort(await self._open_session())
            self.tasks.start_soon(self.relay_messages, self._keep_for_a_pause)
            has_instructions = self.turn.conversation or self.starts_with_instructions
            stop = await self._ask("" if has_instructions else self.instructions, self.prompt)
            while self._unsent:
                self._unread, self._unsent = self._unread + self._unsent, []
                stop = await self._ask(*(message.text for message in self._unread), _GO_ON)
        except Refusal as refusal:
            raise await self._cause(refusal) from None
        finally:
            self._settle_cost()
        return self._reply(stop)

    async def interrupt(self) -> None:
        if self._prompt_request is not None:
            await self._cancel()
            await self._prompt_result()
            self._settle_cost()

    # Opening

    async def _initialize(self) -> None:
        hello = {
            "protocolVersion": _VERSION,
            "clientInfo": CLIENT,
            "clientCapabilities": {"session": {"tokenUsage": {}, "notices": {}}},
        }
        with anyio.move_on_after(_GREETING_SECONDS) as patience:
            greeting = await self.channel.call("initialize", hello)
        if patience.cancelled_caught:
            raise self.failure(f"it gave no ACP greeting in {_GREETING_SECONDS} s")
        if (version := greeting.get("protocolVersion")) != _VERSION:
            raise self.failure(f"it speaks version {version} of the protocol, not {_VERSION}")
        self._abilities = table(greeting, "agentCapabilities")

    async def _open_session(self) -> Json:
        place: Json = {"cwd": self.box.checkout_inside, "mcpServers": []}
        if not self.turn.conversation:
            opened = await self.channel.call("session/new", place)
            self._session = string(opened.get("sessionId"))
            return opened
        resumes = table(self._abilities, "sessionCapabilities").get("resume") is not None
        if not (resumes or self._abilities.get("loadSession")):
            raise ConversationGone
        method = "session/resume" if resumes else "session/load"
        try:
            return await self.channel.call(method, {**place, "sessionId": self._session})
        except Refusal as refusal:
            if refusal.code in _STATUS_OF:
                raise
            raise ConversationGone from None

    async def _choose_model_and_effort(self, opened: Json) -> None:
        model, effort = self.turn.model, None if self.starts_with_effort else self.turn.effort
        if option := find_option(opened, "model"):
            opened = await self._choose(option, model) if model else opened
            self._model = model or string(option.get("currentValue"))
        elif model:  # The protocol's older way, which Gemini CLI still has.
            choice = {"sessionId": self._session, "modelId": model}
            await self.channel.call("session/set_model", choice)
        if effort and (option := find_option(opened, "thought_level")):
            await self._choose(option, effort)
        elif effort:
            self.log.write("info", f"{self.agent.title} has no effort setting for this model.")

    async def _choose(self, option: Json, wanted: str) -> Json:
        """Gives the options as they are afterwards, since the efforts depend on the model."""
        value = option_value(option, wanted, self.agent.title)
        choice = {"sessionId": self._session, "configId": option.get("id"), "value": value}
        return await self.channel.call("session/set_config_option", choice)

    # Prompting

    async def _ask(self, *texts: str) -> object:
        """Gives the reason why the agent stopped."""
        self.transcript.begin_prompt()
        self._requests.await_answer()
        self.prompted, self._is_cancelled, self._error_notice = True, False, ""
        blocks = [{"type": "text", "text": text} for text in texts if text]
        prompt = {"sessionId": self._session, "prompt": blocks}
        self._prompt_request = await self.channel.request("session/prompt", prompt)
        return (await self._prompt_result()).get("stopReason")

    async def _prompt_result(self) -> Json:
        assert self._prompt_request is not None
        try:
            result = await self.channel.result_of(self._prompt_request)
        except Refusal:
            if not self._is_cancelled:  # Some agents report a cancelled request as an error.
                raise
            result = {}
        finally:
            self.transcript.flush()
        self._prompt_request = None
        if not self._counts_each_request:
            self.meter.agent.record(object(), read_tokens(table(result, "usage")), self._model)
        return result

    async def _keep_for_a_pause(self, message: Message) -> None:
        """A prompt cannot be added to. It is cancelled between tool calls, and another follows."""
        self._unsent.append(message)

    def _pause_for_messages(self) -> None:
        async def cancel(prompt: int | None) -> None:
            if prompt == self._prompt_request:  # It may have ended meanwhile.
                await self._cancel()

        self._is_cancelled = True
        self.tasks.start_soon(cancel, self._prompt_request)

    async def _cancel(self) -> None:
        self._is_cancelled = True
        await self.channel.notify("session/cancel", {"sessionId": self._session})
        await self._cancel_permission_requests()

    async def _cancel_permission_requests(self) -> None:
        while self._permission_requests:
            self.withdraw(number := self._permission_requests.pop())
            await self.channel.answer(number, CANCELLED)

    def _settle_cost(self) -> None:
        if self._cost is None or self._prompt_request is not None:
            return
        if self._cost_before is not None and self._cost > self._cost_before:
            counts = self.meter.agent.total[:4]
            self.meter.agent.settle(Spend(*counts, self._cost - self._cost_before), self._model)
        self._remember_with_cost(self._cost)

    def _remember_with_cost(self, cost: float | None) -> None:
        self.remember(json.dumps({"session": self._session, "cost": cost}))

    # Failing

    def proxy_saw(self, error: ApiError | None) -> None:
        """The protocol has no word for a failed request, so the proxy's view is all there is."""
        if error is DROPPED and (self._is_cancelled or self._prompt_request is None):
            return  # The agent hung up.
        is_retry = any(failure.broke_off for failure in self._requests.failures)
        self._requests.add(error)
        if error is None:
            # Beside another answer, it may be a side request that is tried again.
            if is_retry and not self.other_answers:
                self.transcript.starts_over = True
            return
        if error.resets_at:
            self.stop(UsageLimit(self.failure(error.detail, error.status), error.resets_at))
        elif error.status in (401, 429) or error.status >= 500:
            self.request_failed(error.status, error.detail, len(self._requests.failures))

    def _reply(self, stop: object) -> str:
        reply = self.transcript.reply
        if error := self._requests.error_behind(reply):
            raise self.failure(error.detail, error.status)
        if self._error_notice and not reply.strip():
            raise self.failure(self._error_notice)
        if stop != "end_turn":
            raise self.failure(f"it stopped early ({stop})")
        if self.transcript.is_empty:
            raise self.failure("its model gave no answer")
        return reply

    async def _cause(self, refusal: Refusal) -> TurnFailed | Setback:
        if failures := self._requests.failures:
            failure = self.failure(failures[-1].detail, failures[-1].status)
            return Overloaded(failure) if failures[-1] is DROPPED else failure
        is_http = 400 <= refusal.code < 600  # As Gemini CLI's are.
        failure = self.failure(
            str(refusal), refusal.code if is_http else _STATUS_OF.get(refusal.code, 0)
        )
        if refusal.code == _QUOTA_EXCEEDED and self._abilities.get("quota") is not None:
            resets_at = quota_resets(await self.channel.call("quota/status", {}))
            return UsageLimit(failure, resets_at) if resets_at else failure
        return Overloaded(failure) if refusal.code == _OVERLOADED else failure

    # The agent's side

    def handle(self, message: Json) -> None:
        params = table(message, "params")
        match message:
            case {"method": "session/request_permission", "id": number}:
                self._permission_requested(number, params)
            case {"method": str(), "id": number}:
                self.tasks.start_soon(self.channel.decline, number)
            case {"method": "$/cancel_request"}:
                self.withdraw(params.get("requestId"))
            case {"method": "session/update"} if self.prompted:
                self._update(table(params, "update"))

    def _update(self, update: Json) -> None:
        match update:
            case {"sessionUpdate": "agent_message_chunk"}:
                self.transcript.add_text(update)
                self._took_up_prompt()
            case {"sessionUpdate": "tool_call" | "tool_call_update"}:
                self._tool_call(update)
            case {"sessionUpdate": "token_usage", "usage": dict(usage)}:
                self._counts_each_request = True
                model = string(update.get("model")) or self._model
                self.meter.agent.record(object(), read_tokens(usage), model)
            case {"sessionUpdate": "usage_update", "cost": {"currency": "USD", "amount": amount}}:
                self._cost = figure(amount)
            case {"sessionUpdate": "notice", "title": str(title)}:
                notice = f"{title} {string(update.get('description'))}".strip()
                self.log.write("info", notice)
                if update.get("severity") == "error":
                    self._error_notice = notice

    def _tool_call(self, update: Json) -> None:
        self.transcript.add_call(update)
        self._took_up_prompt()
        if self.transcript.is_using_tools:
            self._requests.await_answer()
        elif self._unsent and self.survives_cancelling and not self._is_cancelled:
            self._pause_for_messages()

    def _permission_requested(self, number: object, params: Json) -> None:
        call = table(params, "toolCall")
        self.transcript.add_call(call | {"status": None})
        self._permission_requests.append(number)
        if self._is_cancelled:
            self.tasks.start_soon(self._cancel_permission_requests)
        elif self._unsent:  # The best moment for it: neither a tool nor the model is at work.
            self._pause_for_messages()
        else:
            action = self.transcript.describe(call.get("toolCallId"))
            self.tasks.start_soon(self._decide, number, action, tables(params.get("options")))

    def _took_up_prompt(self) -> None:
        """Only now is it in the conversation: an agent may forget a prompt whose request failed."""
        self._remember_with_cost(None)
        while self._unread:
            self.host.emit(Delivered(self._unread.pop(0).id))

    async def _decide(self, number: object, action: str, options: list[Json]) -> None:
        allowed = await self.permitted(number, action)
        if number not in self._permission_requests:
            return
        self._permission_requests.remove(number)
        answer = CANCELLED
        if allowed is not None:
            has_gates = self.agent.asks_permission
            answer = permission_answer(options, allowed=allowed, has_gates=has_gates)
        await self.channel.answer(number, answer)
