"""A real sshd on loopback, with keys made for one test."""

import getpass
import grp
import os
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from tests.support.programs import require


class Server(NamedTuple):
    ssh: list[str]
    """The client's command, up to the destination."""
    destination: str


def make_key(path):
    command = [require("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-C", "test", "-f", path]
    subprocess.run(command, check=True)
    return path


def _with_own_ptys():
    """sshd gives each pty to the group tty. In some containers, only root can."""
    tty, ends = grp.getgrnam("tty").gr_gid, os.openpty()
    group = os.fstat(ends[1]).st_gid
    for end in ends:
        os.close(end)
    if group == tty or os.geteuid() == 0:
        return []
    as_tty = f"--dev-bind / / --dev /dev --unshare-user --gid {tty} --die-with-parent"
    return [require("bwrap"), *as_tty.split()]


@contextmanager
def sshd(directory):
    host_key, user_key = make_key(directory / "host_key"), make_key(directory / "user_key")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)  # As root it insists on this empty folder.
    options = {
        "ListenAddress": f"127.0.0.1:{port}",
        "HostKey": host_key,
        "AuthorizedKeysFile": f"{user_key}.pub",
        "PidFile": "none",
        "StrictModes": "no",
        "UsePAM": "yes" if os.geteuid() == 0 else "no",
        "PasswordAuthentication": "no",
        "KbdInteractiveAuthentication": "no",
        "SetEnv": f"HOME={os.environ['HOME']}",
    }
    config = directory / "sshd_config"
    config.write_text("".join(f"{name} {value}\n" for name, value in options.items()))
    log = directory / "sshd.log"
    log.touch()
    with subprocess.Popen(
        [*_with_own_ptys(), require("sshd"), "-D", "-f", config, "-E", log]
    ) as server:
        try:
            while "Server listening" not in log.read_text():
                assert server.poll() is None, log.read_text()
                time.sleep(0.01)
            client = f"-F none -p {port} -o IdentitiesOnly=yes -o StrictHostKeyChecking=no"
            quiet = "-o UserKnownHostsFile=/dev/null -o LogLevel=ERROR"
            quick = "-o KexAlgorithms=curve25519-sha256"  # The default takes far longer.
            ssh = [require("ssh"), *f"{client} {quiet} {quick}".split(), "-i", str(user_key)]
            yield Server(ssh, f"{getpass.getuser()}@127.0.0.1")
        finally:
            server.terminate()
