"""A scripted step in each provider's wire format: the whole response, and its stream of events."""

import json
from uuid import uuid4

FRESH, CACHE_READ, CACHE_WRITE, OUTPUT = 70, 900, 30, 25
"""What every answer reports. Chat Completions and Gemini fold cache writes into fresh input."""
INPUT = FRESH + CACHE_READ + CACHE_WRITE
TOKENS_PER_ANSWER = INPUT + OUTPUT

ERROR_TYPES = {401: "authentication_error", 429: "rate_limit_error", 529: "overloaded_error"}


def api_for(path):
    ending = path.partition("?")[0].replace(":", "/").rpartition("/")[2]
    return {
        "messages": messages,
        "responses": responses,
        "completions": chat_completions,
        "generateContent": gemini,
        "streamGenerateContent": gemini,
    }.get(ending)


def error_body(step):
    kind = ERROR_TYPES.get(step.status, "invalid_request_error")
    message = step.text or f"scripted {step.status}"
    error = {"type": kind, "message": message, **step.error}
    return {"type": "error", "error": error}


def _new_id(prefix):
    return f"{prefix}_{uuid4().hex[:20]}"


def _call(request, step):
    """The tool's name and arguments, or None."""
    if step.shell is None:
        return (step.tool, step.arguments) if step.tool else None
    described = {"command": step.shell, "description": "A scripted command"}
    shells = {
        "Bash": described,
        "bash": described,
        "run_shell_command": described,
        "exec_command": {"cmd": step.shell},
        "exec": f"text(await tools.exec_command({json.dumps({'cmd': step.shell})}))",
    }
    return next(shell for shell in shells.items() if shell[0] in request.tools)


def messages(request, step):
    parts = []
    if step.text:
        delta = {"type": "text_delta", "text": step.text}
        parts.append(({"type": "text", "text": step.text}, {"text": ""}, delta))
    if call := _call(request, step):
        block = {"type": "tool_use", "id": _new_id("toolu"), "name": call[0], "input": call[1]}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
        parts.append((block, {"input": {}}, delta))
    usage = {
        "input_tokens": FRESH,
        "cache_read_input_tokens": CACHE_READ,
        "cache_creation_input_tokens": CACHE_WRITE,
        "output_tokens": OUTPUT,
    }
    stop = {"stop_reason": "tool_use" if call else "end_turn", "stop_sequence": None}
    head = {"id": _new_id("msg"), "type": "message", "role": "assistant"}
    head["model"] = request.body["model"]
    opening = {**head, "content": [], "stop_reason": None, "usage": {**usage, "output_tokens": 1}}
    events = [{"type": "message_start", "message": opening}]
    for index, (block, empty, delta) in enumerate(parts):
        events += [
            {"type": "content_block_start", "index": index, "content_block": block | empty},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    events.append({"type": "message_delta", "delta": stop, "usage": {"output_tokens": OUTPUT}})
    events.append({"type": "message_stop"})
    return {**head, **stop, "content": [part[0] for part in parts], "usage": usage}, events


def responses(request, step):
    parts = []
    if step.text:
        content = [{"type": "output_text", "text": step.text, "annotations": []}]
        item = {"type": "message", "id": _new_id("msg"), "role": "assistant", "content": content}
        parts.append((item, {"content": []}, "output_text", step.text))
    if call := _call(request, step):
        namespace, _, name = call[0].rpartition(".")
        item = {"id": _new_id("fc"), "call_id": _new_id("call"), "name": name}
        item |= {"namespace": namespace} if namespace else {}
        if isinstance(call[1], str):
            item |= {"type": "custom_tool_call", "input": call[1]}
            parts.append((item, {"input": ""}, "custom_tool_call_input", call[1]))
        else:
            item |= {"type": "function_call", "arguments": json.dumps(call[1])}
            parts.append((item, {"arguments": ""}, "function_call_arguments", item["arguments"]))
    head = {"id": _new_id("resp"), "object": "response", "created_at": 1}
    head["model"] = request.body["model"]
    events = [{"type": "response.created", "response": {**head, "output": []}}]
    output = []
    for index, (item, empty, streamed, text) in enumerate(parts):
        output.append({**item, "status": "completed"})
        place = {"output_index": index, "item_id": item["id"], "content_index": 0}
        events += [
            {"type": "response.output_item.added", **place, "item": item | empty},
            {"type": f"response.{streamed}.delta", **place, "delta": text, "logprobs": []},
            {"type": "response.output_item.done", **place, "item": output[-1]},
        ]
    usage = {
        "input_tokens": INPUT,
        "input_tokens_details": {"cached_tokens": CACHE_READ, "cache_write_tokens": CACHE_WRITE},
        "output_tokens": OUTPUT,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": TOKENS_PER_ANSWER,
    }
    whole = {**head, "status": "completed", "output": output, "usage": usage}
    events.append({"type": "response.completed", "response": whole})
    return whole, [{**event, "sequence_number": number} for number, event in enumerate(events)]


def chat_completions(request, step):
    message = {"role": "assistant", "content": step.text or None}
    if call := _call(request, step):
        function = {"name": call[0], "arguments": json.dumps(call[1])}
        message["tool_calls"] = [
            {"index": 0, "id": _new_id("call"), "type": "function", "function": function}
        ]
    stop = {"index": 0, "finish_reason": "tool_calls" if call else "stop"}
    usage = {
        "prompt_tokens": INPUT,
        "prompt_tokens_details": {"cached_tokens": CACHE_READ},
        "completion_tokens": OUTPUT,
        "total_tokens": TOKENS_PER_ANSWER,
    }
    head = {"id": _new_id("chatcmpl"), "created": 1, "model": request.body["model"]}
    chunk = {**head, "object": "chat.completion.chunk"}
    events = [
        {**chunk, "choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        {**chunk, "choices": [{**stop, "delta": {}}]},
        {**chunk, "choices": [], "usage": usage},
        "[DONE]",
    ]
    choices = [{**stop, "message": message}]
    return {**head, "object": "chat.completion", "choices": choices, "usage": usage}, events


def gemini(request, step):
    parts = [{"text": step.text}] if step.text else []
    if call := _call(request, step):
        parts.append({"functionCall": {"name": call[0], "args": call[1]}})
    whole = {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "modelVersion": request.body.get("model") or request.path.split(":")[0].split("/")[-1],
        "usageMetadata": {
            "promptTokenCount": INPUT,
            "cachedContentTokenCount": CACHE_READ,
            "candidatesTokenCount": OUTPUT,
            "totalTokenCount": TOKENS_PER_ANSWER,
        },
    }
    if step.breaks_off:
        del whole["candidates"][0]["finishReason"]
    if "request" in request.body:  # Code Assist, which serves Google logins, wraps both ways.
        whole = {"response": whole}
    return whole, [whole]
