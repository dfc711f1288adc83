"""PostgreSQL's values as JSON, with nothing rounded."""

from __future__ import annotations

import math
from collections.abc import Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

import asyncpg

_CHAR_OID = 18
_EPOCH = datetime(2000, 1, 1)  # of PostgreSQL's binary format
_INFINITE_DATES = {2**31 - 1: "infinity", -(2**31): "-infinity"}
_INFINITE_TIMESTAMPS = {2**63 - 1: "infinity", -(2**63): "-infinity"}
# Left alone, asyncpg reads a `real` 0.1 as 0.10000000149, a `pg_lsn` as a number, and fails on the time 24:00.
_READ_AS_TEXT = {
    *("float4", "time", "timetz", "pg_lsn", "tid", "pg_snapshot", "txid_snapshot"),
    *("point", "line", "lseg", "box", "path", "polygon", "circle"),
}


async def set_decoders(connection: Any) -> None:
    """Left alone, asyncpg reads `1 month` as 30 days, and `infinity` as the year 9999, and cannot read pg_stats."""
    await connection.set_type_codec("anyarray", schema="pg_catalog", encoder=str, decoder=str, format="text")
    decoders = {"date": _date, "timestamp": _timestamp, "timestamptz": _timestamp_in_utc, "interval": _interval}
    for name, decoder in decoders.items():
        await connection.set_type_codec(name, schema="pg_catalog", encoder=tuple, decoder=decoder, format="tuple")


async def read_odd_types_as_text(connection: Any, statement: Any) -> bool:
    """Tells whether the statement's result has such a type, in which case it must be prepared again.

    It is not done for every connection, because asyncpg could then read no row value that holds one of these types.
    """
    types = (column.type for column in statement.get_attributes())
    odd = {each.name.removesuffix("[]") for each in types if each.schema == "pg_catalog"} & _READ_AS_TEXT
    for name in odd:
        decoder = float if name == "float4" else str
        await connection.set_type_codec(name, schema="pg_catalog", encoder=str, decoder=decoder, format="text")
    return bool(odd)


def row_as_json(row: Any, columns: Sequence[Any]) -> list[Any]:
    """asyncpg gives a `"char"`, such as `pg_class.relkind`, as bytes, and takes no decoder for it."""
    return [
        value.decode("latin-1") if column.type.oid == _CHAR_OID and value is not None else as_json(value)
        for value, column in zip(row, columns, strict=True)
    ]


def as_json(value: Any) -> Any:
    """A `numeric` becomes text, because a JSON number would lose digits on its way to the model."""
    match value:
        case None | bool() | int() | str():
            return value
        case float():
            return value if math.isfinite(value) else str(Decimal(value))
        case Decimal():
            return f"{value:f}"
        case bytes():
            return f"\\x{value.hex()}"
        case list() | tuple() | asyncpg.Record() | asyncpg.Path():
            return [as_json(item) for item in value]
        case asyncpg.Range():
            return _range(value)
        case asyncpg.BitString():
            return value.as_string().replace(" ", "")
    return str(value)


def _range(value: Any) -> str:
    if value.isempty:
        return "empty"
    lower, upper = ("" if end is None else as_json(end) for end in (value.lower, value.upper))
    return f"{'[' if value.lower_inc else '('}{lower},{upper}{']' if value.upper_inc else ')'}"


def _date(fields: tuple[int]) -> str:
    [days] = fields
    return _INFINITE_DATES.get(days) or _after_epoch(days=days).date().isoformat()


def _timestamp(fields: tuple[int]) -> str:
    [microseconds] = fields
    return _INFINITE_TIMESTAMPS.get(microseconds) or _after_epoch(microseconds=microseconds).isoformat()


def _timestamp_in_utc(fields: tuple[int]) -> str:
    return _timestamp(fields) + ("" if fields[0] in _INFINITE_TIMESTAMPS else "Z")


def _after_epoch(**span: int) -> datetime:
    try:
        return _EPOCH + timedelta(**span)
    except OverflowError:
        raise asyncpg.InterfaceError("A date lies outside the years 1 to 9999. Cast it to text.") from None


def _interval(fields: tuple[int, int, int]) -> str:
    months, days, microseconds = fields
    seconds = f"{Decimal(microseconds).scaleb(-6).normalize():f}"
    return f"{months} months {days} days {seconds} seconds"
