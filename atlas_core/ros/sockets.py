"""A DDS participant's sockets: where they listen, and making them safe to close.

pip's build of Fast DDS spins for ever, holding the GIL, if a participant is closed while a peer
comes or goes (eProsima/Fast-DDS#6513). So its sockets are first made to drop all they receive.
"""

import ctypes
import ipaddress
import os
import socket
import struct
import time
from contextlib import suppress
from pathlib import Path

SO_ATTACH_FILTER = 26
DROP_ALL = ctypes.create_string_buffer(struct.pack("HBBI", 0x06, 0, 0, 0))  # BPF: keep 0 bytes
PATIENCE = 0.5  # s at most for the DDS threads to handle the packets that had already arrived

Socket = tuple[int, str]  # a descriptor and what it names, since descriptors are used again


def open_sockets() -> set[Socket]:
    """The sockets that this process has open."""
    found = set()
    for link in Path("/proc/self/fd").glob("*"):
        with suppress(OSError):
            if (target := os.readlink(link)).startswith("socket:"):
                found.add((int(link.name), target))
    return found


def beyond_loopback(sockets: set[Socket]) -> list[str]:
    """The addresses at which another computer could reach any of these."""
    found = []
    for descriptor, _ in sorted(sockets):
        with suppress(OSError), socket.socket(fileno=os.dup(descriptor)) as copy:
            accepts = copy.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN)
            listens = accepts or copy.type == socket.SOCK_DGRAM
            if listens and copy.family in (socket.AF_INET, socket.AF_INET6):
                host, port, *_ = copy.getsockname()
                if port and not ipaddress.ip_address(host).is_loopback:  # port 0 is unbound
                    found.append(f"{host}:{port}")
    return found


def bind_to_interface(sockets: set[Socket], interface: str) -> None:
    """Make these accept packets from one network interface alone, whatever their address."""
    for descriptor, _ in sockets:
        with socket.socket(fileno=os.dup(descriptor)) as copy:
            if copy.family == socket.AF_INET and copy.type == socket.SOCK_DGRAM:
                copy.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, interface.encode())


def fall_quiet(sockets: set[Socket]) -> None:
    """Nothing more arrives at these, though they can still send their goodbyes."""
    program = struct.pack("HP", 1, ctypes.addressof(DROP_ALL))
    for descriptor, _ in sockets & open_sockets():
        with suppress(OSError), socket.socket(fileno=os.dup(descriptor)) as copy:
            if copy.family == socket.AF_INET and copy.type == socket.SOCK_DGRAM:
                copy.setsockopt(socket.SOL_SOCKET, SO_ATTACH_FILTER, program)
    deadline = time.monotonic() + PATIENCE
    while _dds_is_busy() and time.monotonic() < deadline:
        time.sleep(0.002)


def _dds_is_busy() -> bool:
    for path in Path("/proc/self/task").glob("*/stat"):
        with suppress(OSError):
            name, _, rest = path.read_bytes().rpartition(b") ")
            if b"(dds." in name and not rest.startswith(b"S"):
                return True
    return False
