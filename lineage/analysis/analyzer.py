"""Analyse one statement, whatever its text holds."""

from __future__ import annotations

import logging
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from lineage.analysis.environment import Environment
from lineage.analysis.errors import MAX_DEPTH, Opaque, too_complex, too_deep
from lineage.analysis.findings import Findings
from lineage.analysis.repair.keywords import WRITE_STARTS
from lineage.analysis.report import Report
from lineage.analysis.statements import StatementAnalyzer
from lineage.analysis.temporary import changes_to_temporary_tables
from lineage.analysis.tokens import SqlText
from lineage.analysis.view_steps import ViewSteps
from lineage.model.analysis import Analysis
from lineage.model.catalog import CatalogLookup, Change, Refetch
from lineage.model.execution import StatementKind
from lineage.model.lineage import Lineage
from lineage.model.names import Dialect, TableName
from lineage.sqltext import classify

log = logging.getLogger(__name__)

_FRAMES_A_LEVEL = 16
_deep = threading.Lock()
_WRITES = WRITE_STARTS | {"COPY", "REFRESH", "TRUNCATE"}
_DDL = frozenset({"ALTER", "CREATE", "DROP"})


def analyze_statement(
    sql: str,
    dialect: Dialect,
    definitions: CatalogLookup | None,
    *,
    database: str | None,
    search_path: Sequence[str],
    dataset: Callable[[TableName], str],
    has_literals: bool = False,
) -> Analysis:
    """The lineage of a query, a write or DDL. It never raises: what it cannot follow is a gap."""
    environment = Environment(dialect, definitions, database, tuple(search_path), has_literals=has_literals)
    verb = ""
    try:
        source = SqlText(sql, dialect)
        verb = source.tokens[0].key.upper() if source.tokens else ""
        try:
            return _with_steps(source, environment, dataset)
        except RecursionError:
            with _deep_recursion():
                return _with_steps(source, environment, dataset)
    except Opaque as error:
        return _opaque(verb, error)
    except RecursionError:
        return _opaque(verb, too_deep())
    except MemoryError:
        return _opaque(verb, too_complex("the analysis ran out of memory"))
    except Exception as error:
        log.warning("The analysis of a statement failed with %s", type(error).__name__)  # its message may quote SQL
        return _opaque(verb, Opaque("internal_error", f"the analysis failed with {type(error).__name__}"))


def _with_steps(source: SqlText, environment: Environment, dataset: Callable[[TableName], str]) -> Analysis:
    analysis, findings = _analyze(source, environment, dataset)
    if not findings.views and not findings.writes:
        return analysis
    steps = ViewSteps(lambda text, closed: _analyze(text, closed, dataset)[0], environment, findings, dataset)
    return steps.added_to(analysis, source)


def _analyze(
    source: SqlText, environment: Environment, dataset: Callable[[TableName], str]
) -> tuple[Analysis, Findings]:
    analyzer = StatementAnalyzer(environment)
    statement = analyzer.statement(source.cursor())
    findings = analyzer.findings
    if statement.kind == "read" and _reads_only_catalog(source, analyzer):
        statement.kind = "catalog"
    report = Report(environment, findings, dataset)
    changes = (*changes_to_temporary_tables(findings), *statement.changes)
    return Analysis(report.lineage(statement), changes, report.result(statement)), findings


def _reads_only_catalog(source: SqlText, analyzer: StatementAnalyzer) -> bool:
    relations = [*analyzer.findings.tables, *analyzer.findings.views]
    if relations:
        return all(map(analyzer.environment.builtins.owns, relations))
    return any(each.session_or_catalog for each in classify(source.sql, source.dialect))


def _opaque(verb: str, cause: Opaque) -> Analysis:
    kind: StatementKind = "write" if verb in _WRITES else "ddl" if verb in _DDL else "other"
    changes: tuple[Change, ...] = (Refetch(),) if verb in _DDL or verb in ("CALL", "DO") else ()
    return Analysis(Lineage.opaque(cause.code, cause.detail, kind), changes)


@contextmanager
def _deep_recursion() -> Iterator[None]:
    """Python's own frames do not use the C stack, so a higher limit is safe; but it is the whole process's."""
    with _deep:
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(limit + MAX_DEPTH * _FRAMES_A_LEVEL)
        try:
            yield
        finally:
            sys.setrecursionlimit(limit)
