import os
import pty
import signal
import socket
import subprocess
import sys
from pathlib import Path

import anyio
import psutil
import pytest

from h5i_tui.errors import BadInput
from h5i_tui.sandbox.access import Access
from h5i_tui.sandbox.tiers import choose_tier
from tests.support.sandboxes import Bench, all_tiers, confining_tiers, eventually

PYTHON = f"{sys.executable} -I -S"
ROOT = Path(__file__).parents[2]
ESCAPING = "setsid sh -c 'sleep 600 & wait' {tag} >/dev/null 2>&1 & sleep 600"


def tagged(tag):
    return [p for p in psutil.process_iter(["cmdline"]) if tag in (p.info["cmdline"] or ())]


@confining_tiers
async def test_secrets_rivals_and_the_journal_cannot_be_read(repo, home, tier, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "classified")
    monkeypatch.setenv("PATH", f"{home}/.local/bin:{home}/.cargo/bin:{home}:{os.environ['PATH']}")
    bench = Bench(repo, tier)
    await bench.work("echo classified > rival.txt", "b")
    names = (".ssh/id", ".local/share/keys", ".cargo/credentials.toml", ".netrc")
    secrets = [*(home / name for name in names), repo / ".git/journal", repo / "untracked"]
    for path in (*secrets, home / ".local/bin/tool", home / ".cargo/bin/tool"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("classified" if path in secrets else "a tool")
    secrets.append((await bench.workspace.checkout("b")).path / "rival.txt")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as neighbour:
        secrets += [f"/proc/{neighbour.pid}/environ", f"/proc/{neighbour.pid}/root{secrets[0]}"]

        ran = await Bench(repo, tier).sh(
            f"env; cat {home}/.local/bin/tool {' '.join(map(str, secrets))} /proc/$PPID/environ"
        )

    assert "a tool" in ran.output
    assert "classified" not in ran.output


@confining_tiers
async def test_writes_stay_in_the_checkout_home_and_temp(repo, home, tmp_path, tier):
    bench = Bench(repo, tier)
    (tmp_path / "shown").write_text("as it was")
    targets = [home / ".bashrc", repo / "planted", repo / ".git/hooks/pre-commit", tmp_path / "x"]
    targets.append(bench.directory / "base/planted")

    await bench.sh(
        "".join(f"mkdir -p {path.parent}; echo x > {path}\n" for path in targets)
        + f"truncate -s 0 {tmp_path}/shown",
        access=Access(readable=(tmp_path / "shown",)),
    )

    assert [path for path in targets if path.exists()] == []
    assert (tmp_path / "shown").read_text() == "as it was"
    assert (await bench.sh('touch here ~/there "$TMPDIR/temp"')).status == 0


@confining_tiers
async def test_the_users_unix_sockets_are_out_of_reach(repo, home, tier):
    connect = f"{PYTHON} -c \"import socket; socket.socket(socket.AF_UNIX).connect('%s')\""
    with socket.socket(socket.AF_UNIX) as named, socket.socket(socket.AF_UNIX) as abstract:
        named.bind(f"{home}/s")
        abstract.bind(f"\0{home}")
        for listener, address in ((named, f"{home}/s"), (abstract, rf"\0{home}")):
            listener.listen()

            assert (await Bench(repo, "workspace").sh(connect % address)).status == 0
            assert (await Bench(repo, tier).sh(connect % address)).status == 1


@confining_tiers
async def test_the_verifier_cannot_connect_to_this_machine(repo, tier):
    bench = Bench(repo, tier)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        code = f"import socket; socket.create_connection({listener.getsockname()})"

        result = await bench.check(bench.base, f'{PYTHON} -c "{code}"')

    assert result.exit_code == 1
    assert "ConnectionRefusedError" in bench.log or "PermissionError" in bench.log


@confining_tiers
async def test_a_planted_link_does_not_redirect_the_next_turn(repo, home, tmp_path, tier):
    victim, skills, login = tmp_path / "victim", home / "skills", home / "login"
    victim.mkdir()
    skills.mkdir()
    login.write_text("old\n")
    access = Access(home_files={".agent/skills": skills}, shared_files={".agent/login": login})
    bench = Bench(repo, tier)
    await bench.sh(f"ln -s {victim} ~/.agent")

    ran = await bench.sh(
        "echo new > ~/.agent/login; touch ~/.agent/own ~/.agent/skills/x", "a", access
    )

    assert list(victim.iterdir()) == list(skills.iterdir()) == []
    assert login.read_text() == "new\n"
    assert "skills/x" in ran.output and "own" not in ran.output


@all_tiers
async def test_cancelling_a_turn_ends_everything_that_it_started(repo, tmp_path, tier):
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(Bench(repo, tier).sh, ESCAPING.format(tag=tmp_path))
        await eventually(lambda: tagged(str(tmp_path)))
        tasks.cancel_scope.cancel()

    assert tagged(str(tmp_path)) == []


def worker(repo, tier, body):
    code = (
        "import anyio, pathlib, sys\nfrom tests.support.sandboxes import Bench\n"
        f"bench = Bench(pathlib.Path({str(repo)!r}), {tier!r})\n"
        f"async def main():\n    return {body}\nsys.exit(anyio.run(main))"
    )
    return [sys.executable, "-c", code]


@confining_tiers
async def test_nothing_outlives_a_killed_worker(repo, tmp_path, tier):
    command = worker(repo, tier, f"await bench.sh({ESCAPING.format(tag=tmp_path)!r})")
    with subprocess.Popen(command, cwd=ROOT) as process:
        await eventually(lambda: tagged(str(tmp_path)))
        process.kill()

    await eventually(lambda: not tagged(str(tmp_path)))


@all_tiers
async def test_a_signal_reaches_the_program_itself(repo, tier):
    script = "trap 'exit 9' INT; echo up; while :; do sleep 0.02; done"
    async with await Bench(repo, tier).box() as box, box.spawn(["sh", "-c", script], {}) as process:
        await process.stdout.receive()
        process.send_signal(signal.SIGINT)

        assert await process.wait() == 9


@confining_tiers
async def test_a_person_gets_a_shell_in_the_agents_checkout(repo, tier):
    body = "await bench.workspace.shell(await bench.workspace.checkout('a'), bench.tier)"
    bench = Bench(repo, tier)
    screen, terminal = pty.openpty()
    command = ["setsid", "--ctty", "--wait", *worker(repo, tier, body)]
    with subprocess.Popen(command, cwd=ROOT, stdin=terminal, stdout=terminal) as process:
        os.write(screen, b"test -t 0 && echo mine > a.txt; exit 4\n")
    os.close(screen)
    os.close(terminal)

    assert process.returncode == 4
    assert (await bench.sh("cat a.txt")).output == "mine\n"


async def test_a_shell_is_refused_while_the_agent_works(repo):
    bench = Bench(repo)
    async with await bench.box():
        with pytest.raises(BadInput, match="in use"):
            await bench.workspace.shell(await bench.workspace.checkout("a"), bench.tier)


def test_a_missing_tier_is_an_error_and_never_a_downgrade(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))

    with pytest.raises(BadInput, match="bubblewrap is not installed"):
        choose_tier("supervised")
    with pytest.raises(BadInput, match="does not exist here"):
        choose_tier("microvm")
    with pytest.raises(BadInput, match="Did you mean 'process'"):
        choose_tier("proces")


def test_macos_is_told_to_ask_for_no_confinement(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")

    with pytest.raises(BadInput, match="--isolation workspace"):
        choose_tier(None)
    assert choose_tier("workspace") == "workspace"


@confining_tiers
async def test_a_login_shell_keeps_the_projects_path(repo, tier):
    assert ".venv/bin" in (await Bench(repo, tier).sh("bash -lc 'echo $PATH'")).output


@confining_tiers
async def test_a_neighbours_limits_cannot_be_changed(repo, tier):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as neighbour:
        await Bench(repo, tier).sh(f"prlimit --pid {neighbour.pid} --nofile=3:3")

        assert psutil.Process(neighbour.pid).rlimit(psutil.RLIMIT_NOFILE) != (3, 3)
