"""The parts of a record that executions share: contexts and shapes. Each is stored once, and goes with its last use."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from lineage.database import Row, Transaction, clean, encode, ident
from lineage.database.values import decode_as, pack, squeeze, unpack
from lineage.model.execution import Shape, StatementContext
from lineage.store import terms

Part = TypeVar("Part", bound=StatementContext | Shape)


@dataclass(frozen=True)
class Parts(Generic[Part]):
    table: str
    span_column: str
    columns: tuple[str, ...]
    terms_of: Callable[[Part], set[int]]
    to_row: Callable[[Part], Row]
    type: type[Part]

    def save(self, tx: Transaction, parts: Iterable[Part]) -> dict[Part, int]:
        """Store those that are new, and give the id of each."""
        ids = {part: ident(self.table, part.key) for part in parts}
        new = {key: part for part, key in ids.items()}
        for known in tx.column(f"SELECT id FROM {self.table} WHERE id IN ?", list(new)):
            del new[known]
        rows: list[Row] = []
        facets: list[Row] = []
        for key, part in new.items():
            found_by = list(self.terms_of(part))
            rows.append((key, pack(found_by), *self.to_row(part)))
            facets += [(term, key) for term in found_by]
        tx.load(self.table, ("id", "terms", *self.columns), rows)
        tx.load("facets", ("term", "owner"), sorted(facets))
        return ids

    def load(self, tx: Transaction, ids: Iterable[int]) -> Mapping[int, Part]:
        rows = tx.rows(f"SELECT id, body FROM {self.table} WHERE id IN ?", list(set(ids)))
        return {key: decode_as(self.type, body) for key, body in rows}

    def remove_unused(self, tx: Transaction, ids: Iterable[int]) -> list[Part]:
        rows = tx.rows(
            f"DELETE FROM {self.table} WHERE id IN ?"
            f" AND NOT EXISTS (SELECT 1 FROM spans WHERE {self.span_column} = {self.table}.id)"
            " RETURNING id, terms, body",
            list(set(ids)),
        )
        facets = sorted((term, key) for key, packed, _ in rows for term in unpack(packed))
        tx.many("DELETE FROM facets WHERE term = ? AND owner = ?", facets)
        return [decode_as(self.type, body) for _, _, body in rows]


def _context_row(context: StatementContext) -> Row:
    return clean(context.labels.get("user_question", "")).casefold(), encode(context)


def _shape_row(shape: Shape) -> Row:
    return (squeeze(encode(shape)),)


CONTEXTS = Parts("contexts", "context", ("question", "body"), terms.of_context, _context_row, StatementContext)
SHAPES = Parts("shapes", "shape", ("body",), terms.of_shape, _shape_row, Shape)
