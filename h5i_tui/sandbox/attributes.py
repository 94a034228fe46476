"""Changing modes, owners and times for a sandbox that has no mounts of its own.

Landlock does not govern these calls, and a filter cannot read a path. So the kernel passes each
to the host, which makes the change itself if the file is the sandbox's. See seccomp_unotify(2).
"""

import ctypes
import errno
import fcntl
import os
import re
import select
import struct
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import anyio

from h5i_tui.sandbox.seccomp import AttributeCall, this_machine

_RECEIVE, _SEND = 0xC0502100, 0xC0182101
_NOTIFICATION, _RESPONSE = struct.Struct("QI4xi12x6Q"), struct.Struct("Qqi4x")
_AT_CWD, _AT_NO_FOLLOW, _AT_EMPTY_PATH = -100, 0x100, 0x1000
_LONGEST_PATH, _TWO_TIMES = 4096, 32
_UNCHANGED = -1

_libc = ctypes.CDLL(None, use_errno=True)


class Request(NamedTuple):
    thread: int
    call: AttributeCall
    arguments: Sequence[int]

    def read(self, address: int, size: int) -> bytes:
        with Path(f"/proc/{self.thread}/mem").open("rb", buffering=0) as memory:
            return os.pread(memory.fileno(), size, address)

    @property
    def values(self) -> Sequence[int]:
        """The arguments after those that name the file."""
        return self.arguments[2 if self.call.names == "folder and path" else 1 :]

    def open(self) -> int:
        """The file that it names. Whatever the program renames next, this stays the one judged."""
        own, names, first = b"/proc/%d" % self.thread, self.call.names, self.arguments[0]
        start = _signed(first) if names in ("descriptor", "folder and path") else _AT_CWD
        folder = own + (b"/cwd" if start == _AT_CWD else b"/fd/%d" % start)
        address = {"descriptor": 0, "folder and path": self.arguments[1]}.get(names, first)
        path = self.read(address, _LONGEST_PATH).partition(b"\0")[0] if address else b""
        flags = self.arguments[self.call.flags] if self.call.flags else 0
        if not path:
            return os.open(b"" if address and not flags & _AT_EMPTY_PATH else folder, os.O_PATH)
        path = re.sub(rb"^(/proc/self(?=/)|/dev(?=/fd/))", own, path)
        follow = os.O_NOFOLLOW if names == "link" or flags & _AT_NO_FOLLOW else 0
        return os.open(os.path.join(folder, path), os.O_PATH | follow)  # noqa: PTH118


async def change_attributes(writable: Sequence[Path], listener: int) -> None:
    """Answer until the last process of the sandbox has ended."""
    roots = [path.resolve() for path in writable]
    calls, poll = this_machine().attribute_calls, select.poll()
    poll.register(listener, select.POLLIN)
    try:
        while True:
            await anyio.wait_readable(listener)
            for _, events in poll.poll(0):
                if not events & select.POLLIN:
                    return
                with suppress(FileNotFoundError):  # The caller was killed or interrupted.
                    received = fcntl.ioctl(listener, _RECEIVE, bytes(_NOTIFICATION.size))
                    ticket, thread, number, *arguments = _NOTIFICATION.unpack(received)
                    error = _carry_out(Request(thread, calls[number], arguments), roots)
                    fcntl.ioctl(listener, _SEND, _RESPONSE.pack(ticket, 0, -error))
    finally:
        anyio.notify_closing(listener)
        os.close(listener)


def _carry_out(request: Request, roots: Sequence[Path]) -> int:
    """Returns the error number, or 0."""
    try:
        file = request.open()
        try:
            pinned = Path(f"/proc/self/fd/{file}")
            is_own = any(map(pinned.readlink().is_relative_to, roots))
            return _change(request, pinned) if is_own else errno.EPERM
        finally:
            os.close(file)
    except OSError as error:
        return error.errno or errno.EIO
    except OverflowError:
        return errno.EFAULT


def _change(request: Request, file: Path) -> int:
    first, second, *_ = request.values
    if request.call.changes == "mode":
        file.chmod(first & 0o7777)
    elif request.call.changes == "owner":
        user, group = _signed(first), _signed(second)
        # The host may be root, whose powers the sandbox does not have.
        if user not in (_UNCHANGED, os.getuid()) or group not in (_UNCHANGED, os.getgid()):
            return errno.EPERM
        os.chown(file, user, group)
    else:
        times = request.read(first, _TWO_TIMES).ljust(_TWO_TIMES, b"\0") if first else None
        if _libc.utimensat(_AT_CWD, bytes(file), times, 0):
            return ctypes.get_errno()
    return 0


def _signed(word: int) -> int:
    return ctypes.c_int(word).value
