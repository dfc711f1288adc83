"""Lets the new filters find the records of version 1: adds their search terms, and notes the renames among them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from lineage.database import Transaction
from lineage.store.schema.version_2.frozen import decode, ident, pack, split_dotted, unpack

_PAGE = 2000
_TRACEPARENT = re.compile(r"(?!ff)[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-[0-9a-f]{16}-[0-9a-f]{2}(?:-.*)?")
_STAR = re.compile(r"(?i)(?:\bselect|\bdistinct|\breturning|[,.])\s*\*|^\W*(?:table|copy)\b")
_COLUMN_NODES = (9 << 59, (10 << 59) - 1)
_COMMITTED = """
SELECT min(e.settled), max(e.settled) FROM execution_groups grp CROSS JOIN executions e WHERE grp.shape = ?
AND e.id BETWEEN grp.first_id AND grp.last_id AND e.group_id = grp.id AND e.status = 'ok' AND e.outcome = 'committed'
"""


def apply(tx: Transaction) -> None:
    _add_terms(tx, "contexts", lambda _, context: _context_terms(context))
    _add_terms(tx, "shapes", partial(_convert_shape, tx))


def _add_terms(tx: Transaction, table: str, terms_of: Callable[[int, Any], Iterator[int]]) -> None:
    after = -(2**63)
    while rows := tx.rows(f"SELECT id, terms, body FROM {table} WHERE id > ? ORDER BY id LIMIT {_PAGE}", after):
        updates, added = [], []
        for key, packed, body in rows:
            with suppress(ValueError):  # One damaged row must not keep the store from opening.
                new = set(terms_of(key, decode(body))) - set(unpack(packed))
                updates.append((packed + pack(list(new)), key))
                added += [(term, key) for term in new]
        tx.many(f"UPDATE {table} SET terms = ? WHERE id = ?", updates)
        tx.load("search_terms", ("term", "owner"), sorted(added))
        after = rows[-1][0]


def _context_terms(context: Any) -> Iterator[int]:
    labels = context["labels"]
    yield ident("user", context["user"])
    yield from (ident(name, labels[name]) for name in ("user_id", "source", "consumer") if name in labels)
    if trace := _TRACEPARENT.fullmatch(labels.get("traceparent", "").strip().lower()):
        yield from (ident("answer_id", trace[1]), ident("in an answer"))


def _convert_shape(tx: Transaction, key: int, shape: Any) -> Iterator[int]:
    analysis = shape["analysis"]
    _note_renames(tx, key, shape["changes"])
    yield ident("coverage", analysis["coverage"])
    columns = [(each["dataset"], name) for each in analysis["sources"] for name in each["columns_read"]]
    columns += [(each["dataset"], out["output"]) for each in analysis["writes"] for out in each["column_lineage"]]
    for view in analysis["view_datasets"]:
        parts = split_dotted(view.casefold())
        yield from (ident("table", *parts[start:]) for start in range(len(parts)))
        columns += [(view, name) for name in _view_columns(tx, view, shape["masked"])]
    for dataset, name in columns:
        parts, name = split_dotted(dataset.casefold()), name.casefold()
        yield from (ident("column", name), ident("column", parts[-1], name), ident("column", *parts, name))


def _view_columns(tx: Transaction, view: str, sql: str) -> list[str]:
    """Version 1 did not note which of a view's columns a statement used. So take those that its text could mean."""
    names = tx.column(
        "SELECT DISTINCT name FROM graph_nodes WHERE node BETWEEN ? AND ?"
        " AND dataset = (SELECT min(node) FROM graph_nodes WHERE node < ? AND name = ?)",
        *(*_COLUMN_NODES, 1 << 59, view),
    )
    columns = [split_dotted(name)[-1] for name in names]
    if _STAR.search(sql):
        return columns
    return [name for name in columns if re.search(rf"(?i)(?<!\w){re.escape(name)}(?!\w)", sql)]


def _note_renames(tx: Transaction, shape: int, changes: list[Any]) -> None:
    renames = [each for each in changes if each["action"] in ("rename", "rename_column")]
    first, last = tx.rows(_COMMITTED, shape)[0] if renames else (None, None)
    for each in renames if first else ():
        if each["action"] == "rename":
            names = each["dataset"], each["to"], "", ""
            old, new = split_dotted(each["dataset"])[-1], split_dotted(each["to"])[-1]
        else:
            old, new = each["column"], each["to"]
            names = each["dataset"], each["dataset"], old, new
        tx.run(
            "INSERT INTO former_names VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE"
            " SET first_at = least(former_names.first_at, excluded.first_at),"
            " last_at = greatest(former_names.last_at, excluded.last_at)",
            *(ident(*names), ident(old.casefold()), ident(new.casefold()), *names, first, last),
        )
