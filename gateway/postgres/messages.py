"""The messages of a connection's start, and the errors that the gateway sends in its own name."""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple

SSL_REQUEST = (8).to_bytes(4) + (80877103).to_bytes(4)
GSSENC_REQUEST = (8).to_bytes(4) + (80877104).to_bytes(4)
CANCEL_CODE = (80877102).to_bytes(4)

CONNECTION_FAILURE = "08006"
PROTOCOL_VIOLATION = "08P01"
FEATURE_NOT_SUPPORTED = "0A000"
INVALID_AUTHORIZATION = "28000"
DISK_FULL = "53100"
TOO_MANY_CONNECTIONS = "53300"
PROGRAM_LIMIT_EXCEEDED = "54000"
ADMIN_SHUTDOWN = "57P01"
CANNOT_CONNECT_NOW = "57P03"


class Authentication(IntEnum):
    OK = 0
    CLEARTEXT_PASSWORD = 3
    SASL = 10
    SASL_CONTINUE = 11
    SASL_FINAL = 12


class Message(NamedTuple):
    type: bytes
    body: bytes

    def encode(self) -> bytes:
        return self.type + (len(self.body) + 4).to_bytes(4) + self.body

    @property
    def authentication(self) -> int | None:
        """What an authentication message asks for or announces; None for any other message."""
        return int.from_bytes(self.body[:4]) if self.type == b"R" else None


def authentication(code: Authentication, data: bytes = b"") -> Message:
    return Message(b"R", code.to_bytes(4) + data)


# Sent after a login. `lineage_client` labels only connections that have it, so no question reaches another database.
ANNOUNCEMENT = Message(b"S", b"lineage.gateway\0on\0")


class Fatal(Exception):
    """Ends one connection, with an ErrorResponse that says it comes from the gateway."""

    def __init__(self, sqlstate: str, message: str) -> None:
        super().__init__(message)
        self.sqlstate = sqlstate

    def encode(self) -> bytes:
        fields = ("SFATAL", "VFATAL", f"C{self.sqlstate}", f"Mlineage-gateway: {self}", "")
        return Message(b"E", "".join(f"{field}\0" for field in fields).encode(errors="replace")).encode()


def refusal(sqlstate: str, cause: str) -> Fatal:
    return Fatal(sqlstate, f"{cause}, and on_full is set to refuse what cannot be recorded")


def shutting_down() -> Fatal:
    return Fatal(ADMIN_SHUTDOWN, "terminating connection because the gateway is stopping")
