"""Resolves the SQL that a table's logic holds, and keeps what it finds apart from what the statement itself says."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from lineage.analysis.effects.changes import Row, fields_of, row_from
from lineage.analysis.environment import Environment
from lineage.analysis.errors import Opaque
from lineage.analysis.findings import Findings, Followed
from lineage.analysis.parse import Parsed, parse_view
from lineage.analysis.repair.placeholders import RepairNotes
from lineage.analysis.resolve.scope import FromItem, Scope
from lineage.analysis.tokens import SqlText
from lineage.analysis.values import UNKNOWN, Field, Value
from lineage.model.catalog import TEMP_SCHEMA, Relation
from lineage.model.lineage import DefinitionKind
from lineage.model.names import TableName, dotted
from lineage.model.table_logic import UNREAD, Firing

if TYPE_CHECKING:
    from lineage.analysis.resolve.queries import QueryResolver

_NO_NOTES = RepairNotes(SqlText("", "postgres"))


def followed(kind: DefinitionKind, table: TableName, name: str) -> Followed:
    """A trigger, a rule, a key or a policy has a name only within its table, as a column does."""
    return Followed(kind, dotted(table.schema, table.name, name))


def named_rows(rows: Mapping[str, Row | None]) -> list[FromItem]:
    """Such as OLD and NEW."""
    return [FromItem(name, fields_of(row), qualified_only=True, is_table=True) for name, row in rows.items() if row]


def own_row(table: TableName, row: Row) -> list[FromItem]:
    """The row that a policy or a generated column sees."""
    return [FromItem(table.name, fields_of(row), table, is_table=True)]


@dataclass(frozen=True, slots=True)
class Evaluator:
    environment: Environment
    findings: Findings
    make_resolver: type[QueryResolver]  # The resolvers call this package, which cannot import them.
    subject: Followed | None = None  # the definition that is being read
    outside_keys: Environment | None = None  # inside a foreign key's action: that of the statement which set it off

    @contextmanager
    def following(self, definition: Followed, *, feeds: bool = True) -> Iterator[Evaluator]:
        """`feeds` is false for work whose reads cannot reach the rows that the statement itself writes."""
        with self.findings.following(definition, feeds=feeds) as inner:
            yield replace(self, findings=inner, subject=definition)
        if inner.gaps and not (inner.tables_read() or inner.writes):  # None of its work is in the record.
            self.findings.inferred.followed.pop(definition, None)

    @contextmanager
    def running(self, trigger: Followed, *, feeds: bool) -> Iterator[Evaluator]:
        """Likewise for a trigger, which is listed as followed only once its function has been."""
        inner = self.findings.nested(trigger.name)
        try:
            yield replace(self, findings=inner, subject=trigger)
        finally:
            self.findings.finish(inner, feeds=feeds)

    def on_trial(self, definition: Followed | None = None) -> Evaluator:
        """One whose findings are thrown away."""
        return replace(self, findings=Findings(), subject=definition)

    def within(self, environment: Environment) -> Evaluator:
        return replace(self, environment=environment)

    def as_owner_of(self, table: Relation) -> Evaluator:
        """A foreign key's action runs as the owner of the table that refers."""
        environment = replace(self.environment, role=table.logic.owner or self.environment.role)
        return replace(self, environment=environment, outside_keys=self.outside_keys or self.environment)

    def for_after_triggers(self) -> Evaluator:
        """Those of a key's action wait for the statement's end. Before PostgreSQL 18 they get the role of that time."""
        if self.outside_keys is None:
            return self
        database = self.environment.logic.database(self.environment.database or "")
        keeps_role = database is not None and (database.version or 0) >= 18
        return self if keeps_role else self.within(replace(self.environment, role=self.outside_keys.role))

    def fires(self, firing: Firing) -> bool:
        """Bulk loads and replication turn triggers, rules and keys off with `session_replication_role = replica`."""
        if firing in ("always", "disabled"):
            return firing == "always"
        return (self.environment.logic.setting("session_replication_role") == "replica") == (firing == "replica")

    def resolver(self) -> QueryResolver:
        return self.make_resolver(self.environment, _NO_NOTES, self.findings)

    def old_row(self, relation: Relation) -> dict[str, Value]:
        """A relation's columns before the statement. Looking at a view's reads all that its query does."""
        resolver = self.resolver()
        if relation.kind == "view" or relation.name.schema == TEMP_SCHEMA:
            return row_from(resolver.scan(relation.name, relation))
        return row_from(resolver.stored_fields(relation))

    def blank_row(self, relation: Relation) -> dict[str, Value]:
        """A row to be inserted, before any column is set."""
        columns = self.on_trial().old_row(relation)
        return {name: Value(type=value.type) for name, value in columns.items()}

    def value(self, relation: Relation, expression: str, rows: list[FromItem], *, reading: bool = True) -> Value:
        parsed = self.parsed("SELECT ", expression)
        if parsed is None:
            return UNKNOWN
        resolver = self._resolver_for(relation, parsed, reading=reading)
        cell = parsed.tree.expressions[0]
        return resolver.labelled(cell.this, cell.args["alias"], Scope(rows, None))

    def filter(self, relation: Relation, condition: str, rows: list[FromItem]) -> None:
        if parsed := self.parsed("SELECT WHERE ", condition):
            self._resolver_for(relation, parsed).filter(parsed.tree.args["where"], Scope(rows, None))

    def statement(self, relation: Relation, sql: str, rows: list[FromItem]) -> list[Field]:
        parsed = self.parsed("", sql)
        return self._resolver_for(relation, parsed).query(parsed.tree, Scope(rows, None)) if parsed else []

    def parsed(self, prefix: str, sql: str) -> Parsed | None:
        """None, with a gap, where the text is not known or cannot be parsed."""
        if sql == UNREAD:
            self.unreadable("its text could not be read from the catalog")
            return None
        try:
            return parse_view(prefix + sql, "postgres")
        except Opaque as error:
            self.unreadable(error.detail)
            return None

    def unreadable(self, cause: str) -> None:
        subject = f"the {self.subject.kind.replace('_', ' ')} {self.subject.name}" if self.subject else "a definition"
        self.findings.gap("unreadable_definition", f"{subject}: {cause}")

    def _resolver_for(self, relation: Relation, parsed: Parsed, *, reading: bool = True) -> QueryResolver:
        environment = self.environment.in_logic_of(relation)
        return self.make_resolver(environment, parsed.notes, self.findings, in_view=not reading)
