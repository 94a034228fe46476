"""Read-only mounts and a private temp, shared memory, terminals and loopback for `process`.

Landlock lets modes and times be changed, and cannot tell a program's own things from the user's.
The keeper loads this outside the package.
"""

# Importing pathlib would delay every turn.
# ruff: noqa: PTH103, PTH110, PTH112, PTH120, PTH123

import _socket
import ctypes
import fcntl
import os
import struct

_NO_SETUID, _NO_DEVICES, _BIND, _RECURSIVE, _PRIVATE = 2, 4, 1 << 12, 1 << 14, 1 << 18
_MOUNT_SETATTR, _AT_CWD, _AT_RECURSIVE, _READ_ONLY = 442, -100, 0x8000, 1
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1

_libc = ctypes.CDLL(None, use_errno=True)


def enter(readable: list[str], writable: list[str], hidden: list[str], own_network: bool) -> None:
    """What is readable or writable in the user's /tmp is brought along into the new one."""
    user, group = os.getuid(), os.getgid()
    network = os.CLONE_NEWNET if own_network else 0
    os.unshare(os.CLONE_NEWUSER | os.CLONE_NEWNS | os.CLONE_NEWIPC | network)
    maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
    for name, text in maps.items():
        with open(f"/proc/self/{name}", "wb") as setting:
            setting.write(text.encode())
    _mount("none", "/", "", _RECURSIVE | _PRIVATE)
    _change_mounts("/", add=_READ_ONLY, flags=_AT_RECURSIVE)
    _mount("devpts", "/dev/pts", "devpts", _NO_SETUID, "newinstance,ptmxmode=666,mode=620")
    for folder in ("/tmp", "/dev/shm"):
        _replace(folder, [*readable, *writable])
    for path in filter(os.path.exists, writable):
        _mount(path, path, "", _BIND)
        _change_mounts(path, remove=_READ_ONLY)
    for path in filter(os.path.exists, hidden):
        _mount(os.devnull, path, "", _BIND)
    if own_network:
        any_socket = _socket.socket()
        fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
        any_socket.close()


def _replace(folder: str, shown: list[str]) -> None:
    kept = [
        (path, os.open(path, os.O_PATH))
        for path in sorted({*shown, *map(os.path.realpath, shown)})
        if path.startswith(f"{folder}/") and os.path.exists(path)
    ]
    _mount("tmpfs", folder, "tmpfs", _NO_SETUID | _NO_DEVICES)
    for path, descriptor in kept:
        source = f"/proc/self/fd/{descriptor}"
        if os.path.isdir(source):
            os.makedirs(path, exist_ok=True)
        elif not os.path.exists(path):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            os.mknod(path)
        _mount(source, path, "", _BIND | _RECURSIVE)
        os.close(descriptor)


def _mount(source: str, target: str, kind: str, flags: int, options: str = "") -> None:
    names = map(os.fsencode, (source, target, kind))
    _checked(_libc.mount(*names, ctypes.c_ulong(flags), options.encode()))


def _change_mounts(path: str, *, add: int = 0, remove: int = 0, flags: int = 0) -> None:
    change = struct.pack("4Q", add, remove, 0, 0)
    where = (_AT_CWD, os.fsencode(path), flags)
    _checked(_libc.syscall(_MOUNT_SETATTR, *where, change, ctypes.c_size_t(len(change))))


def _checked(result: int) -> None:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


if __name__ == "__main__":
    enter([], [], [], own_network=True)  # A trial of this host.
