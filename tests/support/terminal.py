"""A program on a real pseudo-terminal, and a tmux server of a test's own."""

import os
import select
import shlex
import subprocess
import termios
import time

from tests.support.commandline import PATIENCE_SECONDS, eventually
from tests.support.programs import require

TERMINAL = {"TERM": "xterm-256color", "COLORTERM": "truecolor", "LANG": "C.UTF-8"}


class Terminal:
    """The pty is not the program's controlling terminal, so hanging up sends no SIGHUP."""

    def __init__(self, command, cwd=None, size=(120, 36)):
        self._ours, theirs = os.openpty()
        termios.tcsetwinsize(theirs, size[::-1])
        self.output = b""
        self.started = time.perf_counter()
        self.process = subprocess.Popen(
            command,
            cwd=cwd,
            env=os.environ | TERMINAL,
            start_new_session=True,
            **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
        )
        os.close(theirs)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.hang_up()

    def hang_up(self):
        if self._ours is not None:
            os.close(self._ours)
            self._ours = None

    def send(self, keys):
        """Type, and forget what was shown before."""
        self.read_for(0)
        self.output = b""
        os.write(self._ours, keys.encode())
        return time.perf_counter()

    def read_for(self, seconds):
        deadline = time.monotonic() + seconds
        while self._read(max(0, deadline - time.monotonic())):
            pass

    def until(self, text):
        """The time at which that arrived."""
        while text.encode() not in self.output:
            assert self._read(PATIENCE_SECONDS), f"no {text!r} in {self.output[-2000:]}"
        return time.perf_counter()

    def _read(self, seconds):
        if ready := select.select([self._ours], [], [], seconds)[0]:
            self.output += os.read(self._ours, 1 << 16)
        return bool(ready)


class Tmux:
    def __init__(self, directory):
        self.command = [require("tmux"), "-u", "-f", os.devnull, "-S", str(directory / "tmux")]

    def __enter__(self):
        self("new-session", "-d", "-s", "keeper", "cat")
        return self

    def __exit__(self, *_):
        self("kill-server")

    def __call__(self, *arguments):
        environment = os.environ | TERMINAL | {"SHELL": "/bin/sh"}
        return subprocess.check_output([*self.command, *arguments], env=environment, text=True)

    def open(self, name, command, size=(120, 36)):
        """A session that runs the command; gives the command's process id."""
        shape = "-x", str(size[0]), "-y", str(size[1])
        line = f"exec {shlex.join(map(str, command))}"
        return int(self("new-session", "-d", "-P", "-F", "#{pane_pid}", "-s", name, *shape, line))

    def screen(self, name):
        return self("capture-pane", "-p", "-t", name)

    def shows(self, name, text):
        eventually(lambda: text in self.screen(name))
