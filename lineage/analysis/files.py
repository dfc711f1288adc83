"""The lineage of the statements that `lineage.sqlfiles` has read."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from lineage import sqltext
from lineage.analysis.script_doubts import Doubts
from lineage.analysis.scripts import Script
from lineage.model.analysis import Analysis
from lineage.model.execution import Json
from lineage.model.lineage import Lineage
from lineage.sqlfiles import Place, ScriptStatement
from lineage.sqlfiles.dbt import Model, Models


class PlacedAnalysis(NamedTuple):
    place: Place
    sql: str
    analysis: Analysis
    model: str | None = None  # the relation that dbt makes of this query

    def to_dict(self) -> Json:
        model = {"model": self.model} if self.model else {}
        return {**self.place._asdict(), "sql": self.sql, **model, **self.analysis.to_dict()}


def analyze_files(statements: Sequence[ScriptStatement], script: Script) -> list[PlacedAnalysis]:
    """In the order given. But each of dbt's models is analysed after those that it reads, as dbt would run them."""
    found = Models()
    models = {file: found.of(file) for file in {each.place.file for each in statements}}
    results: list[list[PlacedAnalysis]] = [[] for _ in statements]
    doubts, previous = Doubts(), ScriptStatement("", Place("", 0))
    for index in _run_order(statements, models):
        statement, model = statements[index], models[statements[index].place.file]
        if statement.outermost_file != previous.outermost_file:
            script.end_migration()
        if statement.place.file != previous.place.file:
            script.leave_file()
        if statement.connection != previous.connection:
            script.connect(statement.database)
        results[index] = list(_analyses(statement, model, script, doubts))
        previous = statement
    return [each for result in results for each in result]


def _run_order(statements: Sequence[ScriptStatement], models: dict[str, Model | None]) -> list[int]:
    """Whatever stands before the first model stays there, since it may be a dump of the models' sources."""
    ranks = [model.rank if (model := models[each.place.file]) else None for each in statements]
    ranked = sorted((rank, index) for index, rank in enumerate(ranks) if rank is not None)
    first = min((index for _, index in ranked), default=0)
    later = [index for index in range(first, len(ranks)) if ranks[index] is None]
    return [*range(first), *(index for _, index in ranked), *later]


def _analyses(
    statement: ScriptStatement, model: Model | None, script: Script, doubts: Doubts
) -> Iterator[PlacedAnalysis]:
    """A variable may hold several statements, or none."""
    if statement.is_shell_escape:
        return
    for each in sqltext.statements(statement.sql, script.dialect):
        search_path = script.search_path
        analysis = _with_unknowns(script.run(each.sql, each.command), statement)
        analysis = doubts.follow(statement, analysis, script.catalog.looked_up)
        if statement.unknowns and script.search_path != search_path:
            script.forget_search_path()
        if model and analysis.kind == "read":
            if not model.is_incremental:  # The catalog may have what an earlier run made of it.
                script.run(f"DROP TABLE IF EXISTS {model.relation}", None)
            script.run(f"CREATE TABLE IF NOT EXISTS {model.relation} AS {each.sql}", None)
        yield PlacedAnalysis(statement.place, each.sql, analysis, model.relation if model else None)


def _with_unknowns(analysis: Analysis, statement: ScriptStatement) -> Analysis:
    lineage = analysis.lineage
    if statement.unknowns and lineage.coverage == "opaque":  # The parser's complaint would only be their echo.
        first, *others = statement.unknowns
        lineage = Lineage.opaque(first.code, first.reason, lineage.kind)
    else:
        others = list(statement.unknowns)
    for unknown in others:
        lineage = lineage.with_gap(unknown.code, unknown.reason)
    return replace(analysis, lineage=lineage)
