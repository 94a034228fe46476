"""One sandbox: a checkout, a tier and a purpose, ready to run programs."""

import os
import shlex
import socket
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any, Literal

import anyio
from anyio.abc import Process

from h5i_tui.errors import SandboxError
from h5i_tui.model.logline import LogKind
from h5i_tui.sandbox.access import Access, Log, ModelWatcher, Tier
from h5i_tui.sandbox.attributes import change_attributes
from h5i_tui.sandbox.checkout import Checkout
from h5i_tui.sandbox.diagnosis import is_denial
from h5i_tui.sandbox.environment import OFFLINE, base_environment, proxy_environment, with_services
from h5i_tui.sandbox.hosts import authority, loopback_ports, permits
from h5i_tui.sandbox.loans import Loan
from h5i_tui.sandbox.paths import vacate
from h5i_tui.sandbox.proxy import Handler, Proxy, serve
from h5i_tui.sandbox.seccomp import attribute_filter, system_call_filter, this_machine
from h5i_tui.sandbox.spawn import Launch, SandboxNotStarted, Taker, background, log_lines, spawn
from h5i_tui.sandbox.surroundings import Surroundings
from h5i_tui.sandbox.upstream import CA_VARIABLES
from h5i_tui.sandbox.view import View
from h5i_tui.settings.places import config_file

Purpose = Literal["agent", "setup", "verify"]

_PROXY_PORT = 31280
_FIRST_SERVICE_PORT = 31281
_MAX_REFUSALS = 100
_BOOT_ATTEMPTS = 3
_PRIVATE_IN_NAMESPACES = ("/tmp", "/dev/shm", "/dev/pts", "/dev/ptmx", "/dev/tty")
CA_BUNDLE = ".h5i-tui-ca.pem"


class Sandbox:
    """Implements `Box`. Building one reads and writes files, so do it in a thread."""

    def __init__(
        self,
        around: Surroundings,
        checkout: Checkout,
        tier: Tier,
        purpose: Purpose,
        access: Access,
        loans: Sequence[Loan],
        log: Log,
        on_refused: Callable[[str], None],
    ) -> None:
        self._around = around
        self._tier = tier
        self._purpose = purpose
        self._access = access
        self._log = log
        self.last_line = ""
        """Of what `run` has logged."""
        self.was_denied = False
        """Whether any of it reads as if the system had refused something."""
        self._on_refused = on_refused
        self._refused: set[str] = set()
        self._one_at_a_time = anyio.Lock()
        self._mounted = tier == "supervised"
        self._extras = around.extras(tier)
        self._own_network = self._mounted or (self._extras.namespaces and self._shut_in)
        self._check_tier()
        self.view = self._make_view(checkout, loans)
        self.checkout, self.home = checkout.path, checkout.home
        self.checkout_inside, self.home_inside = str(self.view.root), str(self.view.home)
        logged_in = purpose != "verify"
        self._proxy = Proxy(
            self._refusal,
            log,
            model_apis={api.name: api for api in access.model_apis},
            registries=around.registries if logged_in else None,
            interceptor=around.interceptor if logged_in else None,
            guarded=not self._own_network,
        )
        checkout.note(left_out=[loan.name for loan in loans if loan.place == "checkout"])
        self.view.copy_loans()
        self._write_settings()
        self._listener = None if self._own_network else socket.create_server(("127.0.0.1", 0))
        self._port = self._listener.getsockname()[1] if self._listener else _PROXY_PORT

    def close(self) -> None:
        if self._listener:
            self._listener.close()

    def model_url(self, name: str) -> str:
        return self._proxy.model_url(self._port, name)

    def watch_model(self, watcher: ModelWatcher) -> None:
        self._proxy.watcher = watcher

    @asynccontextmanager
    async def spawn(
        self, argv: Sequence[str], env: Mapping[str, str], *, terminal: bool = False
    ) -> AsyncGenerator[Process]:
        async with self._one_at_a_time, background() as tasks, AsyncExitStack() as running:
            if self._listener:
                tasks.start_soon(serve, self._listener.dup(), self._proxy.handle)
            for attempts_left in reversed(range(_BOOT_ATTEMPTS)):
                launch = await anyio.to_thread.run_sync(self._launch, argv, env, terminal)
                boot = spawn(launch, self._log, self.view.checkout.renew_git)
                try:
                    process = await running.enter_async_context(boot)
                    break
                except SandboxNotStarted:  # A socket that was to be covered may have just gone.
                    if not attempts_left:
                        raise
            yield process

    async def run(self, argv: Sequence[str]) -> int:
        """Run a program with no input to its end, with its output in the log."""

        def log(kind: LogKind, line: str) -> None:
            self.last_line = line
            self.was_denied = self.was_denied or is_denial(line)
            self._log(kind, line)

        async with self.spawn(argv, {"CI": "true"}) as process:
            assert process.stdin and process.stdout and process.stderr
            await process.stdin.aclose()
            async with anyio.create_task_group() as readers:
                readers.start_soon(log_lines, process.stdout, log, "out")
                readers.start_soon(log_lines, process.stderr, log, "err")
            return await process.wait()

    def _check_tier(self) -> None:
        services = self._around.project.services
        if not self._mounted and (fixed := [name for name in services if services[name].port]):
            raise SandboxError(
                f"The service {fixed[0]} has a fixed port, which rivals would share.",
                remedy="Remove `port` and use $PORT, or use 'supervised' isolation.",
            )
        if self._tier == "process" and self._around.grants.forward_sockets:
            raise SandboxError(
                "'process' isolation cannot forward one Unix socket without opening all of them.",
                remedy="Forward a port instead, or use 'supervised' isolation.",
            )

    def _make_view(self, checkout: Checkout, loans: Sequence[Loan]) -> View:
        around, access = self._around, self._access
        # At the user's own paths, editable installs and package stores work as they are.
        home = Path.home()
        if home.is_relative_to(around.repo) or len(home.parts) < 2:
            home = Path("/home/agent")
        own = [checkout.objects, checkout.offers]
        return View(
            checkout,
            root=around.repo if self._mounted else checkout.path,
            home=home if self._mounted else checkout.home,
            loans=loans,
            mounter=around.mounter(self._tier) if loans else None,
            readable=[*around.readable, *around.toolchain.needed_by(access.readable), *own],
            home_files=access.home_files,
            programs=around.toolchain.own_program_folders,
            sockets=around.grants.forward_sockets,
        )

    def _write_settings(self) -> None:
        for name, text in self._around.registries.files.items():
            vacate(self.home, name).write_text(text)
        if self._proxy.interceptor:
            vacate(self.home, CA_BUNDLE).write_bytes(self._proxy.interceptor.bundle())

    @property
    def _network(self) -> Literal["none", "allowed_hosts", "open"]:
        if self._tier == "workspace":
            return "open"
        return (
            self._around.settings.verifier_network if self._purpose == "verify" else "allowed_hosts"
        )

    @property
    def _shut_in(self) -> bool:
        return self._purpose == "verify" and self._network != "open"

    def _allowed_hosts(self) -> list[str]:
        if self._network == "none":
            return []
        return [*self._around.allowed_hosts, *self._around.registries.hosts, *self._access.hosts]

    def _refusal(self, host: str, port: int) -> str | None:
        if self._network == "open" or permits(self._allowed_hosts(), host, port):
            return None
        place = authority(host, port)
        setting = f'allowed_hosts = ["{place.removesuffix(":443")}"]'
        if self._network == "none":
            setting += ' and verifier_network = "allowed_hosts"'
        remedy = f"set {setting} under [sandbox] in {config_file()}"
        reason = f"The sandbox refused {place}. To allow it, {remedy}."
        if place not in self._refused and len(self._refused) < _MAX_REFUSALS:
            self._refused.add(place)
            self._log("refused", reason)
            if self._network != "none":  # Otherwise allowing the host would change nothing.
                self._on_refused(place)
        return reason

    def _forwarded(self) -> dict[int, str]:
        named = dict.fromkeys(self._around.grants.forward_ports, "localhost")
        return loopback_ports(self._allowed_hosts()) | named

    def _launch(self, argv: Sequence[str], env: Mapping[str, str], terminal: bool) -> Launch:
        temp = Path("/tmp") if self._mounted or self._extras.namespaces else self.view.temp
        services = {} if self._purpose == "setup" else self._around.project.services
        ports = [
            service.port or spare
            for service, spare in zip(
                services.values(), self._spare_ports(len(services)), strict=True
            )
        ]
        plans, shared = with_services(services, ports, temp, self._environment(temp))
        inner = self._inner_ports(ports) if self._own_network else {}
        takers: list[Taker] = [partial(_serve_listener, handler) for handler in inner.values()]
        plan: dict[str, Any] = {
            "argv": [str(word) for word in argv],
            "env": shared | dict(env),
            "directory": self.checkout_inside,
            "services": plans,
            "terminal": terminal,
            "listen": list(inner),
            "attributes": None,
            "confinement": None,
            "namespaces": None,
        }
        if self._tier == "process":
            plan |= self._confinement(ports, terminal)
            if not self._extras.namespaces:
                plan["attributes"] = (this_machine().seccomp, attribute_filter())
                takers.append(partial(change_attributes, self.view.writable))
        if not self._mounted:
            self.view.link_home()
            # Some agents run login shells, and /etc/profile sets a PATH of its own.
            path = shlex.quote(plan["env"]["PATH"])
            vacate(self.home, ".profile").write_bytes(os.fsencode(f"export PATH={path}\n"))
            return Launch(plan, takers)
        wrapper = [*self.view.bubblewrap(), "--seccomp", system_call_filter("any")]
        return Launch(plan, takers, wrapper)

    def _inner_ports(self, service_ports: list[int]) -> dict[int, Handler]:
        inner: dict[int, Handler] = {
            port: self._proxy.forwarder(host, port)
            for port, host in self._forwarded().items()
            if port not in service_ports
        }
        return inner | {_PROXY_PORT: self._proxy.handle}

    def _spare_ports(self, count: int) -> Sequence[int]:
        if self._own_network:
            return range(_FIRST_SERVICE_PORT, _FIRST_SERVICE_PORT + count)
        with ExitStack() as held:
            sockets = [
                held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
            ]
            return [bound.getsockname()[1] for bound in sockets]

    def _environment(self, temp: Path) -> dict[str, str]:
        env = base_environment(self._around, self.view, temp)
        env |= proxy_environment(self._proxy.url(self._port))
        if self._proxy.interceptor:
            env |= dict.fromkeys(CA_VARIABLES, str(self.view.home / CA_BUNDLE))
        if self._network == "none":
            env |= OFFLINE
        if self._tier == "process" and os.getuid() == 0:
            env["TAR_OPTIONS"] = "--no-same-owner"  # It takes us for a root with all its powers.
        borrowed = any(loan.name == ".venv" for loan in self.view.loans)
        if self._purpose == "verify" and (borrowed or (self.checkout / ".venv").exists()):
            env["UV_NO_SYNC"] = "1"  # Installing is the setup step's job.
        return env

    def _confinement(self, service_ports: list[int], terminal: bool) -> dict[str, Any]:
        paths = self.view.landlock(os.ttyname(0) if terminal and os.isatty(0) else None)
        namespaces = None
        if self._extras.namespaces:
            hidden = [str(path) for path in self.view.channels()]
            namespaces = {
                "readable": paths["readable"],
                "writable": list(map(str, self.view.writable)),
                "hidden": hidden,
                "own_network": self._own_network,
            }
            paths["writable"] = [*paths["writable"], *_PRIVATE_IN_NAMESPACES]
        # Landlock knows ports, not hosts: it can shut the verifier in, but cannot sort traffic.
        by_port = self._shut_in and not self._own_network
        ports = [self._port, *service_ports, *self._forwarded()] if by_port else None
        calls = system_call_filter("tcp" if by_port else "internet", unix=self._extras.unix_sockets)
        return {"confinement": paths | {"ports": ports, "seccomp": calls}, "namespaces": namespaces}


async def _serve_listener(handler: Handler, descriptor: int) -> None:
    await serve(socket.socket(fileno=descriptor), handler)
