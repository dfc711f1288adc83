"""The index behind the filters of the list of statements.

A search term is a hash of one fact about a shape or a context, such as "reads the table sales" or "was sent by the
agent router". `of_shape` and `of_context` give the terms to store, and a filter builds the same hash to look one up.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from lineage.database import ident
from lineage.model.execution import Shape, StatementContext
from lineage.model.lineage import Lineage, SourceTable, Write
from lineage.model.names import split_dotted

_TRACEPARENT = re.compile(r"(?!ff)[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-[0-9a-f]{16}-[0-9a-f]{2}(?:-.*)?")


def agent_pipeline(labels: Mapping[str, str]) -> list[str]:
    return [name for part in labels.get("agent_pipeline", "").split(",") if (name := part.strip())]


def trace_id(labels: Mapping[str, str]) -> str | None:
    match = _TRACEPARENT.fullmatch(labels.get("traceparent", "").strip().lower())
    return match[1] if match else None


def table(*parts: str) -> int:
    """A table by the last parts of its name, in any letter case."""
    return ident("table", *(part.casefold() for part in parts))


def column(*parts: str) -> int:
    """A column by its name, or by its table's own name and its name, in any letter case."""
    return ident("column", *(part.casefold() for part in parts))


def reads(dataset: str) -> int:
    return ident("reads", dataset)


def exact(field: str, value: str) -> int:
    return ident(field, value)


def of_context(context: StatementContext) -> set[int]:
    labels = context.labels
    found = {exact("agent", name) for name in agent_pipeline(labels)}
    found.update(exact(name, labels[name]) for name in ("session_id", "query_id") if name in labels)
    if trace := trace_id(labels):
        found.add(exact("trace_id", trace))
    return found


def of_shape(shape: Shape) -> set[int]:
    lineage = shape.lineage
    found = {exact("kind", shape.kind), *(reads(source.dataset) for source in lineage.sources)}
    found.update(table(*parts) for parts in _table_names(shape))
    for dataset, names in _columns(lineage):
        own_name = split_dotted(dataset)[-1]
        found.update(term for name in names for term in (column(name), column(own_name, name)))
    return found


def _table_names(shape: Shape) -> set[tuple[str, ...]]:
    lineage = shape.lineage
    tables: list[SourceTable | Write] = [*lineage.sources, *lineage.writes]
    names = {*lineage.views, *(name for each in tables for name in (each.dataset, each.table))}
    names.update(change.dataset for change in shape.changes)
    return {tuple(parts[start:]) for parts in map(split_dotted, names) for start in range(len(parts))}


def _columns(lineage: Lineage) -> Iterator[tuple[str, list[str]]]:
    for source in lineage.sources:
        yield source.dataset, source.columns_read
    for write in lineage.writes:
        yield write.dataset, [written.output for written in write.column_lineage]
