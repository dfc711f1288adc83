"""Reads of records, versions and the gateway's status. Each waits a little for the recorder to catch up."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

from lineage.graph.settings import GraphSettings
from lineage.journal import JournalStatus, journal_status
from lineage.model.audit import HOWS, How
from lineage.model.errors import Forbidden, Gone, NotFound, Pending
from lineage.model.execution import Json, Viewer
from lineage.model.upstream import Upstream
from lineage.service import forgetting
from lineage.service.affected import affected
from lineage.service.answers import AnswerReader
from lineage.service.audit import Auditor
from lineage.service.check import ChangeService
from lineage.service.diff.comparison import compare
from lineage.service.graph import GraphService
from lineage.stamps.databases import StampedDatabases
from lineage.stamps.service import StampService
from lineage.store import Filters, Removed, Store

_ReadPage = Callable[[Viewer, Filters, int, str | None], Json]

_FIRST_POLL = 0.001
_SLOWEST_POLL = 0.02
_BEHIND = "The recorder has not caught up with this gateway's traffic yet. Ask again."


class Service:
    """Safe to use from many threads. Its methods block."""

    def __init__(
        self,
        open_store: Callable[[], Store],
        journal_directory: Path,
        *,
        shared: str | None = None,
        wait_seconds: float = 2.0,
        graph: GraphSettings | None = None,
        sole_tenant: str | None = None,
        exports: Sequence[str] = (),
        stamped: Sequence[StampedDatabases] = (),
        upstreams: Mapping[str, Upstream] | None = None,
        checker_megabytes: int = 1024,
    ) -> None:
        self._open_store = open_store
        self._journal_directory = journal_directory
        self._shared = shared
        self._wait_seconds = wait_seconds
        self._exports = exports
        self._sole_tenant = sole_tenant
        self.graph_settings = graph or GraphSettings()
        self._store: Store | None = None
        self._opening = threading.Lock()
        self.graph = GraphService(lambda: self.store, self.wait_for_recorder, self.graph_settings, sole_tenant)
        self._answers = AnswerReader(lambda: self.store, self.graph_settings)
        self.stamps = StampService(
            lambda: self.store, self.catch_up, self.query, self.graph.has_used, stamped, sole_tenant
        )
        self.changes = ChangeService(
            lambda: self.store,
            self.graph.reading,
            self.wait_for_recorder,
            upstreams or {},
            sole_tenant,
            checker_megabytes,
        )

    @property
    def store(self) -> Store:
        """Opened on first use, so that a store that is down fails reads and nothing else."""
        with self._opening:
            if self._store is None:
                self._store = self._open_store()
                self._store.graph_settings = self.graph_settings
            return self._store

    def viewer(self, tenant: str) -> Viewer:
        return Viewer(tenant, self._shared)

    def journal(self) -> JournalStatus | None:
        return journal_status(self._journal_directory)

    def catch_up(self) -> bool:
        """Wait until all that this gateway has relayed so far can be read. False if that takes too long."""
        journal = self.journal()
        return journal is None or self._wait_until(lambda: self.store.position(journal.id) >= journal.end)

    def _losses_counted(self) -> bool:
        """Wait for the count of statements that found no room in the journal, which do not move its end."""
        journal = self.journal()
        if journal is None or not journal.dropped:
            return True
        return self._wait_until(lambda: self.store.counters(journal.id)["gaps"] >= journal.dropped)

    def _wait_until(self, is_so: Callable[[], bool]) -> bool:
        deadline = time.monotonic() + self._wait_seconds
        pause = _FIRST_POLL
        while not is_so():
            if time.monotonic() >= deadline:
                return False
            time.sleep(pause)
            pause = min(pause * 1.5, _SLOWEST_POLL)
        return True

    def wait_for_recorder(self) -> int:
        """Catch up, and give the number of statements that are still not recorded."""
        return 0 if self.catch_up() else max(1, self.counters()["pending"])

    def query(self, viewer: Viewer, query_id: str) -> Json:
        """The record with this id, else the latest with this `query_id` label."""
        if not self.catch_up() and not self._is_final(viewer, query_id):
            raise Pending(_BEHIND)
        record = self.store.record(viewer, query_id)
        if isinstance(record, Removed):
            raise Gone("Retention has removed this record.", query_id=record.query_id)
        if record is None:
            raise NotFound("No statement has this id.")
        return record

    def _is_final(self, viewer: Viewer, query_id: str) -> bool:
        """Nothing still to be recorded can change this record. A label is never final: a later one may share it."""
        record = self.store.record(viewer, query_id)
        if isinstance(record, Removed):
            return record.query_id == query_id
        if not record or record["query_id"] != query_id or record["status"] == "running":
            return False
        journal = self.journal()
        # An outcome also reads as unknown while its recorder is silent.
        settled = record["transaction"] not in ("open", "unknown")
        return settled and not (journal and self.store.waits_for_others(journal.id))

    def queries(self, viewer: Viewer, filters: Filters, limit: int = 50, cursor: str | None = None) -> Json:
        return self._list("queries", self.store.queries, viewer, filters, limit, cursor)

    def answer(self, viewer: Viewer, answer_id: str) -> Json:
        if not (self.catch_up() and self._losses_counted()):  # A statement still on its way may belong to it.
            raise Pending(_BEHIND)
        return self._answers.get(viewer, answer_id)

    def answers(self, viewer: Viewer, filters: Filters, limit: int = 50, cursor: str | None = None) -> Json:
        return self._list("answers", self._answers.page, viewer, filters, limit, cursor)

    def _list(
        self, items: str, read: _ReadPage, viewer: Viewer, filters: Filters, limit: int, cursor: str | None
    ) -> Json:
        """A later page does not wait for the recorder, but it too says how many statements are pending."""
        pending = self.wait_for_recorder() if cursor is None else self.counters()["pending"]
        filters = self.with_tags(viewer, filters)
        page = read(viewer, filters, limit, cursor)
        warnings = self.filter_warnings(viewer, filters) if cursor is None and not page[items] else []
        return page | {"pending": pending, "warnings": [*warnings, *self._renamed(viewer, filters)]}

    def audit(
        self,
        viewer: Viewer,
        filters: Filters,
        hows: Collection[How] = HOWS,
        limit: int = 100,
        cursor: str | None = None,
    ) -> Json:
        """Who received the values of `filters.column` or `filters.tag`, among the statements that pass the others."""
        pending = self.wait_for_recorder() if cursor is None else self.counters()["pending"]
        try:
            with self.graph.reading(viewer) as reader:
                return Auditor(reader, viewer, filters, hows).page(limit, cursor, pending).to_dict()
        except NotFound:
            if pending:
                raise Pending(_BEHIND) from None
            raise

    def with_tags(self, viewer: Viewer, filters: Filters) -> Filters:
        return replace(filters, tagged=self.graph.tagged(viewer, filters.tag)) if filters.tag else filters

    def filter_warnings(self, viewer: Viewer, filters: Filters) -> list[str]:
        """Why a list with these filters may be empty by mistake."""
        return self.graph.unknown_values(viewer, filters)

    def _renamed(self, viewer: Viewer, filters: Filters) -> Iterator[str]:
        """A filter by a former name leaves out what came after the rename. Only a viewer who used that is told."""
        for name in filters.names:
            for later in self.store.later_names(name):
                by_name = Filters(column=str(later)) if later.column else Filters(table=str(later))
                if self.store.queries(viewer, by_name, limit=1)["queries"]:
                    yield f"{name} has been renamed to {later}. Filter by that name to get the later statements too."

    def diff(self, viewer: Viewer, a: str, b: str) -> Json:
        """Each is the id of a statement or of an answer."""
        if not self.catch_up() and not (self._is_final(viewer, a) and self._is_final(viewer, b)):
            raise Pending(_BEHIND)
        return compare(self.store, viewer, a, b)

    def affected(
        self, viewer: Viewer, query_id: str, since: int | None = None, limit: int = 50, cursor: str | None = None
    ) -> Json:
        if (pending := self.wait_for_recorder()) and not self._is_final(viewer, query_id):
            raise Pending(_BEHIND)
        with self.graph.reading(viewer) as reader:
            return affected(reader, viewer, query_id, max(since or 0, 0), limit, cursor) | {"pending": pending}

    def forget(self, viewer: Viewer, user_id: str, *, compact: bool = True) -> Json:
        """The caller has checked that the viewer may erase."""
        user_id, pending = forgetting.checked_user_id(user_id), self.wait_for_recorder()
        tenant = forgetting.tenant_to_change(self.store, viewer, user_id, self._sole_tenant)
        reply = forgetting.forget(self.store, tenant, user_id, pending, compact=compact)
        self.graph.forget_embeddings()
        return reply

    def versions(
        self, viewer: Viewer, dataset: str, version: int | None = None, limit: int = 100, cursor: str | None = None
    ) -> Json:
        pending = self.wait_for_recorder()
        if (versions := self.store.versions(viewer, dataset, version, limit, cursor)) is not None:
            return versions | {"pending": pending}
        if pending:
            raise Pending(_BEHIND)
        if version is not None and self.store.versions(viewer, dataset, limit=1):
            raise NotFound("This dataset has no such version.")
        raise NotFound(
            "No statement has read or written this table. Name it as upstream.database.schema.table.",
            suggestions=self.graph.near_datasets(viewer, dataset),
        )

    def status(self, viewer: Viewer) -> Json:
        """This gateway's statement counts and the lag of its exports."""
        if viewer.tenants is not None:
            raise Forbidden("The status counts every tenant's statements, so it needs an all-tenants token.")
        counts = self.counters()
        if not counts["pending"]:
            # A statement is recorded while it still runs, and reaches the exports only with its outcome. While that
            # outcome waits in the journal, "none pending, and no lag" would be false.
            behind = self.wait_for_recorder()
            counts = self.counters()
            counts["pending"] = max(counts["pending"], behind)
        statements = {name: counts[name] for name in ("relayed", "recorded", "pending", "gaps")}
        return {**statements, "store_holds_hours": self.store.holds_hours(), "exports": self.exports()}

    def exports(self) -> Json:
        journal = self.journal()
        return self.store.exports.status(journal.id, self._exports) if journal else {}

    def counters(self) -> dict[str, int]:
        """The recorder's counters, with `relayed` and `pending`."""
        counts = {"relayed": 0, "recorded": 0, "pending": 0, "gaps": 0}
        if before := self.journal():
            counts |= self.store.counters(before.id)
            # The journal is read last, so that it holds every statement that the store has counted.
            counts["relayed"] = (self.journal() or before).relayed
            counts["pending"] = max(counts["relayed"] - counts["recorded"] - counts["gaps"], 0)
        return counts

    def close(self) -> None:
        with self._opening:
            if self._store is not None:
                self._store.close()
            self._store = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
