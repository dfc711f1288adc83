"""Executions as rows.

Each execution is one thin row. Those of a batch that share a context, a shape and a short bucket of time form an
execution group, and lists are indexed by group, so that a statement which repeats adds no index entry.

A row leaves out what is usual, since SQLite stores a 0 or an empty text in no bytes. `snapshot` is 0 where it equals
`started`, and `unit` where it equals `id`. The text is in `literals`, or else in `sql`; with neither it is the shape's.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from lineage.database import Transaction, clean, ident
from lineage.model.execution import Execution, ResultCheck, Shape, StatementContext, query_id
from lineage.store import contexts, parameter_hashes, settlements, shapes
from lineage.store.gateways import NUMBER_BITS, NUMBER_MASK, SILENCE, Gateway
from lineage.store.literals import literals_of, text_of
from lineage.store.settlements import BUCKET_BITS as BUCKET_BITS

SNAPSHOT = "coalesce(nullif(e.snapshot, 0), e.started)"
UNIT = "coalesce(nullif(e.unit, 0), e.id)"
_CHECK_SIGNS: dict[ResultCheck, str] = {"unchecked": "", "matches": "=", "mismatch": "!"}
_CHECKS = {spelling: check for check, sign in _CHECK_SIGNS.items() for spelling in (sign, check)}  # Format 1 has words.
_COLUMNS = (
    *("id", "group_id", "sql", "literals", "started", "snapshot", "settled", "unit", "duration", "row_count"),
    *("status", "outcome", "checked", "error_code", "engine_id"),
)
_GROUP_COLUMNS = ("id", "first_id", "last_id", "bucket", "context", "shape", "tenant", "kind")


@dataclass(frozen=True, slots=True)
class StoredExecution:
    """An execution read back from the store."""

    id: int
    journal: str
    execution: Execution
    gateway_seen: int  # when its gateway last wrote to the store

    @property
    def query_id(self) -> str:
        return self.execution.engine_id or query_id(self.journal, self.execution.number)

    @property
    def unit(self) -> int:
        return self.id & ~NUMBER_MASK | self.execution.unit

    def as_of(self, now: int) -> StoredExecution:
        """Nobody can tell what became of a statement that a dead gateway left in flight."""
        execution = self.execution
        if execution.settled is not None or self.gateway_seen >= now - SILENCE:
            return self
        status = "unknown" if execution.status == "running" else execution.status
        transaction = "unknown" if execution.transaction == "open" else execution.transaction
        return replace(self, execution=replace(execution, status=status, transaction=transaction))


@dataclass(slots=True)
class _Group:
    id: int
    first_id: int  # the lowest and the highest id among its executions
    last_id: int
    context: StatementContext
    pieces: list[str]  # its shape's text, cut at the literals


# By the context's key, the shape and the bucket of time. Each connection has its own copy of an equal context.
_Groups = dict[tuple[str, Shape, int], _Group]


def _new_group(gateway: Gateway, key: int, context: StatementContext, shape: Shape) -> _Group:
    gateway.group_count += 1
    return _Group(gateway.base | gateway.group_count, key, key, context, clean(shape.masked).split("?"))


def save(tx: Transaction, gateway: Gateway, executions: Sequence[Execution]) -> None:
    base = gateway.base
    old_groups = delete(tx, [base | each.number for each in executions if each.stored])
    # This loop runs for every statement. The sqlite3 module binds "" and 0 much faster than None.
    groups: _Groups = {}
    rows, text_sizes = [], []
    for each in executions:
        key, started, shape, sql = base | each.number, each.started, each.shape, each.sql
        group = groups.get(shared := (each.context.key, shape, started >> BUCKET_BITS))
        if group is None:
            group = groups[shared] = _new_group(gateway, key, each.context, shape)
        elif key > group.last_id:
            group.last_id = key
        elif key < group.first_id:
            group.first_id = key
        sql = "" if sql == shape.masked else clean(sql)
        literals = sql and literals_of(sql, group.pieces, each.context)
        text_sizes.append(len(literals or sql))
        snapshot, unit = each.snapshot, each.unit
        rows.append((
            key, group.id, "" if literals else sql, literals, started, 0 if snapshot == started else snapshot,
            each.settled or 0, base | unit if unit and unit != each.number else 0, each.duration, each.rows,
            each.status, each.transaction, _CHECK_SIGNS[each.check],
            clean(each.error_code) if each.error_code else "", _engine_id(each.engine_id) if each.engine_id else "",
        ))  # fmt: skip
    tx.load("executions", _COLUMNS, rows)
    context_ids = _save_groups(tx, groups)
    remove_empty_groups(tx, old_groups)
    _save_stamps(tx, base, [each for each in executions if each.stamps])
    parameter_hashes.save(tx, base, executions)
    settlements.save(tx, gateway, executions, text_sizes, context_ids)


def _engine_id(text: str) -> str:
    return clean(text[:256])  # it is indexed


def _save_groups(tx: Transaction, groups: _Groups) -> dict[str, int]:
    """Gives the id of each context, by its key."""
    context_ids = contexts.save(tx, {group.context for group in groups.values()})
    shape_ids = shapes.save(tx, {shape for _, shape, _ in groups})
    rows = [
        (group.id, group.first_id, group.last_id, bucket, context_ids[group.context], shape_ids[shape],
         ident(group.context.tenant), shape.kind)
        for (_, shape, bucket), group in groups.items()
    ]  # fmt: skip
    tx.load("execution_groups", _GROUP_COLUMNS, rows)
    return {context.key: key for context, key in context_ids.items()}


def _save_stamps(tx: Transaction, base: int, executions: Sequence[Execution]) -> None:
    """The first claim of a stamp wins, so a client cannot take another's by raising a notice of its own."""
    rows = [
        (ident(stamp), base | each.number, ident(each.context.tenant), each.started, clean(stamp).encode())
        for each in executions
        for stamp in each.stamps
    ]
    tx.many("INSERT INTO stamps VALUES (?, ?, ?, ?, 'new', ?) ON CONFLICT (stamp) DO NOTHING", rows)


def change_contexts(tx: Transaction, gateway: Gateway, changes: Mapping[StoredExecution, StatementContext]) -> None:
    """Move some of a gateway's executions to new groups that have these contexts. All else about them stays."""
    groups: _Groups = {}
    moves = []
    for stored, context in changes.items():
        key, execution = stored.id, stored.execution
        if (shared := (context.key, execution.shape, execution.started >> BUCKET_BITS)) not in groups:
            groups[shared] = _new_group(gateway, key, context, execution.shape)
        group = groups[shared]
        group.first_id, group.last_id = min(group.first_id, key), max(group.last_id, key)
        moves.append((group.id, key))
    old_groups = set(tx.column("SELECT group_id FROM executions WHERE id IN ?", [key for _, key in moves]))
    _save_groups(tx, groups)
    tx.many("UPDATE executions SET group_id = ? WHERE id = ?", moves)
    remove_empty_groups(tx, old_groups)


def delete(tx: Transaction, ids: Sequence[int]) -> set[int]:
    """Delete executions, and give the groups that held them."""
    if not ids:
        return set()
    parameter_hashes.delete(tx, ids)
    return set(tx.column("DELETE FROM executions WHERE id IN ? RETURNING group_id", ids))


def remove_empty_groups(tx: Transaction, groups: set[int]) -> list[StatementContext]:
    """Remove those of the groups that hold no execution, and what only they used. Gives the contexts that went."""
    if not groups:
        return []
    rows = tx.rows(
        "DELETE FROM execution_groups WHERE id IN ? AND (SELECT e.id FROM executions e"
        " WHERE e.id BETWEEN execution_groups.first_id AND execution_groups.last_id"
        " AND e.group_id = execution_groups.id ORDER BY e.id LIMIT 1) IS NULL"
        " RETURNING context, shape",
        groups,
    )
    shapes.remove_unused(tx, [shape for _, shape in rows])
    return contexts.remove_unused(tx, [context for context, _ in rows])


def load(tx: Transaction, ids: Sequence[int]) -> list[StoredExecution]:
    """The executions that exist, in the order of `ids`."""
    if not ids:
        return []
    rows = tx.rows(
        f"SELECT grp.context, grp.shape, g.journal, g.seen, e.{', e.'.join(_COLUMNS)}"
        " FROM executions e CROSS JOIN execution_groups grp CROSS JOIN gateways g"
        f" WHERE e.id IN ? AND grp.id = e.group_id AND g.id = e.id >> {NUMBER_BITS}",
        ids,
    )
    by_context = contexts.load(tx, (row[0] for row in rows))
    by_shape = shapes.load(tx, (row[1] for row in rows))
    found = {
        row[0]: StoredExecution(row[0], journal, _execution(by_context[context], by_shape[shape], row), gateway_seen)
        for context, shape, journal, gateway_seen, *row in rows
    }
    return [found[key] for key in ids if key in found]


def _execution(context: StatementContext, shape: Shape, row: Sequence[Any]) -> Execution:
    key, _, sql, literals, started, snapshot, settled, unit, duration, rows, *outcomes = row
    status, outcome, check, error_code, engine_id = outcomes
    return Execution(
        number=key & NUMBER_MASK,
        context=context,
        shape=shape,
        sql=text_of(literals, clean(shape.masked), context) if literals else sql or shape.masked,
        started=started,
        unit=(unit or key) & NUMBER_MASK,
        snapshot=snapshot or started,
        status=status,
        transaction=outcome,
        duration=duration,
        rows=rows,
        error_code=error_code or None,
        check=_CHECKS[check],
        settled=settled or None,
        engine_id=engine_id or None,
        stored=True,
    )


def unsettled(tx: Transaction, gateway: Gateway, but_for: Container[int] = ()) -> list[Execution]:
    own = (key for key in unsettled_ids(tx) if key >> NUMBER_BITS == gateway.id)
    return load_whole(tx, [key for key in own if key & NUMBER_MASK not in but_for])


def load_whole(tx: Transaction, ids: Sequence[int]) -> list[Execution]:
    """With all that is needed to save them again."""
    found = {stored.id: stored.execution for stored in load(tx, ids)}
    for key, stamp in tx.rows("SELECT execution, text FROM stamps WHERE execution IN ?", list(found)):
        found[key].stamps += (stamp.decode(),)
    for key, parameters_hash in parameter_hashes.load(tx, ids).items():
        found[key].parameters_hash = parameters_hash
    return list(found.values())


def unsettled_ids(tx: Transaction) -> Iterable[int]:
    return sorted(tx.column("SELECT id FROM executions WHERE settled = 0"))
