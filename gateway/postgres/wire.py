"""The few messages of a logged-in session that the tracker looks into."""

from __future__ import annotations

import struct
from typing import Final

HEADER_BYTES: Final = 5
header: Final = struct.Struct(">BI").unpack_from  # the type, and a length that counts itself but not the type

# From the client.
QUERY, PARSE, BIND, DESCRIBE, EXECUTE, CLOSE, SYNC, FLUSH, FUNCTION_CALL, TERMINATE = b"QPBDECSHFX"
COPY_FAIL = ord("f")
# From the server.
PARSE_COMPLETE, BIND_COMPLETE, CLOSE_COMPLETE, ROW_DESCRIPTION, NO_DATA, DATA_ROW = b"123TnD"
COMMAND_COMPLETE, PORTAL_SUSPENDED, EMPTY_QUERY, ERROR, NOTICE, PARAMETER_STATUS, READY = b"CsIENSZ"
COPY_IN, COPY_OUT, PARAMETER_DESCRIPTION, BACKEND_KEY, NOTIFICATION, FUNCTION_RESULT = b"GHtKAV"
# From either.
COPY_DATA, COPY_DONE = b"dc"

IDLE: Final = ord("I")  # the status of a ReadyForQuery outside any transaction
READY_STATUS: Final = {b"Z\0\0\0\5%c" % status: status for status in b"ITE"}  # by the whole ReadyForQuery
NAME_BYTES: Final = 63  # The server compares the names of statements and portals this far.

# Python knows the other names that the server reports, such as LATIN2, EUC_JP and GBK.
_CODECS = {
    "UTF8": None,
    "UNICODE": None,
    "SQL_ASCII": None,
    "BIG5": "cp950",
    "EUC_CN": "gb2312",
    "KOI8R": "koi8_r",
    "KOI8U": "koi8_u",
    "SJIS": "cp932",
    "UHC": "cp949",
    **{f"WIN{page}": f"cp{page}" for page in (866, 874, *range(1250, 1259))},
}


class LostPlace(Exception):
    """The traffic does not fit the protocol as the tracker knows it."""


def codec_of(client_encoding: str) -> str | None:
    """Python's codec for a client encoding; None for one that is read as UTF-8."""
    codec = _CODECS.get(client_encoding, client_encoding)
    try:
        b"a".decode(codec or "utf-8")
    except LookupError:
        return "ascii"
    return codec


def error_fields(body: bytes) -> dict[bytes, bytes]:
    """The fields of an ErrorResponse or NoticeResponse, by their one-letter codes."""
    return {field[:1]: field[1:] for field in body.split(b"\0")}


def bind_values(body: bytes) -> list[bytes | None]:
    """The parameters in what follows a Bind's two names. Of a message that was cut short, those that begin in it."""
    offset = 2 + 2 * int.from_bytes(body[:2])
    count = int.from_bytes(body[offset : offset + 2])
    offset += 2
    values: list[bytes | None] = []
    while len(values) < count and offset + 4 <= len(body):
        length = int.from_bytes(body[offset : offset + 4], signed=True)
        values.append(None if length < 0 else body[offset + 4 : offset + 4 + length])
        offset += 4 + max(length, 0)
    return values
