"""The unit of the catalog: a key, and the entry that it stands for.

The history, a session's overlay, the caches and the saved state all hold entries by key, and know little of what is in
them. So a new kind of catalog object needs only a key, a field of `Entry`, a lookup in `definitions`, and a reader.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from typing import Literal, NamedTuple

import msgspec

from lineage.model.catalog import Relation
from lineage.model.database_logic import Database, DatabaseLogic, DatabaseRole, Domain, SessionSetting
from lineage.model.names import TableName
from lineage.model.routines import BUILT_IN, Operator, Routine
from lineage.model.table_logic import NO_LOGIC, UNREAD, TableLogic

ObjectKind = Literal["routine", "operator", "domain", "role", "database", "setting", "unfollowed_ddl"]


class ObjectKey(NamedTuple):
    """The key of what is neither a relation nor a schema. A function and a table may have the same name."""

    database: str
    schema: str  # empty for what no schema holds
    name: str
    kind: ObjectKind


CatalogKey = TableName | ObjectKey


@dataclass(frozen=True, slots=True)
class Entry:
    """What a key stands for. A table's name gives a relation, a composite type or, with neither, a schema."""

    relation: Relation | None = None
    fields: Mapping[str, str] | None = None  # of a composite type
    oid: int = 0  # 0 until PostgreSQL has been asked
    attnums: tuple[int, ...] = ()  # of the relation's columns, in order; known with the oid
    comment: str | None = None
    column_comments: Mapping[str, str] = field(default_factory=dict)
    listed: bool = True  # false for what is no dataset: a sequence, or one of the engine's tables
    on_commit_drop: bool = False
    on_commit_delete: bool = False

    # Under an `ObjectKey`, the field of its kind.
    routines: tuple[Routine, ...] = ()
    operators: tuple[Operator, ...] = ()
    domain: Domain | None = None
    role: DatabaseRole | None = None
    database: Database | None = None
    setting: str | None = None

    withheld: bytes = b""  # If `without_literals` took something out: the digest of the whole entry.

    def __eq__(self, other: object) -> bool:
        """Python takes dictionaries as equal in any order, but the order of columns decides what `*` stands for."""
        return isinstance(other, Entry) and self._state() == other._state()

    def _state(self) -> list[object]:
        relation = self.relation
        columns = [relation.columns, *(bound.columns for bound in relation.bindings.values())] if relation else []
        return [*map(list, (*columns, self.fields or ())), *(getattr(self, name) for name in self.__slots__)]

    @property
    def reads(self) -> list[TableName]:
        """The relations that a view is bound to."""
        return [binding.name for binding in self.relation.bindings.values()] if self.relation else []

    @property
    def logic(self) -> TableLogic:
        return self.relation.logic if self.relation else NO_LOGIC

    @property
    def lacks_texts(self) -> bool:
        """Whether a part of it can only come from a reading, as the body does that a CREATE FUNCTION had masked."""
        logic = self.logic
        return (
            any(each.body is None and each.extension != BUILT_IN for each in self.routines)
            or any(trigger.arguments is None or trigger.when == UNREAD for trigger in logic.triggers)
            or any(UNREAD in (policy.using, policy.check) for policy in logic.policies)
            or any(UNREAD in rule.actions for rule in logic.rules)
            or UNREAD in logic.generated.values()
        )

    def without_literals(self) -> Entry:
        """Without the bodies of routines and the arguments of triggers, which a reading leaves their literals."""
        logic = self.logic.without_literals()
        if logic is self.logic and all(routine.body is None for routine in self.routines):
            return self
        relation = self.relation and replace(self.relation, logic=logic)
        routines = tuple(routine.without_literals() for routine in self.routines)
        return replace(self, relation=relation, routines=routines, withheld=self.digest())

    def digest(self) -> bytes:
        return blake2b(msgspec.msgpack.encode(self), digest_size=16).digest()


Lookup = Callable[[CatalogKey], Entry | None]  # None: the key stands for nothing


def schema_name(database: str, schema: str) -> TableName:
    """The name under which a schema is kept. No relation can have it."""
    return TableName(database, schema, "")


def key_of(parts: tuple[str, ...]) -> CatalogKey:
    """From its fields, once it has been encoded as a plain array."""
    return TableName._make(parts) if len(parts) == len(TableName._fields) else ObjectKey._make(parts)


def object_key(kind: ObjectKind, name: TableName) -> ObjectKey:
    return ObjectKey(name.database, name.schema, name.name, kind)


def role_key(database: str, role: str) -> ObjectKey:
    return ObjectKey(database, "", role, "role")


def database_key(database: str) -> ObjectKey:
    return ObjectKey(database, "", "", "database")


def setting_key(name: SessionSetting) -> ObjectKey:
    """A setting is looked up like a name, so that an analysis depends on it only if it asks. The session answers."""
    return ObjectKey("", "", name, "setting")


def is_setting(key: CatalogKey) -> bool:
    return isinstance(key, ObjectKey) and key.kind == "setting"


def logic_entries(database: str, logic: DatabaseLogic) -> dict[ObjectKey, Entry]:
    """What a reading of a database has found apart from its relations."""
    return {
        **{object_key("routine", name): Entry(routines=each) for name, each in logic.routines_by_name.items()},
        **{object_key("operator", name): Entry(operators=each) for name, each in logic.operators_by_name.items()},
        **{object_key("domain", name): Entry(domain=each) for name, each in logic.domains.items()},
        **{role_key(database, name): Entry(role=each) for name, each in logic.roles.items()},
        **{database_key(name): Entry(database=each) for name, each in logic.databases.items()},
    }
