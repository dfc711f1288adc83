"""The public record, put together from an execution, its context and shape, and the versions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from msgspec.structs import replace

from lineage.database import Transaction, clean
from lineage.graph.settings import GraphSettings
from lineage.model import long_sql
from lineage.model.error_names import error_name
from lineage.model.execution import Execution, Viewer, timestamp
from lineage.model.lineage import Json, Target, Write
from lineage.model.record import Consumer, QueryText, Record
from lineage.store import executions, parameter_hashes, search_terms
from lineage.store.executions import StoredExecution
from lineage.store.flows.tags import Tagger
from lineage.store.inheritance import relatives
from lineage.store.search import Place, Search, TermMatch
from lineage.store.versions.history import History
from lineage.store.versions.pins import Lifetime, Pins, lifetimes, pins_of

_MOST_CONSUMERS = 50
_Written = TypeVar("_Written", Target, Write)


def summaries(tx: Transaction, settings: GraphSettings, found: Sequence[StoredExecution]) -> list[Json]:
    """The items of a list."""
    tagger = Tagger(tx, settings, [stored.execution for stored in found])
    return [_unversioned(stored, tagger.tags(stored.execution), long_sql.LONGEST_LISTED).summary() for stored in found]


def full(tx: Transaction, viewer: Viewer, stored: StoredExecution, settings: GraphSettings) -> Record:
    history = History.of(tx, viewer)
    pins = pins_of(history, stored.execution, stored.id, stored.unit)
    consumers = _consumers(tx, viewer, stored, lifetimes(history, pins))
    return replace(
        settled(stored, pins, Tagger(tx, settings, [stored.execution])),
        downstream_consumers=consumers[:_MOST_CONSUMERS],
        downstream_consumers_truncated=len(consumers) > _MOST_CONSUMERS,
        parameters_hash=parameter_hashes.load(tx, [stored.id]).get(stored.id),
    )


def settled(stored: StoredExecution, pins: Pins, tagger: Tagger) -> Record:
    """The record as it stands before anything has read what the statement wrote."""

    def with_version(table: _Written) -> _Written:
        made = pins.made.get(clean(table.dataset))
        return replace(table, version=made.number if made else None)

    record = tagger.with_output_tags(_unversioned(stored, tagger.tags(stored.execution)), stored.execution)
    return replace(
        record,
        target=record.target and with_version(record.target),
        writes=[with_version(write) for write in record.writes],
        parents=[parent.shown() for parent in pins.parents],
        source_lineage=[source.shown() for source in pins.sources],
    )


def _unversioned(stored: StoredExecution, tags: list[str], longest_sql: int = long_sql.LONGEST_STORED) -> Record:
    execution = stored.execution
    context, shape, labels = execution.context, execution.shape, execution.context.labels
    return Record(
        **shape.lineage.public_members(),
        query_id=stored.query_id,
        downstream_consumers=[],
        parents=[],
        source_lineage=[],
        check=execution.check,
        query=_query_text(execution, longest_sql),
        tenant_id=context.tenant,
        timestamp=timestamp(execution.started),
        agent_pipeline=search_terms.agent_pipeline(labels),
        session_id=labels.get("session_id"),
        user_question=labels.get("user_question"),
        user_id=labels.get("user_id"),
        note=labels.get("note"),
        source=labels.get("source"),
        consumer=labels.get("consumer"),
        user=context.user,
        role=context.role,
        settings=context.settings,
        trace_id=search_terms.trace_id(labels),
        answer_id=search_terms.answer_id(labels),
        status=execution.status,
        transaction=execution.transaction,
        error_code=execution.error_code,
        error_name=error_name(context.dialect, execution.error_code),
        rows=execution.rows,
        duration_ms=None if execution.duration is None else execution.duration / 1000,
        upstream=context.upstream,
        database=context.database,
        client=dict(context.client),
        masked_sql=long_sql.cut_stored(shape.masked),
        fingerprint=shape.fingerprint,
        schema=context.schema,
        labels=dict(labels),
        label_errors=list(context.label_errors),
        tags=tags,
        labels_from_trace=list(context.labels_from_trace),
        erased=context.erased,
    )


def _query_text(execution: Execution, longest: int) -> QueryText:
    sql, dialect = execution.sql, execution.context.dialect
    if len(sql) <= longest:
        return QueryText(sql, dialect)
    return QueryText(long_sql.cut_stored(sql, longest), dialect, truncated=True, full_length=long_sql.full_length(sql))


def _consumers(tx: Transaction, viewer: Viewer, writer: StoredExecution, spells: list[Lifetime]) -> list[Consumer]:
    places: set[Place] = set()
    only_inserted = all(write.operation in ("insert", "copy") for write in writer.execution.shape.lineage.writes)
    for spell in spells:
        search = Search(viewer, since=writer.execution.started, status="ok")
        if spell.until is not None:
            search.before = Place(spell.until, 0)
        search.having_one_of(_reading(tx, spell, only_inserted)).where("grp.kind <> 'ddl' AND e.id <> ?", writer.id)
        sees = f"({executions.SNAPSHOT} >= ? OR ({executions.UNIT} = ? AND e.id + 0 > ?))"
        search.where(sees, spell.since, writer.unit, writer.id)
        places.update(search.newest(tx, _MOST_CONSUMERS + 1))
    newest = sorted(places, reverse=True)[: _MOST_CONSUMERS + 1]
    readers, written = executions.load(tx, [place.id for place in newest]), {spell.dataset for spell in spells}
    return [_consumer(stored) for stored in readers if not _reads_only_snapshots(stored, written)]


def _reads_only_snapshots(reader: StoredExecution, written: set[str]) -> bool:
    """Then its time does not tell whether it saw the write."""
    lineage = reader.execution.shape.lineage
    read = written.intersection(source.dataset for source in lineage.sources)
    return bool(read) and read.issubset(lineage.past_datasets)


def _reading(tx: Transaction, spell: Lifetime, only_inserted: bool) -> list[TermMatch]:
    """To read a table's parent or partition, while it is one, is to read its rows too."""
    found = relatives(tx, spell.dataset, spell.since, only_inserted=only_inserted)
    matches = [TermMatch([search_terms.reads(each.dataset)], (), each.since, each.until) for each in found]
    in_use = search_terms.in_use(tx, [match.any_of[0] for match in matches])
    return [TermMatch([search_terms.reads(spell.dataset)]), *(each for each in matches if each.any_of[0] in in_use)]


def _consumer(stored: StoredExecution) -> Consumer:
    record = _unversioned(stored, tags=[])
    return Consumer(**{name: getattr(record, name) for name in Consumer.__struct_fields__})
