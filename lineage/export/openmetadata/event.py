"""The parts of an event that the consumer relies on. Anyone may write to the topic, so they are checked."""

from __future__ import annotations

from datetime import datetime
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from lineage.export.naming import digest
from lineage.model.execution import Json
from lineage.model.names import Dialect, split_dotted
from lineage.sqltext import statements

Name = Annotated[str, Meta(min_length=1)]


class Malformed(Exception):
    """The message names a field, and never quotes a value."""


class _Table(Struct):
    dataset: str

    def __post_init__(self) -> None:
        parts = split_dotted(self.dataset)
        if len(parts) != 4 or not all(parts):
            raise ValueError("Expected a dataset named upstream.database.schema.table")


class _Input(_Table):
    column: str


class _Output(Struct):
    output: Name
    inputs: list[_Input]
    transformation: str | None = None


class _Target(_Table):
    operation: str
    temporary: bool = False


class _Source(_Table):
    inferred: bool = False


class _Write(_Table):
    column_lineage: list[_Output]
    upstream_datasets: list[str] | None = None
    inferred: bool = False


class _Query(Struct):
    sql: str
    dialect: Dialect


class _Event(Struct):
    event_id: Name
    event_type: Literal["query.lineage"]
    tenant_id: Name
    timestamp: Annotated[datetime, Meta(tz=True)]
    query: _Query
    kind: str
    status: str
    transaction: str
    sources: list[_Source]
    column_lineage: list[_Output]
    target: _Target | None = None
    writes: list[_Write] | None = None
    agent_pipeline: list[Name] = []
    user_question: str | None = None
    duration_ms: float | None = None
    masked_sql: str | None = None
    fingerprint: str | None = None
    partition_of: dict[str, str] = {}

    def __post_init__(self) -> None:
        for dataset in self.partition_of.values():
            _Table(dataset)


_DECODER = msgspec.json.Decoder(_Event)


def decode(value: bytes | None) -> Json:
    """The event, with the fields that it may leave out worked out from the rest."""
    try:
        event: Json = msgspec.to_builtins(_DECODER.decode((value or b"").removeprefix(b"\xef\xbb\xbf")))
    except msgspec.ValidationError as error:
        raise Malformed(_without_value(str(error))) from None
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise Malformed("the message is not JSON") from None
    if event["masked_sql"] is None:
        event["masked_sql"] = "; ".join(each.form.masked for each in statements(*event["query"].values()))
    if event["writes"] is None:
        target = event["target"]
        lasting = target and not target["temporary"]
        event["writes"] = [{"dataset": target["dataset"], "column_lineage": event["column_lineage"]}] if lasting else []
    event["fingerprint"] = event["fingerprint"] or digest(event["masked_sql"])
    return event


def _without_value(message: str) -> str:
    if not message.startswith("Invalid enum value"):
        return message
    return f"Invalid value - at {message.rpartition(' - at ')[2]}"
