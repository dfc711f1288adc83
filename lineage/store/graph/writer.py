"""Keeps the graph's tables up to date, inside the store's transactions and under its writers' lock."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain

from lineage.database import Transaction
from lineage.graph import footprint
from lineage.graph.rows import CATALOG, Run
from lineage.model import dbt
from lineage.model.execution import Batch, Definition, Execution, Shape
from lineage.store.graph import (
    definitions,
    endings,
    gap_log,
    partition_links,
    read_sets,
    renames,
    routines,
    table_logic,
    word_index,
)
from lineage.store.graph.batch_totals import BatchTotals
from lineage.store.graph.grouping import ended
from lineage.store.graph.keys import dataset_key, key_of, type_at
from lineage.store.graph.tables import keys_in, put_edges, put_nodes

_GRAPHED_KINDS = frozenset(("read", "write", "ddl", "other"))
_STORED = "SELECT node, tenant FROM graph_nodes WHERE node IN ? AND tenant IN ? AND dropped = 0"


def write(tx: Transaction, batch: Batch, journal_id: str) -> None:
    """Add a batch's settled executions and its definitions. Writing a batch twice counts it twice."""
    writer = _Writer(tx, journal_id, {definition.dataset for definition in batch.definitions})
    counted, start = _counted(batch.executions, batch.earlier_ddl), 0
    for index in [index for index, execution in enumerate(counted) if execution.shape.changes]:
        if counted[index].status == "ok":
            writer.add(counted[start:index])
            writer.add_ddl(counted[index])
            start = index + 1
    writer.add(counted[start:])
    # A definition has no place in the batch's order, and must not bring back a name that has gone since.
    at = max(batch.watermark, writer.last_ddl)
    if defined := [each for each in batch.definitions if each.dataset not in writer.vacated]:
        definitions.define(tx, defined, at)
        table_logic.define(tx, defined, at)
        renames.return_readers_of_columns(tx, at)
    definitions.retire_undefined_columns(tx, _given_other_columns(counted, writer.vacated))
    routines.define(tx, batch.routines, at)


def _given_other_columns(executions: Sequence[Execution], vacated: set[str]) -> set[str]:
    """The datasets for which a snapshot or one of dbt's working tables has stood."""
    past = {dataset for shape in {each.shape for each in executions} for dataset in shape.lineage.past_datasets}
    return past | {dbt.model_name(name) for name in vacated if dbt.is_temporary_name(name)}


def totals_of(tx: Transaction, executions: Sequence[Execution], journal_id: str) -> BatchTotals:
    """What `write` would add for these executions, without writing it."""
    return _Writer(tx, journal_id, set()).totals(_counted(executions))


def _counted(executions: Sequence[Execution], earlier_ddl: Sequence[Execution] = ()) -> list[Execution]:
    """Failures, committed work, and reads whose rows were sent."""
    settled = [run for run in executions if run.settled is not None and run.shape.kind in _GRAPHED_KINDS]
    # A read in a transaction whose DDL was undone may have been of a table that never came to exist.
    undone: dict[int | None, set[str]] = defaultdict(set)
    for run in chain(earlier_ddl, settled):
        if run.shape.changes and run.transaction != "committed":
            undone[run.unit].update(name for each in run.shape.changes for name in (each.dataset, each.to) if name)
    return [
        run
        for run in settled
        if run.status == "error"
        or (run.status == "ok" and (run.transaction == "committed" or _is_sound_read(run, undone.get(run.unit))))
    ]


def _is_sound_read(run: Execution, undone: set[str] | None) -> bool:
    lineage = run.shape.lineage
    named = chain((source.dataset for source in lineage.sources), lineage.view_datasets)
    return run.shape.kind in ("read", "other") and (undone is None or undone.isdisjoint(named))


@dataclass(slots=True)
class _Writer:
    tx: Transaction
    journal_id: str
    defined: set[str]  # the relations whose definitions come with this batch
    vacated: set[str] = field(default_factory=set)  # the names that its DDL has left empty so far
    last_ddl: int = 0

    def totals(self, executions: Sequence[Execution]) -> BatchTotals:
        totals = BatchTotals(self.journal_id)
        stored, plain = partial(self.tx.rows, _STORED), partial(read_sets.with_plain_edges, self.tx)
        totals.add(executions, stored, plain, self._with_unknown_views)
        return totals

    def add(self, executions: Sequence[Execution]) -> None:
        if not executions:
            return
        tx, totals = self.tx, self.totals(executions)
        new = [row for key, row in totals.nodes.items() if key not in totals.known]
        word_index.put_words(tx, [*word_index.of_nodes(new), *word_index.of_questions(totals.questions)])
        put_nodes(tx, totals.nodes.values(), totals.known)
        put_edges(tx, [key + rest for key, rest in totals.edges.items()])
        partition_links.show_parents(tx, [(row.node, row.tenant) for row in new if type_at(row.node) == "dataset"])
        gap_log.put(tx, totals.gaps, totals.node_gaps)
        gap_log.clear_statements(tx, totals.clean_runs)
        for dataset, at in totals.emptied.items():
            gap_log.clear_contents(tx, keys_in(tx, [dataset], "dataset", "column"), Run.lower_bound(at))

    def add_ddl(self, execution: Execution) -> None:
        """Add a statement that creates, drops or renames. What it replaces ends before its own edges begin."""
        shape, at = execution.shape, ended(execution)
        self.last_ddl = max(self.last_ddl, at)
        sources = [dataset_key(dbt.model_name(source.dataset)) for source in shape.lineage.sources]
        for dataset in _created(shape):
            endings.replace_contents(self.tx, dataset_key(dataset), at, sources)
        self.add([execution])
        for change in shape.changes:
            renames.apply(self.tx, change, execution.context.tenant, at)
            if change.action in ("drop", "rename"):
                self.vacated.add(change.dataset)
            if change.action in ("create", "rename"):
                self.vacated.discard(change.to or change.dataset)
        definitions.define(self.tx, _views_created(shape), at)

    def _with_unknown_views(self, shapes: set[Shape]) -> set[Shape]:
        """Those that read a view whose definition the graph lacks, where a chain through the view would break."""
        views = {shape: footprint.views_of(shape.lineage) for shape in shapes if shape.lineage.views_as_tables}
        keys = {
            view: key_of(f"derivation:{view}") for each in views.values() for view in each if view not in self.defined
        }
        known = {node for node, _ in self.tx.rows(_STORED, list(keys.values()), [CATALOG])} if keys else set()
        return {shape for shape, each in views.items() if any(keys[view] not in known for view in each if view in keys)}


def _created(shape: Shape) -> list[str]:
    """The names under which the statement has certainly put a new relation."""
    if any(gap.code == "conditional" for gap in shape.lineage.gaps):
        return []
    created = [change.dataset for change in shape.changes if change.action == "create"]
    return [dataset for dataset in created if not dbt.is_temporary_name(dataset)]


def _views_created(shape: Shape) -> list[Definition]:
    """A view may be made, read and dropped before the catalog is heard from, so CREATE VIEW itself defines it."""
    return [
        Definition(write.dataset, "view", {output.output: "" for output in write.column_lineage}, lineage=shape.lineage)
        for write in shape.lineage.writes
        if shape.kind == "ddl" and write.operation == "create_view"
    ]
