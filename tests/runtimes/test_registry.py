"""Finding runtimes and the user's logins. The programs here only tell a version."""

import json
import shutil
import time
from unittest.mock import Mock

import pytest

from h5i_tui.errors import BadInput
from h5i_tui.runtimes.describe import describe_runtimes
from h5i_tui.runtimes.registry import BUILT_IN, detect_runtimes, find_runtime
from h5i_tui.runtimes.turn import Turn
from h5i_tui.settings.operator import load_settings
from tests.support.logins import LOGIN_FILES, log_in

FLOCK = shutil.which("flock")
GATEWAY = "https://llm.example.org/v1"
VERTEX = '{"security": {"auth": {"selectedType": "vertex-ai"}}} // At work'


@pytest.fixture(autouse=True)
def installed(tmp_path, monkeypatch):
    programs = tmp_path / "bin"
    programs.mkdir()
    for name in BUILT_IN:
        (programs / name).write_text("#!/bin/sh\necho 1.2.3\n")
        (programs / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(programs))
    monkeypatch.delenv("OPENROUTER_API_KEY", raising=False)
    return programs


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


def report(name):
    return next(one for one in describe_runtimes(load_settings()) if one.name == name)


@pytest.mark.parametrize(
    ("name", "command", "problem", "remedy"),
    [
        ("cluade", None, "no runtime named", "Did you mean 'claude'?"),
        ("claude", None, "not logged in", "claude auth login"),
        ("command", None, "needs a command", "command=[...]"),
        ("command", ["no-such-agent"], "not on PATH", "Install it"),
        ("command", ["./no-such-agent"], "does not exist", "Check the path"),
        ("command", "codex --fast", "not a list of words", '["sh", "-c"'),
        ("command", [], "not a list of words", '["sh", "-c"'),
    ],
)
def test_what_cannot_be_hired_says_why(name, command, problem, remedy):
    with pytest.raises(BadInput, match=problem) as refused:
        find_runtime(name, load_settings(), command=command)
    assert remedy in refused.value.remedy


@pytest.mark.parametrize(
    ("table", "problem"),
    [
        ('command = "my-agent --fast"', "list of words"),
        ('command = ["a"]\napi = "openai"', "only for an agent that acp defines"),
        ('hosts = ["https://api.example.org/v1"]', "is not a host"),
        ('command = ["a"]\nacp = ["b"]', "keep one"),
    ],
)
def test_a_mistaken_table_is_explained(configure, table, problem):
    configure(f"[runtimes.mine]\n{table}\n")
    with pytest.raises(BadInput, match=problem):
        load_settings()


def test_doctor_gives_the_command_that_installs_a_missing_program(installed):
    (installed / "codex").unlink()
    assert report("codex").program is None
    assert "npm install -g @openai/codex" in report("codex").remedy


def test_doctor_points_out_a_table_under_a_misspelt_name(configure):
    configure('[runtimes.cluade]\nmodel = "opus"\n')
    assert "Did you mean 'claude'?" in report("cluade").remedy


def test_the_workers_own_process_files_are_not_files_of_a_command():
    command = ["claude", "/proc/self/environ"]
    assert find_runtime("command", load_settings(), command=command).access.readable == ()


def test_real_agents_that_are_logged_in_come_before_stand_ins(configure, monkeypatch):
    configure('[runtimes.claude]\ncommand = ["gemini"]\n')
    monkeypatch.setenv("CODEX_API_KEY", "dummy")

    assert detect_runtimes(load_settings()) == ["codex", "claude"]
    assert find_runtime("claude", load_settings()).scripted


def test_doctor_says_who_pays_and_what_of_the_users_setup_is_left_out(home):
    write(home / ".claude/.credentials.json", {"claudeAiOauth": {"accessToken": "dummy"}})
    write(home / ".claude/settings.json", {"model": "opus", "hooks": {"Stop": []}})
    write(home / ".claude/CLAUDE.md", "Be brief.")
    claude = report("claude")

    assert (claude.version, claude.left_out) == ("1.2.3", ("hooks",))
    assert "subscription" in claude.account
    assert claude.brought == (str(home / ".claude/CLAUDE.md"), "model opus")


@pytest.mark.parametrize(
    ("name", "file", "left_out"),
    [
        ("codex", ".codex/hooks.json", "hooks"),
        ("codex", ".codex/rules/default.rules", "permission rules"),
        ("opencode", ".config/opencode/plugins/mine.js", "plugins"),
        ("gemini", ".gemini/extensions/mine/gemini-extension.json", "extensions"),
    ],
)
def test_doctor_also_lists_what_is_left_out_of_files_of_their_own(home, name, file, left_out):
    log_in(name, home, expires=time.time() + 7200)
    write(home / file, {})
    assert report(name).left_out == (left_out,)


def test_opencodes_folders_are_brought_under_their_older_names_too(home):
    log_in("opencode", home, expires=time.time() + 7200)
    folders = [home / ".config/opencode" / name for name in ("skill/juggling", "agent", "command")]
    for folder in folders:
        folder.mkdir(parents=True)
    assert report("opencode").brought == tuple(map(str, folders))


def test_a_stray_key_does_not_take_the_bill_from_a_chatgpt_subscription(home, monkeypatch):
    write(home / ".codex/auth.json", {"tokens": {"access_token": "dummy-access"}})
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")

    assert "subscription" in report("codex").account
    assert "dummy-access" in find_runtime("codex", load_settings()).secrets


@pytest.mark.parametrize(
    ("name", "file", "content"),
    [
        ("claude", ".claude.json", {"primaryApiKey": "saved-key"}),
        ("claude", ".claude/settings.json", {"env": {"ANTHROPIC_AUTH_TOKEN": "saved-key"}}),
        ("codex", ".codex/auth.json", {"OPENAI_API_KEY": "saved-key"}),
        ("opencode", ".local/share/opencode/auth.json", {"openai": {"key": "saved-key"}}),
        ("opencode", ".local/share/opencode/auth.json", {"opencode-go": {"key": "saved-key"}}),
        ("gemini", ".gemini/.env", '# Mine\r\nexport GEMINI_API_KEY="saved-key"\r\n'),
    ],
)
def test_a_saved_api_key_stays_on_the_host_too(home, name, file, content):
    write(home / file, content)
    runtime = find_runtime(name, load_settings())
    access = runtime.access

    assert "saved-key" in str(dict(access.model_apis[0].headers))
    assert runtime.agent.login.stays_on_host and not access.hosts


@pytest.mark.parametrize(
    ("setting", "key"),
    [
        ('env_key = "OUR_KEY"', "from-variable"),
        ('experimental_bearer_token = "from-config"', "from-config"),
        ("requires_openai_auth = true", "from-login"),
    ],
)
def test_codex_uses_the_users_own_provider(home, monkeypatch, setting, key):
    provider = f'base_url = "https://llm.example.org/v1"\n{setting}'
    write(home / ".codex/config.toml", f'model_provider = "our"\n[model_providers.our]\n{provider}')
    write(home / ".codex/auth.json", {"OPENAI_API_KEY": "from-login"})
    monkeypatch.setenv("OUR_KEY", "from-variable\r\n")

    [api] = find_runtime("codex", load_settings()).access.model_apis
    assert api.headers == {"authorization": f"Bearer {key}"}
    assert report("codex").account.endswith(", at llm.example.org")


def test_a_gateways_headers_stay_on_the_host_and_its_keys_count_as_secrets(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Team: blue\nX-Gateway-Token: way-in")
    claude = find_runtime("claude", load_settings())

    added = {"x-api-key": "dummy", "x-team": "blue", "x-gateway-token": "way-in"}
    assert claude.access.model_apis[0].headers == added
    assert claude.secrets == ("dummy", "way-in")


def opencode_gateway(**options):
    return {"provider": {"anthropic": {"options": {"baseURL": GATEWAY, **options}}}}


@pytest.mark.parametrize(
    ("name", "file", "content"),
    [
        ("gemini", ".gemini/.env", f"GOOGLE_GEMINI_BASE_URL={GATEWAY}\nGEMINI_API_KEY=way-in"),
        ("opencode", ".config/opencode/opencode.json", opencode_gateway()),
        ("opencode", ".config/opencode/opencode.jsonc", opencode_gateway(apiKey="{env:OUR_KEY}")),
        ("opencode", ".config/opencode/config.json", opencode_gateway(apiKey="{file:~/our-key}")),
    ],
)
def test_a_gateway_in_an_agents_own_settings_is_not_passed_by(
    home, monkeypatch, name, file, content
):
    write(home / file, content)
    write(home / "our-key", "way-in\n")
    monkeypatch.setenv("OUR_KEY", "way-in")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "another" if "apiKey" in str(content) else "way-in")

    [api] = find_runtime(name, load_settings()).access.model_apis
    assert (api.upstream, *api.headers.values()) == (GATEWAY, "way-in")


def test_a_local_codex_provider_is_not_swapped_for_openai(home, monkeypatch):
    write(home / ".codex/config.toml", 'model_provider = "ollama"')
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")

    [api] = find_runtime("codex", load_settings()).access.model_apis
    assert (api.upstream, api.headers) == ("http://localhost:11434/v1", {})


@pytest.mark.parametrize(
    ("name", "file", "content", "said"),
    [
        ("claude", ".claude/settings.json", {"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}, "Bedrock"),
        ("codex", ".codex/config.toml", 'model_provider = "amazon-bedrock"', "base_url"),
        ("gemini", ".gemini/settings.json", VERTEX, "Vertex"),
    ],
)
def test_a_leftover_login_does_not_stand_in_for_a_cloud(home, name, file, content, said):
    log_in(name, home, expires=time.time() + 7200)
    write(home / file, content)
    assert said in report(name).remedy


def test_a_region_that_is_handed_on_is_no_secret(configure, monkeypatch):
    configure('[runtimes.claude]\npass_env = ["AWS_REGION", "AWS_SESSION"]')
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    monkeypatch.setenv("AWS_SESSION", "dummy")
    assert find_runtime("claude", load_settings()).secrets == ("dummy",)


@pytest.mark.parametrize(
    ("seconds_left", "refused", "renews"),
    [(7200, False, False), (7200, True, True), (60, False, True)],
)
@pytest.mark.parametrize("name", ["claude", "codex", "gemini"])
async def test_a_login_is_renewed_only_when_due(
    home, installed, name, seconds_left, refused, renews
):
    (installed / name).write_text(f"#!/bin/sh\n: > {home}/renewed\n")
    log_in(name, home, expires=time.time() + seconds_left)

    await find_runtime(name, load_settings()).agent.login.subscription.lend(name, refused=refused)

    assert (home / "renewed").exists() == renews


async def test_opencode_is_not_started_to_renew_a_login_that_it_would_not_renew(home, installed):
    (installed / "opencode").write_text(f"#!/bin/sh\n: > {home}/started\n")
    write(home / LOGIN_FILES["opencode"], {"groq": {"type": "api", "key": "lent"}})

    login = find_runtime("opencode", load_settings()).agent.login
    await login.subscription.lend("opencode", refused=True)

    assert not (home / "started").exists()


@pytest.mark.parametrize(("works_at", "starts"), [(1, 1), (2, 2), (9, 3)])
async def test_a_renewal_that_fails_is_tried_again(home, installed, works_at, starts):
    renewed = log_in("codex", home, expires=time.time() + 3600).read_text()
    login = log_in("codex", home, expires=1000)
    (installed / "codex").write_text(
        f"#!/bin/sh\nread -r done < {home}/starts; printf %s $((done += 1)) > {home}/starts\n"
        f"[ $done = {works_at} ] && echo '{renewed}' > {login}\n"
    )
    (home / "starts").write_text("0")

    loan = find_runtime("codex", load_settings()).agent.login.subscription
    await loan.lend("codex", refused=False)

    assert (home / "starts").read_text() == str(starts)


@pytest.mark.skipif(not FLOCK, reason="needs flock")
async def test_no_other_run_renews_a_login_at_the_same_time(home, installed):
    (installed / "codex").write_text(f"#!/bin/sh\n{FLOCK} -n lock true || : > {home}/alone\n")
    log_in("codex", home, expires=1000)

    login = find_runtime("codex", load_settings()).agent.login
    await login.subscription.lend("codex", refused=False)

    assert (home / "alone").exists()


async def test_opencode_is_lent_only_the_logins_that_the_proxy_cannot_add(home):
    saved = {
        "anthropic": {"type": "api", "key": "stays"},
        "groq": {"type": "api", "key": "lent"},
        "github-copilot": {"type": "oauth", "access": "same", "refresh": "same"},
        "xai": {"type": "oauth", "access": "lent", "refresh": "stays"},
    }
    write(home / ".local/share/opencode/auth.json", saved)

    login = find_runtime("opencode", load_settings()).agent.login
    [lent] = (await login.subscription.lend(None, refused=False)).files.values()

    assert "stays" not in str(lent) and lent["xai"]["access"] == "lent"
    assert all(lent[name] == saved[name] for name in ("groq", "github-copilot"))


def test_a_login_that_opencode_cannot_use_is_not_lent_and_hides_no_key(home, monkeypatch):
    write(home / LOGIN_FILES["opencode"], {"anthropic": {"type": "oauth", "access": "old"}})
    assert "not logged in" in report("opencode").problem

    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
    login = find_runtime("opencode", load_settings()).agent.login
    assert login.stays_on_host and "ANTHROPIC_API_KEY" in login.account


@pytest.mark.parametrize(("model", "is_off"), [(None, True), ("opencode/big-pickle", False)])
async def test_opencode_uses_its_free_hosted_models_only_when_told_to(home, model, is_off):
    write(home / LOGIN_FILES["opencode"], {"groq": {"type": "api", "key": "lent"}})
    runtime = find_runtime("opencode", load_settings())
    box = Mock(checkout=home, home_inside="/home")

    session = runtime.session(runtime.agent, Turn("a", "work", "Hello", model), box, Mock())

    config = json.loads(session.environment()["OPENCODE_CONFIG_CONTENT"])
    assert ("opencode" in config.get("disabled_providers", ())) == is_off


def test_a_program_may_come_from_the_projects_own_environment(installed, tmp_path):
    (tmp_path / ".venv").mkdir()
    installed.rename(tmp_path / ".venv/bin")

    runtime = find_runtime("command", load_settings(), command=["codex"], cwd=tmp_path)
    assert runtime.launch.words == ("codex",)


def test_opencodes_model_is_read_from_a_file_with_comments(home, monkeypatch):
    config = '{"$schema": "https://example.org/a", /* mine */ "model": "openai/big", // yes\n}'
    write(home / ".config/opencode/opencode.jsonc", config)
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")

    assert report("opencode").brought == ("model openai/big",)


def test_opencode_takes_the_last_model_picked_that_it_has_a_login_for(home, monkeypatch):
    recent = [{"providerID": name, "modelID": "big"} for name in ("groq", "openai")]
    write(home / ".local/state/opencode/model.json", {"recent": recent})
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")

    assert report("opencode").brought == ("model openai/big",)
