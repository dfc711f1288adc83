"""The index behind the filters of the list of statements.

A search term is a hash of one fact about a shape or a context, such as "reads the table sales" or "was sent by the
agent router". `of_shape` and `of_context` give the terms to store, and a filter builds the same hash to look one up.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping

from lineage.database import Transaction, ident
from lineage.database.values import unpack
from lineage.model.caching import cache_within
from lineage.model.execution import Shape, StatementContext
from lineage.model.lineage import Lineage, SourceTable, Write
from lineage.model.names import split_dotted
from lineage.model.trace import trace_parent

IN_AN_ANSWER = ident("in an answer")  # the term of every context that has an answer id


def agent_pipeline(labels: Mapping[str, str]) -> list[str]:
    return [name for part in labels.get("agent_pipeline", "").split(",") if (name := part.strip())]


def trace_id(labels: Mapping[str, str]) -> str | None:
    parent = trace_parent(labels)
    return parent.trace_id if parent else None


def answer_id(labels: Mapping[str, str]) -> str | None:
    return labels.get("answer_id") or trace_id(labels)


def table(*parts: str) -> int:
    """A table by the last parts of its name, in any letter case."""
    return ident("table", *(part.casefold() for part in parts))


def column(*parts: str) -> int:
    """A column by its name, alone or after its table's own name or its dataset's, in any letter case."""
    return ident("column", *(part.casefold() for part in parts))


def reads(dataset: str) -> int:
    return ident("reads", dataset)


def exact(field: str, value: str) -> int:
    return ident(field, value)


def of_context(context: StatementContext) -> set[int]:
    labels = context.labels
    found = {exact("agent", name) for name in agent_pipeline(labels)}
    values = {name: labels.get(name) for name in ("session_id", "query_id", "user_id", "source", "consumer")}
    values |= {"user": context.user, "trace_id": trace_id(labels), "answer_id": answer_id(labels)}
    found.update([IN_AN_ANSWER] if values["answer_id"] else [])
    return found | {exact(name, value) for name, value in values.items() if value is not None}


def of_shape(shape: Shape) -> set[int]:
    lineage = shape.lineage
    found = {exact("kind", shape.kind), exact("coverage", lineage.coverage)}
    found.update(reads(source.dataset) for source in lineage.sources)
    found.update(*map(_of_table, _table_names(shape)))
    found.update(*(_of_column(dataset, name) for dataset, names in _columns(lineage) for name in names))
    return found


# New shapes mostly name the tables and columns of earlier ones.
@cache_within(0.5, lambda name: 200 + len(name))
def _of_table(name: str) -> tuple[int, ...]:
    parts = split_dotted(name)
    return tuple(table(*parts[start:]) for start in range(len(parts)))


@cache_within(1, lambda dataset, name: 200 + len(dataset + name))
def _of_column(dataset: str, name: str) -> tuple[int, ...]:
    parts = split_dotted(dataset)
    return tuple(column(*owner, name) for owner in ((), parts[-1:], parts))


def add(tx: Transaction, terms: Mapping[int, Collection[int]]) -> None:
    """By the id of a shape or a context."""
    tx.load("search_terms", ("term", "owner"), sorted((term, owner) for owner, own in terms.items() for term in own))


def remove(tx: Transaction, packed: Mapping[int, bytes]) -> None:
    rows = sorted((term, owner) for owner, own in packed.items() for term in unpack(own))
    tx.many("DELETE FROM search_terms WHERE term = ? AND owner = ?", rows)


def in_use(tx: Transaction, terms: Collection[int]) -> set[int]:
    """Those of the terms that some shape or context has."""
    return {term for term in terms if tx.value("SELECT 1 FROM search_terms WHERE term = ? LIMIT 1", term)}


def _table_names(shape: Shape) -> set[str]:
    lineage = shape.lineage
    tables: list[SourceTable | Write] = [*lineage.sources, *lineage.writes]
    names = {*lineage.views, *lineage.view_datasets, *(name for each in tables for name in (each.dataset, each.table))}
    names.update(change.dataset for change in shape.changes)
    return names


def _columns(lineage: Lineage) -> Iterator[tuple[str, list[str]]]:
    for source in (*lineage.sources, *lineage.view_sources):
        yield source.dataset, source.columns_read
    for write in lineage.writes:
        yield write.dataset, [written.output for written in write.column_lineage]
