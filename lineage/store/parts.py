"""The parts of a record that executions share: contexts and shapes. Each is stored once, and goes with its last use."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any, Generic, TypeVar

from lineage.database import Row, Transaction, clean, decode, encode, ident
from lineage.database.values import pack, squeeze, unpack
from lineage.model.execution import Context, DatasetChange, Json, Shape
from lineage.store import terms

Part = TypeVar("Part", bound=Context | Shape)


@dataclass(frozen=True)
class Parts(Generic[Part]):
    table: str
    span_column: str
    columns: tuple[str, ...]
    terms_of: Callable[[Part], set[int]]
    to_row: Callable[[Part], Row]
    from_body: Callable[[Json], Part]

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
        return {key: self.from_body(decode(body)) for key, body in rows}

    def remove_unused(self, tx: Transaction, ids: Iterable[int]) -> list[Part]:
        rows = tx.rows(
            f"DELETE FROM {self.table} WHERE id IN ?"
            f" AND NOT EXISTS (SELECT 1 FROM spans WHERE {self.span_column} = {self.table}.id)"
            " RETURNING id, terms, body",
            list(set(ids)),
        )
        facets = sorted((term, key) for key, packed, _ in rows for term in unpack(packed))
        tx.many("DELETE FROM facets WHERE term = ? AND owner = ?", facets)
        return [self.from_body(decode(body)) for _, _, body in rows]


def _fields(part: Context | Shape) -> dict[str, Any]:
    return {name: getattr(part, name) for name in part.__slots__}


def _context_row(context: Context) -> Row:
    return clean(context.labels.get("user_question", "")).casefold(), encode(_fields(context))


def _context(body: Json) -> Context:
    body["label_errors"] = tuple(body["label_errors"])
    return Context(**body)


def _shape_row(shape: Shape) -> Row:
    return (squeeze(encode(_fields(shape) | {"changes": [asdict(change) for change in shape.changes]})),)


def _shape(body: Json) -> Shape:
    body["changes"] = tuple(DatasetChange(**change) for change in body["changes"])
    return Shape(**body)


CONTEXTS = Parts("contexts", "context", ("question", "body"), terms.of_context, _context_row, _context)
SHAPES = Parts("shapes", "shape", ("body",), terms.of_shape, _shape_row, _shape)
