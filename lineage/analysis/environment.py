"""How names of relations and types are found: the database, the search path, and the catalog."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import TYPE_CHECKING, cast

from lineage.analysis.builtins import Builtins, builtins_of
from lineage.analysis.closed_views import ClosedViews
from lineage.analysis.errors import Opaque
from lineage.analysis.types import Type, TypeMember, is_common, parse_type
from lineage.model.catalog import TEMP_SCHEMA, Binding, CatalogLookup, Relation
from lineage.model.database_logic import DatabaseLogic, LogicDefinitions
from lineage.model.names import Dialect, TableName
from lineage.model.routines import Routine
from lineage.model.table_logic import Trigger

if TYPE_CHECKING:
    from lineage.analysis.invocation import Bodies
    from lineage.analysis.observing.observations import Observations

UNKNOWN_NAME = "unknown"  # stands for a database or schema that the session has not chosen
_MOST_DOMAINS = 16  # each over the next; a catalog file could hold a cycle
_NO_LOGIC = DatabaseLogic()


@dataclass(frozen=True, slots=True)
class Environment:
    """All that decides what the names in one text mean. A view's text has an environment of its own."""

    dialect: Dialect
    definitions: CatalogLookup | None
    database: str | None
    search_path: tuple[str, ...]
    bindings: Mapping[TableName, Binding] = field(default_factory=dict)  # inside a view: what its names were bound to
    sees_temporary: bool = True  # False inside a lasting view, where `t` never means the session's temporary `t`
    closed_views: ClosedViews | None = None
    _: KW_ONLY
    bodies: Bodies
    role: str | None = None  # inside a routine that runs as another role; None for the session's own
    reads_as: str | None = None  # inside a view or a rule: its owner, whose policies apply; empty if that is not known
    applying: frozenset[str] = frozenset()  # the rules, policies and views that have led here, since the last routine
    has_literals: bool = False  # The statement's literals are the real ones, and not those of its shape.
    # What routines have created, changed or dropped so far. It grows as they are followed.
    created: Mapping[TableName, Relation | None] = field(default_factory=dict)
    inline_routines: dict[str, list[Routine]] = field(default_factory=dict)  # of Trino's WITH FUNCTION
    observations: Observations | None = None  # If it is given, the resolvers add to it.

    @property
    def logic(self) -> LogicDefinitions:
        return cast(LogicDefinitions, self.definitions) if hasattr(self.definitions, "routines") else _NO_LOGIC

    @property
    def builtins(self) -> Builtins:
        return builtins_of(self.dialect)

    def inside(self, view: Relation) -> Environment:
        """The environment in which a view's text is read."""
        path = view.search_path or (() if self.builtins.owns(view.name) else (view.name.schema, *self.search_path))
        temporary = view.name.schema == TEMP_SCHEMA
        database = view.name.database
        environment = self.beneath(view)
        return replace(
            environment, database=database, search_path=path, bindings=view.bindings, sees_temporary=temporary
        )

    def beneath(self, view: Relation) -> Environment:
        """The tables under a view are read as its owner. With `security_invoker` that is the caller, at any depth."""
        return replace(self, reads_as=None) if view.logic.security_invoker else self.reading_as_owner_of(view)

    def reading_as_owner_of(self, relation: Relation) -> Environment:
        return replace(self, reads_as=relation.logic.owner or "")

    def role_for_policies(self) -> str | None:
        if self.reads_as is not None:
            return self.reads_as or None
        return self.role or self.logic.setting("role")

    def in_logic_of(self, relation: Relation) -> Environment:
        """The environment in which the text of a default, a policy or the like is read."""
        path = dict.fromkeys((*relation.logic.search_path, relation.name.schema, *self.search_path))
        return replace(self, search_path=tuple(path), bindings={}, sees_temporary=relation.name.schema == TEMP_SCHEMA)

    def with_views_opened(self) -> Environment:
        return replace(self, closed_views=None) if self.closed_views else self

    def candidates(self, parts: Sequence[str]) -> Iterator[TableName]:
        """What a name may stand for, in the order in which the engine looks."""
        if len(parts) > 1:
            yield self._qualified(parts)
            return
        implicit = (TEMP_SCHEMA, "pg_catalog") if self.dialect == "postgres" else ()
        for schema in (*(schema for schema in implicit if schema not in self.search_path), *self.search_path):
            if schema != TEMP_SCHEMA or self.sees_temporary:
                yield self._qualified((schema, parts[0]))

    def routine_candidates(self, parts: Sequence[str]) -> list[TableName]:
        """Likewise for a routine or an operator. The engine looks for neither among temporary objects unasked."""
        if self.dialect != "postgres" or len(parts) > 3:
            return []
        return [name for name in self.candidates(parts) if len(parts) > 1 or name.schema != TEMP_SCHEMA]

    def _qualified(self, parts: Sequence[str]) -> TableName:
        if len(parts) > 3:
            raise Opaque("syntax_error", "a table's name has more than three parts")
        database, schema, name = parts if len(parts) == 3 else (self.database or UNKNOWN_NAME, *parts)
        is_temporary = self.dialect == "postgres" and schema.rstrip("_0123456789") == TEMP_SCHEMA
        return TableName(database, TEMP_SCHEMA if is_temporary else schema, name)

    def binding(self, parts: Sequence[str]) -> tuple[TableName, Binding] | None:
        if not self.bindings:
            return None
        return next(((name, self.bindings[name]) for name in self.candidates(parts) if name in self.bindings), None)

    def find(self, parts: Sequence[str]) -> Relation | None:
        return next(filter(None, map(self.relation, self.candidates(parts))), None)

    def relation(self, name: TableName) -> Relation | None:
        if name in self.created:
            return self.created[name]
        if self.definitions is None or (self.dialect == "trino" and name.schema == "information_schema"):
            return self.builtins.relation(name)
        if self.dialect == "trino":
            return self.builtins.relation(name) or self.definitions.relation(name)
        relation = self.definitions.relation(name) or self.builtins.relation(name)
        return self.closed_views.shown(relation) if relation and self.closed_views else relation

    def partitioned_above(self, table: Relation) -> list[Relation]:
        """The table that this one is a partition of, the one that that is a partition of, and so on."""
        chain = [table]
        while chain[-1].logic.is_partition:
            parent = next(map(self.relation, chain[-1].logic.parents), None)
            if parent is None or parent in chain:
                break
            chain.append(parent)
        return chain[1:]

    def triggers_of(self, table: Relation) -> list[Trigger]:
        """In the order in which they fire. A partition has its parents' row triggers, whether or not it lists them."""
        above = reversed(self.partitioned_above(table))
        inherited = {each.name: each for parent in above for each in parent.logic.triggers if each.for_each_row}
        return [trigger for _, trigger in sorted((inherited | {t.name: t for t in table.logic.triggers}).items())]

    def new_name(self, parts: Sequence[str], *, temporary: bool = False) -> TableName:
        """The name that a relation gets if it is created now."""
        if temporary:
            return self._qualified((TEMP_SCHEMA, parts[-1]))
        if len(parts) > 1:
            return self._qualified(parts)
        existing = (schema for schema in self.search_path if self._has_schema(schema))
        return self._qualified((next(existing, next(iter(self.search_path), UNKNOWN_NAME)), parts[0]))

    def _has_schema(self, schema: str) -> bool:
        if self.definitions is None or schema == TEMP_SCHEMA or len(self.search_path) == 1:
            return True
        return self.definitions.has_schema(self.database or UNKNOWN_NAME, schema)

    def fields_of(self, data_type: Type | None) -> tuple[TypeMember, ...] | None:
        """The fields of a row type, a composite type, or the type of a table's rows."""
        if data_type is None or data_type.members or self.dialect == "trino":
            return data_type.members if data_type and data_type.name == "row" else None
        if is_common(data_type):
            return None
        for name in self.candidates((*data_type.qualifier[-2:], data_type.name)):
            columns = self.definitions.composite(name) if self.definitions else None
            if columns is None and (relation := self.relation(name)):
                columns = relation.columns
            if columns is not None:
                return tuple(TypeMember(column, parse_type(text, self.dialect)) for column, text in columns.items())
        return self.fields_of(base) if (base := self.base_type(data_type)) != data_type else None

    def base_type(self, data_type: Type | None) -> Type | None:
        """The type that a domain restricts; any other type is itself."""
        for _ in range(_MOST_DOMAINS):
            if data_type is None or data_type.members or is_common(data_type):
                return data_type
            names = self.routine_candidates((*data_type.qualifier[-2:], data_type.name))
            if (domain := next(filter(None, map(self.logic.domain, names)), None)) is None:
                return data_type
            data_type = parse_type(domain.base, self.dialect)
        return None
