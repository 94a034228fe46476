"""The real program, a real worker, and real terminals: a pty, tmux and an SSH link."""

import re
import shlex
from base64 import b64encode

import psutil
import pytest

from tests.support.commandline import PROGRAM, CommandLine, command_runtimes, eventually
from tests.support.journals import Story
from tests.support.repos import git
from tests.support.sshd import sshd
from tests.support.terminal import Terminal, Tmux

SCORE = """
import asyncio
from h5i_tui import Conductor

async def main():
    async with Conductor(".", "two-gates") as c:
        await c.gate("First question?")
        await c.gate("Second question?")

asyncio.run(main())
"""


def attach(repo, run):
    return [*PROGRAM, "attach", run, "--repo", str(repo)]


def approve(tmux, name):
    tmux("send-keys", "-t", name, "a")
    tmux.shows(name, "Your answer")
    tmux.shows(name, "Reject with a note")
    tmux("send-keys", "-t", name, "Down", "Enter")


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_answer_over_ssh_lose_the_link_and_attach_again(repo, tmp_path):
    (repo / "score.py").write_text(SCORE)
    with CommandLine(repo) as h5i, sshd(tmp_path) as server, Tmux(tmp_path) as tmux:
        h5i("run", "score.py", "--detach")
        pid_file = tmp_path / "cockpit.pid"
        remote = f"echo $$ > {pid_file}; exec {shlex.join(attach(repo, 'two-gates'))}"
        over_ssh = [*server.ssh, "-t", server.destination, remote]
        link = tmux.open("phone", over_ssh)
        tmux.open("desk", attach(repo, "two-gates"))
        tmux.shows("phone", "First question?")
        tmux.shows("desk", "First question?")

        approve(tmux, "phone")
        tmux.shows("desk", "Second question?")

        cockpit = psutil.Process(int(pid_file.read_text()))
        psutil.Process(link).kill()
        eventually(lambda: has_ended(cockpit))

        tmux.open("again", over_ssh)
        tmux.shows("again", "Second question?")
        approve(tmux, "again")
        tmux.shows("again", "finished")
        tmux.shows("desk", "finished")


@pytest.mark.parametrize("keys", ["", "q", "\x03"], ids=["hang-up", "q", "ctrl+c"])
def test_leaving_ends_the_cockpit_and_not_the_run(repo, keys):
    story = Story(repo)
    story.asks("Land it?")
    with Terminal(attach(repo, story.run)) as terminal:
        terminal.until("Land it?")
        if keys:
            terminal.send(keys)
            terminal.until("\x1b[?1049l")
        else:
            terminal.hang_up()
        assert terminal.process.wait(30) == (0 if keys else 129)
    assert story.state.status() == "waiting"


def test_a_gate_rings_once_and_its_notification_passes_through_tmux(repo, tmp_path):
    story = Story(repo)
    with Tmux(tmp_path) as tmux:
        tmux("set-option", "-g", "allow-passthrough", "on")
        tmux.open("run", attach(repo, story.run))
        with Terminal([*tmux.command, "attach", "-t", "run"]) as outside:
            outside.until("running")  # Loaded: a gate that is open before then is no news.
            story.asks("Ship \x1b]52;c;QQ==\x07it?")
            outside.until("\x1b]9;h5i-tui: fix-auth: Ship ")
            story.starts("afterwards#1")
            outside.until("afterwards#1")
    assert outside.output.count(b"\x1b]9;") == outside.output.count(b"\x07") == 1
    assert b"\x1b]52" not in outside.output


def test_no_color_sends_no_colour(repo, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    story = Story(repo)
    story.logs("score", "\x1b[31mred words")
    with Terminal(attach(repo, story.run)) as terminal:
        terminal.until("red words")
    codes = b";".join(re.findall(rb"\x1b\[([0-9;]*)m", terminal.output)).split(b";")
    assert {int(code or 0) for code in codes} <= {0, 1, 2, 4, 7, 39, 49}


def test_a_shell_takes_the_terminal_and_gives_it_back_and_copying_uses_osc_52(repo, configure):
    configure(command_runtimes(editor="echo two > a.txt"))
    job = "--task", "Count on", "--agent", "editor", "--isolation", "workspace", "--run", "job"
    with CommandLine(repo) as h5i:
        h5i("run", *job, "--gate", "--detach")
        h5i.at_gate("job")
        with Terminal(attach(repo, "job")) as terminal:
            terminal.until("review")
            terminal.send("y")
            terminal.until(f"\x1b]52;c;{b64encode(b'gate#1').decode()}")
            terminal.send("!")
            terminal.until("(editor)")
            terminal.send("echo three > b.txt; exit\n")
            terminal.until("You changed b.txt")
            terminal.send("y\n")
            terminal.until("Your edits are submitted")
        revision = h5i.state("job").latest_submission()
    assert git(repo, "show", f"{revision.commit_oid}:b.txt") == "three"
