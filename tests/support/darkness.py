"""A peer whose network has gone dark. It needs no privilege, unlike a firewall or a network namespace."""

import ctypes
import socket
import struct

_SO_ATTACH_FILTER = 26
_RETURN_NOTHING = struct.pack("HBBI", 0x06, 0, 0, 0)  # one instruction of a packet filter


def go_dark(sock):
    """The kernel drops all that comes for this socket before TCP sees it, so nothing is acknowledged or refused."""
    program = ctypes.create_string_buffer(_RETURN_NOTHING)
    sock.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, struct.pack("HP", 1, ctypes.addressof(program)))
