"""Servers are on 127.0.0.2 where a request should go through the proxy, as remote ones do."""

import socket
import ssl
import threading
from http.server import BaseHTTPRequestHandler

import anyio
import pytest
import trustme

from h5i_tui.sandbox.access import Access, ModelApi
from h5i_tui.sandbox.hosts import allow_host_for_repository, permits
from tests.support.programs import require
from tests.support.sandboxes import Bench, all_tiers, confining_tiers, run_in, serving


class Echo(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        keys = [self.headers[name] for name in ("authorization", "x-api-key") if self.headers[name]]
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"{self.command} {self.path} {keys} {body}".strip().encode())

    do_POST = do_PUT = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def curl(monkeypatch):
    require("curl")
    for name in ("http_proxy", "https_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.fixture
def remote():
    with serving(Echo, "127.0.0.2") as address:
        yield address


@pytest.fixture
def secure(tmp_path, monkeypatch):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.2").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("CURL_CA_BUNDLE", str(tmp_path / "ca.pem"))
    with serving(Echo, "127.0.0.2", context) as address:
        yield address


def model(upstream):
    return Access(model_apis=(ModelApi("m", upstream, {"x-api-key": "real-key"}),))


@confining_tiers
async def test_a_refused_host_is_logged_and_can_be_allowed_in_mid_turn(repo, secure, tier):
    bench = Bench(repo, tier)
    async with await bench.box() as box:
        assert "403" in (await run_in(box, f"curl -sS https://{secure}/")).output
        assert bench.refused == [secure]
        assert f'allowed_hosts = ["{secure}"]' in bench.log

        bench.workspace.allow_host(secure)

        assert (await run_in(box, f"curl -sS https://{secure}/")).output == "GET / []"


async def test_a_host_allowed_for_a_repository_is_open_to_agents_only(repo, remote, configure):
    allow_host_for_repository(repo, remote)
    bench = Bench(repo)

    assert (await bench.sh(f"curl -sS http://{remote}/x")).output == "GET /x []"
    assert (await bench.sh(f"curl -sS --noproxy '*' http://{remote}/x")).status == 7
    assert (await bench.check(bench.base, f"curl -fsS http://{remote}/")).exit_code == 22
    assert "verifier_network" in bench.log
    configure('[sandbox]\nverifier_network = "allowed_hosts"')
    await Bench(repo).passes(bench.base, f"curl -fsS http://{remote}/")


@pytest.mark.parametrize(
    ("rule", "host", "port", "allowed"),
    [
        ("a.org", "a.org", 443, True),
        ("a.org", "a.org", 22, False),
        ("a.org", "b.a.org", 443, False),
        ("*.a.org", "b.a.org", 80, True),
        ("*.a.org", "evila.org", 443, False),
        ("a.org:8443", "a.org", 443, False),
        ("[::1]:80", "::1", 80, True),
    ],
)
def test_host_rules(rule, host, port, allowed):
    assert permits([rule], host, port) == allowed


@all_tiers
async def test_the_model_key_is_added_on_the_host(repo, secure, tier):
    seen = []
    async with await Bench(repo, tier).box(access=model(f"https://{secure}/v1")) as box:
        box.watch_model(lambda status, _: seen.append(status) or seen.append)
        url = box.model_url("m")
        ran = await run_in(box, f"curl -sS -H 'Authorization: fake' -d hi '{url}/messages?b=1'")
        guessed = await run_in(box, f"curl -sS {url.rsplit('/', 2)[0]}/guess/m/messages")

        assert "real-key" not in (await run_in(box, "env")).output
    assert ran.output == "POST /v1/messages?b=1 ['real-key'] hi"
    assert (seen[0], b"".join(seen[1:]), seen[-1]) == (200, ran.output.encode(), b"")
    assert "no such model API" in guessed.output


async def test_a_model_streams_and_is_hung_up_on_when_the_agent_goes(repo):
    hung_up = threading.Event()

    class Endless(Echo):
        def do_GET(self):
            super().do_GET()
            self.rfile.read(1)
            hung_up.set()

    with serving(Endless) as address:
        async with (
            await Bench(repo).box(access=model(f"http://{address}")) as box,
            box.spawn(["curl", "-sN", box.model_url("m")], {}) as process,
        ):
            assert await process.stdout.receive()
            process.terminate()

            assert await anyio.to_thread.run_sync(hung_up.wait, 60)


async def test_an_unreachable_model_gives_a_502_with_the_cause(repo):
    bench = Bench(repo)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        async with await bench.box(
            access=model(f"http://127.0.0.1:{closed.getsockname()[1]}")
        ) as box:
            ran = await run_in(box, f"curl -si -d hi {box.model_url('m')}")

    assert " 502" in ran.output and "Connection refused" in ran.output
    assert "Connection refused" in bench.log


async def test_the_hosts_own_proxy_is_used(repo, remote, secure, monkeypatch):
    monkeypatch.setenv("https_proxy", f"http://{remote}")
    async with await Bench(repo).box(access=model(f"https://{secure}")) as box:
        ran = await run_in(box, f"curl -s {box.model_url('m')}")

    assert f"the proxy {remote} answered 501" in ran.output


@confining_tiers
async def test_a_private_registry_can_be_read_without_its_login(repo, home, secure, tier):
    (home / ".npmrc").write_text(
        f"@my:registry=https://{secure}/\n//{secure}/:_authToken=tok3n-tok3n\n"
    )
    bench = Bench(repo, tier)

    settings = await bench.sh("env; cat ~/.npmrc")

    assert secure in settings.output and "tok3n" not in settings.output
    assert "tok3n-tok3n" in bench.workspace.secrets
    assert "Bearer tok3n" in (await bench.sh(f"curl -sS https://{secure}/pkg")).output
    assert (await bench.sh(f"curl -sS -X PUT https://{secure}/pkg")).output == "PUT /pkg []"


async def test_a_repositorys_own_registry_setting_opens_no_host(repo, remote):
    (repo / ".npmrc").write_text(f"registry=http://{remote}/\n")

    assert (await Bench(repo).sh(f"curl -fsS http://{remote}/")).status == 22


async def test_the_operator_forwards_a_port_and_a_socket_for_one_repository(repo, home, configure):
    connect = f"import socket; socket.socket(socket.AF_UNIX).connect('{home}/s')"
    with serving(Echo) as address, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{home}/s")
        listener.listen()
        grants = f'forward_ports = [{address.split(":")[1]}]\nforward_sockets = ["~/s"]'
        configure(f'[sandbox.repositories."{repo}"]\n{grants}')
        bench = Bench(repo)
        await bench.passes(bench.base, f'curl -fsS http://{address}/; python3 -c "{connect}"')

        configure(f'[sandbox.repositories."{repo}-other"]\n{grants}')
        assert (await Bench(repo).sh(f"curl -fsS http://{address}/")).status == 7
