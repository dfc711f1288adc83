"""Takes a person's questions out of the spans that are held. The rest stays, so later statements still get their id."""

from __future__ import annotations

from collections.abc import Collection

from lineage.database import Transaction, encode, ident
from lineage.database.values import decode_as
from lineage.model.trace import TraceSpan
from lineage.store import traces
from lineage.store.erasure import scope
from lineage.store.erasure.marks import Marks
from lineage.store.search import LATEST
from lineage.store.traces import Trace, TraceName

_POSITION = {"sqlite": "instr(spans, ?)", "postgres": "position(? IN spans)"}


def erase_held(tx: Transaction, tenant: str, user_id: str, trace_ids: Collection[str], now: int) -> None:
    """`trace_ids` are those of the person's statements, whose spans may not name anyone."""
    sql = f"SELECT name FROM traces WHERE tenant = ? AND {_POSITION[tx.engine]} > 0"
    mentioning = [decode_as(TraceName, name) for name in tx.column(sql, ident(tenant), encode(user_id))]
    held = traces.load(tx, [*mentioning, *(TraceName(tenant, trace_id) for trace_id in trace_ids)])
    own = {name: trace for name, trace in held.items() if name.trace_id in trace_ids or user_id in _users(trace)}
    traces.save(tx, {name: trace for name, trace in own.items() if _erase(trace, user_id, LATEST)}, now)


def erase_arriving(tx: Transaction, name: TraceName, trace: Trace) -> None:
    """A span is sent when it ends, and the one that has the question ends last."""
    starts = [span.start for span in trace.spans.values() if span.question]
    if starts and (marks := Marks(tx, min(starts))):
        contexts = scope.contexts_having(tx, "trace_id", [name.trace_id]).values()
        senders = {context.labels.get("user_id", "") for context in contexts if context.tenant == name.tenant}
        for user_id in senders | _users(trace):
            _erase(trace, user_id, marks.until(name.tenant, user_id))


def _users(trace: Trace) -> set[str]:
    return {span.user_id for span in trace.spans.values() if span.user_id}


def _erase(trace: Trace, user_id: str, until: int) -> bool:
    """One trace may serve several people, so a span beneath another's id keeps its question."""
    asking = [span for span in trace.spans.values() if span.question and until and span.start <= until]
    own = [span for span in asking if _nearest_user(trace, span) in (user_id, "")]
    for span in own:
        span.question = ""
    return bool(own)


def _nearest_user(trace: Trace, span: TraceSpan) -> str:
    seen = set()  # Bad ids may make a circle.
    while not span.user_id and span.parent in trace.spans and span.id not in seen:
        seen.add(span.id)
        span = trace.spans[span.parent]
    return span.user_id
