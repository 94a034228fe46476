"""Claude Code, over its two-way stream-json protocol."""

from functools import reduce
from uuid import uuid4

from h5i_tui.model.budget import Spend
from h5i_tui.runtimes.failures import UNREACHABLE, ConversationGone, UsageLimit
from h5i_tui.runtimes.fields import Json, count, figure, string, table, tables
from h5i_tui.runtimes.pricing import price
from h5i_tui.runtimes.session import Agent, Session
from h5i_tui.runtimes.turn import Delivered, Message, Turn, TurnHost
from h5i_tui.runtimes.turn_log import describe_call
from h5i_tui.runtimes.wire import ApiError, merge_usage, read_usage
from h5i_tui.sandbox.access import Box

_EDITORS = ("Edit", "MultiEdit", "Write", "NotebookEdit")
_DELEGATORS = ("Agent", "Task")


class ClaudeSession(Session):
    def __init__(self, agent: Agent, turn: Turn, box: Box, host: TurnHost) -> None:
        super().__init__(agent, turn, box, host)
        self._prompt_id = str(uuid4())
        self._unread: dict[str, str] = {}
        """People's messages that Claude has not yet taken up, by the id that it knows them by."""
        self._result: Json | None = None
        self._usage: dict[str, tuple[Json, str]] = {}
        self._streaming: dict[str, str] = {}
        """The request that is being answered, by the tool call of the subagent that made it."""
        self._edits: dict[str, str] = {}
        self._limit_resets: float | None = None
        self._proxy_said = ""

    def arguments(self) -> list[str]:
        asks = self.agent.asks_permission
        options = {
            "input-format": "stream-json",
            "output-format": "stream-json",
            "permission-mode": "manual" if asks else "bypassPermissions",
            "permission-prompt-tool": "stdio" if asks else None,
            "setting-sources": "user",  # Not the checkout's, whose hooks would run.
            "disallowed-tools": "AskUserQuestion,EnterWorktree,ScheduleWakeup,Workflow",
            "append-system-prompt": self.instructions,
            "model": self.turn.model,
            "effort": self.turn.effort,
            "resume": self.turn.conversation,
        }
        flags = ["--print", "--verbose", "--include-partial-messages", "--strict-mcp-config"]
        return flags + [f"--{name}={value}" for name, value in options.items() if value]

    def environment(self) -> dict[str, str]:
        switches = (
            "IS_SANDBOX",  # Without it, root may not bypass permissions.
            "DISABLE_AUTOUPDATER",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
            "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS",  # The turn's end must be the work's end.
            "CLAUDE_CODE_DISABLE_CRON",
            "CLAUDE_CODE_FORWARD_SUBAGENT_TEXT",
        )
        return dict.fromkeys(switches, "1")

    async def converse(self) -> str:
        await self._say(self._prompt_id, self.prompt)
        # A message that comes during the final answer gets an answer and a result of its own.
        await self.channel.handle_until(
            lambda: self._result and (self._result.get("is_error") or not self._unread)
        )
        assert self._result
        return self._reply(self._result)

    async def interrupt(self) -> None:
        request = {"subtype": "interrupt", "cancel_queued": True}  # Else a message starts a turn.
        await self.channel.send({"type": "control_request", "request_id": "1", "request": request})
        await self.channel.handle_until(lambda: self._result)

    def proxy_saw(self, error: ApiError | None) -> None:
        self._proxy_said = error.detail if error else ""

    def _reply(self, result: Json) -> str:
        if not result.get("is_error"):  # Its `subtype` says "success" even after an API error.
            return string(result.get("result"))
        detail = string(result.get("result")) or str(result.get("errors") or result.get("subtype"))
        not_started = result.get("startup_failure_reason") or "No conversation found" in detail
        if self.turn.conversation and not_started:
            raise ConversationGone
        failure = self.failure(detail, count(result, "api_error_status"))
        raise UsageLimit(failure, self._limit_resets) if self._limit_resets else failure

    async def _say(self, uuid: str, text: str) -> None:
        message = {"role": "user", "content": text}
        await self.channel.send({"type": "user", "uuid": uuid, "message": message})

    async def _steer(self, message: Message) -> None:
        if self._result is None:
            uuid = str(uuid4())
            self._unread[uuid] = message.id
            await self._say(uuid, message.text)

    def handle(self, message: Json) -> None:
        match message:
            case {"type": "system", "subtype": "init", "session_id": str(session)}:
                self.remember(session)
            case {"type": "system", "subtype": "api_retry"}:
                self._retrying(message)
            case {"type": "command_lifecycle", "command_uuid": str(uuid), "state": state}:
                self._receipt(uuid, state)
            case {"type": "stream_event", "event": dict(event)}:
                self._stream_event(event, string(message.get("parent_tool_use_id")))
            case {"type": "assistant", "message": dict(answer)} if not message.get("error"):
                self._answer(answer, by_subagent=bool(message.get("parent_tool_use_id")))
            case {"type": "user", "message": {"content": content}}:
                for block in tables(content):
                    self._tool_result(block)
            case {"type": "control_request", "request_id": number, "request": dict(request)}:
                self.tasks.start_soon(self._decide, number, request)
            case {"type": "control_cancel_request", "request_id": number}:
                self.withdraw(number)
            case {"type": "rate_limit_event", "rate_limit_info": dict(limit)}:
                rejected = limit.get("status") == "rejected" and not limit.get("isUsingOverage")
                self._limit_resets = figure(limit.get("resetsAt")) if rejected else None
            case {"type": "result"}:
                self._result = message
                self._settle(table(message, "model_usage_since_last_result"))

    def _retrying(self, notice: Json) -> None:
        status = count(notice, "error_status") or UNREACHABLE
        detail = self._proxy_said or string(notice.get("error"))
        if resets_at := count(table(notice, "usage_limit"), "resets_at"):
            self.stop(UsageLimit(self.failure(detail, status), resets_at))
        else:
            self.request_failed(status, detail, count(notice, "attempt"))

    def _receipt(self, uuid: str, state: object) -> None:
        if uuid == self._prompt_id and state == "started":
            self.tasks.start_soon(self.relay_messages, self._steer)
        elif uuid in self._unread and state != "queued":
            message_id = self._unread.pop(uuid)
            if state == "started":
                self._result = None
                self.host.emit(Delivered(message_id))

    def _stream_event(self, event: Json, parent: str) -> None:
        match event:
            case {"type": "message_start", "message": {"id": str(request)} as answer}:
                self._streaming[parent] = request
                self._record(request, answer)
            case {"type": "message_delta"}:
                self._record(self._streaming.get(parent, ""), event)

    def _record(self, request: str, report: Json) -> None:
        known, model = self._usage.get(request, ({}, string(report.get("model"))))
        usage = merge_usage(known, table(report, "usage"))
        self._usage[request] = usage, model
        self.meter.agent.record(request, read_usage(usage), model)

    def _settle(self, by_model: Json) -> None:
        """The one report that has the cost, and the subagents' output."""
        spends = [price(_model_spend(table(usage)), model) for model, usage in by_model.items()]
        if spends:
            self.meter.agent.settle(reduce(Spend.plus, spends), next(iter(by_model)))

    def _answer(self, answer: Json, *, by_subagent: bool) -> None:
        # Each block repeats its request's opening usage, which the stream has since bettered.
        if (request := string(answer.get("id"))) not in self._usage:
            self._record(request, answer)
        for block in tables(answer.get("content")):
            match block:
                case {"type": "text", "text": str(text)}:
                    self.log.said(text, by_subagent=by_subagent)
                case {"type": "tool_use", "id": str(call), "name": str(tool), "input": dict(given)}:
                    self._tool_call(call, tool, given)

    def _tool_call(self, call: str, tool: str, given: Json) -> None:
        path = self.log.relative(given.get("file_path") or given.get("notebook_path"))
        if tool in _EDITORS:
            self._edits[call] = path
        description = f"{tool} {path}" if path else describe_call(tool, given)
        self.log.called(description, delegates=tool in _DELEGATORS)

    def _tool_result(self, block: Json) -> None:
        if block.get("type") != "tool_result":
            return
        failed, content = bool(block.get("is_error")), block.get("content")
        if (path := self._edits.pop(string(block.get("tool_use_id")), "")) and not failed:
            self.log.edited(path)
        else:
            parts = (string(part.get("text")) for part in tables(content))
            self.log.output(string(content) or "\n".join(parts), failed=failed)

    async def _decide(self, number: object, request: Json) -> None:
        response: Json = {"subtype": "error", "error": "This host does not offer that."}
        if request.get("subtype") == "can_use_tool":
            given = table(request, "input")
            decision: Json = {"behavior": "deny", "message": "The person in charge said no."}
            if await self.permitted(number, describe_call(string(request.get("tool_name")), given)):
                decision = {"behavior": "allow", "updatedInput": given}
            response = {"subtype": "success", "response": decision}
        response["request_id"] = number
        await self.channel.send({"type": "control_response", "response": response})


def _model_spend(usage: Json) -> Spend:
    return Spend(
        count(usage, "inputTokens"),
        count(usage, "cacheReadInputTokens"),
        count(usage, "cacheCreationInputTokens"),
        count(usage, "outputTokens"),
        figure(usage.get("costUSD")),
        estimated=usage.get("costBasis") == "unknown",  # It guesses for a model it does not know.
    )
