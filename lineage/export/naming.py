"""What every tool is told about a statement: a short name, an identity, and as much of its text as is allowed."""

from __future__ import annotations

import re
from collections.abc import Iterable
from hashlib import blake2b

import orjson

from lineage.export.settings import Disclosure
from lineage.model.execution import Json
from lineage.model.names import split_dotted

_LONGEST_SQL = 32_000
_LONGEST_SUMMARY = 255
_FIRST_WORD = re.compile(r"[\s(]*([A-Za-z]{1,20})\b")
_LEADS_A_QUERY = ("WITH", "VALUES", "TABLE")


def digest(*parts: object, size: int = 6) -> str:
    return blake2b(orjson.dumps(parts), digest_size=size).hexdigest()


def shown_sql(record: Json, disclosure: Disclosure) -> str:
    """The text as sent holds the question in its comments, so it goes out only where both are allowed."""
    as_sent = disclosure.include_literals and (disclosure.include_question or not _may_hold_question(record))
    sql: str = record["query"]["sql"] if as_sent else record["masked_sql"]
    return sql if len(sql) <= _LONGEST_SQL else sql[:_LONGEST_SQL] + " ..."


def _may_hold_question(record: Json) -> bool:
    return "question" in record["query"]["sql"].lower()


def shown_question(record: Json, disclosure: Disclosure) -> str | None:
    return record["user_question"] if disclosure.include_question else None


def took_effect(record: Json) -> bool:
    """A read has given its rows whatever becomes of its transaction. Anything else must have committed."""
    return bool(record["status"] == "ok" and (record["kind"] == "read" or record["transaction"] == "committed"))


def stated(tables: list[Json]) -> list[Json]:
    """The sources or writes that the statement's own text names, and not a function or a trigger behind it."""
    return [table for table in tables if not table.get("inferred")]


def is_query(record: Json) -> bool:
    """Whether its `column_lineage` is of a result that stands for the statement. `SELECT restock()` also writes."""
    only_infers_writes = record["kind"] == "write" and not record["target"] and not stated(record["writes"])
    return bool(record["kind"] == "read" or (only_infers_writes and record["column_lineage"]))


def inputs(record: Json) -> list[Json]:
    """The sources that may feed what the statement makes. A write is not fed by what its RETURNING reads."""
    if is_query(record) or not record["writes"]:
        return list(record["sources"])
    feeding = {dataset for write in record["writes"] for dataset in upstream_of(write, record)}
    return [source for source in record["sources"] if source["dataset"] in feeding]


def upstream_of(write: Json, record: Json) -> list[str]:
    """The datasets that may feed one of a statement's writes."""
    datasets: list[str] | None = write.get("upstream_datasets")
    return [source["dataset"] for source in record["sources"]] if datasets is None else datasets


def summary(record: Json) -> str:
    """Operations and tables, as in `INSERT totals SELECT sales`. Empty when neither is known."""
    target, read = record["target"], [_own_name(source) for source in stated(record["sources"])]
    words = [_operation(record)]
    if target:
        words.append(_own_name(target))
        read = [name for name in read if name != words[-1]]
        words += ["SELECT"] if read else []
    text = " ".join(filter(None, [*words, *read]))
    return text if len(text) <= _LONGEST_SUMMARY else text[: _LONGEST_SUMMARY + 1].rpartition(" ")[0]


def _operation(record: Json) -> str:
    if record["target"]:
        return str(record["target"]["operation"]).removesuffix("_as").replace("_", " ").upper()
    match = _FIRST_WORD.match(record["masked_sql"])
    word = match[1].upper() if match else ""
    return "SELECT" if word in _LEADS_A_QUERY and is_query(record) else word


def _own_name(table: Json) -> str:
    return split_dotted(table["dataset"])[-1]


def shape_name(record: Json) -> str:
    """A name that runs of one statement on the same tables share, whatever their literals: `select_sales_3fa9...`."""
    tables = [table["dataset"] for table in stated([*record["sources"], *record["writes"]])]
    return f"{slug(summary(record))}_{digest(record['fingerprint'], tables)}".lstrip("_")


def followed(record: Json) -> list[str]:
    """As in `trigger public.people.copy_email`."""
    return [f"{each['kind']} {each['name']}" for each in record["followed"]]


def slug(text: str) -> str:
    return "_".join(re.findall(r"\w+", text.lower()))[:60]


def unique_names(names: Iterable[str]) -> list[str]:
    """A result may repeat a name and a dataset may not: `id, id` becomes `id, id_2`."""
    unique: dict[str, str] = {}
    counts: dict[str, int] = {}
    for name in names:
        candidate = name
        while candidate.casefold() in unique:
            counts[name] = counts.get(name, 1) + 1
            candidate = f"{name}_{counts[name]}"
        unique[candidate.casefold()] = candidate
    return list(unique.values())


def result_columns(record: Json) -> list[Json]:
    """The column lineage of a read, with names that a dataset can have."""
    outputs = record["column_lineage"]
    names = unique_names(each["output"] for each in outputs)
    return [each | {"output": name} for each, name in zip(outputs, names, strict=True)]
