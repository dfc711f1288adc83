"""The unit of the catalog: a key, and the entry that it stands for.

The history, a session's overlay, the caches and the saved state all hold entries by key, and know little of what is in
them. So a new kind of catalog object needs only a key, a field of `Entry`, a lookup in `definitions`, and a reader.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from lineage.model.catalog import Relation
from lineage.model.names import TableName


@dataclass(frozen=True, slots=True)
class Entry:
    """What a name stands for: a relation, a composite type or, with neither, a schema."""

    relation: Relation | None = None
    fields: Mapping[str, str] | None = None  # of a composite type
    oid: int = 0  # 0 until PostgreSQL has been asked
    attnums: tuple[int, ...] = ()  # of the relation's columns, in order; known with the oid
    comment: str | None = None
    column_comments: Mapping[str, str] = field(default_factory=dict)
    listed: bool = True  # false for what is no dataset of its own: a partition, a sequence, the engine's tables
    on_commit_drop: bool = False
    on_commit_delete: bool = False
    denied: tuple[str, ...] = ()  # roles that may not use the schema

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


Lookup = Callable[[TableName], Entry | None]  # None: the name stands for nothing


def schema_name(database: str, schema: str) -> TableName:
    """The name under which a schema is kept. No relation can have it."""
    return TableName(database, schema, "")
