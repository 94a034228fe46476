"""Small projects with the real tools. A sandbox with no overlays gets copies, as `process` does."""

import os
import sys
from pathlib import Path

import anyio
import pytest

from h5i_tui.control.init import write_project_file
from h5i_tui.errors import SandboxError
from h5i_tui.sandbox.tiers import process_extras
from tests.support.package_index import PASSWORD, PackageIndex
from tests.support.programs import require
from tests.support.repos import commit, git, make_repo
from tests.support.sandboxes import Bench, all_tiers, confining_tiers, on_host, serving


@pytest.fixture(autouse=True)
def only_the_tests_own_tools(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    for name in list(os.environ):
        if name.upper().startswith(("UV_", "PIP_", "NPM_", "PNPM_")) or name.upper().endswith(
            "_PROXY"
        ):
            monkeypatch.delenv(name)


@pytest.fixture
def index(home, monkeypatch):
    with serving(PackageIndex, "127.0.0.2") as address:
        monkeypatch.setenv("UV_DEFAULT_INDEX", f"http://me:{PASSWORD}@{address}/simple")
        (home / ".npmrc").write_text(
            f"registry=http://{address}/\n//{address}/:_authToken={PASSWORD}\nupdate-notifier=false\n"
        )
        yield address


def editable_environment(environment, repo):
    on_host(repo, f"{sys.executable} -m venv --without-pip {environment}")
    site = next(environment.glob("lib/python*/site-packages"))
    (site / "app.pth").write_text(f"{repo}/src\n")
    script = environment / "bin/show-app"
    script.write_text(f"#!{environment}/bin/python\nimport app; print(app.WHOSE)\n")
    script.chmod(0o755)
    return site


def contents(*folders):
    return {p: p.read_bytes() for folder in folders for p in folder.rglob("*") if p.is_file()}


@all_tiers
@pytest.mark.parametrize("place", ["repo/.venv", "elsewhere"])
async def test_an_editable_install_tests_the_candidate(repo, tier, place, monkeypatch):
    commit(repo, {"src/app.py": "WHOSE = 'user'\n"})
    editable_environment(repo.parent / place, repo)
    if place == "elsewhere":
        monkeypatch.setenv("PATH", f"{repo.parent}/elsewhere/bin:{os.environ['PATH']}")
    bench = Bench(repo, tier)

    candidate = await bench.work("echo 'WHOSE = \"candidate\"' > src/app.py")

    await bench.passes(candidate, "test $(show-app) = candidate")
    assert bench.changed(candidate) == ["src/app.py"]


@pytest.mark.parametrize("bubblewrap", ["as installed", "before 0.11"])
async def test_dependencies_are_lent_without_a_copy(tmp_path, bubblewrap, monkeypatch):
    repo = make_repo(tmp_path / "a, b: c", {".h5i-tui.toml": 'setup = "echo 2 > node_modules/a"'})
    on_host(repo, "mkdir node_modules; echo 1 | tee node_modules/a node_modules/b")
    if bubblewrap == "before 0.11":
        (older := tmp_path / "older/bwrap").parent.mkdir()
        refuse = 'case "$*" in *--overlay*) echo "Unknown option" >&2; exit 1; esac'
        older.write_text(f'#!/bin/sh\n{refuse}\nexec {require("bwrap")} "$@"\n')
        older.chmod(0o755)
        monkeypatch.setenv("PATH", f"{older.parent}:{os.environ['PATH']}")
    before = contents(repo / "node_modules")
    bench = Bench(repo)

    await bench.sh("echo 3 > node_modules/c")

    assert (await bench.sh("cat node_modules/*")).output.split() == ["2", "1", "3"]
    assert (await bench.sh("cat node_modules/*", "rival")).output.split() == ["2", "1"]
    assert contents(repo / "node_modules") == before
    assert list(bench.directory.rglob("b")) == []


async def test_an_installed_copy_of_the_users_tree_is_never_tested(repo):
    record = editable_environment(repo / ".venv", repo) / "app-1.dist-info"
    record.mkdir()
    (record / "direct_url.json").write_text(f'{{"url": "{repo.as_uri()}", "dir_info": {{}}}}')
    bench = Bench(repo)

    result = await bench.check(bench.base, "true")

    assert not result.could_run and "app is installed as a copy" in result.failure


@confining_tiers
async def test_an_agent_adds_a_dependency_with_uv(repo, home, index, tier):
    require("uv")
    pyproject = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.15"\n'
    commit(repo, {"pyproject.toml": pyproject, ".gitignore": ".venv\n"})
    on_host(repo, f"uv sync -q --python {sys.executable}")
    commit(repo, {})
    before = contents(repo / ".venv", home / ".cache")
    bench = Bench(repo, tier)

    candidate = await bench.work("uv add -q shout; python -c 'import shout'")

    await bench.passes(candidate, "uv run python -c 'import shout'; ! env | grep index-password")
    assert bench.changed(candidate) == ["pyproject.toml", "uv.lock"]
    assert PASSWORD not in git(bench.workspace.store, "show", candidate)
    assert (await bench.check(bench.base, "python -c 'import shout'")).exit_code == 1
    assert contents(repo / ".venv", home / ".cache") == before


@confining_tiers
async def test_an_agent_adds_a_dependency_in_a_pnpm_workspace(repo, index, tier):
    require("pnpm")
    commit(
        repo,
        {
            ".gitignore": "node_modules\n",
            "package.json": '{"private": true}',
            "pnpm-workspace.yaml": "packages: [app, lib]\n",
            "lib/package.json": '{"name": "lib", "version": "1.0.0"}',
            "lib/index.js": "module.exports = 'user'",
            "app/package.json": '{"name": "app", "dependencies": {"lib": "workspace:*"}}',
        },
    )
    on_host(repo, "CI=true pnpm install --no-frozen-lockfile")
    commit(repo, {})
    before = contents(repo / "node_modules", repo / "app/node_modules")
    bench = Bench(repo, tier)

    candidate = await bench.work(
        "CI=true pnpm --filter app add shout; echo 'module.exports = \"new\"' > lib/index.js"
    )

    await bench.passes(
        candidate, """cd app; test $(node -p 'require("shout")(require("lib"))') = NEW"""
    )
    assert bench.changed(candidate) == ["app/package.json", "lib/index.js", "pnpm-lock.yaml"]
    assert contents(repo / "node_modules", repo / "app/node_modules") == before


async def test_a_rust_crate_is_rebuilt_from_the_candidate(repo, monkeypatch):
    monkeypatch.setenv("RUSTUP_HOME", os.environ.get("RUSTUP_HOME") or str(rustup_home()))
    manifest = '[package]\nname = "app"\nversion = "1.0.0"\nedition = "2021"\n'
    commit(repo, {"Cargo.toml": manifest, "src/main.rs": 'fn main() { print!("user") }'})
    on_host(repo, "cargo build -q --offline; echo /target > .gitignore")
    commit(repo, {})
    before = contents(repo / "target")
    bench = Bench(repo)

    candidate = await bench.work("test -x target/debug/app; sed -i s/user/mine/ src/main.rs")

    await bench.passes(candidate, "test $(cargo run -q) = mine")
    assert contents(repo / "target") == before


def rustup_home():
    return Path(require("cargo")).parents[2] / ".rustup"


@confining_tiers
async def test_setup_runs_once_and_again_when_a_manifest_changes(repo, tier):
    setup = "echo installing; mkdir -p node_modules; cp package.json node_modules/installed"
    commit(repo, {"package.json": "old\n", ".h5i-tui.toml": f'setup = "{setup}"'})
    bench = Bench(repo, tier)

    same = await bench.work("grep old node_modules/installed; echo two > a.txt")
    await bench.passes(same, "grep old node_modules/installed")
    assert bench.lines.count(("out", "installing")) == 1

    changed = await bench.work("echo new > package.json", "b")
    await bench.passes(changed, "grep new node_modules/installed")
    await bench.passes(same, "grep old node_modules/installed")
    assert bench.lines.count(("out", "installing")) == 2


async def test_what_setup_builds_is_built_from_each_candidate_and_left_out(repo):
    commit(repo, {".h5i-tui.toml": 'setup = "cp a.txt built.txt"'})
    bench = Bench(repo)

    candidate = await bench.work("grep one built.txt; echo two > a.txt")

    assert bench.changed(candidate) == ["a.txt"]
    await bench.passes(candidate, "grep two built.txt")


async def test_a_projects_settings_cannot_borrow_from_outside_it(repo, home):
    (home / "keys").mkdir()
    (home / "keys/id").write_text("classified")
    (repo / "out").symlink_to(home / "keys")
    settings = f'files = ["out/id", "data/own"]\nsetup = "ln -s {home}/keys node_modules"'
    commit(repo, {".h5i-tui.toml": settings})
    (repo / "data").mkdir()
    (repo / "data/own").write_text("lent")

    ran = await Bench(repo).sh("cat data/own out/id node_modules/id")

    assert "lent" in ran.output and "classified" not in ran.output


async def test_a_failing_setup_stops_the_turn_and_the_check(repo):
    commit(repo, {".h5i-tui.toml": 'setup = "exit 3"'})
    bench = Bench(repo)

    with pytest.raises(SandboxError, match="status 3"):
        await bench.sh("true")
    assert not (await bench.check(bench.base, "true")).could_run


async def test_rivals_each_get_their_own_postgres(repo):
    require("psql")
    commit(repo, {"requirements.txt": "psycopg\n"})
    written = write_project_file(repo)
    written.write_text(written.read_text().replace("\nsetup", "\n# setup"))
    bench, outputs = Bench(repo), []

    async def use(agent):
        sql = f"create table t as select '{agent}'; select * from t"
        outputs.append((await bench.sh(f'psql "$DATABASE_URL" -qAtc "{sql}"', agent)).output)

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(use, "a")
        tasks.start_soon(use, "b")

    assert sorted(outputs) == ["a\n", "b\n"]


@all_tiers
async def test_the_verifier_waits_for_a_service_and_gets_its_variables(repo, tier):
    server = (
        f"cd $DATA; echo served > page; exec {sys.executable} -m http.server -b 127.0.0.1 $PORT"
    )
    service = f"[services.web]\ncommand = '{server}'\nenv.URL = 'http://127.0.0.1:$PORT/page'"
    commit(repo, {".h5i-tui.toml": service})
    bench = Bench(repo, tier)

    await bench.passes(bench.base, "test $(curl -sS $URL) = served")


async def test_a_service_that_dies_is_reported_with_its_output(repo):
    commit(repo, {".h5i-tui.toml": "[services.db]\ncommand = 'echo no disk; exit 2'"})
    bench = Bench(repo)

    result = await bench.check(bench.base, "true")

    assert not result.could_run and "db exited with status 2" in result.failure
    assert "no disk" in bench.log


@confining_tiers
async def test_a_services_unix_socket_can_be_reached(repo, tier):
    if tier == "process" and process_extras().refused():
        pytest.skip("this host has no user namespaces, or a kernel older than 7.1")
    python = f"{sys.executable} -IS -c"
    serve = "import socket as S; S.create_server('/tmp/s', family=S.AF_UNIX).accept()"
    service = (
        f"command = '''{python} \"{serve}\"'''\nready = 'grep -q 00010000.*/tmp/s$ /proc/net/unix'"
    )
    commit(repo, {".h5i-tui.toml": f"[services.local]\n{service}"})
    bench = Bench(repo, tier)

    connect = "import socket as S; S.socket(S.AF_UNIX).connect('/tmp/s')"
    await bench.passes(bench.base, f'{python} "{connect}"')
