"""Named relations: CTEs, tables, views and temporary tables."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, cast

from lineage.analysis.effects.changes import row_from
from lineage.analysis.effects.evaluator import Evaluator
from lineage.analysis.effects.generated import with_virtual_columns
from lineage.analysis.effects.policies import filter_rows
from lineage.analysis.errors import Opaque
from lineage.analysis.findings import Findings
from lineage.analysis.parse import parse_view
from lineage.analysis.resolve.expressions import ExpressionResolver
from lineage.analysis.resolve.scope import Cte, FromItem, IndexedFields, Scope
from lineage.analysis.types import parse_type
from lineage.analysis.values import CONSTANT, UNKNOWN, Field, Value, known_prefix, unknown_columns
from lineage.model import lake
from lineage.model.catalog import TEMP_SCHEMA, BaseColumn, Binding, Contents, Relation
from lineage.model.names import Dialect, TableName, dotted

if TYPE_CHECKING:
    from lineage.analysis.resolve.queries import QueryResolver


class TableResolver(ExpressionResolver):
    def named_relation(self, parts: list[str], scope: Scope) -> FromItem:
        if len(parts) == 1 and (cte := scope.cte(parts[0])):
            return FromItem(parts[0], self.cte_fields(cte, parts[0]))
        if bound := self.environment.binding(parts):
            return self._bound_relation(*bound)
        name, relation = self.locate(parts)
        if self.trino:
            self._read_through_metadata(name)
        return FromItem(name.name, self.scan(name, relation), name, is_table=True)

    def past_relation(self, parts: list[str], scope: Scope) -> FromItem:
        """A snapshot has the columns of its own time, which the catalog does not tell. So only those named are known.

        Trino passes over FOR VERSION AS OF on anything but a table.
        """
        is_cte = len(parts) == 1 and scope.cte(parts[0])
        if is_cte or ((relation := self.environment.find(parts)) and relation.kind != "table"):
            return self.named_relation(parts, scope)
        name, _ = self.locate(parts)
        self.read_snapshot(name)
        return FromItem(name.name, self.table_fields(name, None), name, is_table=True)

    def read_snapshot(self, table: TableName) -> None:
        self.findings.tables.add(table)
        self.findings.scanned.add(table)
        self.findings.past.add(table)
        detail = f"which version of {dotted(*table[1:])} the snapshot holds, and with which columns, is not known"
        self.findings.gap("time_travel", detail)

    def _read_through_metadata(self, name: TableName) -> None:
        """`SELECT * FROM "people$partitions"` shows values of `people`, in columns that differ by connector."""
        if (suffix := lake.metadata_suffix(name.name)) in lake.SHOWING_VALUES:
            table = name._replace(name=name.name.removesuffix(f"${suffix}"))
            self.findings.tables.add(table)
            self.findings.scanned.add(table)
            self.findings.gap("metadata_values", f"{dotted(*name[1:])} shows values of {dotted(*table[1:])}")

    def cte_fields(self, cte: Cte, name: str) -> list[Field]:
        cte.references += 1
        if not cte.started:
            cte.started = True
            cte.resolve(cte)
        if cte.fields is None:
            raise Opaque("syntax_error", f"{name} refers to itself before any of its rows exist")
        return cte.fields

    def locate(self, parts: Sequence[str]) -> tuple[TableName, Relation | None]:
        relation = self.environment.find(parts)
        if relation is None:
            where = "the catalog has no" if self.environment.definitions else "there is no catalog to describe the"
            self.findings.gap("unknown_table", f"{where} relation {dotted(*parts)}")
            return self.environment.new_name(parts), None
        self.findings.gaps.update(dict.fromkeys(relation.gaps))
        if not self.in_view:
            self.findings.bindings[relation.name] = Binding(relation.name, {name: name for name in relation.columns})
        return relation.name, relation

    def _bound_relation(self, written: TableName, binding: Binding) -> FromItem:
        """A relation in a view's text, with the names that it and its columns had when the view was made."""
        now = FromItem(None, self.scan(*self.locate(binding.name)))
        fields = []
        for then, name in binding.columns.items():
            # A column that has gone was not used by the view, or it could not have been dropped.
            fields.append(Field(then, self.column_of(now, name) or CONSTANT))
        return FromItem(written.name, fields, written, is_table=True)

    def scan(self, name: TableName, relation: Relation | None) -> list[Field]:
        """The columns of a relation that the statement reads. The list may be shared, so it is never changed."""
        fields = self._all_rows(name, relation)
        if relation and relation.logic.row_security:
            filter_rows(self.evaluator(), relation, ["select"], row_from(fields))
        return fields

    def evaluator(self) -> Evaluator:
        return Evaluator(self.environment, self.findings, cast("type[QueryResolver]", type(self)))

    def _all_rows(self, name: TableName, relation: Relation | None) -> list[Field]:
        if relation is None or not (relation.kind == "view" or name.schema == TEMP_SCHEMA):
            self.findings.tables.add(name)
            self.findings.scanned.add(name)
            return self.stored_fields(relation) if relation else self.table_fields(name, None)
        if (closed := self.environment.closed_views) and closed.closes(relation):
            self.findings.tables.add(name)
            return self._closed_view_fields(relation, closed.scratch)
        self.findings.views.add(name)
        expanded = self.findings.expanded
        if name not in expanded:
            expanded[name] = None
            expanded[name] = self.view_fields(relation) if relation.kind == "view" else self._temporary_fields(relation)
        if (fields := expanded[name]) is None:
            self.findings.gap("unreadable_view", f"{dotted(*name[1:])} reads itself")
            return [unknown_columns()]
        return fields

    def stored_fields(self, table: Relation) -> list[Field]:
        fields = self.table_fields(table.name, table)
        return with_virtual_columns(self.evaluator(), table, fields) if table.logic.virtual else fields

    def table_fields(self, name: TableName, relation: Relation | None) -> list[Field]:
        if relation is None:
            return [unknown_columns(lambda column: Value((BaseColumn(name, column),), "direct"))]
        self.findings.spend(len(relation.columns))
        return _stored_fields(name, tuple(relation.columns.items()), self.environment.dialect)

    def _temporary_fields(self, relation: Relation) -> list[Field]:
        contents = relation.contents
        if contents is None:
            self.findings.gap("unknown_contents", f"how the temporary table {relation.name.name} was filled is unknown")
            contents = Contents()
        self.findings.tables.update(contents.tables)
        self.findings.gaps.update(dict.fromkeys(contents.gaps))
        for role, column in contents.uses:
            self.findings.use(role, (column,))
        origins = contents.origins
        return self._described(
            relation, [Value(*origins[name]) if name in origins else CONSTANT for name in relation.columns]
        )

    def _described(self, relation: Relation, values: list[Value]) -> list[Field]:
        """Values under the names and types of a relation's columns."""
        return [
            Field(column.name, value._replace(type=column.value.type or value.type, origin=column.value.origin))
            for column, value in zip(self.table_fields(relation.name, relation), values, strict=True)
        ]

    def _closed_view_fields(self, view: Relation, scratch: Findings) -> list[Field]:
        """A view's columns as a table's, with the names and types that it has when it is opened."""
        opener = type(self)(self.environment.with_views_opened(), self.notes, scratch)
        fields = []
        for each in opener.scan(view.name, view):
            if each.name is not None:
                column = BaseColumn(view.name, each.name)
                each = Field(each.name, Value((column,), "direct", type=each.value.type, origin=each.value.origin))
            fields.append(each)
        return fields

    def view_fields(self, view: Relation, *, in_view: bool = True) -> list[Field]:
        """What a view's query gives, under the names of the view's columns."""
        fields = self.defining_query(view, in_view=in_view)
        if not view.columns:
            return fields
        values = [each.value for each in known_prefix(fields)]
        if len(values) != len(fields) or len(values) != len(view.columns):
            item = FromItem(None, fields)
            self.findings.gap("unreadable_view", f"the columns of {dotted(*view.name[1:])} are not all known")
            values = [self.column_of(item, name) or UNKNOWN for name in view.columns]
        return self._described(view, values)

    def defining_query(self, view: Relation, *, in_view: bool = True) -> list[Field]:
        try:
            if view.sql is None:
                raise Opaque("unreadable_view", "the catalog does not hold it")
            tree, notes = parse_view(view.sql, self.environment.dialect)
        except Opaque as error:
            self.findings.gap("unreadable_view", f"the definition of {dotted(*view.name[1:])}: {error.detail}")
            return [unknown_columns()]
        resolver = type(self)(self.environment.inside(view), notes, self.findings, in_view=in_view)
        return resolver.query(tree, Scope([], None))

    def renamed(self, fields: list[Field], names: Sequence[str]) -> list[Field]:
        """Fields under a list of column aliases, which may be shorter."""
        if not names:
            return fields
        known = known_prefix(fields)
        named = [each.renamed(name) for each, name in zip(known, names, strict=False)]
        if len(names) <= len(known):
            return named + fields[len(names) :]
        self.findings.gap("unknown_columns", f"the column that {names[len(known)]} renames is not known")
        rest = [unknown_columns()] if len(known) < len(fields) else []
        return [*named, *(Field(name, UNKNOWN) for name in names[len(known) :]), *rest]


@lru_cache(maxsize=1024)
def _stored_fields(table: TableName, columns: tuple[tuple[str, str], ...], dialect: Dialect) -> IndexedFields:
    fields = []
    for name, type_text in columns:
        column = BaseColumn(table, name)
        fields.append(Field(name, Value((column,), "direct", None, parse_type(type_text, dialect), column)))
    return IndexedFields(fields)
