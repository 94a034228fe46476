"""A small ACP agent, for what the real ones do not show. A word in its prompt says how it behaves.

Its one argument is the version of the protocol that it claims.
"""

import itertools
import json
import os
import select
import sys
import time
from datetime import UTC, datetime
from pathlib import Path
lazy from urllib.request import HTTPError, urlopen

ERROR_CODES = {"quota": -32003, "overloaded": -32004}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(kind, **fields):
    params = {"sessionId": "s", "update": {"sessionUpdate": kind, **fields}}
    send(method="session/update", params=params)


def say(text, **fields):
    update("agent_message_chunk", content={"type": "text", "text": text}, **fields)


def ask_the_model():
    url = f"{os.environ['OPENAI_BASE_URL']}/chat/completions"
    try:
        with urlopen(url, b'{"model": "gpt-4o"}') as response:
            return json.load(response)["choices"][0]["message"]["content"]
    except HTTPError as error:
        return f"Sorry: {json.load(error)['error']['message']}"


def stream_from_the_model():
    """Passes on the text, and tells whether the answer came whole."""
    url = f"{os.environ['OPENAI_BASE_URL']}/chat/completions"
    with urlopen(url, b'{"model": "gpt-4o", "stream": true}') as response:
        lines = response.read().decode().splitlines()
    say(json.loads(lines[0].removeprefix("data:"))["choices"][0]["delta"]["content"])
    return "data: [DONE]" in lines


def ask_permission():
    options = [{"optionId": kind, "kind": kind} for kind in ("allow_always", "reject_always")]
    params = {"toolCall": {"toolCallId": "t", "title": "Dig"}, "options": options}
    send(id="p", method="session/request_permission", params=params)
    answer = next(message for message in map(json.loads, sys.stdin) if message.get("id") == "p")
    return answer["result"]["outcome"]


def use_tools_until_cancelled():
    for call in itertools.count():
        update("tool_call", toolCallId=str(call), title="Dig", status="completed")
        if select.select([sys.stdin], [], [], 0.05)[0]:
            assert json.loads(next(sys.stdin))["method"] == "session/cancel"
            return


def answer(prompt):
    word, failed_before = prompt.split()[-1], Path.home() / "failed"
    if word in ERROR_CODES and not failed_before.exists():
        failed_before.touch()
        return {"error": {"code": ERROR_CODES[word], "message": word}}
    if word == "model":
        say(ask_the_model())
    elif word == "title":
        say(ask_the_model())
        ask_the_model()
    elif word == "retry":
        while not (stream_from_the_model() or select.select([sys.stdin], [], [], 0.02)[0]):
            pass
    elif word == "once":
        if not stream_from_the_model():
            return {"error": {"code": 500, "message": "terminated"}}
    elif word == "permission":
        say(json.dumps(ask_permission()))
    elif word == "tools":
        use_tools_until_cancelled()
        return {"result": {"stopReason": "cancelled"}}
    elif word == "notice":
        update("notice", severity="error", title="The model is retired.")
    elif word == "twice":
        say("Let me think.", messageId="1")
        say("Done.", messageId="2")
    elif word != "silence":
        say(prompt)
    return {"result": {"stopReason": "end_turn"}}


def quota():
    resets_at = datetime.fromtimestamp(time.time() + 0.3, UTC).isoformat()
    meter = {"meterId": "hours", "usedPercent": 100, "resetsAt": resets_at}
    return {"pools": [{"poolId": "plan", "meters": [meter]}]}


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if request["method"] == "session/prompt":
            send(
                id=request["id"], **answer(" ".join(x["text"] for x in request["params"]["prompt"]))
            )
        elif "id" in request:
            hello = {"protocolVersion": int(sys.argv[1]), "agentCapabilities": {"quota": {}}}
            results = {"initialize": hello, "session/new": {"sessionId": "s"}}
            send(id=request["id"], result=results.get(request["method"]) or quota())
