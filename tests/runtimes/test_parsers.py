"""Whatever a provider or a usage file holds, the worker neither crashes nor miscounts."""

import json
import time
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from h5i_tui.model.budget import NOTHING_SPENT, Spend
from h5i_tui.runtimes.command import read_usage_line
from h5i_tui.runtimes.meter import Meter
from h5i_tui.runtimes.pricing import price
from h5i_tui.runtimes.streams import LineBuffer
from h5i_tui.runtimes.turn import Spent
from h5i_tui.runtimes.wire import ApiError, ResponseWatch
from tests.support import scripted_model_apis as apis
from tests.support.damage import damaged
from tests.support.scripted_model import Request, Step


def total(events):
    spend = NOTHING_SPENT
    for event in events:
        spend = spend.plus(event.spend) if isinstance(event, Spent) else spend
    return spend


def watched(status, body, headers=None, size=1 << 20):
    """The spend and the errors that the proxy reads off that response."""
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    events, errors = [], []
    watch = ResponseWatch(status, headers or {}, Meter(events.append).proxy, errors.append)
    for start in range(0, len(body), size):
        watch(body[start : start + size])
    watch(b"")
    return total(events), errors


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
    spend, errors = watched(200, body, size=size)

    assert not errors
    assert (spend.tokens, spend.cache_read_tokens) == (apis.TOKENS_PER_ANSWER, apis.CACHE_READ)
    assert (spend.cost_usd, spend.unpriced_tokens) == (None, spend.tokens)


QUOTA = {"message": "Used up", "details": [{"reason": "QUOTA_EXHAUSTED"}, {"retryDelay": "9.5s"}]}


@pytest.mark.parametrize(
    ("body", "headers", "wait"),
    [
        ({"error": {"message": "Used up"}}, {"retry-after": "3600"}, 3600),
        ({"error": {"message": "Used up"}}, {"retry-after": "20"}, None),
        ([{"error": QUOTA}], {}, 9.5),
        ({"error": QUOTA | {"details": [{"retryDelay": "9.5s"}]}}, {}, None),
    ],
)
def test_a_usage_limit_is_told_from_a_rate_limit(body, headers, wait, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 0)
    assert watched(429, body, headers)[1] == [ApiError(429, "Used up", wait)]


def test_an_error_inside_a_stream_is_an_error():
    stream = b'event: error\ndata: {"type": "error", "error": {"message": "Overloaded"}}\n\n'
    assert watched(200, stream)[1] == [ApiError(500, "Overloaded", broke_off=True)]


RESPONSE = {"model": "m", "usage": {"input_tokens": 5}, "error": QUOTA | {"resets_at": 7}}
PIECES = st.sampled_from([json.dumps(one).encode() for one in damaged(RESPONSE)]) | st.binary()


@given(st.lists(PIECES | st.sampled_from([b"data:", b"\n"])), st.text(), st.integers(1, 99))
def test_any_failed_response_is_one_error_and_no_refund(pieces, retry_after, size):
    spend, [error] = watched(429, b"".join(pieces), {"retry-after": retry_after}, size)
    assert isinstance(error.detail, str) and 0 <= (error.resets_at or 0) < 10**13
    assert 0 <= spend.tokens <= 5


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
