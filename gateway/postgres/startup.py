"""The StartupMessage, read as the server reads it: a difference in the user's name would be one in the tenant."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from gateway.postgres.messages import FEATURE_NOT_SUPPORTED, INVALID_AUTHORIZATION, PROTOCOL_VIOLATION, Fatal

_NAME_BYTES = 63  # the server cuts user and database names here
_NOT_SETTINGS = ("user", "database", "options", "replication")
_FALSE = re.compile(r"f(a(l(se?)?)?)?|no?|off?|0", re.IGNORECASE)
_ARGUMENT = re.compile(r"(?:\\.?|[^\s\\])+", re.ASCII | re.DOTALL)
_ESCAPE = re.compile(r"\\(.?)", re.DOTALL)
# Switches without a value may share a dash with the one that takes a value, as in `-ec name=value`.
_SWITCH = re.compile(r"-[bEeFjlnOPsT]*(?P<letter>[BCcDdfhkNprStvW-])(?P<value>.*)", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Startup:
    packet: bytes = field(repr=False)
    user: str
    database: str
    settings: dict[str, str] = field(repr=False)  # `options` unpacked, names in lower case
    claimed_tenant: str | None
    replication: bool
    replication_with_sql: bool  # A logical replication connection takes SQL too; a physical one does not.

    def packet_with(self, name: str, value: str) -> bytes:
        """The packet with one more parameter. It comes last, so it wins over a client's of the same name."""
        body = self.packet[4:-1] + f"{name}\0{value}\0\0".encode()
        return (len(body) + 4).to_bytes(4) + body


def parse_startup(packet: bytes) -> Startup:
    _check_version(packet)
    pairs = _pairs(packet[8:])
    named = dict(pairs)  # the last of two wins
    user = _name(named.get(b"user", b""))
    if not user:
        raise Fatal(INVALID_AUTHORIZATION, "no user name in the startup packet")
    # The server applies `options` first, wherever it stands in the packet.
    settings = dict(_options(_text(named.get(b"options", b""))))
    settings.update((_text(name).lower(), _text(value)) for name, value in pairs if _is_setting(_text(name)))
    claimed_tenant = settings.pop("lineage.tenant_id", None)
    replication = not _FALSE.fullmatch(_text(named.get(b"replication", b"0")))
    # Unlike other values, `database` sticks when the parameter comes again.
    with_sql = replication and (b"replication", b"database") in pairs
    database = _name(named.get(b"database", b"")) or user
    return Startup(packet, user, database, settings, claimed_tenant, replication, with_sql)


def _check_version(packet: bytes) -> None:
    """Any minor version passes: the server negotiates it."""
    major, minor = int.from_bytes(packet[4:6]), int.from_bytes(packet[6:8])
    if major != 3:
        raise Fatal(FEATURE_NOT_SUPPORTED, f"unsupported frontend protocol {major}.{minor}: only 3 is relayed")


def _pairs(body: bytes) -> list[tuple[bytes, bytes]]:
    strings = body.split(b"\0")
    names, values = strings[:-2:2], strings[1:-2:2]
    if strings[-2:] != [b"", b""] or len(names) != len(values) or not all(names):
        raise Fatal(PROTOCOL_VIOLATION, "invalid startup packet layout")
    return list(zip(names, values, strict=True))


def _options(text: str) -> Iterator[tuple[str, str]]:
    """The settings among command-line switches: `-c name=value`, `-cname=value` and `--name=value`."""
    arguments = (_ESCAPE.sub(r"\1", argument) for argument in _ARGUMENT.findall(text))
    for argument in arguments:
        if argument == "--":
            return
        if switch := _SWITCH.fullmatch(argument):
            name, equals, value = (switch["value"] or next(arguments, "")).partition("=")
            if equals and switch["letter"] in "c-":
                yield name.replace("-", "_").lower(), value


def _is_setting(name: str) -> bool:
    return name not in _NOT_SETTINGS and not name.startswith("_pq_.")


def _name(raw: bytes) -> str:
    return _text(raw[:_NAME_BYTES])


def _text(raw: bytes) -> str:
    return raw.decode(errors="replace")
