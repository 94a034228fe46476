import os
import pty
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import NamedTemporaryFile

import anyio
import psutil
import pytest

from h5i_tui.errors import BadInput
from h5i_tui.sandbox import view
from h5i_tui.sandbox.access import Access
from h5i_tui.sandbox.tiers import Extras, choose_tier, process_extras
from tests.support.sandboxes import Bench, all_tiers, confining_tiers, eventually, on_host

PYTHON = f"{sys.executable} -I -S"
ROOT = Path(__file__).parents[2]
ESCAPING = "setsid sh -c 'sleep 600 & wait' {tag} >/dev/null 2>&1 & sleep 600"


OWN_THINGS = """
import multiprocessing, os, socket, tempfile
with socket.create_server(("127.0.0.1", 0)) as server:
    socket.create_connection(server.getsockname())
with socket.create_server(tempfile.mktemp(), family=socket.AF_UNIX) as server:
    socket.socket(socket.AF_UNIX).connect(server.getsockname())
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.map(abs, [-1]) == [1]
assert os.ttyname(os.openpty()[1]) == "/dev/pts/0"
open("/tmp/literal", "x")
"""


@pytest.fixture(params=["supervised", "process", "process without namespaces", "oldest process"])
def any_host(request, monkeypatch):
    """A confining tier, as each kind of host gives it."""
    if request.param not in ("supervised", "process"):
        extras = Extras(False, process_extras().unix_sockets and "oldest" not in request.param)
        for module in ("surroundings", "diagnosis"):
            monkeypatch.setattr(f"h5i_tui.sandbox.{module}.process_extras", lambda: extras)
    return "supervised" if request.param == "supervised" else "process"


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


CHANGE_ATTRIBUTES = """
import os, sys
for name in sys.argv[1:]:
    for change in (
        lambda: os.chmod(name, 0o751),
        lambda: os.chmod(os.open(name, os.O_RDONLY), 0o751),
        lambda: os.chmod(f"/proc/self/fd/{os.open(name, os.O_PATH)}", 0o751),
        lambda: os.chmod(os.path.abspath(name)[1:], 0o751, dir_fd=os.open("/", os.O_PATH)),
        lambda: os.chown(name, os.getuid(), os.getgid()),
        lambda: os.utime(name),
        lambda: os.utime(name, ns=(1, 2)),
        lambda: name != "own" and os.setxattr(name, "user.planted", b"x"),
    ):
        try:
            change()
            print(name, "changed")
        except OSError:
            pass
"""


async def test_modes_and_times_can_be_changed_only_on_its_own_files(repo, home, any_host):
    hidden, shown = home / "hook", home / "shown"
    on_host(home, "touch hook shown")
    before = hidden.stat(), shown.stat()
    bench = Bench(repo, any_host)

    ran = await bench.sh(
        f"touch own; ln -s {hidden} link; touch -h -d @5 link\n"
        f"{PYTHON} - own link {hidden} {shown} <<'END'{CHANGE_ATTRIBUTES}END\n"
        "cp -a own copy && tar c own | tar x -C ~",
        access=Access(readable=(shown,)),
    )

    checkout = await bench.workspace.checkout("a")
    assert (ran.status, ran.output) == (0, "own changed\n" * 8)
    assert [path.stat().st_ctime_ns for path in (hidden, shown)] == [s.st_ctime_ns for s in before]
    copy = (checkout.path / "copy").stat()
    assert (copy.st_mode & 0o777, copy.st_mtime_ns) == (0o751, 2)
    assert (checkout.path / "link").lstat().st_mtime == 5


async def test_the_users_unix_sockets_are_out_of_reach(repo, home, any_host, monkeypatch):
    on_host(home, "mkdir -p tools data/a skills/a")
    monkeypatch.setenv("PATH", f"{home}/tools:{os.environ['PATH']}")
    access = Access(readable=(home / "data",), home_files={"skills": home / "skills"})
    addresses = [f"{home}/{folder}/s" for folder in (".", "tools", "data/a", "skills/a")]
    addresses.append(f"\0{home}")
    count = f"print(sum(not S.socket(S.AF_UNIX).connect_ex(a) for a in {addresses}))"
    script = f'{PYTHON} -c "import socket as S; {count}"'
    with ExitStack() as listeners:
        for address in addresses:
            listeners.enter_context(socket.create_server(address, family=socket.AF_UNIX))

        assert on_host(home, script) == "5\n"
        ran = await Bench(repo, any_host).sh(script, access=access)

    assert ran.output == "0\n" or "PermissionError" in ran.output


@confining_tiers
async def test_a_pipe_among_the_users_programs_cannot_be_written(repo, home, tier, monkeypatch):
    on_host(home, "mkdir tools; mkfifo tools/pipe")
    monkeypatch.setenv("PATH", f"{home}/tools:{os.environ['PATH']}")
    with os.fdopen(os.open(home / "tools/pipe", os.O_RDWR | os.O_NONBLOCK), "rb") as pipe:
        await Bench(repo, tier).sh(f"echo planted > {home}/tools/pipe")

        assert pipe.read() is None


@confining_tiers
async def test_tests_get_their_own_servers_terminals_and_shared_memory(repo, tier):
    if tier == "process" and process_extras().refused():
        pytest.skip("this host has no user namespaces, or a kernel older than 7.1")
    bench = Bench(repo, tier)

    await bench.passes(bench.base, [*PYTHON.split(), "-c", OWN_THINGS])


@pytest.mark.parametrize("any_host", ["oldest process"], indirect=True)
async def test_a_check_says_when_the_tier_may_be_why_it_failed(repo, any_host):
    bench = Bench(repo, any_host)

    result = await bench.check(bench.base, [*PYTHON.split(), "-c", OWN_THINGS])

    assert result.exit_code == 1
    assert "TCP servers" in result.failure and "'supervised' allows them" in result.failure
    assert result.failure in bench.log
    assert (await bench.check(bench.base, "false")).failure is None


async def test_the_users_terminals_temp_and_shared_memory_are_out_of_reach(repo, any_host):
    screen, terminal = pty.openpty()
    with NamedTemporaryFile(dir="/dev/shm") as shared, NamedTemporaryFile(dir="/tmp") as temp:
        names = f"{os.ttyname(terminal)} {shared.name} {temp.name}"

        ran = await Bench(repo, any_host).sh(f"for f in {names}; do true < $f || echo shut; done")

    os.close(screen)
    os.close(terminal)
    assert ran.output.count("shut\n") == 3


async def test_the_verifier_cannot_connect_to_this_machine(repo, any_host):
    bench = Bench(repo, any_host)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        code = f"import socket; socket.create_connection({listener.getsockname()})"

        result = await bench.check(bench.base, f'{PYTHON} -c "{code}"')

    assert result.exit_code == 1
    assert "ConnectionRefusedError" in bench.log or "PermissionError" in bench.log


@confining_tiers
async def test_a_planted_link_does_not_redirect_the_next_turn(repo, home, tmp_path, tier):
    victim, skills = tmp_path / "victim", home / "skills"
    victim.mkdir()
    skills.mkdir()
    access = Access(home_files={".agent/skills": skills})
    bench = Bench(repo, tier)
    await bench.sh(f"ln -s {victim} ~/.agent")

    ran = await bench.sh("touch ~/.agent/own ~/.agent/skills/x", "a", access)

    assert list(victim.iterdir()) == list(skills.iterdir()) == []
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


async def test_a_socket_that_closes_while_the_sandbox_boots_does_not_fail_it(
    repo, home, monkeypatch
):
    (home / "data").mkdir()
    listed = view.channels_in

    def list_and_close(*arguments):
        found = listed(*arguments)
        (home / "data/s").unlink(missing_ok=True)
        return found

    monkeypatch.setattr(view, "channels_in", list_and_close)
    with socket.create_server(f"{home}/data/s", family=socket.AF_UNIX):
        ran = await Bench(repo).sh("echo up", access=Access(readable=(home / "data",)))

    assert ran.output == "up\n"


async def test_everyday_tools_work_on_any_host(repo, any_host):
    read_by_pip = filter(os.path.exists, ("/etc/os-release", "/etc/debian_version"))

    ran = await Bench(repo, any_host).sh(
        f"""set -e; cat /dev/null {" ".join(read_by_pip)} > /dev/null
        tar c --owner=4321 --group=4321 a.txt | tar x -C ~
        chmod 700 /dev/fd/3 3< a.txt; stat -c %a a.txt
        {PYTHON} -c 'import os; os.chmod("", 0o700)' 2>&1 | tail -n 1"""
    )

    assert ran.output == "700\nFileNotFoundError: [Errno 2] No such file or directory: ''\n"


async def test_settings_copied_into_the_sandbox_are_read_only_and_leave_no_descriptor(repo):
    edits = "for name in passwd os-release; do echo more >> /etc/$name && echo written; done"
    bench = Bench(repo)

    ran = await bench.sh(f"{edits}; cat /etc/os-release; whoami; echo open $(ls /proc/1/fd/)")

    assert "written" not in ran.output and ran.output.count("Read-only") == 2
    assert f"{Path('/etc/os-release').read_text()}agent\n" in ran.output
    assert 3 <= len(ran.output.partition("open ")[2].splitlines()[0].split()) < 10
