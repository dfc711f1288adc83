"""The executions of the batch being gathered, and the values that they share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from hashlib import blake2b
from itertools import filterfalse

import orjson

from lineage.labels import Claims
from lineage.labels.settings import LabelSettings
from lineage.model.execution import Batch, Execution, Json, LongTransaction, StatementContext, TransactionOutcome
from lineage.model.long_sql import cut, cut_masked
from lineage.model.upstream import Upstream
from lineage.recording.long_transactions import SetAside
from lineage.recording.resolution import Catalogs, Namespace
from lineage.recording.settings import RecorderSettings
from lineage.recording.shapes import waiting_shape
from lineage.sqltext import Statement, with_hidden_body

_NOT_A_HOME = ("$user", "pg_temp", "pg_catalog")


class BatchBuilder:
    """An execution is handed over each time that it changes, and a last time when it is settled."""

    def __init__(
        self,
        catalogs: Catalogs,
        set_aside: SetAside,
        upstreams: Mapping[str, Upstream],
        settings: RecorderSettings,
        labels: LabelSettings | None = None,
        parameter_key: bytes = b"",
    ) -> None:
        self.catalogs = catalogs
        self.set_aside = set_aside
        self.upstreams = upstreams
        self.masks_literals = settings.literals == "mask"
        self.settled: list[Execution] = []
        self._pinned = labels.pinned() if labels else {}
        self._parameter_key = parameter_key
        self._touched: dict[int, Execution] = {}
        self._long_transactions: list[LongTransaction] = []

    def context(
        self,
        upstream: str,
        tenant: str,
        user: str,
        namespace: Namespace,
        claims: Sequence[Claims],
        role: str | None,
        settings: dict[str, str],
    ) -> StatementContext:
        """Who is asking. Of the claims, a later one overrides an earlier, and the login's pinned labels all."""
        labels: dict[str, str] = {}
        client: Json = {}
        errors: tuple[str, ...] = ()
        for claim in claims:
            labels |= claim.labels
            client |= claim.client
            errors = tuple(dict.fromkeys(errors + claim.errors)) if claim.errors else errors
        if pinned := self._pinned.get(user):
            overridden = [name for name, value in pinned.items() if labels.get(name, value) != value]
            errors += tuple(f"{name}: pinned for this login" for name in overridden)
            labels |= pinned
        schema = next(filterfalse(_NOT_A_HOME.__contains__, namespace.search_path), None)
        dialect = self.upstreams[upstream].dialect
        fields = (tenant, upstream, dialect, namespace.database, schema, user, labels, errors, client, role)
        return StatementContext(_key((*fields, settings)), *fields, settings=settings)

    def parameters_hash(self, tenant: str, digest: bytes) -> str:
        """The relay cannot reach the store, so its digest has no key. Whoever saw that could test guesses with it."""
        return blake2b(digest + tenant.encode(), key=self._parameter_key, digest_size=16).hexdigest()

    def begin(self, number: int, context: StatementContext, statement: Statement, at: int) -> Execution:
        """A running execution, a transaction of its own until told otherwise, that has yet to be given its shape."""
        execution = Execution(number, context, waiting_shape(statement.form), self.sql(statement), at, number, at)
        self.touch(execution)
        return execution

    def sql(self, statement: Statement) -> str:
        """The text for the record."""
        if self.masks_literals:
            return cut_masked(statement.form.masked)
        return cut(with_hidden_body(statement.sql) if statement.form.has_do_body else statement.sql)

    def touch(self, execution: Execution) -> None:
        """An unsettled execution is new or has changed."""
        self._touched[execution.number] = execution

    def settle(self, executions: Iterable[Execution], outcome: TransactionOutcome, at: int) -> None:
        for execution in executions:
            execution.transaction, execution.settled = outcome, at
            self.settled.append(execution)

    def settle_set_aside(self, unit: int, outcome: TransactionOutcome, at: int, after: int = 0) -> None:
        """Settle what a transaction has set aside, or only its statements with numbers above `after`."""
        if unit in self.set_aside.pieces and (pieces := self.set_aside.take(unit, after)):
            self._long_transactions.append(LongTransaction(pieces, outcome, at, place=len(self.settled)))

    def drain(self, batch: Batch) -> None:
        batch.long_transactions, self._long_transactions = self._long_transactions, []
        batch.state.update(self.set_aside.unsaved)
        self.set_aside.unsaved.clear()
        batch.executions += self.settled
        batch.executions += [execution for execution in self._touched.values() if execution.settled is None]
        metrics = Counter[str](recorded=[execution.stored for execution in batch.executions].count(False))
        for shape, count in Counter([execution.shape for execution in self.settled]).items():
            metrics[f"coverage_{shape.lineage.coverage}"] += count
        batch.metrics |= +metrics
        self.settled, self._touched = [], {}


def _key(fields: object) -> str:
    return blake2b(orjson.dumps(fields, option=orjson.OPT_SORT_KEYS), digest_size=16).hexdigest()
