"""Connections from the host to the outside, through its own proxy and with its own authorities."""

import os
import ssl
from base64 import b64encode
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit
lazy from urllib.request import getproxies, proxy_bypass

import anyio
import h11
from anyio.abc import ByteStream
from anyio.streams.tls import TLSStream
lazy import trustme

from h5i_tui.sandbox.hosts import LOOPBACK, address_of, authority

CA_VARIABLES = (
    *("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT", "GIT_SSL_CAINFO"),
    *("NODE_EXTRA_CA_CERTS", "CARGO_HTTP_CAINFO", "CODEX_CA_CERTIFICATE"),
)
CONNECT_SECONDS = 20
BROKEN = (OSError, anyio.BrokenResourceError, anyio.EndOfStream, h11.ProtocolError, UnicodeError)
"""What a connection raises when the other end misbehaves or goes away."""

type Headers = list[tuple[bytes, bytes]]


class Http:
    """One end of an HTTP/1.1 connection."""

    def __init__(self, stream: ByteStream, role: type[h11.CLIENT | h11.SERVER]) -> None:
        self.stream = stream
        self.state = h11.Connection(role)

    async def receive(self) -> Any:
        while (event := self.state.next_event()) is h11.NEED_DATA:
            await self.read_ahead()
        return event

    async def read_ahead(self) -> bytes:
        try:
            data = await self.stream.receive()
        except anyio.EndOfStream:
            data = b""
        self.state.receive_data(data)
        return data

    async def send(self, *events: h11.Event) -> None:
        if data := b"".join(self.state.send(event) or b"" for event in events):
            await self.stream.send(data)


def ca_files() -> dict[str, Path]:
    named = {name: Path(os.environ[name]) for name in CA_VARIABLES if os.environ.get(name)}
    return {name: path for name, path in named.items() if path.is_file()}


def outer_proxy(scheme: str, host: str, port: int) -> str | None:
    proxy = getproxies().get(scheme)
    if not proxy or host in LOOPBACK or proxy_bypass(authority(host, port)):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def proxy_login(proxy: str) -> Headers:
    parts = urlsplit(proxy)
    login = unquote(f"{parts.username}:{parts.password or ''}").encode()
    return [(b"proxy-authorization", b"Basic " + b64encode(login))] if parts.username else []


async def connect(url: str) -> ByteStream:
    """A direct connection, encrypted if the URL says so."""
    host, port = address_of(url)
    with anyio.fail_after(CONNECT_SECONDS):
        stream = await anyio.connect_tcp(host, port)
    return await encrypt(stream, host) if url.startswith("https:") else stream


async def tunnel(host: str, port: int) -> ByteStream:
    """A bare connection to a host, through the outer proxy if there is one."""
    target = authority(host, port)
    if not (proxy := outer_proxy("https", host, port)):
        return await connect(f"http://{target}")
    outer = Http(await connect(proxy), h11.CLIENT)
    try:
        headers = [(b"host", target.encode()), *proxy_login(proxy)]
        with anyio.fail_after(CONNECT_SECONDS):
            await outer.send(h11.Request(method="CONNECT", target=target, headers=headers))
            await outer.send(h11.EndOfMessage())
            status = (await outer.receive()).status_code
        if status != 200:
            raise OSError(f"the proxy {authority(*address_of(proxy))} answered {status}")
    except BaseException:
        await anyio.aclose_forcefully(outer.stream)
        raise
    return outer.stream


async def encrypt(stream: ByteStream, host: str) -> ByteStream:
    context = _client_context(frozenset(ca_files().values()))
    try:
        with anyio.fail_after(CONNECT_SECONDS):
            return await TLSStream.wrap(
                stream, hostname=host, ssl_context=context, standard_compatible=False
            )
    except BaseException:
        await anyio.aclose_forcefully(stream)
        raise


def cause(error: BaseException) -> str:
    while inner := error.__cause__ or next(iter(getattr(error, "exceptions", ())), None):
        error = inner
    if isinstance(error, ConnectionError) and error.errno:
        return os.strerror(error.errno)
    return str(error) or ("timed out" if isinstance(error, TimeoutError) else "connection closed")


@cache
def _client_context(extra: frozenset[Path]) -> ssl.SSLContext:
    context = ssl.create_default_context()
    for file in extra:
        context.load_verify_locations(file)
    return context


class Interceptor:
    """Stands in for private registries, so that the proxy can add a login to encrypted requests.

    URLs stay as they are, and so do lock files. Only sandboxes trust its certificates.
    """

    def __init__(self) -> None:
        self._authority = trustme.CA(organization_name="h5i-tui")
        self._contexts: dict[str, ssl.SSLContext] = {}

    def bundle(self) -> bytes:
        """The host's own authorities, and this one."""
        system = ssl.get_default_verify_paths().cafile
        files = {*ca_files().values(), *([Path(system)] if system else [])}
        return b"\n".join(
            [*(file.read_bytes() for file in files), self._authority.cert_pem.bytes()]
        )

    async def accept(self, stream: ByteStream, host: str) -> ByteStream:
        if host not in self._contexts:
            self._contexts[host] = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            self._authority.issue_cert(host).configure_cert(self._contexts[host])
        return await TLSStream.wrap(
            stream, server_side=True, ssl_context=self._contexts[host], standard_compatible=False
        )
