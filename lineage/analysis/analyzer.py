"""Analyse one statement, whatever its text holds."""

from __future__ import annotations

import logging
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from msgspec import structs

from lineage.analysis.deadline import is_past_deadline
from lineage.analysis.environment import Environment
from lineage.analysis.errors import MAX_DEPTH, Opaque, too_complex, too_deep
from lineage.analysis.invocation import Defined
from lineage.analysis.one_pass import analyze_once
from lineage.analysis.repair.keywords import WRITE_STARTS
from lineage.analysis.routines.runner import Runner
from lineage.analysis.tokens import SqlText
from lineage.analysis.view_steps import ViewSteps
from lineage.model.analysis import Analysis
from lineage.model.catalog import CatalogLookup, Change, Refetch
from lineage.model.execution import StatementKind
from lineage.model.lineage import Gap, Lineage
from lineage.model.names import Dialect, TableName
from lineage.model.routines import Routine

log = logging.getLogger(__name__)

_FRAMES_A_LEVEL = 16
_MOST_NAMED = 3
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
    """The lineage of a query, a write or DDL. It never raises: what it cannot follow is a gap.

    Without `has_literals` the text may be a statement's shape, so its literals count for nothing. Even real ones are
    only used to spell dynamic SQL, so that a statement and its shape otherwise have the same lineage.
    """
    path = tuple(search_path)
    environment = Environment(dialect, definitions, database, path, bodies=Runner(path), has_literals=has_literals)
    analysis = _analyze_text(sql, environment, dataset, uses_literals=False)
    if has_literals and analysis.wants_literals:
        return replace(_analyze_text(sql, environment, dataset, uses_literals=True), wants_literals=False)
    return analysis


def analyze_routine(
    routine: Defined,
    definitions: CatalogLookup,
    *,
    search_path: Sequence[str],
    dataset: Callable[[TableName], str],
) -> Analysis:
    """What any run of a routine, a trigger or the like may read, write and return. Its arguments have no inputs."""
    path = tuple(search_path)
    name = routine.name if isinstance(routine, Routine) else routine.relation.name
    environment = Environment("postgres", definitions, name.database, path, bodies=Runner(path))
    return _guarded(lambda: _with_steps(routine, environment, dataset), "")


def _analyze_text(
    sql: str, environment: Environment, dataset: Callable[[TableName], str], *, uses_literals: bool
) -> Analysis:
    try:
        source = SqlText(sql, environment.dialect, has_literals=uses_literals, is_reused=True)  # Views need two passes.
    except Opaque as error:
        return _opaque("", error)
    except MemoryError:
        return _opaque("", too_complex("the analysis ran out of memory"))
    verb = source.tokens[0].key.upper() if source.tokens else ""
    source.has_literals |= verb == "DO" and environment.has_literals
    return _guarded(lambda: _with_steps(source, environment, dataset), verb)


def _guarded(analyze: Callable[[], Analysis], verb: str) -> Analysis:
    try:
        try:
            return analyze()
        except RecursionError:
            with _deep_recursion():
                return analyze()
    except Opaque as error:
        return _opaque(verb, error)
    except RecursionError:
        return _opaque(verb, too_deep())
    except MemoryError:
        return _opaque(verb, too_complex("the analysis ran out of memory"))
    except Exception as error:
        log.warning("The analysis of a statement failed with %s", type(error).__name__)  # its message may quote SQL
        return _opaque(verb, Opaque("internal_error", f"the analysis failed with {type(error).__name__}"))


def _with_steps(subject: SqlText | Defined, environment: Environment, dataset: Callable[[TableName], str]) -> Analysis:
    analysis, findings = analyze_once(subject, environment, dataset)
    if not findings.views and not findings.writes:
        return analysis
    steps = ViewSteps(lambda text, closed: analyze_once(text, closed, dataset)[0], environment, findings, dataset)
    stepped = steps.added_to(analysis, subject)
    if stepped is not analysis and findings.inferred.routines and is_past_deadline():
        return _without_steps(analysis)  # The passes that find the steps may have seen less of the routines.
    return stepped


def _without_steps(analysis: Analysis) -> Analysis:
    lineage = analysis.lineage
    names = ", ".join(each.name for each in lineage.followed[:_MOST_NAMED]) or "its routines"
    gap = Gap("too_complex", f"following {names} left no time to list the view columns on the way")
    return replace(analysis, lineage=structs.replace(lineage, coverage="partial", gaps=[*lineage.gaps, gap]))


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
