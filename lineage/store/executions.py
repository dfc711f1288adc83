"""Executions as rows: one thin row each, grouped into spans, and logged in the order in which they settle."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from lineage.database import Row, Transaction, clean, ident
from lineage.database.values import pack
from lineage.model.execution import Execution, Shape, StatementContext, query_id
from lineage.store.gateways import NUMBER_BITS, NUMBER_MASK, SILENCE, Gateway
from lineage.store.parts import CONTEXTS, SHAPES

BUCKET_BITS = 16  # 66 ms. A list sorts one bucket at a time.
_SETTLEMENT_SIZE = 500
_COLUMNS = (
    *("id", "span", "sql", "started", "snapshot", "settled", "unit", "duration", "row_count"),
    *("status", "outcome", "checked", "error_code", "engine_id"),
)
_SPAN_COLUMNS = ("id", "first_id", "last_id", "bucket", "context", "shape", "tenant", "kind")


@dataclass(frozen=True, slots=True)
class Stored:
    """An execution read back from the store."""

    id: int
    journal: str
    execution: Execution
    heard: int  # when its gateway last wrote

    @property
    def query_id(self) -> str:
        return self.execution.engine_id or query_id(self.journal, self.execution.number)

    @property
    def unit(self) -> int:
        return self.id & ~NUMBER_MASK | self.execution.unit

    def as_of(self, now: int) -> Stored:
        """Nobody can tell what became of a statement that a dead gateway left in flight."""
        execution = self.execution
        if execution.settled is not None or self.heard >= now - SILENCE:
            return self
        status = "unknown" if execution.status == "running" else execution.status
        transaction = "unknown" if execution.transaction == "open" else execution.transaction
        return replace(self, execution=replace(execution, status=status, transaction=transaction))


def save(tx: Transaction, gateway: Gateway, executions: Sequence[Execution]) -> None:
    base = gateway.base
    old_spans = delete(tx, [base | each.number for each in executions if each.stored])
    # This loop runs for every statement. The sqlite3 module binds "" and 0 much faster than None.
    spans: dict[tuple[StatementContext, Shape, int], list[int]] = {}
    rows = []
    for each in executions:
        key, started, shape, sql = base | each.number, each.started, each.shape, each.sql
        span = spans.get(group := (each.context, shape, started >> BUCKET_BITS))
        if span is None:
            gateway.spans += 1
            span = spans[group] = [base | gateway.spans, key, key]
        elif key > span[2]:
            span[2] = key
        elif key < span[1]:
            span[1] = key
        rows.append((
            key, span[0], "" if sql == shape.masked else clean(sql), started, each.snapshot or started,
            each.settled or 0, base | (each.unit or each.number), each.duration, each.rows,
            each.status, each.transaction, each.check,
            clean(each.error_code) if each.error_code else "", _engine_id(each.engine_id) if each.engine_id else "",
        ))  # fmt: skip
    tx.load("executions", _COLUMNS, rows)
    _save_spans(tx, spans)
    remove_empty_spans(tx, old_spans)
    _save_stamps(tx, base, [each for each in executions if each.stamps])
    _save_settlements(tx, gateway, [row for row in rows if row[5]])


def _engine_id(text: str) -> str:
    return clean(text[:256])  # it is indexed


def _save_spans(tx: Transaction, spans: dict[tuple[StatementContext, Shape, int], list[int]]) -> None:
    contexts = CONTEXTS.save(tx, {context for context, _, _ in spans})
    shapes = SHAPES.save(tx, {shape for _, shape, _ in spans})
    tenants = {tenant: ident(tenant) for tenant in {context.tenant for context in contexts}}
    rows = [
        (*span, bucket, contexts[context], shapes[shape], tenants[context.tenant], shape.kind)
        for (context, shape, bucket), span in spans.items()
    ]
    tx.load("spans", _SPAN_COLUMNS, rows)


def _save_stamps(tx: Transaction, base: int, executions: Sequence[Execution]) -> None:
    """The first claim of a stamp wins, so a client cannot take another's by raising a notice of its own."""
    rows = [
        (ident(stamp), base | each.number, ident(each.context.tenant), each.started, clean(stamp).encode())
        for each in executions
        for stamp in each.stamps
    ]
    tx.many("INSERT INTO stamps VALUES (?, ?, ?, ?, 'new', ?) ON CONFLICT (stamp) DO NOTHING", rows)


def _save_settlements(tx: Transaction, gateway: Gateway, rows: Sequence[Row]) -> None:
    settlements = []
    for start in range(0, len(rows), _SETTLEMENT_SIZE):
        some = rows[start : start + _SETTLEMENT_SIZE]
        gateway.settled += len(some)
        snapshot = min([row[4] for row in some])
        settlements.append((gateway.base | gateway.settled, some[-1][5], snapshot, pack([row[0] for row in some])))
    tx.many("INSERT INTO settlements VALUES (?, ?, ?, ?)", settlements)


def delete(tx: Transaction, ids: Sequence[int]) -> set[int]:
    """Delete executions, and give the spans that held them."""
    return set(tx.column("DELETE FROM executions WHERE id IN ? RETURNING span", ids)) if ids else set()


def remove_empty_spans(tx: Transaction, spans: set[int]) -> list[StatementContext]:
    """Remove those that hold no execution, and the parts that only they used. Gives the contexts that went."""
    if not spans:
        return []
    rows = tx.rows(
        "DELETE FROM spans WHERE id IN ? AND (SELECT e.id FROM executions e"
        " WHERE e.id BETWEEN spans.first_id AND spans.last_id AND e.span = spans.id ORDER BY e.id LIMIT 1) IS NULL"
        " RETURNING context, shape",
        spans,
    )
    SHAPES.remove_unused(tx, [shape for _, shape in rows])
    return CONTEXTS.remove_unused(tx, [context for context, _ in rows])


def load(tx: Transaction, ids: Sequence[int]) -> list[Stored]:
    """The executions that exist, in the order of `ids`."""
    if not ids:
        return []
    rows = tx.rows(
        f"SELECT s.context, s.shape, g.journal, g.seen, e.{', e.'.join(_COLUMNS)}"
        " FROM executions e CROSS JOIN spans s CROSS JOIN gateways g"
        f" WHERE e.id IN ? AND s.id = e.span AND g.id = e.id >> {NUMBER_BITS}",
        ids,
    )
    contexts = CONTEXTS.load(tx, (row[0] for row in rows))
    shapes = SHAPES.load(tx, (row[1] for row in rows))
    found = {
        row[0]: Stored(row[0], journal, _execution(contexts[context], shapes[shape], row), heard)
        for context, shape, journal, heard, *row in rows
    }
    return [found[key] for key in ids if key in found]


def _execution(context: StatementContext, shape: Shape, row: Sequence[Any]) -> Execution:
    key, _, sql, started, snapshot, settled, unit, duration, rows, status, outcome, check, error_code, engine_id = row
    return Execution(
        number=key & NUMBER_MASK,
        context=context,
        shape=shape,
        sql=sql or shape.masked,
        started=started,
        unit=unit & NUMBER_MASK,
        snapshot=snapshot,
        status=status,
        transaction=outcome,
        duration=duration,
        rows=rows,
        error_code=error_code or None,
        check=check,
        settled=settled or None,
        engine_id=engine_id or None,
        stored=True,
    )


def unsettled(tx: Transaction, gateway: Gateway) -> list[Execution]:
    ids = [key for key in unsettled_ids(tx) if key >> NUMBER_BITS == gateway.id]
    found = {stored.id: stored.execution for stored in load(tx, ids)}
    for key, stamp in tx.rows("SELECT execution, text FROM stamps WHERE execution IN ?", ids):
        found[key].stamps += (stamp.decode(),)
    return list(found.values())


def unsettled_ids(tx: Transaction) -> Iterable[int]:
    return sorted(tx.column("SELECT id FROM executions WHERE settled = 0"))
