"""Stores on both engines, and a stand-in for the recorder that writes analysed statements to them."""

from contextlib import ExitStack
from itertools import count

import msgspec

from lineage.model.execution import Batch, DatasetChange, Execution, Shape, StatementContext, Viewer, query_id
from lineage.model.lineage import Lineage
from lineage.store import open_store
from lineage.store.settings import RetentionSettings

EVERYONE = Viewer("*")
SECOND = 1_000_000
DAY = 86_400 * SECOND


class Clock:
    def __init__(self):
        self.now = 1_773_568_800 * SECOND  # 2026-03-15T10:00:00Z

    def __call__(self):
        return self.now

    def tick(self, microseconds=1000):
        self.now += microseconds
        return self.now


class Site(ExitStack):
    """One store's location. Everything opened on it shares a clock."""

    def __init__(self, location):
        super().__init__()
        self.location = location
        self.clock = Clock()
        self._journals = count(1)

    def open(self, shared=None, **retention):
        store = open_store(self.location, shared=shared, retention=RetentionSettings(**retention), clock=self.clock)
        return self.enter_context(store)

    def gateway(self, shared=None, **retention):
        return Gateway(self.open(shared, **retention), f"{next(self._journals):010x}", self.clock)


def dataset(table):
    return f"pg.shop.public.{table}"


def _table(name):
    return {"table": f"public.{name}", "dataset": dataset(name)}


def shape(reads=(), into=None, operation="insert", *, kind=None, columns=("id",), changes=(), text=None, **facts):
    kind = kind or ("write" if into else "read")
    target = into and _table(into) | {"operation": operation}
    public = Lineage.empty(kind).to_dict() | {
        "upstream_tables": [f"public.{name}" for name in reads],
        "sources": [
            _table(name)
            | {"columns_read": list(columns)}
            | {f"{role}_columns": [] for role in ("filter", "join", "group", "sort")}
            for name in reads
        ],
        "target": target,
        "writes": [target | {"column_lineage": []}] if target else [],
        **facts,
    }
    text = text or f"{operation if into else kind} {into or ''} FROM {', '.join(reads)}"
    key = repr((text, public, changes))
    return Shape(key, f"{hash(text) & 0xFFFFFFFF:x}", text, kind, msgspec.convert(public, Lineage), changes)


def create_as(into, *reads):
    return shape(reads, into, "create_table_as", changes=(DatasetChange("create", dataset(into)),))


def rename(old, new):
    return shape(kind="ddl", changes=(DatasetChange("rename", dataset(old), dataset(new)),))


def context(tenant="acme", errors=(), client=None, **labels):
    fields = (tenant, "pg", "postgres", "shop", "public", f"{tenant}_login", labels, errors, client or {})
    return StatementContext(repr(fields), *fields)


class Gateway:
    def __init__(self, store, journal, clock):
        self.store = store
        self.journal = journal
        self.clock = clock
        self.position = store.attach(journal).position

    def execution(self, statement, who=None, **fields):
        """A statement that succeeded and committed, unless `fields` say otherwise."""
        self.position += 200
        started = self.clock.tick()
        done = {"status": "ok", "transaction": "committed", "rows": 1, "duration": 100, "settled": self.clock.tick(100)}
        fields = {"sql": statement.masked, "unit": self.position, "snapshot": started, **done, **fields}
        return Execution(self.position, who or context(), statement, started=started, **fields)

    def batch(self, *executions, **fields):
        return Batch(self.position, self.clock.tick(), list(executions), **fields)

    def write(self, *executions, **fields):
        self.store.write(self.journal, self.batch(*executions, **fields))
        for execution in executions:
            execution.stored = True
        return [self.id_of(execution) for execution in executions]

    def run(self, statement, who=None, **fields):
        return self.write(self.execution(statement, who, **fields))[0]

    def transaction(self, *statements, who=None):
        executions = [self.execution(statement, who) for statement in statements]
        for execution in executions:
            execution.unit, execution.settled = executions[0].number, self.clock.now
        return self.write(*executions)

    def id_of(self, execution):
        return execution.engine_id or query_id(self.journal, execution.number)

    def record(self, name, viewer=EVERYONE):
        return self.store.record(viewer, name)

    def maintain(self):
        self.write()
        self.store.maintain(self.journal)

    def versions(self, table, viewer=EVERYONE, **options):
        reply = self.store.versions(viewer, dataset(table), **options)
        return reply and reply["versions"]


def parents(record):
    return {each["dataset"].removeprefix(dataset("")): each["version"] for each in record["parents"]}


def sources(record):
    return {
        each["dataset"].removeprefix(dataset("")): (each["first"], each["last"]) for each in record["source_lineage"]
    }
