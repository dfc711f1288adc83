"""Checks a migration in this process, against a database's catalog and a list of statements."""

from dataclasses import dataclass

from lineage import sqltext
from lineage.analysis import analyze_statement
from lineage.check.catalog_copy import CatalogCopy, Source
from lineage.check.checker import Checker
from lineage.check.concern import words_of
from lineage.check.sources import CatalogSource
from lineage.check.values import Job
from lineage.model.upstream import Upstream
from lineage.recording.shapes import make_shape
from lineage.service.check_traffic import recorded_statement


@dataclass
class Checked:
    statements: dict  # the findings of each that has any
    definitions: dict  # by the end of each node's name
    blind_spots: list

    def broken(self):
        return {sql for sql, findings in self.statements.items() if any(each.breaks for each in findings)}


class Bench:
    def __init__(self, url, database, dialect="postgres", schema="public"):
        self._upstream, self._database, self._path = Upstream(dialect, dialect, url), database, (schema,)
        self._source = CatalogSource(self._upstream, None)
        is_postgres = dialect == "postgres"
        self._catalog = self._source.from_postgres(database) if is_postgres else self._source.from_trino([database])
        self._read, self._statements = {}, {}

    def _ask(self, name):
        self._read |= self._source.ask_trino(name)
        return self._read

    def _recorded(self, sql):
        if sql not in self._statements:
            catalog = CatalogCopy(Source(self._catalog, self._ask), self._upstream.dialect)
            names = {"database": self._database, "search_path": self._path, "dataset": self._upstream.dataset}
            form = sqltext.statements(sql, catalog.dialect)[0].form
            shape = make_shape(form, analyze_statement(sql, catalog.dialect, catalog, **names).lineage)
            self._statements[sql] = recorded_statement(shape, sql, self._database, self._path, is_native=True)
        return self._statements[sql]

    def check(self, migration, statements=()):
        checker = Checker(Job(migration, self._upstream, self._database, self._path, self._catalog), self._ask)
        applied = checker.apply(lambda line: None)
        found = {}
        for sql in (each for each in statements if applied.concern.covers(words_of(each))):
            verdict = checker.judge(self._recorded(sql))
            assert verdict.is_resolved, sql
            found |= {sql: verdict.findings} if verdict.findings else {}
        definitions = {node.split(".", 3)[3]: findings for node, findings in applied.definitions.items()}
        return Checked(found, definitions, applied.blind_spots)
