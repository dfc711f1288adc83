"""One pass over a statement, or over a routine by itself, with all that the routines which it calls add to it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from msgspec import structs

from lineage.analysis.effects.generated import list_virtual_columns
from lineage.analysis.effects.inheritance import add_inherited_writes
from lineage.analysis.effects.lone_definition import apply_alone
from lineage.analysis.effects.lone_trigger import fire_alone
from lineage.analysis.environment import Environment
from lineage.analysis.findings import Findings
from lineage.analysis.invocation import Defined, LoneDefinition, LoneTrigger
from lineage.analysis.report import Report, ResolvedStatement
from lineage.analysis.routines.runner import Runner
from lineage.analysis.statements import StatementAnalyzer
from lineage.analysis.temporary import changes_to_temporary_tables, with_roles
from lineage.analysis.tokens import SqlText
from lineage.model.analysis import Analysis
from lineage.model.catalog import Refetch
from lineage.model.execution import StatementKind
from lineage.model.names import TableName
from lineage.sqltext import classify

_HIDE_STATEMENTS = ("procedure", "dynamic_sql")
_ONLY_DEFINE = ("create_table", "create_view")


def analyze_once(
    subject: SqlText | Defined, environment: Environment, dataset: Callable[[TableName], str]
) -> tuple[Analysis, Findings]:
    runner = Runner(environment.search_path)
    environment = replace(environment, bodies=runner, created=runner.created.relations, inline_routines={})
    analyzer = StatementAnalyzer(environment)
    statement, source = _resolve(subject, analyzer), subject if isinstance(subject, SqlText) else None
    if statement.kind == "ddl" and statement.target:  # CREATE VIEW runs none of the functions that it names.
        analyzer.findings.forget_inferred_writes()
        analyzer.findings.inferred.settings.clear()
        runner.created.forget()
    if source and (statement.kind == "ddl" or statement.changes or source.tokens[0].key == "refresh"):
        analyzer.event_triggers(source.cursor())
    list_virtual_columns(environment, analyzer.findings)
    analyzer.findings.use_row_deciders()
    add_inherited_writes(environment, analyzer.findings)
    whole = analyzer.findings.whole()
    changes = [*runner.created.changes(), *changes_to_temporary_tables(whole, environment), *statement.changes]
    if whole is not analyzer.findings:
        changes = [with_roles(change, whole) for change in changes]
    statement.kind = _kind(statement, whole, source, environment)
    report = Report(environment, analyzer.findings, dataset)
    lineage, verb = report.lineage(statement), source.tokens[0].key if source else ""
    if verb in ("call", "do") and any(code in _HIDE_STATEMENTS for code, _ in whole.gaps):
        changes.append(Refetch())  # What was not seen may have been DDL.
        if not (lineage.sources or lineage.writes or lineage.followed):
            lineage = structs.replace(lineage, coverage="opaque")
    is_spelled = whole.inferred.met_masked_literal and any(code == "dynamic_sql" for code, _ in whole.gaps)
    settings = tuple(whole.inferred.settings)
    wants_literals = statement.wants_literals or (is_spelled and verb != "do")
    return Analysis(lineage, tuple(changes), report.result(statement), wants_literals, settings), whole


def _resolve(subject: SqlText | Defined, analyzer: StatementAnalyzer) -> ResolvedStatement:
    if isinstance(subject, SqlText):
        return analyzer.statement(subject.cursor())
    resolver = analyzer.resolver(SqlText("", "postgres").cursor())
    if isinstance(subject, LoneTrigger):
        fire_alone(resolver.evaluator(), subject)
        return ResolvedStatement("other")
    if isinstance(subject, LoneDefinition):
        apply_alone(resolver.evaluator(), subject)
        return ResolvedStatement("other")
    return ResolvedStatement("other", resolver.any_call(subject))


def _kind(
    statement: ResolvedStatement, whole: Findings, source: SqlText | None, environment: Environment
) -> StatementKind:
    if statement.kind not in ("read", "other"):
        return statement.kind
    if whole.inferred.writes:
        return "ddl" if all(each.operation in _ONLY_DEFINE for each in whole.writes) else "write"
    if statement.kind == "other":
        return "read" if whole.tables_read() else "other"
    return "catalog" if source and _reads_only_catalog(source, whole, environment) else "read"


def _reads_only_catalog(source: SqlText, findings: Findings, environment: Environment) -> bool:
    relations = [*findings.tables, *findings.views]
    if relations:
        return all(map(environment.builtins.owns, relations))
    return any(each.session_or_catalog for each in classify(source.sql, source.dialect))
