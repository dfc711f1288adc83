"""Data types, as far as lineage depends on them: the fields of rows, and the elements of arrays and maps."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from lineage.analysis.errors import Opaque
from lineage.analysis.tokens import Node, NodeCursor, SqlText, quoted
from lineage.model.names import Dialect


class TypeMember(NamedTuple):
    """A field of a row, the element of an array, or the key or value of a map. Only a field has a name."""

    name: str | None
    type: Type | None


class Type(NamedTuple):
    name: str  # PostgreSQL's internal name for its own types; or `array`, `map` or `row`, which have members
    members: tuple[TypeMember, ...] = ()
    modifiers: tuple[str, ...] = ()  # 10 and 2 in `numeric(10, 2)`
    qualifier: tuple[str, ...] = ()  # the schema, where the type's name gives one

    @property
    def element(self) -> Type | None:
        """The type of `value[1]`. A shape masks that number, so for a row it is known only if all its fields agree."""
        if self.name == "row":
            return self.members[0].type if len({member for _, member in self.members}) == 1 else None
        return self.members[-1].type if self.name in ("array", "map") and self.members else None


def unless_huge(data_type: Type | None) -> Type | None:
    """A row of two rows, nested again and again, doubles each time; comparing such types would never end."""
    parts = [data_type]
    for part in parts:
        if part and part.members:
            parts += [member for _, member in part.members]
            if len(parts) > _MOST_PARTS:
                return None
    return data_type


def array_of(element: Type | None) -> Type:
    return Type("array", (TypeMember(None, element),))


INTEGER, BIGINT, NUMERIC, TEXT = Type("int4"), Type("int8"), Type("numeric"), Type("text")
SCALAR = Type("unknown")  # some type that has no members

_INTERNAL_NAMES = {
    "BIGINT": "int8",
    "BIT VARYING": "varbit",
    "BOOLEAN": "bool",
    "CHAR": "bpchar",
    "CHAR VARYING": "varchar",
    "CHARACTER": "bpchar",
    "CHARACTER VARYING": "varchar",
    "DEC": "numeric",
    "DECIMAL": "numeric",
    "DOUBLE PRECISION": "float8",
    "FLOAT": "float8",
    "INT": "int4",
    "INTEGER": "int4",
    "NCHAR": "bpchar",
    "NCHAR VARYING": "varchar",
    "REAL": "float4",
    "SMALLINT": "int2",
    "SMALLSERIAL": "int2",
    "SERIAL": "int4",
    "BIGSERIAL": "int8",
}
_INTERVAL_FIELDS = frozenset({"YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND"})
_SECOND_WORDS = frozenset({"PRECISION", "VARYING"})
_LONGEST_FIELD_NAME = 20  # tokens
_MOST_PARTS = 2000

NUMBERS = ("int2", "int4", "int8", "numeric", "float4", "float8")
MOMENTS = ("date", "timestamp", "timestamptz")
STRINGS = ("text", "varchar", "bpchar", "name")

# Within a family, PostgreSQL casts implicitly to a later type.
_FAMILIES = (NUMBERS, MOMENTS, ("time", "timetz"), ("cidr", "inet"))

_COMMON = frozenset(
    {*NUMBERS, *MOMENTS, *STRINGS, "bool", "bytea", "interval", "json", "jsonb", "time", "timetz", "uuid"}
    | {"record", "refcursor", "regclass", "trigger", "unknown", "void"}
)


def is_common(data_type: Type) -> bool:
    """Whether it is one of the engine's everyday types, which has no fields and needs no lookup."""
    return data_type.name in _COMMON and data_type.qualifier in ((), ("pg_catalog",))


def read_type(cursor: NodeCursor) -> Type:
    """Read a type name, such as `timestamp(3) with time zone[]` or `array(row(a bigint))`."""
    key = cursor.key
    if key in ("ARRAY", "FUNCTION", "MAP", "ROW") and cursor.peek() in ("(", "<"):
        cursor.next()
        found = Type(key.lower(), _members(cursor, named=key == "ROW"))
    else:
        found = _scalar(cursor)
    while cursor.take("ARRAY") or cursor.key == "[":
        cursor.take("[")
        found = found if found.name == "array" and cursor.source.dialect == "postgres" else array_of(found)
    return found


def skip_interval_fields(cursor: NodeCursor) -> None:
    if cursor.take_any(_INTERVAL_FIELDS):
        cursor.take("(")
        if cursor.key == "TO" and cursor.peek() in _INTERVAL_FIELDS:
            cursor.skip(2)
            cursor.take("(")


def _scalar(cursor: NodeCursor) -> Type:
    cursor.take("NATIONAL")
    key = cursor.key
    *qualifier, name = cursor.qualified_name()
    if second := cursor.take_any(_SECOND_WORDS):
        key = f"{key} {second}"
    modifiers = tuple(node.text for node in cursor.next().items if node.key != ",") if cursor.key == "(" else ()
    if key in ("TIME", "TIMESTAMP"):
        if cursor.take("WITH", "TIME", "ZONE"):
            name += "tz"
        cursor.take("WITHOUT", "TIME", "ZONE")
    elif key == "INTERVAL":
        skip_interval_fields(cursor)
    return Type(name if qualifier else _INTERNAL_NAMES.get(key, name), (), modifiers, tuple(qualifier))


def _members(cursor: NodeCursor, *, named: bool) -> tuple[TypeMember, ...]:
    bracketed = cursor.take("<")
    inner = cursor if bracketed else cursor.group()
    members = [_member(inner, named=named) for _ in inner.commas()]
    if bracketed:
        cursor.expect(">")
    return tuple(members)


def _member(cursor: NodeCursor, *, named: bool) -> TypeMember:
    """Trino's catalog does not quote a field's name, so that is whatever comes before a whole type."""
    if not named:
        return TypeMember(None, read_type(cursor))
    start = cursor.at
    before: list[Node] = []
    while cursor.key != "," and len(before) < _LONGEST_FIELD_NAME:
        with suppress(Opaque):
            data_type = read_type(cursor)
            if cursor.key in (",", ""):
                name = before[0].name if len(before) == 1 else None
                return TypeMember(name or cursor.source.text(before).lower() or None, data_type)
        cursor.seek(start + len(before))
        before.append(cursor.next())
    raise cursor.unexpected()


@lru_cache(maxsize=4096)
def parse_type(text: str, dialect: Dialect) -> Type | None:
    """The type that a catalog spells `text`."""
    try:
        return read_type(SqlText(text, dialect).cursor())
    except Opaque:
        return None


def spell(data_type: Type | None, dialect: Dialect) -> str:
    """Text that `parse_type` reads back; empty where the type is not known."""
    if data_type is None:
        return ""
    if not data_type.members:
        name = ".".join(map(_quoted, (*data_type.qualifier, data_type.name)))
        return f"{name}({','.join(data_type.modifiers)})" if data_type.modifiers else name
    members = [
        f"{_quoted(name) if name else ''} {spell(member, dialect) or 'unknown'}".lstrip()
        for name, member in data_type.members
    ]
    if data_type.name == "array" and dialect == "postgres":
        return f"{members[0]}[]"
    return f"{data_type.name}({', '.join(members)})"


def _quoted(name: str) -> str:
    return name if name.isidentifier() and name.islower() else quoted(name)


def common_type(types: Sequence[Type | None]) -> Type | None:
    """The type to which PostgreSQL casts values that meet. Those of unknown type are taken to need no cast."""
    known = list(dict.fromkeys(each for each in types if each and each != SCALAR))
    if len(known) < 2:
        return next(iter(known), SCALAR if types and all(types) else None)
    if nested := next((each for each in known if each.members), None):
        return nested
    family = next((family for family in _FAMILIES if known[0].name in family), (known[0].name,))
    names = {each.name for each in known}
    return Type(max(names, key=family.index)) if names.issubset(family) else SCALAR


def widens(source: str, target: str) -> bool:
    """Whether PostgreSQL casts the one type to the other unasked."""
    if target == "text":
        return source in STRINGS
    return any(source in family and target in family[family.index(source) :] for family in _FAMILIES)


def only_left_needs_cast(left: Type | None, right: Type | None) -> bool:
    """Whether PostgreSQL must convert the left of two USING columns, and can leave the right one as it is."""
    return left not in (None, SCALAR, right) and right != SCALAR and common_type((left, right)) == right
