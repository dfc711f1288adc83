"""Answers: the statements that share an answer id, put together with what the graph knows of their sources."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from typing import Literal

import msgspec

from lineage.graph.settings import GraphSettings
from lineage.model.answer import Answer, AnswerSource, AnswerSummary, ReadFreshness, gave_result
from lineage.model.errors import Gone, NotFound
from lineage.model.execution import Execution, Json, Viewer, timestamp
from lineage.model.lineage import Coverage
from lineage.service.citation import citation
from lineage.store import Filters, Store, answers, records, search_terms
from lineage.store.answers import DatasetRead, Statements
from lineage.store.graph.details import add_details
from lineage.store.graph.reader import Reader
from lineage.store.graph.visibility import Visibility

_HOUR = 3_600_000_000


class AnswerReader:
    """It does not wait for the recorder; `Service` does."""

    def __init__(self, store: Callable[[], Store], settings: GraphSettings) -> None:
        self._store = store
        self._settings = settings

    def get(self, viewer: Viewer, answer_id: str) -> Json:
        now = time.time_ns() // 1000
        with self._store().database.read() as tx:
            reader = Reader(tx, Visibility(viewer, sees_unused=False), self._settings, now)
            statements = answers.statements(tx, viewer, answer_id, now)
            if not statements.found and statements.truncated:
                raise Gone("Retention has removed this answer's statements.", answer_id=answer_id)
            if not statements.found:
                raise NotFound("No recorded statement has this answer id, other than session and catalog statements.")
            reads = answers.datasets_read(tx, viewer, statements)
            nodes = reader.nodes([f"dataset:{name}" for name in reads])
            queries = records.summaries(tx, self._settings, statements.found)
            add_details(reader, nodes.values())
        summary = _summary(statements)
        sources = [self._source(name, read, nodes.get(f"dataset:{name}", {})) for name, read in reads.items()]
        return Answer(
            **msgspec.structs.asdict(summary),
            queries=queries,
            sources=sources,
            tags=sorted({tag for query in queries if query["status"] == "ok" for tag in query["tags"]}),
            citation=citation(summary, sources, [stored.execution for stored in statements.found]),
        ).to_dict()

    def page(self, viewer: Viewer, filters: Filters, limit: int, cursor: str | None) -> Json:
        with self._store().database.read() as tx:
            tx.follow_indexes()
            page = answers.page(tx, viewer, filters, limit, cursor, time.time_ns() // 1000)
        return {"answers": [_summary(each).to_dict() for each in page.answers], "next_cursor": page.next_cursor}

    def _source(self, dataset: str, read: DatasetRead, node: Json) -> AnswerSource:
        """The graph tells how fresh a dataset is now. The version that was read tells how fresh it was then."""
        present, version = node.get("freshness", {}), read.newest if read.newest and read.newest.number else None
        declared = self._settings.datasets.get(dataset)
        hours = (declared and declared.stale_after_hours) or self._settings.stale_after_hours
        state: Literal["fresh", "stale", "unknown"] = "unknown"
        if version:
            state = "stale" if read.last_read - version.committed > hours * _HOUR else "fresh"
        freshness = ReadFreshness(
            state=state,
            last_write=timestamp(version.committed) if version else None,
            rows=present["rows"] if version and present.get("query_id") == version.query_id else None,
            query_id=version.query_id if version else None,
            written_since=read.written_since,
            outdated=None if read.written_since else present.get("outdated"),
        )
        return AnswerSource(dataset, [*read.columns], sorted(read.versions), freshness)


def _summary(statements: Statements) -> AnswerSummary:
    runs = [stored.execution for stored in statements.found]
    labels = [run.context.labels for run in runs]

    def first(label: str) -> str | None:
        return next((each[label] for each in labels if label in each), None)

    read = (source.dataset for each in statements.with_results for source in each.execution.shape.lineage.sources)
    return AnswerSummary(
        answer_id=statements.answer_id,
        timestamp=timestamp(runs[-1].started),
        user_question=first("user_question"),
        agents=_distinct(agent for each in labels for agent in search_terms.agent_pipeline(each)),
        user_id=first("user_id"),
        session_id=first("session_id"),
        tenants=_distinct(run.context.tenant for run in runs),
        statements=len(runs),
        failures=sum(run.status == "error" for run in runs),
        datasets=_distinct(read),
        coverage=_coverage(runs, may_lack_some=statements.truncated or statements.unrecorded),
        truncated=statements.truncated,
        maybe_unrecorded=statements.unrecorded,
    )


def _coverage(runs: list[Execution], *, may_lack_some: bool) -> Coverage:
    """Whether the sources are all of them. The gaps of a statement that gave the agent only an error do not matter."""
    found = {_coverage_of(run) for run in runs if gave_result(run) or run.status not in ("error", "skipped")}
    if found == {"opaque"}:
        return "opaque"
    return "partial" if may_lack_some or found - {"complete"} else "complete"


def _coverage_of(run: Execution) -> Coverage:
    """The sources of a statement that is still running are not listed, so it leaves the list partial if it has any."""
    certain = (gave_result(run) or not run.shape.lineage.sources) and run.check != "mismatch"
    return "partial" if run.shape.lineage.coverage == "complete" and not certain else run.shape.lineage.coverage


def _distinct(names: Iterable[str]) -> list[str]:
    return [*dict.fromkeys(names)]
