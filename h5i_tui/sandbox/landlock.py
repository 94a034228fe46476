"""Confining this process for good, without namespaces. The keeper loads it outside the package."""

import ctypes
import os
import stat
import struct

NEEDED_ABI = 4
"""Linux 6.7, the first to govern truncation, renames and TCP connections alike."""
UNIX_SOCKETS_ABI = 9
"""Linux 7.1, the first to tell a program's own Unix sockets from the user's."""

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_PATH_RULE, _PORT_RULE = 1, 2
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_FOLDER, _TRUNCATE = 1, 2, 4, 8, 1 << 14
_READ = _EXECUTE | _READ_FILE | _READ_FOLDER
_EVERYTHING = (1 << 15) - 1
_MOVE, _REACH_UNIX_SOCKET = 1 << 13, 1 << 16
_FOR_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
_CONNECT_TCP = 2
_SCOPES_ABI, _OWN_SIGNALS_AND_SOCKETS = 6, 3
_PR_SET_SECCOMP, _SECCOMP_FILTER, _PR_SET_NO_NEW_PRIVS = 22, 2, 38
_SET_MODE_FILTER, _NEW_LISTENER, _WAIT_THROUGH_SIGNALS = 1, 8, 32
_CAPABILITIES_V3 = 0x20080522

_libc = ctypes.CDLL(None, use_errno=True)


def abi() -> int:
    """The kernel's Landlock version; below 1 when it has none."""
    return int(_libc.syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), 1))


def keep_to_own_sockets() -> None:
    """From now on, reach only the Unix sockets that this process and its children make."""
    if abi() < UNIX_SOCKETS_ABI:
        return  # The system call filter refuses them all.
    handled = struct.pack("QQQ", _MOVE | _REACH_UNIX_SOCKET, 0, 0)
    ruleset = _call("syscall", _CREATE_RULESET, handled, len(handled), 0)
    _allow(ruleset, "/", _MOVE)  # Any rule set forbids it, unless it says otherwise.
    _call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    _call("syscall", _RESTRICT_SELF, ruleset, 0)


def confine(
    readable: list[str], writable: list[str], ports: list[int] | None, seccomp: bytes
) -> None:
    """Allow only these paths and, unless `ports` is None, TCP connections only to those ports."""
    scopes = _OWN_SIGNALS_AND_SOCKETS if abi() >= _SCOPES_ABI else 0
    handled = struct.pack("QQQ", _EVERYTHING, 0 if ports is None else _CONNECT_TCP, scopes)
    ruleset = _call("syscall", _CREATE_RULESET, handled, len(handled), 0)
    for paths, access in ((readable, _READ), (writable, _EVERYTHING)):
        for path in paths:
            _allow(ruleset, path, access)
    for port in ports or ():
        _call("syscall", _ADD_RULE, ruleset, _PORT_RULE, struct.pack("QQ", _CONNECT_TCP, port), 0)
    _call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    # Root keeps its id but none of its powers, and without new privileges exec gives none back.
    _call("capset", ctypes.create_string_buffer(struct.pack("Ii", _CAPABILITIES_V3, 0)), bytes(24))
    _call("syscall", _RESTRICT_SELF, ruleset, 0)
    _call("prctl", _PR_SET_SECCOMP, _SECCOMP_FILTER, _program(seccomp), 0, 0)


def pass_calls_on(seccomp_call: int, seccomp: bytes) -> int:
    """Add a filter, and return the descriptor on which the calls that it passes on arrive."""
    _call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    flags = _NEW_LISTENER | _WAIT_THROUGH_SIGNALS
    return _call("syscall", seccomp_call, _SET_MODE_FILTER, flags, _program(seccomp))


def _program(seccomp: bytes) -> bytes:
    """It points into `seccomp`, which must outlive it."""
    return struct.pack(
        "HP", len(seccomp) // 8, ctypes.cast(ctypes.c_char_p(seccomp), ctypes.c_void_p).value
    )


def _allow(ruleset: int, path: str, access: int) -> None:
    try:
        descriptor = os.open(path, os.O_PATH)
    except FileNotFoundError, PermissionError:
        return
    if not stat.S_ISDIR(os.fstat(descriptor).st_mode):
        access &= _FOR_FILES
    _call("syscall", _ADD_RULE, ruleset, _PATH_RULE, struct.pack("=Qi", access, descriptor), 0)
    os.close(descriptor)


def _call(function: str, *arguments: object) -> int:
    words = [ctypes.c_long(value) if isinstance(value, int) else value for value in arguments]
    result: int = getattr(_libc, function)(*words)
    if result < 0:
        code = ctypes.get_errno()
        raise OSError(code, f"it could not be confined ({function}: {os.strerror(code)})")
    return result
