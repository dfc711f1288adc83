"""Analyse one statement, whatever its text holds."""

from __future__ import annotations

import logging
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from lineage.analysis.errors import MAX_DEPTH, Opaque, too_complex, too_deep
from lineage.analysis.repair.keywords import WRITE_STARTS
from lineage.analysis.report import Report
from lineage.analysis.session import Session
from lineage.analysis.statements import Statements
from lineage.analysis.temporary import changes_to_temporary_tables
from lineage.analysis.tokens import Source
from lineage.model.analysis import Analysis, opaque
from lineage.model.catalog import Change, Definitions, Refetch
from lineage.model.execution import Kind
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
    definitions: Definitions | None,
    *,
    database: str | None,
    search_path: Sequence[str],
    dataset: Callable[[TableName], str],
) -> Analysis:
    """The lineage of a query, a write or DDL. It never raises: what it cannot follow is a gap."""
    session = Session(dialect, definitions, database, tuple(search_path))
    verb = ""
    try:
        source = Source(sql, dialect)
        verb = source.tokens[0].key.upper() if source.tokens else ""
        try:
            return _analyze(source, session, dataset)
        except RecursionError:
            with _deep_recursion():
                return _analyze(source, session, dataset)
    except Opaque as error:
        return _opaque(verb, error)
    except RecursionError:
        return _opaque(verb, too_deep())
    except MemoryError:
        return _opaque(verb, too_complex("the analysis ran out of memory"))
    except Exception as error:
        log.warning("The analysis of a statement failed with %s", type(error).__name__)  # its message may quote SQL
        return _opaque(verb, Opaque("internal_error", f"the analysis failed with {type(error).__name__}"))


def _analyze(source: Source, session: Session, dataset: Callable[[TableName], str]) -> Analysis:
    statements = Statements(session)
    outcome = statements.statement(source.cursor())
    findings = statements.findings
    if outcome.kind == "read" and _reads_only_catalog(source, statements):
        outcome.kind = "catalog"
    report = Report(session, findings, dataset)
    changes = (*changes_to_temporary_tables(findings), *outcome.changes)
    return Analysis(report.public(outcome), changes, report.result(outcome))


def _reads_only_catalog(source: Source, statements: Statements) -> bool:
    relations = [*statements.findings.tables, *statements.findings.views]
    if relations:
        return all(map(statements.session.builtins.owns, relations))
    return any(each.session_or_catalog for each in classify(source.sql, source.dialect))


def _opaque(verb: str, cause: Opaque) -> Analysis:
    kind: Kind = "write" if verb in _WRITES else "ddl" if verb in _DDL else "other"
    changes: tuple[Change, ...] = (Refetch(),) if verb in _DDL or verb in ("CALL", "DO") else ()
    return Analysis(opaque(cause.code, cause.detail, kind), changes)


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
