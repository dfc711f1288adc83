"""The replies of the MCP tools: the service's replies, cut down to pages that fit a model's context."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from lineage.model.errors import bad_parameter
from lineage.model.execution import Json

_LONGEST_TEXT = 2000
_LONGEST_LIST = 50
_NEIGHBOURS = 10


class Page:
    def __init__(self, cursor: str | None, limit: int) -> None:
        if cursor and not (cursor.isascii() and cursor.isdecimal() and len(cursor) < 8):
            raise bad_parameter("cursor", "is not the `next_cursor` of an earlier reply")
        self.start = int(cursor or 0)
        self.end = self.start + limit

    def of(self, truncated: bool, **lists: Sequence[Any]) -> Json:
        """The same stretch of each list. `truncated` says that there is more than any page will show."""
        more = any(len(items) > self.end for items in lists.values())
        pages = {name: [_trimmed(item) for item in items[self.start : self.end]] for name, items in lists.items()}
        return {**pages, "next_cursor": str(self.end) if more else None, "truncated": truncated or more}


def record(record: Json, page: Page) -> Json:
    head = _pick(
        record, "query_id answer_id user_question agent_pipeline timestamp kind status transaction error_code rows"
    )
    head |= _pick(record, "error_name role tags upstream_tables views target coverage gaps check")
    head |= {
        "sql": record["query"]["sql"],
        "followed": [f"{each['kind']} {each['name']}" for each in record["followed"]],
    }
    outputs = [_output(output) for output in record["column_lineage"]]
    sources = [_source(source) for source in record["sources"]]
    inferred = [_inferred_write(write) for write in record["writes"] if write.get("inferred")]
    lists = {"column_lineage": outputs, "sources": sources} | ({"inferred_writes": inferred} if inferred else {})
    return {**_trimmed(head), **page.of(False, **lists)}


def _output(output: Json) -> Json:
    return _pick(output, "output kind transformation") | {
        "tags": output.get("tags"),
        "inputs": [_column_name(each) for each in output["inputs"]],
        "through": [" = ".join(filter(None, (_column_name(s), s["expression"]))) for s in output.get("through", ())],
    }


def _source(source: Json) -> Json:
    return _pick(source, "dataset filter_columns join_columns group_columns") | {"inferred": source.get("inferred")}


def _inferred_write(write: Json) -> Json:
    outputs = [_output(output) for output in write["column_lineage"]]
    return _pick(write, "dataset operation") | {"via": write.get("via"), "column_lineage": outputs}


def _column_name(column: Json) -> str:
    return f"{column['dataset']}.{column['column']}"


def queries(reply: Json) -> Json:
    names = "query_id answer_id timestamp user user_id agent_pipeline user_question status error_code coverage"
    names += " upstream_tables tags"
    items = [_trimmed(_pick(item, names) | {"sql": item["query"]["sql"]}) for item in reply["queries"]]
    return reply | {"queries": items, "truncated": reply["next_cursor"] is not None}


def audit(reply: Json) -> Json:
    """A null in `through` stands for a column that the viewer may not see, so it stays."""
    accesses = [_trimmed(access) | {"column": access["column"]} for access in reply["accesses"]]
    return reply | {"accesses": accesses, "truncated": reply["next_cursor"] is not None}


def answer(reply: Json, page: Page) -> Json:
    head = _pick(reply, "answer_id user_question agents user_id timestamp tags coverage citation")
    queries = [
        _pick(item, "query_id status error_code rows") | {"sql": item["query"]["sql"]} for item in reply["queries"]
    ]
    return {**_trimmed(head), **page.of(reply["truncated"], queries=queries, sources=reply["sources"])}


def diff(reply: Json) -> Json:
    """An empty `a` or `b` says that this side has none, so it stays."""
    differences = [_trimmed(each) | {side: _trimmed(each[side]) for side in "ab"} for each in reply["differences"]]
    return reply | {"differences": differences, "blind_spots": _trimmed(reply["blind_spots"])}


def affected(reply: Json) -> Json:
    names = "query_id answer_id timestamp user user_id user_question old_data after_fix"
    items = [_trimmed(_pick(item, names) | {"sql": item["query"]["sql"]}) for item in reply["queries"]]
    lists = {name: _trimmed(reply[name]) for name in ("corrected", "datasets", "stale", "blind_spots")}
    return reply | lists | {"queries": items, "truncated": reply["next_cursor"] is not None}


def search(reply: Json, page: Page) -> Json:
    results = [
        _pick(node, "id description tags verdict verdict_reasons historical inputs")
        | {"inherited_tags": node.get("inherited_tags")}
        for node in reply["results"]
    ]
    return page.of(reply["truncated"], results=results) | _pick(reply, "pending")


def find(reply: Json, page: Page) -> Json:
    names = "dataset description tags authority historical freshness matched questions columns lineage how_to_query"
    results = [_pick(hit, f"{names} inherited_tags") for hit in reply["results"]]
    return {**page.of(reply["truncated"], results=results), **_trimmed(_pick(reply, "note")), **_pick(reply, "pending")}


def trace(reply: Json, direction: str, page: Page) -> Json:
    return _pick(reply, "node summary pending") | page.of(reply["truncated"], nodes=_reached(reply, direction))


def impact(reply: Json, page: Page) -> Json:
    lists = {name: [_pick(each, "query_id sql indirect") for each in reply[name]] for name in ("queries", "writes")}
    lists |= _pick(reply, "definitions blind_spots")
    truncated = reply["truncated"] or any(reply[f"{name}_truncated"] for name in lists)
    head = _pick(reply, "node summary pending all_tenants")
    return head | page.of(truncated, nodes=_reached(reply, "down"), **lists)


def check(reply: Json, page: Page) -> Json:
    lists = _pick(reply, "breaks changes blind_spots")
    head = _pick(reply, "upstream database statements observed_since pending")
    return (
        head
        | {"counts": {name: len(items) for name, items in lists.items()}}
        | page.of(reply["blind_spots_truncated"], **lists)
    )


def unused(reply: Json) -> Json:
    is_cut = reply["next_cursor"] is not None or reply["blind_spots_truncated"]
    return reply | {"blind_spots": _trimmed(reply["blind_spots"]), "truncated": is_cut}


def row(reply: Json, column: str | None, page: Page) -> Json:
    """Pages go through the fields, or through the history of the one field that is asked for."""
    head, fields = _trimmed(_pick(reply, "dataset key deleted earlier_rows")) | {"key": reply["key"]}, reply["fields"]
    if column is None:
        names = list(fields)
        shown = {name: _field(fields[name], slice(None)) for name in names[page.start : page.end]}
        more = len(names) > page.end
    elif column in fields:
        shown = {column: _field(fields[column], slice(page.start, page.end))}
        more = len(fields[column]["history"]) > page.end
    else:
        raise bad_parameter("column", f"expected one of {', '.join(fields)}")
    return {**head, "fields": shown, "next_cursor": str(page.end) if more else None, "truncated": more}


def rows(reply: Json) -> Json:
    shown = [_trimmed(each) | {"key": each["key"]} for each in reply["rows"]]
    return reply | {"rows": shown, "truncated": reply["next_cursor"] is not None}


def _field(field: Json, changes: slice) -> Json:
    history = [_change(change, "user_question") for change in field["history"][changes]]
    latest = _change(field, "user_question agent_pipeline source note column_note transformation via parents")
    possible = [
        _pick(each, "expression") | {"inputs": [*map(_column_name, each["inputs"])]} for each in field["possible"]
    ]
    inputs = [_column_name(each) for each in field["inputs"] or ()]
    more = _trimmed({"inputs": inputs, "possible": possible, "history_truncated": field["history_truncated"]})
    return {**latest, **more, "history": history}


def _change(change: Json, names: str) -> Json:
    """`_trimmed` would drop a null or false `old` or `new`, but here that is the field's value."""
    facts = {name: _trimmed(change[name]) for name in ("query_id", "old", "new") if name in change}
    return {**facts, **_trimmed(_pick(change, f"explanation operation written_at {names}"))}


def _reached(reply: Json, direction: str) -> list[Json]:
    """The nearest nodes first and dbt's tests last, each with the nodes through which it was reached."""
    near, far = ("from", "to") if direction == "down" else ("to", "from")
    via: dict[str, list[str]] = defaultdict(list)
    formerly: dict[str, list[str]] = defaultdict(list)
    for edge in reply["edges"]:
        (formerly if edge["historical"] else via)[edge[far]].append(edge[near])
    return [
        _pick(node, "id depth indirect historical verdict verdict_reasons")
        | {"expression": node.get("expression"), "outdated": node.get("freshness", {}).get("outdated")}
        | {"via": _cut(via[node["id"]], _NEIGHBOURS), "formerly_via": _cut(formerly[node["id"]], _NEIGHBOURS)}
        for node in sorted(reply["nodes"][1:], key=lambda node: (node["type"] == "test", node["depth"], node["id"]))
    ]


def _pick(source: Json, names: str) -> Json:
    return {name: source[name] for name in names.split()}


def _cut(items: list[Any], most: int) -> list[Any]:
    return items if len(items) <= most else [*items[:most], f"… ({len(items) - most} more)"]


def _trimmed(value: Any) -> Any:
    """Without its empty members, and with long texts and lists cut."""
    if isinstance(value, str):
        return value if len(value) <= _LONGEST_TEXT else f"{value[:_LONGEST_TEXT]}… (cut)"
    if isinstance(value, list):
        return [*map(_trimmed, _cut(value, _LONGEST_LIST))]
    if isinstance(value, dict):
        return {
            name: _trimmed(item) for name, item in value.items() if item is not False and item not in (None, [], {})
        }
    return value
