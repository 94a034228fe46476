"""Codex, over the JSON-RPC protocol of `codex app-server`."""

from h5i_tui.runtimes.channel import CLIENT, Refusal
from h5i_tui.runtimes.failures import UNREACHABLE, ConversationGone, Overloaded, UsageLimit
from h5i_tui.runtimes.fields import Json, count, string, table, tables
from h5i_tui.runtimes.login import STAND_IN_KEY
from h5i_tui.runtimes.session import Agent, Session
from h5i_tui.runtimes.turn import Delivered, Message, Turn, TurnHost
from h5i_tui.runtimes.turn_log import describe_call
from h5i_tui.runtimes.wire import split_input
from h5i_tui.sandbox.access import Box

_SWITCHED_OFF = (
    *("plugins", "apps", "hooks", "goals", "unbounded_connection_retries"),
    "skill_mcp_dependency_install",  # A checkout's skill could name a server to start.
    "instant_interrupt",  # A message would cut a request short, and its usage would never come.
)
_OTHER_TOOLS = ("mcpToolCall", "dynamicToolCall", "collabAgentToolCall", "webSearch", "imageView")
_STATUS_OF = {
    "badRequest": 400,
    "unauthorized": 401,
    "modelNotFound": 404,
    "rateLimitExceeded": 429,
    "usageLimitExceeded": 429,
    "internalServerError": 500,
    "serverOverloaded": 503,
}


class CodexSession(Session):
    def __init__(self, agent: Agent, turn: Turn, box: Box, host: TurnHost) -> None:
        super().__init__(agent, turn, box, host)
        self._thread = self._turn_id = self._model = self._reply = ""
        self._ended: Json | None = None
        self._unread: set[str] = set()
        self._changes: dict[str, str] = {}
        self._failed_requests = 0
        self._full_until: dict[tuple[str, str], int] = {}
        """By limit and window: when it resets if it is used up, else 0."""
        self._partial_answers: list[str] = []

    def arguments(self) -> list[str]:
        return ["app-server", *(f"--config=features.{name}=false" for name in _SWITCHED_OFF)]

    def environment(self) -> dict[str, str]:
        return {"H5I_MODEL_KEY": STAND_IN_KEY}

    async def converse(self) -> str:
        await self.channel.call("initialize", {"clientInfo": CLIENT})
        await self.channel.notify("initialized", {})
        opened = await self._open_thread()
        self._thread = string(table(opened, "thread").get("id"))
        self._model = string(opened.get("model"))
        self.remember(self._thread)
        self.prompted = True
        started = await self.channel.call(
            "turn/start",
            {"threadId": self._thread, "input": _input(self.prompt), "effort": self.turn.effort},
        )
        self._turn_id = string(table(started, "turn").get("id"))
        self.tasks.start_soon(self.relay_messages, self._steer)
        await self.channel.handle_until(lambda: self._ended)
        assert self._ended
        if self._ended.get("status") != "completed":
            raise self._cause(self._ended)
        return self._reply

    async def interrupt(self) -> None:
        if self._turn_id:
            turn = {"threadId": self._thread, "turnId": self._turn_id}
            await self.channel.call("turn/interrupt", turn)
            await self.channel.handle_until(lambda: self._ended)

    async def _open_thread(self) -> Json:
        thread: Json = {
            "cwd": self.box.checkout_inside,
            "model": self.turn.model,
            "approvalPolicy": "untrusted" if self.agent.asks_permission else "never",
            "sandbox": "danger-full-access",  # Its own sandbox would cut commands off our proxy.
            "developerInstructions": self.instructions or None,
            "config": self._config(),
        }
        if not self.turn.conversation:
            return await self.channel.call("thread/start", thread)
        thread |= {"threadId": self.turn.conversation, "excludeTurns": True}
        try:
            return await self.channel.call("thread/resume", thread)
        except Refusal:
            raise ConversationGone from None

    def _config(self) -> Json:
        config: Json = {
            # Codex would trust the checkout by itself, and start the MCP servers that it names.
            "projects": {self.box.checkout_inside: {"trust_level": "untrusted"}},
            "project_doc_max_bytes": 0,
            "analytics": {"enabled": False},
            "model_provider": "openai",
        }
        for api in self.agent.login.apis:
            provider: Json = {
                "name": "h5i-tui",
                "base_url": self.box.model_url(api.name),
                "request_max_retries": 0,  # It reports only the other kind of retry.
                "stream_max_retries": 10,
            }
            subscribed = self.agent.login.subscription
            provider |= (
                {"requires_openai_auth": True} if subscribed else {"env_key": "H5I_MODEL_KEY"}
            )
            config |= {"model_provider": "h5i", "model_providers": {"h5i": provider}}
        return config

    def _cause(self, ended: Json) -> Exception:
        error = table(ended, "error")
        detail = string(error.get("message")) or f"its turn ended as {ended.get('status')}"
        failure = self.failure(detail, _status(error))
        resets_at = max(self._full_until.values(), default=0)
        if error.get("codexErrorInfo") == "usageLimitExceeded" and resets_at:
            return UsageLimit(failure, resets_at)
        return Overloaded(failure) if error.get("codexErrorInfo") == "serverOverloaded" else failure

    async def _steer(self, message: Message) -> None:
        self._unread.add(message.id)
        turn = {"threadId": self._thread, "expectedTurnId": self._turn_id}
        await self.channel.request(
            "turn/steer", {**turn, "input": _input(message.text), "clientUserMessageId": message.id}
        )

    def handle(self, message: Json) -> None:
        params = table(message, "params")
        own = params.get("threadId") == self._thread  # The other threads are its subagents.
        match message:
            case {"method": str(method), "id": number}:
                self.tasks.start_soon(self._decide, number, method, params)
            case {"method": "item/started"}:
                self._item_started(table(params, "item"))
            case {"method": "item/completed"}:
                self._item_completed(table(params, "item"), own=own)
            case {"method": "thread/tokenUsage/updated"}:
                self._usage(string(params.get("threadId")), params, own=own)
            case {"method": "account/rateLimits/updated"}:
                self._note_limits(table(params, "rateLimits"))
            case {"method": "model/rerouted"} if own:
                self._model = string(params.get("toModel"))
            case {"method": "serverRequest/resolved"}:
                self.withdraw(params.get("requestId"))
            case {"method": "error"} if own and params.get("willRetry"):
                error = table(params, "error")
                self._failed_requests += 1
                detail = string(error.get("additionalDetails") or error.get("message"))
                self.request_failed(_status(error) or UNREACHABLE, detail, self._failed_requests)
            case {"method": "turn/completed"} if own:
                self._ended = table(params, "turn") or {"status": "unknown"}

    def _note_limits(self, update: Json) -> None:
        """An update is about one of several limits, and may leave out a window."""
        for name in ("primary", "secondary"):
            if window := table(update, name):
                is_full = count(window, "usedPercent") >= 100
                until = count(window, "resetsAt") if is_full else 0
                self._full_until[string(update.get("limitId")), name] = until

    def _usage(self, thread: str, params: Json, *, own: bool) -> None:
        if (own and params.get("turnId") != self._turn_id) or not self.prompted:
            return  # On resume Codex repeats the last turn's last report.
        self._failed_requests = 0
        last = table(params, "tokenUsage", "last")
        parts = ("inputTokens", "cachedInputTokens", "cacheWriteInputTokens", "outputTokens")
        spend = split_input(*(count(last, part) for part in parts))
        # The running total names the request, so a report that comes twice counts once.
        request = thread, count(table(params, "tokenUsage", "total"), "totalTokens")
        self.meter.agent.record(request, spend, self._model)

    def _item_started(self, item: Json) -> None:
        match item:
            case {"type": "userMessage", "clientId": str(message)} if message in self._unread:
                self._unread.remove(message)
                self.host.emit(Delivered(message))
            case {"type": "commandExecution"}:
                self.log.called(describe_call("shell", item))
            case {"type": "fileChange", "id": str(change)}:
                edits = {
                    f"Edit {self.log.relative(file.get('path'))}": string(file.get("diff"))
                    for file in tables(item.get("changes"))
                }
                self._changes[change] = "\n".join(map("\n".join, edits.items()))
                self.log.called("\n".join(edits))
            case {"type": "subAgentActivity", "kind": "started"}:
                self.log.called(f"Start the subagent {item.get('agentPath')}", delegates=True)
            case {"type": str(kind)} if kind in _OTHER_TOOLS:
                description = f"{item.get('tool') or kind} {string(item.get('query'))}".strip()
                self.log.called(description, delegates=item.get("tool") == "spawnAgent")

    def _item_completed(self, item: Json, *, own: bool) -> None:
        match item:
            case {"type": "agentMessage", "text": str(text)}:
                self.log.said(text, by_subagent=not own)
                if own:
                    self._reply = "\n\n".join([*self._partial_answers, text])
                    if item.get("phase") == "partial_answer":
                        self._partial_answers.append(text)
            case {"type": "commandExecution", "aggregatedOutput": str(output)}:
                self.log.output(output, failed=bool(item.get("exitCode")))
            case {"type": "fileChange", "status": "completed"}:
                for file in tables(item.get("changes")):
                    self.log.edited(file.get("path"), table(file, "kind").get("move_path"))

    async def _decide(self, number: object, method: str, params: Json) -> None:
        if method == "item/commandExecution/requestApproval":
            action = describe_call("shell", params)
        elif method == "item/fileChange/requestApproval":
            action = self._changes.get(string(params.get("itemId")), "Edit files")
        else:
            await self.channel.decline(number)
            return
        if (allowed := await self.permitted(number, action)) is not None:
            await self.channel.answer(number, {"decision": "accept" if allowed else "decline"})


def _input(text: str) -> list[Json]:
    return [{"type": "text", "text": text}]


def _status(error: Json) -> int:
    """`codexErrorInfo` is a name, or an object whose one member may hold an HTTP status."""
    info = error.get("codexErrorInfo")
    statuses = (count(table(member), "httpStatusCode") for member in table(info).values())
    return _STATUS_OF.get(string(info)) or next(statuses, 0)
