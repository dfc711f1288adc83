"""A database with a schema in it, which says how an analysis differs from what the engine resolved."""

from contextlib import contextmanager

from lineage import Catalog, analyze
from lineage.sqltext import statements
from tests.support.cases import summary
from tests.support.engines import fresh_database
from tests.support.oracle.compare import differences
from tests.support.oracle.postgres import PostgresOracle


class Judge:
    def __init__(self, connection, database, schemas):
        self.oracle = PostgresOracle(connection)
        self.catalog = Catalog.from_dict(self.oracle.catalog(schemas))
        self.database = database
        self.path = schemas[:1]

    def faults(self, sql, path=None):
        path = path or self.path
        analysis = analyze(sql, catalog=self.catalog, database=self.database, search_path=path)
        found = [*analysis.to_dict()["gaps"], *differences(analysis.to_dict(), self.oracle.label(sql, path))]
        if summary(relayed := self._as_relayed(sql, path)) != summary(analysis.to_dict()):
            found.append(f"with neutral literals: {summary(relayed)}")
        return found + list(self._misdescribed(analysis.result or (), sql, path))

    def _as_relayed(self, sql, path):
        """The recorder analyses a statement's form, which has other literals and shorter lists."""
        [statement] = statements(sql, "postgres")
        return analyze(statement.form.neutral, catalog=self.catalog, database=self.database, search_path=path).to_dict()

    def _misdescribed(self, result, sql, path):
        """Hold the predicted result against the RowDescription."""
        self.oracle.rows("SELECT set_config('search_path', %s, false)", ",".join(path))
        connection = self.oracle.db.pgconn
        connection.prepare(b"", sql.encode())
        described = connection.describe_prepared(b"")
        if len(result) != described.nfields:
            yield f"{len(result)} result columns instead of {described.nfields}"
            return
        for at, (name, origin) in enumerate(result):
            if name and name != described.fname(at).decode():
                yield f"{described.fname(at).decode()} is called {name}"
            table = described.ftable(at) and self.oracle.relation(described.ftable(at))
            true = table and (table.name, table.columns.get(described.ftablecol(at)))
            if origin and (".".join(origin.table[1:]), origin.column) != true:
                yield f"{name} is {true}, not {origin}"


@contextmanager
def judge(server, ddl, schemas):
    with fresh_database(server) as database, database.connect() as connection:
        connection.execute(ddl.encode())
        yield Judge(connection, database.name, schemas)
