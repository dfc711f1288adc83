"""Contexts and shapes, which many executions share. Each is stored once, and is removed with its last use."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from lineage.database import Row, Transaction, clean, encode, ident
from lineage.database.values import decode_as, pack, squeeze, unpack
from lineage.model.execution import Shape, StatementContext
from lineage.store import search_terms

Value = TypeVar("Value", bound=StatementContext | Shape)


@dataclass(frozen=True)
class SharedTable(Generic[Value]):
    table: str
    group_column: str  # the column of `execution_groups` that refers to this table
    columns: tuple[str, ...]
    terms_of: Callable[[Value], set[int]]
    to_row: Callable[[Value], Row]
    type: type[Value]

    def save(self, tx: Transaction, values: Iterable[Value]) -> dict[Value, int]:
        """Store those that are new, and give the id of each."""
        ids = {value: ident(self.table, value.key) for value in values}
        new = {key: value for value, key in ids.items()}
        for known in tx.column(f"SELECT id FROM {self.table} WHERE id IN ?", list(new)):
            del new[known]
        rows: list[Row] = []
        term_rows: list[Row] = []
        for key, value in new.items():
            found_by = list(self.terms_of(value))
            rows.append((key, pack(found_by), *self.to_row(value)))
            term_rows += [(term, key) for term in found_by]
        tx.load(self.table, ("id", "terms", *self.columns), rows)
        tx.load("search_terms", ("term", "owner"), sorted(term_rows))
        return ids

    def load(self, tx: Transaction, ids: Iterable[int]) -> Mapping[int, Value]:
        rows = tx.rows(f"SELECT id, body FROM {self.table} WHERE id IN ?", list(set(ids)))
        return {key: decode_as(self.type, body) for key, body in rows}

    def remove_unused(self, tx: Transaction, ids: Iterable[int]) -> list[Value]:
        rows = tx.rows(
            f"DELETE FROM {self.table} WHERE id IN ?"
            f" AND NOT EXISTS (SELECT 1 FROM execution_groups WHERE {self.group_column} = {self.table}.id)"
            " RETURNING id, terms, body",
            list(set(ids)),
        )
        term_rows = sorted((term, key) for key, packed, _ in rows for term in unpack(packed))
        tx.many("DELETE FROM search_terms WHERE term = ? AND owner = ?", term_rows)
        return [decode_as(self.type, body) for _, _, body in rows]


def _context_row(context: StatementContext) -> Row:
    return clean(context.labels.get("user_question", "")).casefold(), encode(context)


def _shape_row(shape: Shape) -> Row:
    return (squeeze(encode(shape)),)


CONTEXTS = SharedTable(
    "contexts", "context", ("question", "body"), search_terms.of_context, _context_row, StatementContext
)
SHAPES = SharedTable("shapes", "shape", ("body",), search_terms.of_shape, _shape_row, Shape)
