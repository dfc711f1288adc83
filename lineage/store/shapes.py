"""Shapes as rows. Each is stored once, and is removed with its last use."""

from __future__ import annotations

from collections.abc import Iterable

from lineage.database import Transaction, encode, ident
from lineage.database.values import decode_as, pack, squeeze
from lineage.model.execution import Shape
from lineage.store import search_terms


def id_of(shape: Shape) -> int:
    return ident("shapes", shape.key)


def save(tx: Transaction, shapes: Iterable[Shape]) -> dict[Shape, int]:
    """Store those that are new, and give the id of each."""
    ids = {shape: id_of(shape) for shape in shapes}
    new = {key: shape for shape, key in ids.items()}
    for known in tx.column("SELECT id FROM shapes WHERE id IN ?", list(new)):
        del new[known]
    terms = {key: list(search_terms.of_shape(shape)) for key, shape in new.items()}
    rows = [(key, pack(terms[key]), squeeze(encode(shape))) for key, shape in new.items()]
    tx.load("shapes", ("id", "terms", "body"), rows)
    search_terms.add(tx, terms)
    return ids


def load(tx: Transaction, ids: Iterable[int]) -> dict[int, Shape]:
    return {key: decode_as(Shape, body) for key, body in tx.rows("SELECT id, body FROM shapes WHERE id IN ?", set(ids))}


def remove_unused(tx: Transaction, ids: Iterable[int]) -> None:
    unused = "NOT EXISTS (SELECT 1 FROM execution_groups WHERE shape = shapes.id)"
    search_terms.remove(tx, tx.mapping(f"DELETE FROM shapes WHERE id IN ? AND {unused} RETURNING id, terms", set(ids)))
