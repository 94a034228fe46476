"""The first process of every sandbox: it starts the program and ends all that the program left.

It runs alone under `python -I -S`, talks to the host over one socket, and stops everything
when that socket closes, so nothing outlives even a killed worker. Every turn waits for it to start,
which is why it uses the C modules that `os`, `socket` and `signal` wrap, and little else.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import marshal
import posix
import select
import sys
import time
lazy import ctypes
lazy import os
lazy from typing import Any, NoReturn

PR_SET_CHILD_SUBREAPER = 36


class Keeper:
    def __init__(self, control: _socket.socket) -> None:
        self.control = control
        size = int.from_bytes(control.recv(4, _socket.MSG_WAITALL), "big")
        self.plan: dict[str, Any] = marshal.loads(control.recv(size, _socket.MSG_WAITALL))
        self.landlock = self.plan["confinement"] and self.load("landlock")
        self.started: list[int] = []
        self.ended: dict[int, int] = {}
        self.wakeup, wakeup_write = posix.pipe()
        posix.set_blocking(wakeup_write, False)
        _signal.set_wakeup_fd(wakeup_write, warn_on_full_buffer=False)
        for number in (_signal.SIGCHLD, _signal.SIGINT, _signal.SIGQUIT):
            _signal.signal(number, lambda *_: None)
        for number in (_signal.SIGTERM, _signal.SIGHUP):
            _signal.signal(number, lambda number, _: sys.exit(128 + number))

    def run(self) -> int:
        if sys.platform == "linux" and posix.getpid() != 1:
            ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        if self.plan["namespaces"]:
            self.load("namespaces").enter(**self.plan["namespaces"])
        if self.landlock:
            self.landlock.keep_to_own_sockets()
        self.hand_over_listeners()
        if self.plan["attributes"]:
            self.hand_over(self.landlock.pass_calls_on(*self.plan["attributes"]))
        for service in self.plan["services"]:
            self.start_service(service)
        program = self.start(self.plan["argv"], self.plan["env"])
        self.control.sendall(b"started\n")
        while program not in self.ended:
            self.wait(None)
        return self.ended[program]

    def load(self, module: str) -> Any:
        sys.path.append(self.plan["modules"])
        return __import__(module)

    def fail(self, kind: str, problem: str) -> NoReturn:
        self.control.sendall(os.fsencode(f"{kind} {problem}").replace(b"\n", b" ") + b"\n")
        sys.exit(127)

    def hand_over_listeners(self) -> None:
        """Listen on this network's loopback, and let the host accept the connections."""
        for port in self.plan["listen"]:
            listener = _socket.socket()
            listener.bind((b"127.0.0.1", port))  # Bytes, or the IDNA codec is imported.
            listener.listen(128)
            self.hand_over(listener.detach())

    def hand_over(self, descriptor: int) -> None:
        number = descriptor.to_bytes(4, sys.byteorder)
        self.control.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, number)])
        posix.close(descriptor)

    def start_service(self, service: dict[str, Any]) -> None:
        os.makedirs(service["env"]["DATA"])  # noqa: PTH103
        server = self.start(["sh", "-c", service["command"]], service["env"], self.plan["output"])
        deadline = time.monotonic() + service["timeout"]
        while not self.is_ready(service, deadline):
            if self.ended.get(server):
                self.fail("service", f"{service['name']} exited with status {self.ended[server]}")
            if time.monotonic() > deadline:
                self.fail("service", f"{service['name']} was not ready in {service['timeout']:g} s")
            self.wait(0.02)

    def is_ready(self, service: dict[str, Any], deadline: float) -> bool:
        if not service["ready"]:
            probe = _socket.socket()
            error = probe.connect_ex((b"127.0.0.1", int(service["env"]["PORT"])))
            probe.close()
            return error == 0
        quietly = f"exec >/dev/null 2>&1\n{service['ready']}"
        check = self.start(["sh", "-c", quietly], service["env"], self.plan["output"])
        while check not in self.ended and time.monotonic() < deadline:
            self.wait(0.1)
        return self.ended.get(check) == 0

    def start(self, argv: list[str], env: dict[str, str], output: int | None = None) -> int:
        errors, errors_write = posix.pipe()
        if not (child := posix.fork()):
            try:
                self.become(argv, env, output)
            except (OSError, ValueError) as error:
                reason = getattr(error, "strerror", None) or str(error)
                posix.write(errors_write, os.fsencode(reason))
            finally:
                posix._exit(127)
        posix.close(errors_write)
        if problem := posix.read(errors, 1000):
            self.fail("program", f"{argv[0]}: {os.fsdecode(problem)}")
        posix.close(errors)
        self.started.append(child)
        return child

    def become(self, argv: list[str], env: dict[str, str], output: int | None) -> None:
        if output is not None:
            posix.dup2(posix.open(os.devnull, posix.O_RDONLY), 0)
            posix.dup2(output, 1)
            posix.dup2(output, 2)
        if output is not None or not self.plan["terminal"]:
            posix.setsid()
        for number in (_signal.SIGPIPE, _signal.SIGXFSZ):
            _signal.signal(number, _signal.SIG_DFL)
        posix.chdir(self.plan["directory"])
        if self.plan["confinement"]:
            self.landlock.confine(**self.plan["confinement"])
        # `os.execvpe` would import `warnings`.
        for folder in [""] if "/" in argv[0] else env["PATH"].split(":"):
            path = f"{folder}/{argv[0]}" if folder else argv[0]
            may_run = posix.access(path, posix.X_OK) and not posix.access(f"{path}/", posix.F_OK)
            if may_run or not folder:
                posix.execve(path, argv, env)
        raise ValueError("not found on PATH")

    def wait(self, seconds: float | None) -> None:
        """Sleep until a child ends or the host speaks. Each byte from it is a signal."""
        poll = select.poll()
        poll.register(self.wakeup, select.POLLIN)
        poll.register(self.control, select.POLLIN)
        for descriptor, _ in poll.poll(seconds and seconds * 1000):
            if descriptor == self.wakeup:
                posix.read(self.wakeup, 1000)
            elif number := self.control.recv(1):
                send_signal(self.started[-1], number[0])
            else:
                sys.exit(128 + _signal.SIGKILL)
        while self.reap(posix.WNOHANG):
            pass

    def reap(self, flags: int) -> bool:
        try:
            child, status = posix.waitpid(-1, flags)
        except ChildProcessError:
            return False
        if child in self.started:
            code = posix.waitstatus_to_exitcode(status)
            self.ended[child] = code if code >= 0 else 128 - code
        return child != 0

    def end_everything(self) -> None:
        if posix.getpid() == 1:
            return  # The kernel does it when the first process of a namespace exits.
        if sys.platform != "linux":
            for leader in self.started:
                send_signal(-leader, _signal.SIGKILL)
            return
        # Orphans come to a subreaper, so this goes through the generations one by one.
        while children := own_children():
            for child in children:
                send_signal(child, _signal.SIGKILL)
            self.reap(0)


def own_children() -> list[int]:
    with open(f"/proc/self/task/{posix.getpid()}/children", "rb") as listing:  # noqa: PTH123
        return [int(child) for child in listing.read().split()]


def send_signal(target: int, number: int) -> None:
    try:  # noqa: SIM105
        posix.kill(target, number)
    except ProcessLookupError, PermissionError:
        pass


def main() -> None:
    control = _socket.socket(fileno=int(sys.argv[1]))
    keeper = Keeper(control)
    for descriptor in (control.fileno(), keeper.plan["output"]):
        posix.set_inheritable(descriptor, False)
    try:
        status = keeper.run()
    finally:
        keeper.end_everything()
    posix._exit(status)


if __name__ == "__main__":
    main()
