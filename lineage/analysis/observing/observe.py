"""Observe one statement, routine, trigger or expression."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from lineage.analysis.effects.changes import row_from
from lineage.analysis.effects.evaluator import named_rows, own_row
from lineage.analysis.effects.lone_trigger import fire_alone
from lineage.analysis.environment import Environment
from lineage.analysis.errors import Opaque
from lineage.analysis.invocation import LoneTrigger
from lineage.analysis.observing.observations import Observations
from lineage.analysis.routines.runner import Runner
from lineage.analysis.statements import StatementAnalyzer
from lineage.analysis.tokens import SqlText
from lineage.model.catalog import CatalogLookup, Relation
from lineage.model.names import Dialect
from lineage.model.routines import Routine


class TableText(NamedTuple):
    """The text of a policy, a rule, a default or the like, which sees its table's row."""

    relation: Relation
    sql: str
    is_statement: bool = False


Subject = SqlText | Routine | LoneTrigger | TableText


def observe(
    subject: Subject, dialect: Dialect, definitions: CatalogLookup, database: str | None, search_path: Sequence[str]
) -> Observations:
    """It never raises. The role is not known, so every policy applies."""
    seen, runner = Observations(subject if isinstance(subject, SqlText) else None), Runner(tuple(search_path))
    environment = Environment(
        dialect,
        definitions,
        database,
        tuple(search_path),
        bodies=runner,
        has_literals=True,
        created=runner.created.relations,
        observations=seen,
    )
    analyzer = StatementAnalyzer(environment)
    try:
        _resolve(subject, analyzer, seen)
    except Opaque as error:
        seen.failure = error.detail
    except Exception as error:  # as in `analyze_statement`; a RecursionError is among them
        seen.failure = f"the analysis failed with {type(error).__name__}"
    whole = analyzer.findings.whole()
    seen.unseen, seen.grouped = list(whole.gaps), set(whole.uses["group"])
    for signature in whole.inferred.routines:  # Those of triggers, operators and casts are named by no text.
        seen.uses[""].routines.add(signature)
    return seen


def _resolve(subject: Subject, analyzer: StatementAnalyzer, seen: Observations) -> None:
    if isinstance(subject, SqlText):
        target = analyzer.statement(subject.cursor()).target
        if target and target.operation.startswith("create"):
            _note_repeated_names(seen)
        return
    resolver = analyzer.resolver(SqlText("", "postgres").cursor())
    if isinstance(subject, Routine):
        seen.outputs = resolver.any_call(subject)
    elif isinstance(subject, LoneTrigger):
        fire_alone(resolver.evaluator(), subject)
    else:
        relation, evaluator = subject.relation, resolver.evaluator()
        row = row_from(resolver.table_fields(relation.name, relation))
        rows = [*own_row(relation.name, row), *named_rows({"old": row, "new": row})]
        (evaluator.statement if subject.is_statement else evaluator.value)(relation, subject.sql, rows)


def _note_repeated_names(seen: Observations) -> None:
    for name, count in Counter(each.name for each in seen.outputs if each.name).items():
        if count > 1:
            seen.fault("column", f"the relation that it creates would have two columns called {name}")
