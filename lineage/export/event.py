"""The event that goes to Kafka. docs/schemas/event.json is its schema."""

from __future__ import annotations

import orjson

from lineage.model.execution import Json
from lineage.store.exports import Settled

EVENT_TYPE = "query.lineage"

_SHORT_TEXT = 4096
# What an event that is too large gives up, least useful first. It keeps its ids, its labels and its outcome.
_DISPENSABLE = (
    *("labels", "returning", "joins", "transformations", "column_lineage", "writes"),
    *("source_lineage", "parents", "gaps", "followed", "views", "view_datasets", "sources", "upstream_tables"),
    "partition_of",
)


def event_id(item: Settled) -> str:
    return f"lin-{item.key}"


def event_key(record: Json) -> bytes:
    return f"{record['tenant_id']}:{record['session_id'] or ''}".encode()


def encode_event(item: Settled, most_bytes: int) -> bytes:
    """A message over the broker's limit would block all that follow it, so it is cut, and `truncated` says where."""
    event = {"event_id": event_id(item), "event_type": EVENT_TYPE, **item.record}
    if item.partition_of:
        event["partition_of"] = item.partition_of
    body = orjson.dumps(event)
    if len(body) <= most_bytes:
        return body
    cut: list[str] = []
    event["truncated"] = cut
    for name, smaller in _reductions(event).items():
        if smaller != event[name]:
            event[name] = smaller
            cut.append(name)
            if len(body := orjson.dumps(event)) <= most_bytes:
                break
    return body


def _reductions(event: Json) -> Json:
    query = event["query"]
    if len(sql := query["sql"]) > _SHORT_TEXT:
        query = {"full_length": len(sql)} | query | {"sql": sql[:_SHORT_TEXT], "truncated": True}
    texts = {"query": query, "masked_sql": event["masked_sql"][:_SHORT_TEXT]}
    return texts | {name: type(event[name])() for name in _DISPENSABLE if name in event}
