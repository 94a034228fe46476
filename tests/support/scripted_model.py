"""A model that says what a test tells it to, over HTTP on loopback.

    with ScriptedModel(Step(shell="echo hi > a.txt"), Step("Done.")) as model:
        ...  # Anthropic and Gemini clients use model.url, OpenAI clients model.url + "/v1"
        assert model.requests[-1].mentions("a.txt")

Each step answers one request, and the last one repeats. A step may be a function of the request.
"""

import json
import threading
from compression import zstd
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.scripted_model_apis import TOKENS_PER_ANSWER, api_for, error_body


@dataclass(frozen=True)
class Step:
    text: str = ""
    shell: str | None = None
    """A command, run through whichever shell tool the client offers."""
    tool: str | None = None
    arguments: dict | str = field(default_factory=dict)
    status: int = 200
    """Any other status makes the step an HTTP error whose message is `text`."""
    error: dict = field(default_factory=dict)
    """More fields for that error."""
    headers: dict = field(default_factory=dict)
    hold: threading.Event | None = None
    """The answer waits for this event, or for the model to close."""
    breaks_off: bool = False
    """The stream ends after the event that has the text."""


@dataclass(frozen=True)
class Request:
    path: str
    headers: dict
    """With names in lower case."""
    body: dict

    def mentions(self, text):
        return json.dumps(text)[1:-1] in json.dumps(self.body)

    @property
    def tools(self):
        """The names of the tools on offer."""
        offers = list(self.body.get("request", self.body).get("tools") or ())
        for item in self.body.get("input") or ():
            offers += item.get("tools", ()) if isinstance(item, dict) else ()
        offers += [
            inner
            for offer in offers
            for inner in offer.get("functionDeclarations") or offer.get("tools") or ()
        ]
        return {offer.get("function", offer).get("name") for offer in offers}


class ScriptedModel:
    def __init__(self, *steps, chores=False, handler=None):
        """With `chores`, a request that offers no tool (for a title, say) takes no step."""
        self.requests = []
        """Those that took a step."""
        self.answers = 0
        """All that were billed, chores included."""
        self._steps = list(steps)
        self._chores = chores
        self._held = []
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), handler or Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        for event in self._held:
            event.set()
        self._server.shutdown()
        self._server.server_close()

    def script(self, *steps):
        """Replace the steps that are left."""
        self._steps = list(steps)

    @property
    def tokens(self):
        return self.answers * TOKENS_PER_ANSWER

    def answer(self, request):
        is_chore = self._chores and not request.tools
        step = Step("A title") if is_chore else self._next_step(request)
        if step.hold:
            self._held.append(step.hold)
            step.hold.wait()
        with self._lock:
            self.answers += step.status == 200
        return step

    def _next_step(self, request):
        with self._lock:
            self.requests.append(request)
            step = self._steps.pop(0) if len(self._steps) > 1 else self._steps[0]
        return step(request) if callable(step) else step


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        # Codex tries a WebSocket first, and gives it up at once only on this status.
        self.send(426 if self.headers.get("Upgrade") else 404, b"{}")

    def do_POST(self):
        body = self.body()
        if not (api := api_for(self.path)):
            return self.send(404, b"{}")
        headers = {name.lower(): value for name, value in self.headers.items()}
        if headers.get("content-encoding") == "zstd":  # As Codex sends to a subscription.
            body = zstd.decompress(body)
        request = Request(self.path, headers, json.loads(body))
        step = self.server.model.answer(request)
        if step.status != 200:
            return self.send(step.status, json.dumps(error_body(step)).encode(), step.headers)
        whole, events = api(request, step)
        if not (request.body.get("stream") or "alt=sse" in self.path):
            return self.send(200, json.dumps(whole).encode(), step.headers)
        lines = list(map(_server_sent, events))
        if step.breaks_off:
            del lines[next(at for at, line in enumerate(lines) if step.text in line) + 1 :]
        stream = "".join(lines).encode()
        return self.send(200, stream, {"Content-Type": "text/event-stream", **step.headers})

    def body(self):
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def send(self, status, body, headers=None):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **(headers or {})}.items():
            self.send_header(name, str(value))
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def handle(self):
        with suppress(ConnectionError):  # An interrupted client hangs up.
            super().handle()

    def log_message(self, *_):
        pass


def _server_sent(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"
