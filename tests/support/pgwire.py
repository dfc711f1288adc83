"""A PostgreSQL client of bare bytes, for what no driver would send."""

import socket
import struct
from contextlib import suppress

SSL_REQUEST = struct.pack("!II", 8, 80877103)
GSSENC_REQUEST = struct.pack("!II", 8, 80877104)


def message(type_, body=b""):
    return type_.encode() + struct.pack("!I", len(body) + 4) + body


def strings(*texts):
    return b"".join((text if isinstance(text, bytes) else text.encode()) + b"\0" for text in texts)


def packet(body, version=(3, 0)):
    return struct.pack("!IHH", len(body) + 8, *version) + body


def startup(version=(3, 0), **parameters):
    pairs = {"user": "postgres", **parameters}.items()
    return packet(strings(*(text for pair in pairs for text in pair), ""), version)


def cancel_request(key_data):
    return packet(key_data, (1234, 5678))


def query(sql):
    return message("Q", strings(sql))


def parse(sql, name=""):
    return message("P", strings(name, sql) + b"\0\0")


def bind(statement="", *values, portal=""):
    data = b"".join(struct.pack("!I", len(value)) + value for value in values)
    return message("B", strings(portal, statement) + struct.pack("!HH", 0, len(values)) + data + b"\0\0")


def describe(kind="P", name=""):
    return message("D", kind.encode() + strings(name))


def execute(portal="", limit=0):
    return message("E", strings(portal) + struct.pack("!I", limit))


def extended(sql):
    return parse(sql) + bind() + describe() + execute()


def authentication(code, data=b""):
    return message("R", struct.pack("!I", code) + data)


SYNC, FLUSH, TERMINATE, COPY_DONE = message("S"), message("H"), message("X"), message("c")
LOGGED_IN = authentication(0) + message("Z", b"I")


def error_fields(body):
    return {field[:1].decode(): field[1:].decode() for field in body.split(b"\0") if field}


def types(messages):
    """One letter a message, without ParameterStatus, which may come at any time."""
    return "".join(type_ for type_, _ in messages if type_ != "S")


def first_values(messages):
    return [body[6 : 6 + int.from_bytes(body[2:6])].decode() for type_, body in messages if type_ == "D"]


class Wire:
    """Either end of a connection."""

    def __init__(self, sock):
        self.sock = sock
        sock.settimeout(60)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    @classmethod
    def to(cls, port):
        return cls(socket.create_connection(("127.0.0.1", port)))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.sock.close()

    def send(self, *parts):
        self.sock.sendall(b"".join(parts))
        return self

    def read(self, size):
        data = bytearray()
        while len(data) < size:
            if not (more := self.sock.recv(size - len(data))):
                raise EOFError
            data += more
        return bytes(data)

    def read_packet(self):
        header = self.read(4)
        return header + self.read(int.from_bytes(header) - 4)

    def read_message(self):
        return self.read(1).decode(), self.read_packet()[4:]

    def until(self, last="Z"):
        messages = [self.read_message()]
        while messages[-1][0] != last:
            messages.append(self.read_message())
        return messages

    def until_closed(self):
        messages = []
        with suppress(EOFError, ConnectionResetError):
            while True:
                messages.append(self.read_message())
        return messages

    def fatal(self):
        """The SQLSTATE and text of the error with which the peer closes."""
        type_, body = self.until_closed()[-1]
        fields = error_fields(body)
        assert (type_, fields["S"]) == ("E", "FATAL")
        return fields["C"], fields["M"]

    def log_in(self, version=(3, 0), **parameters):
        """For a server that trusts the client."""
        self.greeting = self.send(startup(version, **parameters)).until("Z")
        self.key_data = dict(self.greeting).get("K")
        return self

    def ask(self, sql):
        return first_values(self.send(query(sql)).until("Z"))
