"""The spans that agents have sent, one row for each tenant and trace.

They are kept only so that later spans and later statements can be joined with them. Labels that a statement has been
given are part of its context, and stay when the spans go.

A row's `id` is the hash of its `name`, and `at` is when its latest span came. `waits` is 1 while some of its labels are
held back for a parent span that has not come.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from lineage.database import Transaction, encode, ident
from lineage.database.values import decode_as
from lineage.model.trace import TraceSpan
from lineage.traces.tree import TraceTree

MAX_TRACE_SPANS = 10_000
MAX_TRACE_BYTES = 2 << 20  # A trace's row is written whole each time that it grows.
_ROW_OVERHEAD = 150
_REMOVED_A_STEP = 500


class TraceName(NamedTuple):
    """The tenant is part of it, so that one tenant's spans never meet another's statements."""

    tenant: str
    trace_id: str

    @property
    def key(self) -> int:
        return ident("trace", self.tenant, self.trace_id)


@dataclass(slots=True)
class Trace:
    spans: dict[str, TraceSpan] = field(default_factory=dict)
    size: int = 0  # the bytes that its tenant has been charged for it
    # Statements sent before this time were labelled from spans that have since been removed.
    forgotten_before: int = 0

    def add(self, spans: Iterable[TraceSpan]) -> int:
        """Gives the number that found no room. An exporter may send a span twice, and the first one counts."""
        room, rejected = MAX_TRACE_BYTES - self.size, 0
        new = {span.id: span for span in reversed([*spans]) if span.id not in self.spans}
        self._drop_other_prompts(new.values())
        for span in sorted(new.values(), key=lambda span: span.start):  # Parents start first, and matter most.
            size = len(encode(span))
            if size <= room and len(self.spans) < MAX_TRACE_SPANS:
                self.spans[span.id], room = span, room - size
            else:
                rejected += 1
        return rejected

    def tree(self) -> TraceTree:
        return TraceTree(self.spans.values())

    def _drop_other_prompts(self, new: Iterable[TraceSpan]) -> None:
        TraceTree([*self.spans.values(), *new]).drop_other_prompts()


def load(tx: Transaction, names: Iterable[TraceName]) -> dict[TraceName, Trace]:
    keys = {name.key: name for name in names}
    rows = tx.rows("SELECT id, size, forgotten_before, spans FROM traces WHERE id IN ?", list(keys)) if keys else []
    return {
        keys[key]: Trace({span.id: span for span in decode_as(list[TraceSpan], spans)}, size, forgotten_before)
        for key, size, forgotten_before, spans in rows
    }


def save(tx: Transaction, traces: dict[TraceName, Trace], at: int) -> None:
    rows, growth = [], Counter[int]()
    for name, trace in traces.items():
        spans, tenant = encode([*trace.spans.values()]), ident(name.tenant)
        size, waits = len(spans) + _ROW_OVERHEAD, int(trace.tree().waits_for_parents)
        rows.append((name.key, tenant, at, size, trace.forgotten_before, encode([*name]), waits, spans))
        growth[tenant] += size - trace.size
    tx.run("DELETE FROM traces WHERE id IN ?", [name.key for name in traces])
    tx.load("traces", ("id", "tenant", "at", "size", "forgotten_before", "name", "waits", "spans"), rows)
    _charge(tx, growth)


def longest_waiting(tx: Transaction, before: int) -> tuple[TraceName, int] | None:
    """A trace that waits for a parent span and has been silent since before a time, and when its latest span came."""
    row = tx.row("SELECT name, at FROM traces WHERE waits = 1 AND at < ? ORDER BY at LIMIT 1", before)
    if row is None:
        return None
    name, at = row
    return decode_as(TraceName, name), at


def keep_within(tx: Transaction, tenant: str, most_bytes: int) -> None:
    """Remove the tenant's traces that have been silent longest. No tenant's traffic costs another its spans."""
    oldest = "SELECT id, size FROM traces WHERE tenant = ? ORDER BY at LIMIT ?"
    excess = (tx.value("SELECT size FROM trace_sizes WHERE tenant = ?", ident(tenant)) or 0) - most_bytes
    while excess > 0 and (rows := tx.rows(oldest, ident(tenant), _REMOVED_A_STEP)):
        keys = []
        for key, size in rows:
            if excess > 0:
                keys.append(key)
                excess -= size
        _remove(tx, keys)


def expire(tx: Transaction, before: int) -> bool:
    """Remove some traces whose last span came before a time. Tells whether there may be more."""
    keys = tx.column("SELECT id FROM traces WHERE at < ? ORDER BY at LIMIT ?", before, _REMOVED_A_STEP)
    if keys:
        _remove(tx, keys)
    return len(keys) == _REMOVED_A_STEP


def _remove(tx: Transaction, keys: list[int]) -> None:
    freed = Counter[int]()
    for tenant, size in tx.rows("DELETE FROM traces WHERE id IN ? RETURNING tenant, size", keys):
        freed[tenant] -= size
    _charge(tx, freed)


def _charge(tx: Transaction, growth: dict[int, int]) -> None:
    merge = "ON CONFLICT (tenant) DO UPDATE SET size = trace_sizes.size + excluded.size"
    tx.load("trace_sizes", ("tenant", "size"), [*growth.items()], merge)
