"""Whatever an agent or a provider sends, the worker neither crashes nor miscounts."""

import json
import os
from itertools import pairwise
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from h5i_tui.model.budget import NOTHING_SPENT, Spend
from h5i_tui.runtimes.acp import AcpSession
from h5i_tui.runtimes.claude import ClaudeSession
from h5i_tui.runtimes.codex import CodexSession
from h5i_tui.runtimes.command import read_usage_line
from h5i_tui.runtimes.instructions import project_instructions
from h5i_tui.runtimes.meter import Meter
from h5i_tui.runtimes.pricing import price
from h5i_tui.runtimes.session import Agent
from h5i_tui.runtimes.setup import Login
from h5i_tui.runtimes.streams import LineBuffer
from h5i_tui.runtimes.turn import Logged, Spent, Turn, TurnHost
from h5i_tui.runtimes.wire import ResponseWatch
from tests.support import scripted_model_apis as apis
from tests.support.scripted_model import Request, Step

ODD_VALUES = [None, True, -5, 0, 10**400, float("nan"), 1.5, "", "\ud800", [], [[]], {}, {"a": {}}]

USAGE = {"input_tokens": 5, "output_tokens": 1}
TOKENS = {"inputTokens": 9, "cachedInputTokens": 4, "outputTokens": 1, "totalTokens": 10}
CALL = {"type": "tool_use", "id": "t", "name": "Write", "input": {"file_path": "/w/a"}}
CLAUDE = [
    {"type": "system", "subtype": "init", "session_id": "s"},
    {"type": "system", "subtype": "api_retry", "attempt": 1, "error_status": 529, "error": "x"},
    {"type": "command_lifecycle", "command_uuid": "u", "state": "started"},
    {"type": "stream_event", "event": {"type": "message_start", "message": {"id": "m"}}},
    {"type": "stream_event", "event": {"type": "message_delta", "usage": USAGE}},
    {"type": "assistant", "message": {"id": "n", "model": "m", "usage": USAGE, "content": [CALL]}},
    {"type": "user", "message": {"content": [{"type": "tool_result", "content": [{"text": "x"}]}]}},
    {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": 1}},
    {"type": "result", "model_usage_since_last_result": {"m": TOKENS | {"costUSD": 0.1}}},
]
ITEMS = [
    {"type": "commandExecution", "command": "ls", "aggregatedOutput": "a", "exitCode": 0},
    {"type": "fileChange", "id": "f", "status": "completed", "changes": [{"path": "a"}]},
    {"type": "userMessage", "clientId": "u"},
    {"type": "agentMessage", "text": "Done."},
    {"type": "mcpToolCall", "tool": "find"},
]
ERROR = {"message": "x", "codexErrorInfo": {"failed": {"httpStatusCode": 500}}}
CODEX = [
    {"method": method, "params": {"threadId": "", "turnId": "", **params}}
    for method, params in [
        *((f"item/{when}", {"item": item}) for when in ("started", "completed") for item in ITEMS),
        ("thread/tokenUsage/updated", {"tokenUsage": {"last": TOKENS, "total": TOKENS}}),
        ("account/rateLimits/updated", {"rateLimits": {"primary": {"usedPercent": 100}}}),
        ("error", {"willRetry": True, "error": ERROR}),
        ("turn/completed", {"turn": {"status": "completed"}}),
    ]
]
TOOL = {
    "toolCallId": "t",
    "status": "completed",
    "kind": "edit",
    "title": "x",
    "rawInput": {"a": 1},
}
ACP = [
    {"method": "session/update", "params": {"update": {"sessionUpdate": kind, **update}}}
    for kind, update in [
        ("agent_message_chunk", {"content": {"text": "a\nb"}}),
        ("tool_call", TOOL | {"locations": [{"path": "a"}], "content": [{"content": {}}]}),
        ("token_usage", {"usage": TOKENS, "model": "m"}),
        ("usage_update", {"cost": {"currency": "USD", "amount": 0.1}}),
    ]
]


def damaged(value):
    """The value with each part in turn replaced by each odd value."""
    if isinstance(value, dict):
        for key, part in value.items():
            yield from (value | {key: other} for other in (*ODD_VALUES, *damaged(part)))
    elif isinstance(value, list):
        yield from ([other] for part in value for other in (*ODD_VALUES, *damaged(part)))


def total(events):
    spend = NOTHING_SPENT
    for event in events:
        spend = spend.plus(event.spend) if isinstance(event, Spent) else spend
    return spend


@pytest.mark.parametrize(
    ("adapter", "messages"), [(ClaudeSession, CLAUDE), (CodexSession, CODEX), (AcpSession, ACP)]
)
async def test_damaged_messages_give_only_sound_events(adapter, messages, tmp_path):
    agent = Agent("Agent", None, Login("nobody"), "", asks_permission=False)
    box = SimpleNamespace(checkout=tmp_path, checkout_inside="/w")
    events = []
    for message in messages:
        for variant in (message, *damaged(message)):
            session = adapter(
                agent, Turn("a", "work", ""), box, TurnHost(events.append, None, None)
            )
            session.prompted = True
            session.handle(variant)

    assert all(isinstance(event.text, str) for event in events if isinstance(event, Logged))
    spends = [event.spend for event in events if isinstance(event, Spent)]
    assert all(0 <= part < 100 for spend in spends for part in spend if part is not None)
    assert total(events).tokens and total(events).tool_calls


@given(st.binary(), st.lists(st.integers(0, 40)))
def test_lines_come_out_whole_however_the_stream_is_cut(data, cuts):
    data, buffer = data.replace(b"\0", b"\n"), LineBuffer(limit=10_000)
    edges = [0, *sorted(cuts), None]
    batches = [buffer.feed(data[start:end]) for start, end in pairwise(edges)]

    assert all(batch.endswith(b"\n") for batch in batches if batch)
    assert b"".join(batches) + buffer.flush() == data


def test_a_line_without_end_is_not_hoarded():
    buffer = LineBuffer(limit=10)
    assert [buffer.feed(b"123456") for _ in range(3)] == [b"", b"123456123456", b""]


@pytest.mark.parametrize("api", [apis.messages, apis.responses, apis.chat_completions, apis.gemini])
@given(streamed=st.booleans(), size=st.integers(1, 500))
def test_the_proxy_counts_each_providers_answer_however_it_is_cut(api, streamed, size):
    whole, stream = api(Request("/m:x", {}, {"model": "m"}), Step('data: {"usage": 1}\n'))
    body = "".join(f"data: {json.dumps(event)}\r\n\r\n" for event in stream)
    body = (body if streamed else json.dumps(whole, indent=2)).encode()
    events = []
    watch = ResponseWatch(200, Meter(events.append).proxy, lambda *_: None)
    for start in range(0, len(body), size):
        watch(body[start : start + size])
    watch(b"")

    spend = total(events)
    assert (spend.tokens, spend.cache_read_tokens) == (apis.TOKENS_PER_ANSWER, apis.CACHE_READ)
    assert (spend.cost_usd, spend.unpriced_tokens) == (None, spend.tokens)


def test_no_usage_line_refunds_or_poisons_a_budget():
    sound = {"input_tokens": 9, "cost_usd": 0.5, "model": "gpt-4o"}
    lines = [json.dumps(line).encode() for line in damaged(sound)] + [b"[" * 99_999, b"\xff"]
    for line in lines:
        spend = total([read_usage_line(line, None)])
        assert 0 <= spend.tokens < 10 and 0 <= (spend.cost_usd or 0) < 2


def test_the_agents_own_cost_replaces_the_estimate_unless_it_missed_a_request():
    events = []
    meter, request = Meter(events.append), Spend(1000, output_tokens=100)
    meter.proxy.record(1, request, "gpt-4o")
    assert total(events).estimated

    meter.agent.settle(request._replace(cost_usd=0.001), "gpt-4o")
    assert (total(events).cost_usd, total(events).estimated) == (pytest.approx(0.001), False)

    meter.proxy.record(2, request, "gpt-4o")
    assert total(events).tokens == 2200
    assert total(events).cost_usd == pytest.approx(2 * price(request, "gpt-4o").cost_usd)


def test_cached_input_is_priced_below_fresh_input():
    fresh, cached = Spend(input_tokens=1000), Spend(cache_read_tokens=1000)
    assert 0 < price(cached, "openai:gpt-4o").cost_usd < price(fresh, "openai/gpt-4o").cost_usd


def test_instructions_are_never_read_through_a_link_or_from_a_pipe(tmp_path):
    checkout, private = tmp_path / "checkout", tmp_path / "private"
    checkout.mkdir()
    private.mkdir()
    (private / "CLAUDE.md").write_text("not for agents")
    (checkout / "CLAUDE.md").symlink_to(private / "CLAUDE.md")
    (checkout / ".claude").symlink_to(private)
    os.mkfifo(checkout / "AGENTS.md")

    text = project_instructions(checkout, ["CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md"])
    assert "Read CLAUDE.md" in text and "not for agents" not in text


def test_skills_are_listed_by_their_description_and_all_fits_in_one_argument(tmp_path):
    files = {
        ".claude/skills/a/SKILL.md": "---\r\ndescription: >\r\n  Cut it.\r\n---\r\nThe steps.",
        ".claude/skills/b/SKILL.md": "---\ndescription: Go.\ndisable-model-invocation: true\n---",
        **{f"rules/{number}.md": f"{number} {'é' * 15_000}" for number in range(6)},
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)

    text = project_instructions(tmp_path, ["rules/*.md"])
    assert ".claude/skills/a/SKILL.md" in text and "Cut it." in text
    assert "The steps." not in text and "skills/b" not in text
    assert all(f"rules/{number}.md" in text for number in range(6))
    assert len(text.encode()) < 128 << 10
