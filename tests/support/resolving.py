"""Runs statements on PostgreSQL first and resolves them afterwards, as a recorder that has fallen behind would."""

from collections import Counter, deque
from contextlib import ExitStack, suppress
from dataclasses import dataclass

import psycopg

from lineage.catalog.settings import AnalysisSettings
from lineage.model.clock import now
from lineage.model.execution import Batch
from lineage.model.upstream import Upstream
from lineage.recording.lookahead import ddl_among
from lineage.recording.resolution import Catalogs, Namespace, UpcomingStatement
from lineage.sqltext import Begin, Commit, Rollback, RollbackTo, Savepoint, statements


def inputs(analysis):
    """Each output's sources, as `schema.table.column`."""
    return {
        column["output"]: sorted("{schema}.{table}.{column}".format(**source) for source in column["inputs"])
        for column in analysis["column_lineage"]
    }


def gaps(analysis):
    return [gap["code"] for gap in analysis["gaps"]]


@dataclass
class Ran:
    session: "Session"
    sql: str
    at: int
    description: tuple | None
    failed: bool
    namespace: Namespace
    _resolved: object = None

    @property
    def resolved(self):
        self.session.backlog.catch_up(self)
        return self._resolved

    @property
    def analysis(self):
        return self.resolved.shape.lineage.to_dict()

    @property
    def inputs(self):
        return inputs(self.analysis)

    @property
    def verdict(self):
        return (self.resolved.check, *gaps(self.analysis))


class Backlog:
    """Nothing is resolved until a test looks at a result."""

    def __init__(self, url, **settings):
        dialect = "trino" if url.startswith("http") else "postgres"
        self.upstream = Upstream(dialect, dialect, url)
        self.settings = AnalysisSettings(**settings)
        self.waiting, self.sessions, self.state = deque(), [], {}
        self._stack, self._metrics = ExitStack(), Counter()

    def __enter__(self):
        self._start()
        return self

    def __exit__(self, *error):
        self.catalogs.close()
        self._stack.close()

    def _start(self):
        self.catalogs = Catalogs(
            {self.upstream.name: self.upstream}, self.settings, self.state, self._ddl_ahead, self._statements_ahead
        )
        self.catalogs.warm()
        for session in self.sessions:
            session.catalog = self.catalogs.session(session.key, self.upstream.name)

    def restart(self):
        self.drain()
        self.catalogs.close()
        self._start()

    def session(self, connection, database, path=("public",), user="postgres"):
        self.sessions.append(Session(self, self._stack.enter_context(connection), Namespace(database, path, user)))
        return self.sessions[-1]

    def end_sessions(self):
        self.catch_up()
        while self.sessions:
            self.sessions.pop().catalog.close()
        self._stack.close()

    def catch_up(self, last=None):
        while self.waiting and (last is None or any(ran is last for ran in self.waiting)):
            ran = self.waiting.popleft()
            ran._resolved = ran.session.record(ran)

    def drain(self):
        batch = Batch(0, self.waiting[0].at - 1 if self.waiting else now())
        self.catalogs.drain(batch)
        self.state = {key: value for key, value in (self.state | batch.state).items() if value is not None}
        self._metrics.update(batch.metrics)
        return batch

    def metrics(self):
        self.drain()
        return self._metrics

    def _statements_ahead(self, upstream):
        for ran in self.waiting:
            [statement] = statements(ran.sql, self.upstream.dialect)
            if statement.command is None:
                yield UpcomingStatement(statement.form, ran.namespace)

    def _ddl_ahead(self, upstream):
        return ddl_among(statements(ran.sql, self.upstream.dialect)[0] for ran in self.waiting)


class Session:
    def __init__(self, backlog, connection, namespace):
        self.backlog, self.connection, self.namespace = backlog, connection, namespace
        self.key = str(len(backlog.sessions))
        self.catalog = backlog.catalogs.session(self.key, backlog.upstream.name)
        self._in_transaction, self._marks = False, {}

    def run(self, *texts):
        """Run each statement on the engine, and return the last."""
        for sql in texts:
            at, description, failed = now(), None, True
            with suppress(psycopg.Error):
                at, description, failed = *self._execute(sql), False
            self.backlog.waiting.append(Ran(self, sql, at, description, failed, self.namespace))
        return self.backlog.waiting[-1]

    def _execute(self, sql):
        result = self.connection.execute(sql).pgresult
        columns = tuple(
            (result.fname(n).decode(), result.ftable(n), result.ftablecol(n)) for n in range(result.nfields)
        )
        return now(), columns or None

    def record(self, ran):
        [statement] = statements(ran.sql, self.backlog.upstream.dialect)
        resolved = None
        match statement.command:
            case None:
                resolved = self.catalog.resolve(statement.form, ran.namespace, ran.at, ran.description, sql=ran.sql)
                if resolved.changes and not ran.failed:
                    self.catalog.apply(resolved)
            case Begin():
                self._in_transaction = True
            case Savepoint(name=name):
                self._marks[name] = self.catalog.mark()
            case RollbackTo(name=name):
                self.catalog.rollback_to(self._marks[name])
            case Rollback():
                self._in_transaction = False
                self.catalog.rollback()
            case Commit():
                self._in_transaction = False
        if not self._in_transaction:
            self.catalog.commit(ran.at)
        return resolved
