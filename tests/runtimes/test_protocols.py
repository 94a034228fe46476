"""Whatever an agent sends, in whatever order, its turn ends with a reply or a named failure."""

import json
import math
from contextlib import asynccontextmanager

import anyio
import pytest
from hypothesis import given
from hypothesis import strategies as st

from h5i_tui.errors import TurnFailed
from h5i_tui.runtimes.acp import AcpSession
from h5i_tui.runtimes.claude import ClaudeSession
from h5i_tui.runtimes.codex import CodexSession
from h5i_tui.runtimes.failures import Setback, UsageLimit
from h5i_tui.runtimes.launch import Launch
from h5i_tui.runtimes.login import Login
from h5i_tui.runtimes.session import Agent
from h5i_tui.runtimes.setup import Setup
from h5i_tui.runtimes.turn import Logged, Message, Spent, Turn, TurnHost
from tests.support.damage import damaged

USAGE = {"input_tokens": 5, "output_tokens": 1}
TOKENS = {"inputTokens": 9, "cachedInputTokens": 4, "outputTokens": 3, "totalTokens": 12}

CALL = {"type": "tool_use", "id": "t", "name": "Write", "input": {"file_path": "/w/a"}}
MAY_I = {"subtype": "can_use_tool", "tool_name": "Bash", "input": {"command": "ls"}}
RETRY = {"type": "system", "subtype": "api_retry", "attempt": 1, "error_status": 429, "error": "x"}
BILL = {"model_usage_since_last_result": {"m": TOKENS | {"costUSD": 0.1}}}
CLAUDE = [
    {"type": "system", "subtype": "init", "session_id": "s"},
    RETRY,
    {"type": "command_lifecycle", "command_uuid": "u", "state": "started"},
    {"type": "stream_event", "event": {"type": "message_start", "message": {"id": "m"}}},
    {"type": "stream_event", "event": {"type": "message_delta", "usage": USAGE}},
    {"type": "assistant", "message": {"id": "n", "model": "m", "usage": USAGE, "content": [CALL]}},
    {"type": "control_request", "request_id": "r", "request": MAY_I},
    {"type": "control_cancel_request", "request_id": "r"},
    {"type": "user", "message": {"content": [{"type": "tool_result", "content": [{"text": "x"}]}]}},
    {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": 1}},
    {"type": "result", "is_error": False, "result": "Done.", **BILL},
]


def from_codex(method, **params):
    return {"method": method, "params": {"threadId": "th", "turnId": "tu", **params}}


CHANGE = {"path": "a", "diff": "+", "kind": {"move_path": "b"}}
ITEMS = [
    {"type": "commandExecution", "command": "ls", "aggregatedOutput": "a", "exitCode": 0},
    {"type": "fileChange", "id": "f", "status": "completed", "changes": [CHANGE]},
    {"type": "userMessage", "clientId": "u"},
    {"type": "mcpToolCall", "tool": "find"},
    {"type": "agentMessage", "text": "Done.", "phase": "final_answer"},
]
ERROR = {"message": "x", "codexErrorInfo": {"failed": {"httpStatusCode": 500}}}
FULL = {"limitId": "codex", "primary": {"usedPercent": 100, "resetsAt": 77}}
CODEX_OPENS = [
    {"id": 1, "result": {}},
    {"id": 2, "result": {"thread": {"id": "th"}, "model": "m"}},
    {"id": 3, "result": {"turn": {"id": "tu"}}},
]
CODEX_ENDS = from_codex("turn/completed", turn={"status": "completed", "error": ERROR})
CODEX = [
    *CODEX_OPENS,
    *(from_codex(f"item/{when}", item=item) for item in ITEMS for when in ("started", "completed")),
    from_codex("item/fileChange/requestApproval", itemId="f") | {"id": 0},
    from_codex("serverRequest/resolved", requestId=0),
    from_codex("model/rerouted", toModel="n"),
    from_codex("thread/tokenUsage/updated", tokenUsage={"last": TOKENS, "total": TOKENS}),
    from_codex("account/rateLimits/updated", rateLimits=FULL),
    from_codex("error", willRetry=True, error=ERROR),
    CODEX_ENDS,
]


def from_acp(kind, /, **update):
    return {"method": "session/update", "params": {"update": {"sessionUpdate": kind, **update}}}


TOOL = {"toolCallId": "t", "kind": "edit", "title": "x", "rawInput": {"a": 1}}
OUTCOME = {"status": "completed", "locations": [{"path": "a"}], "content": [{"content": {}}]}
OPTIONS = {"configOptions": [{"id": "model", "category": "model", "options": [{"value": "p/m"}]}]}
ASKS = {"toolCall": TOOL, "options": [{"kind": "allow_once", "optionId": "y"}]}
ACP = [
    {"id": 1, "result": {"protocolVersion": 1, "agentCapabilities": {"quota": {}}}},
    {"id": 2, "result": {"sessionId": "s", **OPTIONS}},
    {"id": 3, "result": OPTIONS},
    from_acp("tool_call", **TOOL),
    {"id": 0, "method": "session/request_permission", "params": ASKS},
    {"method": "$/cancel_request", "params": {"requestId": 0}},
    from_acp("tool_call_update", **TOOL, **OUTCOME),
    from_acp("notice", severity="error", title="x", description="y"),
    from_acp("token_usage", usage=TOKENS, model="m"),
    from_acp("usage_update", cost={"currency": "USD", "amount": 0.1}),
    from_acp("agent_message_chunk", content={"text": "Done."}, messageId="1"),
    {"id": 4, "result": {"stopReason": "end_turn", "usage": TOKENS}},
]
TURNS = {ClaudeSession: CLAUDE, CodexSession: CODEX, AcpSession: ACP}
each_adapter = pytest.mark.parametrize("adapter", TURNS)


class Recording:
    """A sandbox whose program says these lines, whatever it is told, and exits."""

    checkout_inside, home_inside, returncode = "/w", "/h", 0

    def __init__(self, lines, checkout):
        self.lines, self.checkout = lines, checkout

    def watch_model(self, watcher):
        pass

    async def wait(self):
        pass

    @asynccontextmanager
    async def spawn(self, argv, env):
        pipes = [anyio.create_memory_object_stream(math.inf) for _ in range(3)]
        (self.stdin, unread), (out, self.stdout), (err, self.stderr) = pipes
        with out, err:
            for line in self.lines:
                out.send_nowait(line if type(line) is bytes else json.dumps(line).encode())
                out.send_nowait(b"\n")
        with self.stdin, unread, self.stdout, self.stderr:
            yield self


async def nobody_answers(action):
    await anyio.sleep_forever()


async def play(adapter, lines, checkout, messages=()):
    """The reply or the failure, and the events. No other exception gets past."""
    agent = Agent("Agent", Launch((), {}, (), None), Login("nobody"), Setup(None, ""), True)
    events, (speak, hear) = [], anyio.create_memory_object_stream(math.inf)
    host = TurnHost(events.append, hear, nobody_answers)
    with speak, hear:
        for text in messages:
            speak.send_nowait(Message("u", text))
        try:
            turn = Turn("a", "work", "Go", model="m")
            outcome = await adapter(agent, turn, Recording(lines, checkout), host).run({})
        except (TurnFailed, Setback) as failure:
            outcome = failure
    assert all(type(event.text) is str for event in events if isinstance(event, Logged))
    spends = [event.spend for event in events if isinstance(event, Spent)]
    assert all(abs(part) < 1000 for spend in spends for part in spend if part is not None)
    assert all(spend.tokens >= 0 for spend in spends)
    return outcome, spends


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    return tmp_path_factory.mktemp("checkout")


@each_adapter
async def test_a_sound_turn_gives_its_reply_and_its_spend(adapter, checkout):
    reply, spends = await play(adapter, TURNS[adapter], checkout)

    assert reply == "Done."
    assert sum(spend.tokens for spend in spends) == 12
    assert any(spend.tool_calls for spend in spends)


@each_adapter
async def test_each_message_may_be_damaged_in_each_part(adapter, checkout):
    sound = TURNS[adapter]
    # All of one message's variants in one turn, but for those that answer a request or end it.
    for place, message in enumerate(sound):
        variants = list(damaged(message))
        is_decisive = "result" in message or message is sound[-1]
        for some in [[one] for one in variants] if is_decisive else [variants]:
            outcome, _ = await play(adapter, [*sound[:place], *some, *sound[place + 1 :]], checkout)
            assert isinstance(outcome, str | TurnFailed | Setback)


REFUSALS = [{"id": n, "error": {"code": code}} for n in (2, 4) for code in (-32003, 429, [])]


def garbled(sound):
    """The turn with lines put in, dropped or swapped for others."""
    others = [other for message in sound for other in damaged(message)]
    line = st.sampled_from(sound + REFUSALS) | st.sampled_from(others) | st.binary()
    edit = st.tuples(st.integers(0, len(sound)), st.integers(0, 1), st.lists(line, max_size=3))

    def apply(edits):
        lines = list(sound)
        for place, dropped, added in edits:
            lines[place : place + dropped] = added
        return lines

    return st.lists(edit, max_size=6).map(apply)


GARBLED = {adapter: garbled(sound) for adapter, sound in TURNS.items()}


@each_adapter
@given(data=st.data(), messages=st.lists(st.just("Use tabs"), max_size=2))
async def test_messages_may_come_in_any_order(adapter, checkout, data, messages):
    outcome, _ = await play(adapter, data.draw(GARBLED[adapter]), checkout, messages)
    assert isinstance(outcome, str | TurnFailed | Setback)


async def test_a_limit_that_claude_would_wait_out_in_silence_is_shown(checkout):
    waits = RETRY | {"usage_limit": {"resets_at": 77}}
    limit, _ = await play(ClaudeSession, [waits, CLAUDE[-1]], checkout)
    assert (type(limit), limit.resets_at) == (UsageLimit, 77)


async def test_news_of_another_codex_limit_does_not_hide_the_one_that_is_used_up(checkout):
    other = {"limitId": "other", "primary": {"usedPercent": 3, "resetsAt": 99}}
    news = [from_codex("account/rateLimits/updated", rateLimits=one) for one in (FULL, other)]
    failed = {"status": "failed", "error": {"codexErrorInfo": "usageLimitExceeded"}}
    ends = from_codex("turn/completed", turn=failed)
    limit, _ = await play(CodexSession, [*CODEX_OPENS, *news, ends], checkout)
    assert (type(limit), limit.resets_at) == (UsageLimit, 77)


async def test_a_codex_answer_may_come_in_parts(checkout):
    said = {"commentary": "Looking.", "partial_answer": "APPROVE", "final_answer": "It is sound."}
    items = [{"type": "agentMessage", "phase": phase, "text": said[phase]} for phase in said]
    lines = [*CODEX_OPENS, *(from_codex("item/completed", item=item) for item in items), CODEX_ENDS]
    assert (await play(CodexSession, lines, checkout))[0] == "APPROVE\n\nIt is sound."
