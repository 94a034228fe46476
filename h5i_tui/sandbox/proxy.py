"""A sandbox's one way out: allowed hosts, and model APIs and registries with their keys added."""

import json
import secrets
import socket
from base64 import b64encode
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from urllib.parse import unquote, urlencode, urlsplit

import anyio
import h11
from anyio.abc import ByteStream, SocketListener

from h5i_tui.sandbox import upstream
from h5i_tui.sandbox.access import Log, ModelApi, ModelWatcher
from h5i_tui.sandbox.hosts import address_of, authority
from h5i_tui.sandbox.registries import Registries
from h5i_tui.sandbox.upstream import BROKEN, Headers, Http, Interceptor

type Handler = Callable[[ByteStream], Awaitable[None]]

MAX_CONNECTIONS = 128
"""For each listener, so that one sandbox cannot use up the worker's file descriptors."""
_HOP_BY_HOP = {b"connection", b"keep-alive", b"proxy-authorization", b"proxy-connection", b"te"}
_NOT_PASSED_UP = _HOP_BY_HOP | {b"host", b"expect", b"upgrade"}
_MODEL_CREDENTIALS = {b"authorization", b"x-api-key", b"api-key", b"x-goog-api-key"}


async def serve(listening: socket.socket, handle: Handler) -> None:
    slots = anyio.Semaphore(MAX_CONNECTIONS)

    async def serve_one(stream: ByteStream) -> None:
        try:
            with suppress(*BROKEN):
                await handle(stream)
        finally:
            slots.release()
            await anyio.aclose_forcefully(stream)

    async with (
        await SocketListener.from_socket(listening) as listener,
        anyio.create_task_group() as tasks,
    ):
        while True:
            await slots.acquire()
            try:
                tasks.start_soon(serve_one, await listener.accept())
            except OSError:  # Out of descriptors, or the client has gone: neither ends the turn.
                slots.release()
                await anyio.sleep(0.1)


async def splice(first: ByteStream, second: ByteStream) -> None:
    async def pump(source: ByteStream, sink: ByteStream) -> None:
        try:
            async for chunk in source:
                await sink.send(chunk)
            await sink.send_eof()
        except (*BROKEN, NotImplementedError):  # TLS cannot close one direction alone.
            tasks.cancel_scope.cancel()

    async with second, anyio.create_task_group() as tasks:
        tasks.start_soon(pump, first, second)
        tasks.start_soon(pump, second, first)


@dataclass
class Proxy:
    refusal: Callable[[str, int], str | None]
    """Why that host and port may not be reached, or None if they may."""
    log: Log
    model_apis: Mapping[str, ModelApi]
    registries: Registries | None
    """Whose logins to add. None for the verifier, which gets no credentials."""
    interceptor: Interceptor | None
    guarded: bool
    """Whether others can reach the listener too, so that proxying takes the token."""
    watcher: ModelWatcher | None = None
    token: str = field(default_factory=lambda: secrets.token_hex(16))

    def url(self, port: int) -> str:
        return f"http://{f'h5i:{self.token}@' if self.guarded else ''}127.0.0.1:{port}"

    def model_url(self, port: int, name: str) -> str:
        return f"http://127.0.0.1:{port}/{self.token}/{name}"

    async def handle(self, stream: ByteStream) -> None:
        await _each_request(stream, self._route)

    def forwarder(self, host: str, port: int) -> Handler:
        """For a port that stands, inside, for the same port on the host."""
        origin = f"http://{authority(host, port)}"
        if self.registries and self.registries.has_login(host, port):
            return partial(_each_request, answer=partial(self._fetch, origin))

        async def forward(stream: ByteStream) -> None:
            await splice(stream, await upstream.connect(origin))

        return forward

    async def _route(self, client: Http, request: h11.Request) -> None:
        target = request.target.decode()
        if target.startswith("/"):
            return await self._call_model(client, request)
        expected = b"Basic " + b64encode(f"h5i:{self.token}".encode())
        given = dict(request.headers).get(b"proxy-authorization", b"")
        if self.guarded and not secrets.compare_digest(given, expected):
            return await _reply(client, 407, "This proxy belongs to one sandbox.")
        url = f"https://{target}" if request.method == b"CONNECT" else target
        try:
            host, port = address_of(url)
        except ValueError:
            return await _reply(client, 400, "That is not a URL.")
        if reason := self.refusal(host, port):
            return await _reply(client, 403, reason)
        if request.method == b"CONNECT":
            return await self._tunnel(client, host, port)
        return await self._fetch("", client, request)

    async def _tunnel(self, client: Http, host: str, port: int) -> None:
        await client.receive()
        established = h11.Response(status_code=200, reason="OK", headers=[])
        if self.interceptor and self.registries and self.registries.has_login(host, port):
            await client.send(established)
            inner = await self.interceptor.accept(client.stream, host)
            origin = f"https://{authority(host, port)}".removesuffix(":443")
            return await _each_request(inner, partial(self._fetch, origin))
        try:
            remote = await upstream.tunnel(host, port)
        except BROKEN as error:
            return await self._unreachable(client, authority(host, port), error)
        async with remote:
            await client.send(established)
            if early := client.state.trailing_data[0]:
                await remote.send(early)
            return await splice(client.stream, remote)

    async def _fetch(self, origin: str, client: Http, request: h11.Request) -> None:
        # After an origin, anything but a path could name another host.
        if origin and not request.target.startswith(b"/"):
            return await _reply(client, 400, "That is not a path.")
        url = origin + request.target.decode()
        headers = list(request.headers)
        # Reading only: a login that can publish packages must not do so for an agent.
        reads = request.method in (b"GET", b"HEAD")
        if reads and self.registries and (login := self.registries.login(url)):
            headers = _replaced(headers, {"authorization": login})
        return await self._relay(client, request, url, headers, None)

    async def _call_model(self, client: Http, request: h11.Request) -> None:
        token, _, rest = request.target.decode()[1:].partition("/")
        name, slash, path = rest.partition("/")
        climbs = ".." in unquote(path.partition("?")[0]).split("/")
        if not secrets.compare_digest(token, self.token) or name not in self.model_apis or climbs:
            return await _reply(client, 404, "There is no such model API.")
        if dict(request.headers).get(b"upgrade", b"").lower() == b"websocket":
            return await _reply(client, 426, "Use plain HTTP.")
        api = self.model_apis[name]
        has_key = _MODEL_CREDENTIALS.intersection(name.lower().encode() for name in api.headers)
        dropped = _MODEL_CREDENTIALS if has_key else set()
        headers = [pair for pair in request.headers if pair[0] not in dropped]
        headers = _replaced(headers, {**api.headers, "accept-encoding": "identity"})
        url = api.upstream.rstrip("/") + slash + path
        if api.query:
            url += ("&" if "?" in url else "?") + urlencode(api.query)
        return await self._relay(client, request, url, headers, self.watcher)

    async def _relay(
        self,
        client: Http,
        request: h11.Request,
        url: str,
        headers: Headers,
        watcher: ModelWatcher | None,
    ) -> None:
        try:
            server = await _begin_request(request.method, url, headers)
            async with server.stream:
                await _send_body(client, server)
                await _pass_response(server, client, watcher)
        except BROKEN as error:
            if client.state.our_state is h11.SEND_RESPONSE:
                if watcher:
                    sink = watcher(502, {})
                    sink(upstream.cause(error).encode())
                    sink(b"")
                await self._unreachable(client, authority(*address_of(url)), error)

    async def _unreachable(self, client: Http, place: str, error: BaseException) -> None:
        problem = f"Cannot reach {place}: {upstream.cause(error)}."
        self.log("error", problem)
        await _reply(client, 502, problem)


async def _each_request(
    stream: ByteStream, answer: Callable[[Http, h11.Request], Awaitable[None]]
) -> None:
    client = Http(stream, h11.SERVER)
    while isinstance(request := await client.receive(), h11.Request):
        await answer(client, request)
        if not client.state.our_state is client.state.their_state is h11.DONE:
            return
        client.state.start_next_cycle()


async def _begin_request(method: bytes, url: str, headers: Headers) -> Http:
    parts, (host, port) = urlsplit(url), address_of(url)
    target = parts._replace(scheme="", netloc="").geturl() or "/"
    headers = [pair for pair in headers if pair[0] not in _NOT_PASSED_UP]
    headers.append((b"host", parts.netloc.rpartition("@")[2].encode()))
    if parts.scheme == "https":
        stream = await upstream.encrypt(await upstream.tunnel(host, port), host)
    elif proxy := upstream.outer_proxy("http", host, port):
        headers += upstream.proxy_login(proxy)
        stream, target = await upstream.connect(proxy), f"http://{authority(host, port)}{target}"
    else:
        stream = await upstream.connect(url)
    server = Http(stream, h11.CLIENT)
    await server.send(h11.Request(method=method, target=target, headers=headers))
    return server


async def _send_body(client: Http, server: Http) -> None:
    if client.state.they_are_waiting_for_100_continue:
        await client.send(h11.InformationalResponse(status_code=100, headers=[]))
    while isinstance(event := await client.receive(), h11.Data):
        await server.send(event)
    await server.send(h11.EndOfMessage())


async def _pass_response(server: Http, client: Http, watcher: ModelWatcher | None) -> None:
    async def stop_if_client_leaves() -> None:
        """A model goes on writing, and charging, until its connection closes."""
        with suppress(*BROKEN):
            if await client.read_ahead():
                return
        tasks.cancel_scope.cancel()

    failure = None
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(stop_if_client_leaves)
        try:
            await _copy_response(server, client, watcher)
        except BROKEN as error:
            failure = error
        tasks.cancel_scope.cancel()
    if failure:
        raise failure


async def _copy_response(server: Http, client: Http, watcher: ModelWatcher | None) -> None:
    while isinstance(response := await server.receive(), h11.InformationalResponse):
        pass
    named = {name.decode(): value.decode("latin-1") for name, value in response.headers}
    sink = watcher(response.status_code, named) if watcher else lambda _: None
    try:
        headers = [pair for pair in response.headers if pair[0] not in _HOP_BY_HOP]
        status, reason = response.status_code, response.reason
        await client.send(h11.Response(status_code=status, reason=reason, headers=headers))
        while isinstance(event := await server.receive(), h11.Data):
            sink(bytes(event.data))
            await client.send(event)
    finally:
        sink(b"")
    await client.send(h11.EndOfMessage())


async def _reply(client: Http, status: int, message: str) -> None:
    """In the shape in which model APIs report errors, so that agents show the message."""
    if not client.state.they_are_waiting_for_100_continue:
        # Closing with the request unread would reset the connection and lose the reply.
        while client.state.their_state is h11.SEND_BODY:
            await client.receive()
    body = json.dumps({"type": "error", "error": {"type": "api_error", "message": message}})
    headers = {"content-type": "application/json", "content-length": str(len(body))}
    headers |= {"proxy-authenticate": 'Basic realm="h5i-tui"'} if status == 407 else {}
    response = h11.Response(status_code=status, headers=[*headers.items(), ("connection", "close")])
    await client.send(response)
    await client.send(h11.Data(body.encode()), h11.EndOfMessage())


def _replaced(headers: Headers, new: Mapping[str, str]) -> Headers:
    added = {name.lower().encode(): value.encode() for name, value in new.items()}
    return [*(pair for pair in headers if pair[0] not in added), *added.items()]
