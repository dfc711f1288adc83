"""A statement in the words of OpenTelemetry's database conventions."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from opentelemetry.util.types import AttributeValue

from lineage.export import naming
from lineage.export.settings import Disclosure
from lineage.model.execution import Json
from lineage.model.names import dotted
from lineage.model.upstream import Upstream

Attributes = dict[str, AttributeValue]

_SYSTEMS = {"postgres": "postgresql", "trino": "trino"}
_MOST_ITEMS = 200
_LONGEST_ITEM = 500
_PLAIN = (
    "query_id",
    "tenant_id",
    "kind",
    "coverage",
    "status",
    "transaction",
    "rows",
    "consumer",
    "role",
    "error_name",
)


class SpanContent(NamedTuple):
    name: str
    attributes: Attributes
    metric_attributes: Attributes  # only those with few values, since each combination makes a time series
    size: int  # about how many bytes its texts take


def describe(record: Json, upstreams: Mapping[str, Upstream], disclosure: Disclosure) -> SpanContent:
    metric_attributes = _present(_database(record, upstreams.get(record["upstream"])))
    agents, summary = record["agent_pipeline"], naming.summary(record)
    texts = {
        "db.query.text": naming.shown_sql(record, disclosure),
        "lineage.user_question": naming.shown_question(record, disclosure),
    }
    lists = {
        "lineage.upstream_tables": record["upstream_tables"],
        "lineage.written_tables": [write["table"] for write in record["writes"]],
        "lineage.inferred_reads": [source["table"] for source in record["sources"] if source.get("inferred")],
        "lineage.inferred_writes": [write["table"] for write in record["writes"] if write.get("inferred")],
        "lineage.followed": naming.followed(record),
        "lineage.column_lineage": [_derivation(output) for output in record["column_lineage"]],
        "lineage.agent_pipeline": agents,
        "lineage.tags": record["tags"],
    }
    capped = {name: _capped(items) for name, items in lists.items() if items}
    rest = {
        "db.query.summary": summary or None,
        "db.user": record["user"],
        "user.id": record["user_id"],
        "gen_ai.agent.name": agents[-1] if agents else None,
        "gen_ai.conversation.id": record["session_id"],
        **{f"lineage.{name}": record[name] for name in _PLAIN},
    }
    size = sum(len(text or "") for text in texts.values()) + sum(sum(map(len, items)) for items in capped.values())
    name = summary or _SYSTEMS[record["query"]["dialect"]]
    return SpanContent(name, metric_attributes | _present(rest | texts | capped), metric_attributes, size)


def _database(record: Json, upstream: Upstream | None) -> Json:
    failed = record["status"] == "error"
    host, port = (upstream.host, upstream.port) if upstream else (None, None)
    return {
        "db.system.name": _SYSTEMS[record["query"]["dialect"]],
        "db.namespace": "|".join(filter(None, (record["database"], record["schema"]))) or None,
        "db.response.status_code": record["error_code"] if failed else None,
        "error.type": (record["error_code"] or "_OTHER") if failed else None,
        "server.address": host,
        "server.port": port,
        "lineage.kind": record["kind"],
    }


def _derivation(output: Json) -> str:
    """As in `total <- SUM(public.sales.revenue)`."""
    inputs = ", ".join(dotted(each["schema"], each["table"], each["column"]) for each in output["inputs"])
    if output["transformation"]:
        return f"{output['output']} <- {output['transformation']}({inputs})"
    return f"{output['output']} <- {inputs}" if inputs else output["output"]


def _capped(items: list[str]) -> list[str]:
    kept = [item if len(item) <= _LONGEST_ITEM else f"{item[:_LONGEST_ITEM]} ..." for item in items[:_MOST_ITEMS]]
    return kept if len(items) <= _MOST_ITEMS else [*kept, f"... and {len(items) - _MOST_ITEMS} more"]


def _present(attributes: Json) -> Attributes:
    return {name: value for name, value in attributes.items() if value is not None}
