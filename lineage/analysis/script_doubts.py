"""Definitions that a script may have left otherwise than its analysis did, so that later statements can say so.

After `CREATE VIEW v AS SELECT :column FROM t` with no value for the variable, `TABLE v` is not complete either.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from lineage.catalog.entries import CatalogKey
from lineage.model.analysis import Analysis
from lineage.model.catalog import Change, Define, Drop, Refetch
from lineage.model.lineage import STALE, Gap
from lineage.model.names import TableName
from lineage.session.replay import touched
from lineage.sqlfiles import ScriptStatement


class Doubts:
    def __init__(self) -> None:
        self._gaps: dict[CatalogKey, Gap] = {}

    def follow(self, statement: ScriptStatement, analysis: Analysis, looked_up: Collection[CatalogKey]) -> Analysis:
        """Note what the statement leaves in doubt, and give it the gaps of the definitions that it rests on."""
        lineage = analysis.lineage
        if not (statement.unknowns or lineage.if_not_exists):
            for name in filter(None, map(_replaced, analysis.changes)):
                self._gaps.pop(name, None)
        inherited = list(dict.fromkeys(self._gaps[key] for key in looked_up if key in self._gaps))
        own = [Gap(each.code, f"it rests on {statement.place}, where {each.reason}") for each in statement.unknowns]
        if causes := own or inherited:
            self._gaps |= dict.fromkeys(touched(analysis.changes), causes[0])
        for name in changed_by_code(statement.sql, analysis):
            self._gaps[name] = Gap(STALE, f"the code that runs at {statement.place} may have changed {name.name}")
        for gap in inherited if lineage.sources or lineage.writes or lineage.column_lineage else ():
            lineage = lineage.with_gap(gap.code, gap.detail)
        return replace(analysis, lineage=lineage)


def changed_by_code(sql: str, analysis: Analysis) -> list[TableName]:
    """The relations that a DO block or a routine has DDL for. Whether that runs is not known, so it is not replayed."""
    if not (analysis.lineage.routines or sql[:2].upper() == "DO"):
        return []
    return [change.name for change in analysis.changes if isinstance(change, Refetch) and change.name]


def _replaced(change: Change) -> TableName | None:
    match change:
        case Define(relation, is_new=True):
            return relation.name
        case Drop(name):
            return name
    return None
