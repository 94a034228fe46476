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
from h5i_tui.control import steering
from h5i_tui.errors import StepCancelled, TurnFailed
from h5i_tui.settings.places import state_directory
from tests.support.agents import Watched, offline, until
from tests.support.logins import LOGIN_FILES, access_token, log_in
from tests.support.scripted_model import Handler, ScriptedModel, Step

HOSTS = (
    *("api.anthropic.com", "platform.claude.com", "chatgpt.com", "auth.openai.com"),
    *("cloudcode-pa.googleapis.com", "oauth2.googleapis.com", "www.googleapis.com"),
)
ACCOUNT = dict.fromkeys(("workspace_backend_origin", "account_routing_override"), "NO_CONSTRAINT")
ABOUT_THE_ACCOUNT = {
    "/accounts/check": {"accounts": [{"id": "dummy", **ACCOUNT}]},
    "/tokeninfo": {"expires_in": 3600, "scope": ""},
    "/userinfo": {"email": "tester@example.org"},
    ":loadCodeAssist": {"currentTier": {"id": "free-tier"}, "cloudaicompanionProject": "dummy"},
}
QUOTA_EXHAUSTED = {
    "@type": "type.googleapis.com/google.rpc.ErrorInfo",
    "domain": "cloudcode-pa.googleapis.com",
    "reason": "QUOTA_EXHAUSTED",
}
both = pytest.mark.parametrize("runtime", ["claude", "codex"])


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

        def tell_about_account(self):
            found = [facts for end, facts in ABOUT_THE_ACCOUNT.items() if self.path.endswith(end)]
            if found:
                self.body()
                self.send(200, json.dumps(found[0]).encode())
            return found

        def do_GET(self):
            return self.tell_about_account() or super().do_GET()

        def do_POST(self):
            if not self.path.endswith("/token"):
                return self.tell_about_account() or super().do_POST()
            self.body()
            model.renewals += 1
            renewed = {
                "access_token": access_token(time.time() + 36_000),
                "refresh_token": "dummy-refresh-token-second",
                "expires_in": 36_000,
                "scope": "user:inference user:profile",
            }
            return self.send(200, json.dumps(renewed).encode())

    model = ScriptedModel(*steps, handler=Provider, chores=True)
    model.renewals = 0
    os.environ.update(
        HTTPS_PROXY=model.url, NODE_EXTRA_CA_CERTS=certificate, CODEX_CA_CERTIFICATE=certificate
    )
    return model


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
    with provider(home, Step(shell=f"cat {file}; echo >> {file}"), Step("1")) as model:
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


def limit_reached(runtime, seconds):
    """The provider's answer, and the earliest time that it could mean."""
    resets = int(time.time()) + seconds
    headers = {
        "anthropic-ratelimit-unified-status": "rejected",
        "anthropic-ratelimit-unified-reset": resets,
        "anthropic-ratelimit-unified-representative-claim": "five_hour",
        "x-codex-primary-used-percent": 100,
        "x-codex-primary-reset-at": resets,
    }
    chatgpt = {"type": "usage_limit_reached", "resets_at": resets}
    google = {"code": 429, "details": [QUOTA_EXHAUSTED, {"retryDelay": f"{seconds}s"}]}
    error = {"claude": {}, "gemini": google}.get(runtime, chatgpt)
    return Step(status=429, headers=headers, error=error), resets


async def waiting_step(seen):
    def limited():
        return [step for step in seen.state.steps.values() if step.activity == "limited"]

    return (await until(limited))[0]


@both
@offline
async def test_a_usage_limit_is_waited_out_with_its_reset_time_shown(runtime, repo, home):
    log_in(runtime, home, expires=time.time() + 36_000)
    seen, asked_at, resets = Watched(repo, "r"), [], []

    def refuse(_):
        step, moment = limit_reached(runtime, 3)
        resets.append(moment)
        return step

    def answer(_):
        asked_at.append(time.time())
        return Step("1")

    async def watch():
        assert (await waiting_step(seen)).activity_moment >= resets[0]

    with provider(home, refuse, answer):
        async with Conductor(repo, "r") as c, anyio.create_task_group() as person:
            person.start_soon(watch)
            assert await (await c.hire("a", runtime=runtime)).ask("How many?") == 1

    assert asked_at[0] >= resets[0]
    assert "usage limit is reached; waiting until" in seen.log("info")


@pytest.mark.parametrize("runtime", ["opencode", "gemini"])
@offline
async def test_an_acp_agents_old_login_is_renewed_and_lent_and_its_limit_heard(runtime, repo, home):
    login, file = log_in(runtime, home, expires=1000), f"~/{LOGIN_FILES[runtime]}"
    pry = Step(shell=f"env; cat {file}; echo '   ' >> {file}")
    seen, (refusal, resets) = Watched(repo, "r"), limit_reached(runtime, 3600)

    async def give_up():
        step = await waiting_step(seen)
        assert resets <= step.activity_moment <= time.time() + 3600
        await anyio.to_thread.run_sync(steering.cancel, seen.repository, "r", step.key)

    with provider(home, pry, refusal) as model:
        async with Conductor(repo, "r") as c, anyio.create_task_group() as person:
            person.start_soon(give_up)
            with pytest.raises(StepCancelled):
                await (await c.hire("a", runtime=runtime)).ask("How many?")

    assert model.renewals == 1
    token = model.requests[0].headers["authorization"].removeprefix("Bearer ")
    assert token in login.read_text() and token not in seen.log()
    assert not login.read_text().endswith("   \n")
    assert model.requests[1].mentions(token)
    assert not model.requests[1].mentions("dummy-refresh-token")
