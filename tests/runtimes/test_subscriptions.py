"""Subscription logins with the real programs, against a stand-in for the providers' own hosts."""

import json
import os
import ssl
import time
from contextlib import suppress

import anyio
import pytest
import trustme

from h5i_tui import Conductor
from h5i_tui.errors import TurnFailed
from h5i_tui.settings.places import state_directory
from tests.support.agents import Watched, offline, until
from tests.support.logins import LOGIN_FILES, access_token, log_in
from tests.support.scripted_model import Handler, ScriptedModel, Step

HOSTS = ("api.anthropic.com", "platform.claude.com", "chatgpt.com", "auth.openai.com")
both = pytest.mark.parametrize("runtime", LOGIN_FILES)


def provider(home, *steps):
    """A scripted model that is also the HTTPS proxy, and answers as the providers' hosts."""
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(*HOSTS).configure_cert(tls)
    authority.cert_pem.write_to_path(certificate := str(home / "authority.pem"))

    class Provider(Handler):
        def do_CONNECT(self):
            self.send_response(200)
            self.end_headers()
            self.close_connection = True
            with suppress(OSError), tls.wrap_socket(self.connection, server_side=True) as secured:
                Provider(secured, self.client_address, self.server)

        def do_GET(self):
            if not self.path.endswith("/accounts/check"):
                return super().do_GET()
            routing = ("workspace_backend_origin", "account_routing_override")
            account = {"id": "dummy", **dict.fromkeys(routing, "NO_CONSTRAINT")}
            return self.send(200, json.dumps({"accounts": [account]}).encode())

        def do_POST(self):
            if not self.path.endswith("/oauth/token"):
                return super().do_POST()
            self.body()
            model.renewals += 1
            renewed = {
                "access_token": access_token(time.time() + 36_000),
                "refresh_token": "dummy-refresh-token-second",
                "expires_in": 36_000,
                "scope": "user:inference user:profile",
            }
            return self.send(200, json.dumps(renewed).encode())

    model = ScriptedModel(*steps, handler=Provider)
    model.renewals = 0
    os.environ.update(
        HTTPS_PROXY=model.url, NODE_EXTRA_CA_CERTS=certificate, CODEX_CA_CERTIFICATE=certificate
    )
    return model


def shell(runtime, command):
    if runtime == "claude":
        return Step(shell=command)
    return Step(tool="exec", arguments=f"await tools.exec_command({json.dumps({'cmd': command})})")


async def ask(repo, runtime, **options):
    async with Conductor(repo, "r", **options) as c:
        return await (await c.hire("a", runtime=runtime)).ask("How many?")


@both
@pytest.mark.parametrize("isolation", ["supervised", "process"])
@offline
async def test_an_expired_login_is_renewed_where_it_lives_and_only_lent(
    runtime, isolation, repo, home
):
    login = log_in(runtime, home, expires=1000)
    file = f"~/{LOGIN_FILES[runtime]}"
    with provider(home, shell(runtime, f"cat {file}; echo >> {file}"), Step("1")) as model:
        assert await ask(repo, runtime, isolation=isolation) == 1

    token = model.requests[0].headers["authorization"].removeprefix("Bearer ")
    assert model.renewals == 1
    assert token in login.read_text() and "dummy-refresh-token-second" in login.read_text()

    seen = Watched(repo, "r")
    shown = json.loads(seen.log("out").splitlines()[-1])
    lent = shown.get("claudeAiOauth") or shown["tokens"]
    assert lent.get("refreshToken", lent.get("refresh_token")) == ""
    assert token not in seen.log()
    assert not list(state_directory().rglob(login.name))
    assert seen.state.spend.tokens == model.tokens


@both
@offline
async def test_a_login_that_expires_in_mid_turn_is_renewed_and_a_revoked_one_fails(
    runtime, repo, home
):
    login = log_in(runtime, home, expires=time.time() + 36_000)
    first_login = login.read_text()

    def expire_the_first_token(request):
        if request.headers["authorization"].removeprefix("Bearer ") not in first_login:
            return Step("1")
        log_in(runtime, home, expires=1000)
        return Step("Expired", status=401)

    with provider(home, expire_the_first_token) as model:
        async with Conductor(repo, "r") as c:
            agent = await c.hire("a", runtime=runtime)
            assert await agent.ask("How many?") == 1
            model.script(Step("Revoked", status=401))
            with pytest.raises(TurnFailed, match="login was refused"):
                await agent.ask("And now?")

    assert model.renewals == 1


@both
@offline
async def test_a_usage_limit_is_waited_out_with_its_reset_time_shown(runtime, repo, home):
    log_in(runtime, home, expires=time.time() + 36_000)
    seen, asked_at, resets = Watched(repo, "r"), [], []

    def limit_reached(_):
        resets.append(int(time.time()) + 5)
        headers = {
            "anthropic-ratelimit-unified-status": "rejected",
            "anthropic-ratelimit-unified-reset": resets[0],
            "anthropic-ratelimit-unified-representative-claim": "five_hour",
            "x-codex-primary-used-percent": 100,
            "x-codex-primary-reset-at": resets[0],
        }
        error = {"type": "usage_limit_reached", "resets_at": resets[0]}
        return Step(status=429, headers=headers, error=error if runtime == "codex" else {})

    def answer(_):
        asked_at.append(time.time())
        return Step("1")

    def waiting_steps():
        return [step for step in seen.state.steps.values() if step.activity == "limited"]

    async def watch():
        (step,) = await until(waiting_steps)
        assert step.activity_moment >= resets[0]

    with provider(home, limit_reached, answer):
        async with Conductor(repo, "r") as c, anyio.create_task_group() as person:
            person.start_soon(watch)
            assert await (await c.hire("a", runtime=runtime)).ask("How many?") == 1

    assert asked_at[0] >= resets[0]
    assert "usage limit is reached; waiting until" in seen.log("info")
