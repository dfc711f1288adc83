"""What PostgreSQL has bound to a relation, a column or a routine.

It refuses to drop something that a view or a policy uses, or to change the type of such a column. With CASCADE it
drops them as well.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, NamedTuple

from lineage.analysis.observing.observations import Uses, is_atomic
from lineage.analysis.observing.observe import Subject, TableText, observe
from lineage.analysis.tokens import SqlText
from lineage.analysis.types import parse_type
from lineage.check.catalog_copy import CatalogCopy
from lineage.check.concern import word_for, words_of
from lineage.check.edits import shown
from lineage.model.analysis import view_query_sql
from lineage.model.catalog import BaseColumn, Change, Define, Drop, Relation, SetLogic, SetRoutines
from lineage.model.names import TableName
from lineage.model.routines import Routine, Signature
from lineage.model.table_logic import NO_LOGIC

Kind = Literal["view", "routine", "policy", "rule", "trigger", "generated column", "default", "foreign key"]
_LISTED_IN = {"policy": "policies", "rule": "rules", "trigger": "triggers"}


class Dependant(NamedTuple):
    kind: Kind
    owner: TableName | Signature  # the view or routine itself, or else its table
    name: str = ""

    def __str__(self) -> str:
        if isinstance(self.owner, Signature):
            return f"the routine {self.owner}"
        return f"the {self.kind} {self.name} of {shown(self.owner)}" if self.name else f"the view {shown(self.owner)}"

    def removal(self, catalog: CatalogCopy) -> Change | None:
        """None if the catalog does not have it."""
        if isinstance(self.owner, Signature):
            overloads = catalog.routines(self.owner.name)
            kept = tuple(each for each in overloads if each.signature != self.owner)
            return SetRoutines(self.owner.name, kept) if len(kept) < len(overloads) else None
        relation = catalog.relation(self.owner)
        if relation is None or self.kind == "view":
            return Drop(self.owner) if relation else None
        return self._removal_from(relation)

    def _removal_from(self, table: Relation) -> Change | None:
        logic = table.logic
        if self.kind in _LISTED_IN:
            kept = tuple(each for each in getattr(logic, _LISTED_IN[self.kind]) if each.name != self.name)
            logic = replace(logic, **{_LISTED_IN[self.kind]: kept})  # type: ignore[arg-type]
        elif self.kind == "default":
            logic = replace(logic, defaults={name: text for name, text in logic.defaults.items() if name != self.name})
        elif self.kind == "generated column" and self.name in table.columns:
            columns = {name: text for name, text in table.columns.items() if name != self.name}
            logic = replace(logic, generated={name: text for name, text in logic.generated.items() if name in columns})
            return Define(replace(table, columns=columns, logic=logic), is_new=False)
        return None if logic == table.logic else SetLogic(table.name, logic)


def dependants(catalog: CatalogCopy, gone: Uses, *, recursively: bool) -> dict[Dependant, str]:
    """Each with the name of what it uses. `gone` gains those that would go with it."""
    found: dict[Dependant, str] = {}
    while new := {each: used for each, used in _Search(catalog, gone).run() if each not in found}:
        found |= new
        if not recursively:
            break
        for each in new:
            if isinstance(each.owner, Signature):
                gone.routines.add(each.owner)
            elif each.kind == "view":
                gone.relations.add(each.owner)
            elif each.kind == "generated column":
                gone.columns.add(BaseColumn(each.owner, each.name))
    return {each: used for each, used in found.items() if each.kind == "view" or each.owner not in gone.relations}


class _Search:
    def __init__(self, catalog: CatalogCopy, gone: Uses) -> None:
        self._catalog = catalog
        self._gone = gone
        self._tables = {*gone.relations, *(column.table for column in gone.columns)}
        names = [*(each.name for each in gone.relations), *(each.column for each in gone.columns)]
        self._routine_words = {word_for(each.name.name) for each in gone.routines}
        self._words = {*map(word_for, names), *self._routine_words}

    def run(self) -> Iterator[tuple[Dependant, str]]:
        for relation in self._catalog.relations():
            if relation.name not in self._gone.relations:
                yield from self._in_view(relation)
                yield from self._in_logic(relation) if relation.logic != NO_LOGIC else ()
        for routine in self._catalog.all_routines():
            if routine.signature not in self._gone.routines and (used := self._used_by_routine(routine)):
                yield Dependant("routine", routine.signature), used
        yield from self._foreign_keys()

    def _in_view(self, view: Relation) -> Iterator[tuple[Dependant, str]]:
        bound = {binding.name for binding in view.bindings.values()}
        used = next(map(shown, bound & self._gone.relations), None)
        if view.sql and not used and (bound & self._tables or self._routine_words & words_of(view.sql)):
            used = self._used(SqlText(view_query_sql(view.name), "postgres"), view.name, view.sql)
        if used:
            yield Dependant("view", view.name), used

    def _in_logic(self, table: Relation) -> Iterator[tuple[Dependant, str]]:
        for trigger in table.logic.triggers:
            watched = {BaseColumn(table.name, column) for column in trigger.columns}
            if used := self._first(Uses(set(), watched, {Signature(trigger.function)})):
                yield Dependant("trigger", table.name, trigger.name), used
        for dependant, text in table_texts(table):
            is_dropped_too = dependant.kind in ("generated column", "default") and (
                BaseColumn(table.name, dependant.name) in self._gone.columns
            )
            may_use = not is_dropped_too and self._words & words_of(text.sql)
            if may_use and (used := self._used(text, table.name, text.sql)):
                yield dependant, used

    def _used_by_routine(self, routine: Routine) -> str | None:
        """It is bound to the tables whose rows it takes or gives and, if its body is atomic, to all that that names."""
        for text in (routine.result, *(each.type for each in routine.arguments)) if self._gone.relations else ():
            if data_type := parse_type(text, "postgres"):
                row = data_type.element or data_type
                schema = row.qualifier[-1] if row.qualifier else routine.name.schema
                if (table := TableName(routine.name.database, schema, row.name)) in self._gone.relations:
                    return shown(table)
        body = routine.body if routine.language == "sql" else None
        if body and self._words & words_of(body) and is_atomic(SqlText(body, "postgres")):
            return self._used(routine, routine.name, body)
        return None

    def _foreign_keys(self) -> Iterator[tuple[Dependant, str]]:
        for table in filter(None, map(self._catalog.relation, sorted(self._tables))):
            for key in table.logic.referenced_by:
                referenced = {BaseColumn(table.name, column) for column in key.referenced_columns}
                if used := self._first(Uses({table.name}, referenced)):
                    yield Dependant("foreign key", key.table, key.name), used

    def _used(self, subject: Subject, home: TableName, sql: str) -> str | None:
        seen = observe(subject, "postgres", self._catalog, home.database, (home.schema,))
        return next(filter(None, (self._first(uses) for text, uses in seen.uses.items() if text.endswith(sql))), None)

    def _first(self, uses: Uses) -> str | None:
        names = [
            *map(shown, uses.relations & self._gone.relations),
            *(shown(*column) for column in uses.columns & self._gone.columns),
            *map(str, uses.routines & self._gone.routines),
        ]
        return min(names, default=None)


def table_texts(table: Relation) -> Iterator[tuple[Dependant, TableText]]:
    """All the SQL in a table's logic that is known."""
    logic = table.logic
    texts: list[tuple[Kind, str, str | None]] = [
        *(("policy", each.name, text) for each in logic.policies for text in (each.using, each.check)),
        *(("trigger", each.name, each.when) for each in logic.triggers),
        *(("rule", each.name, each.condition) for each in logic.rules),
        *(("generated column", name, text) for name, text in logic.generated.items()),
        *(("default", name, text) for name, text in logic.defaults.items()),
    ]
    yield from ((Dependant(kind, table.name, name), TableText(table, text)) for kind, name, text in texts if text)
    for rule in logic.rules:
        for action in filter(None, rule.actions):
            yield Dependant("rule", table.name, rule.name), TableText(table, action, is_statement=True)
