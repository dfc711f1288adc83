"""Joins spans and statements, whichever come first. Both sides hold the writers' lock, so neither misses the other.

A statement whose spans are here is labelled as it is written. Spans that come later replace the contexts of the
statements that are here. Records, filters and answers all read contexts, so only the graph needs more.
"""

from __future__ import annotations

import time
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import msgspec

from lineage.database import Transaction, ident
from lineage.model.caching import cache_within, size_of
from lineage.model.execution import Execution, StatementContext, Viewer
from lineage.model.trace import TraceSpan, trace_parent
from lineage.store import executions, gateways, search_terms, traces
from lineage.store.erasure import spans as erased_spans
from lineage.store.erasure.marks import Marks
from lineage.store.erasure.statements import erase_values, erased
from lineage.store.executions import StoredExecution
from lineage.store.graph import relabelling
from lineage.store.search import LATEST, Search
from lineage.store.traces import Trace, TraceName
from lineage.traces.tree import TraceTree

MAX_RELABELLED = 10_000  # statements of one trace, each time that spans come
PARENT_WAIT = 120 * gateways.SECOND  # An agent's span stays open, and its trace silent, for all of a slow model call.
_TRACES_A_STEP = 100
_SECONDS_A_STEP = 0.25


class SpansOfTrace(NamedTuple):
    trace_id: str
    spans: Sequence[TraceSpan]


class Received(NamedTuple):
    rejected: int = 0  # spans that their traces had no room for
    all_labelled: bool = True


def label_new(tx: Transaction, new: list[Execution]) -> list[Execution]:
    """The executions of a batch, with the labels of the spans that have come so far. It changes none in place."""
    parents = {each: parent for each in {run.context for run in new} if (parent := trace_parent(each.labels))}
    names = {context: TraceName(context.tenant, parent.trace_id) for context, parent in parents.items()}
    by_name = {name: trace.tree() for name, trace in traces.load(tx, names.values()).items()}
    trees = {context: by_name[name] for context, name in names.items() if name in by_name}
    if not trees:
        return new
    return [replace(run, context=_context(run, trees[run.context])) if run.context in trees else run for run in new]


def receive(tx: Transaction, tenant: str, waiting: deque[SpansOfTrace], now: int) -> Received:
    """Keep the spans of some traces, and label the tenant's statements that were sent in them.

    It takes traces off `waiting` for only a short while, since the recorders wait for its transaction.
    """
    deadline = time.monotonic() + _SECONDS_A_STEP
    names = [TraceName(tenant, each.trace_id) for each in islice(waiting, _TRACES_A_STEP)]
    stored, with_statements = traces.load(tx, names), _with_statements(tx, [name.trace_id for name in names])
    grown: dict[TraceName, Trace] = {}
    rejected, all_labelled = 0, True
    for name in names:
        trace = stored.get(name) or Trace()
        before = len(trace.spans)
        rejected += trace.add(waiting.popleft().spans)
        if len(trace.spans) > before:
            grown[name] = trace
            erased_spans.erase_arriving(tx, name, trace)
            if name.trace_id in with_statements:
                all_labelled &= _relabel(tx, name, trace, is_new=name not in stored)
        if time.monotonic() > deadline:
            break
    traces.save(tx, grown, now)
    return Received(rejected, all_labelled)


def stop_waiting(tx: Transaction, before: int) -> None:
    """Give the labels that were held back for a parent span, in some traces that have been silent since a time."""
    deadline = time.monotonic() + _SECONDS_A_STEP
    while time.monotonic() < deadline and (overdue := traces.longest_waiting(tx, before)):
        name, at = overdue
        trace = traces.load(tx, [name])[name]
        trace.tree().stop_waiting()
        _relabel(tx, name, trace, is_new=False)
        traces.save(tx, {name: trace}, at)


def _with_statements(tx: Transaction, trace_ids: list[str]) -> set[str]:
    terms = {search_terms.exact("trace_id", trace_id): trace_id for trace_id in trace_ids}
    return {terms[term] for term in tx.column("SELECT DISTINCT term FROM search_terms WHERE term IN ?", list(terms))}


def _relabel(tx: Transaction, name: TraceName, trace: Trace, *, is_new: bool) -> bool:
    """Tells whether that was all of the trace's statements."""
    tree = trace.tree()
    if not (is_new or tree.says_anything):
        return True
    search = Search(Viewer(name.tenant)).having("context", search_terms.exact("trace_id", name.trace_id))
    places = search.newest(tx, MAX_RELABELLED + 1)
    found = executions.load(tx, [place.id for place in places[:MAX_RELABELLED]])
    if is_new:
        labelled = [each.execution.started + 1 for each in found if each.execution.context.labels_from_trace]
        trace.forgotten_before = max(labelled, default=0)
    by_journal: defaultdict[str, dict[StoredExecution, StatementContext]] = defaultdict(dict)
    marks = Marks(tx, min((each.execution.started for each in found), default=LATEST))
    for each in found:
        context = _context(each.execution, tree, keep_earlier=each.execution.started < trace.forgotten_before)
        if marks.cover(context, each.execution.started):
            context = erased(context)
        if context.key != each.execution.context.key:
            by_journal[each.journal][each] = context
    for journal, contexts in by_journal.items():
        executions.change_contexts(tx, gateway := gateways.enrol(tx, journal), contexts)
        gateways.save(tx, gateway)
        if forgotten := [each.id for each, context in contexts.items() if context.erased]:
            erase_values(tx, forgotten)
        relabelling.move(tx, journal, {each.execution: context for each, context in contexts.items()})
    return len(places) <= MAX_RELABELLED


def _context(execution: Execution, tree: TraceTree, keep_earlier: bool = False) -> StatementContext:
    """Labels from earlier spans give way, since a parent knows better, unless those spans are forgotten."""
    context, parent = execution.context, trace_parent(execution.context.labels)
    labels = tree.labels(parent.span_id, execution.started) if parent else {}
    if keep_earlier:
        labels = labels | {name: context.labels[name] for name in context.labels_from_trace}
    return _filled(context, tuple(sorted(labels.items())))


@cache_within(2, size_of)  # Statements are stored in groups only if they share the very same context.
def _filled(context: StatementContext, from_trace: tuple[tuple[str, str], ...]) -> StatementContext:
    own = {name: value for name, value in context.labels.items() if name not in context.labels_from_trace}
    added = {name: value for name, value in from_trace if name not in own}
    own_key = context.key.rpartition("+")[0] if context.labels_from_trace else context.key
    key = f"{own_key}+{ident(repr(added)):x}" if added else own_key
    return msgspec.structs.replace(context, key=key, labels=own | added, labels_from_trace=tuple(added))
