"""The system calls that neither namespaces nor Landlock govern, as a classic BPF filter."""

import errno
import os
import socket
import struct
from typing import Literal, NamedTuple

Sockets = Literal["any", "internet", "tcp"]


class AttributeCall(NamedTuple):
    changes: Literal["mode", "owner", "times"]
    names: Literal["path", "link", "descriptor", "folder and path"]
    flags: int = 0
    """Which argument holds them, if any does."""


class Machine(NamedTuple):
    audit: int
    socket: int
    socketpair: int
    ioctl: int
    keyring: tuple[int, ...]
    sendto: int
    sendmsg: int
    sendmmsg: int
    prlimit: int
    seccomp: int
    attribute_calls: dict[int, AttributeCall]
    extended_attributes: tuple[int, ...]
    obsolete_times: tuple[int, ...] = ()


_FCHMOD, _FCHOWN = AttributeCall("mode", "descriptor"), AttributeCall("owner", "descriptor")
_FCHMODAT = AttributeCall("mode", "folder and path")
_FCHOWNAT = AttributeCall("owner", "folder and path", flags=4)
_UTIMENSAT = AttributeCall("times", "folder and path", flags=3)

MACHINES = {
    "x86_64": Machine(
        audit=0xC000003E,
        socket=41,
        socketpair=53,
        ioctl=16,
        keyring=(248, 249, 250),
        sendto=44,
        sendmsg=46,
        sendmmsg=307,
        prlimit=302,
        seccomp=317,
        attribute_calls={
            90: AttributeCall("mode", "path"),
            91: _FCHMOD,
            92: AttributeCall("owner", "path"),
            93: _FCHOWN,
            94: AttributeCall("owner", "link"),
            260: _FCHOWNAT,
            268: _FCHMODAT,
            280: _UTIMENSAT,
        },
        extended_attributes=(188, 189, 190, 197, 198, 199),
        obsolete_times=(132, 235, 261),
    ),
    "aarch64": Machine(
        audit=0xC00000B7,
        socket=198,
        socketpair=199,
        ioctl=29,
        keyring=(217, 218, 219),
        sendto=206,
        sendmsg=211,
        sendmmsg=269,
        prlimit=261,
        seccomp=277,
        attribute_calls={52: _FCHMOD, 53: _FCHMODAT, 54: _FCHOWNAT, 55: _FCHOWN, 88: _UTIMENSAT},
        extended_attributes=(5, 6, 7, 14, 15, 16),
    ),
}
_NEWER_ATTRIBUTE_CALLS = (452, 463, 466, 469)  # Without them, programs use the older ones.
_SET_FILE_FLAGS = [0x40086602, 0x401C5820]
_IO_URING_SETUP = 425  # Its operations open sockets without a system call to filter.
_X32_CALLS = 0x40000000
_TIOCSTI, _TIOCLINUX = 0x5412, 0x541C  # They type into the user's terminal.
_AF_NETLINK, _AF_VSOCK = 16, 40
_MSG_FASTOPEN = 0x20000000  # It connects without `connect`, which is all that Landlock watches.
_SOCKET_TYPE = 0xF
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06

type Code = list[tuple[int, int, int, int]]
_ALLOW: Code = [(_RETURN, 0, 0, 0x7FFF0000)]
_DENY: Code = [(_RETURN, 0, 0, 0x50000 | errno.EPERM)]
_ABSENT: Code = [(_RETURN, 0, 0, 0x50000 | errno.ENOSYS)]
_UNSUPPORTED: Code = [(_RETURN, 0, 0, 0x50000 | errno.EOPNOTSUPP)]
_ASK_THE_HOST: Code = [(_RETURN, 0, 0, 0x7FC00000)]


def this_machine() -> Machine:
    return MACHINES[os.uname().machine]


def system_call_filter(sockets: Sockets, *, unix: bool = False) -> bytes:
    """`unix` adds Unix sockets to the kinds that `sockets` names."""
    machine = this_machine()
    rules = dict.fromkeys((*machine.keyring, _IO_URING_SETUP), _ABSENT)
    rules[machine.ioctl] = _argument(1) + _when([_TIOCSTI, _TIOCLINUX], _DENY) + _ALLOW
    rules |= _socket_rules(machine, sockets, unix)
    if sockets != "any":  # Without namespaces, the user's other processes are in reach.
        rules[machine.prlimit] = _argument(0) + _when([0], _ALLOW) + _DENY
    return _compiled(rules)


def attribute_filter() -> bytes:
    """Passes changes of mode, owner and times to `attributes.py`, and refuses their kin."""
    machine = this_machine()
    rules = dict.fromkeys(machine.attribute_calls, _ASK_THE_HOST)
    rules |= dict.fromkeys(machine.extended_attributes, _UNSUPPORTED)
    rules |= dict.fromkeys((*machine.obsolete_times, *_NEWER_ATTRIBUTE_CALLS), _ABSENT)
    rules[machine.ioctl] = _argument(1) + _when(_SET_FILE_FLAGS, _UNSUPPORTED) + _ALLOW
    return _compiled(rules)


def _compiled(rules: dict[int, Code]) -> bytes:
    code = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, this_machine().audit), *_ABSENT]
    code += [(_LOAD, 0, 0, 0), (_IF_AT_LEAST, 0, 1, _X32_CALLS), *_ABSENT]
    for number, rule in rules.items():
        code += _when([number], rule)
    return b"".join(struct.pack("HBBI", *instruction) for instruction in code + _ALLOW)


def _socket_rules(machine: Machine, sockets: Sockets, unix: bool) -> dict[int, Code]:
    if sockets == "any":
        return {machine.socket: _argument(0) + _when([_AF_VSOCK], _DENY) + _ALLOW}
    tcp = _argument(2) + _when([0, socket.IPPROTO_TCP], _ALLOW) + _DENY
    only_tcp = _argument(1, _SOCKET_TYPE) + _when([socket.SOCK_STREAM], tcp) + _DENY
    internet = _when([socket.AF_INET, socket.AF_INET6], only_tcp if sockets == "tcp" else _ALLOW)
    local = _when([_AF_NETLINK, socket.AF_UNIX] if unix else [_AF_NETLINK], _ALLOW)
    rules = {machine.socket: _argument(0) + internet + local + _DENY}
    if not unix:  # One of a pair of datagram sockets can still send to any named socket.
        connected = _when([socket.SOCK_STREAM, socket.SOCK_SEQPACKET], _ALLOW)
        rules[machine.socketpair] = _argument(1, _SOCKET_TYPE) + connected + _DENY
    if sockets == "tcp":
        for call, flags in ((machine.sendto, 3), (machine.sendmsg, 2), (machine.sendmmsg, 3)):
            rules[call] = _argument(flags, _MSG_FASTOPEN) + _when([0], _ALLOW) + _DENY
    return rules


def _argument(position: int, mask: int = 0xFFFFFFFF) -> Code:
    return [(_LOAD, 0, 0, 16 + 8 * position), (_AND, 0, 0, mask)]


def _when(values: list[int], then: Code) -> Code:
    """Run `then`, which must return, if the loaded word is one of the values."""
    return [*((_IF_EQUAL, 0, len(then), value), *then) for value in values]
