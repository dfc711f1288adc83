"""CREATE, ALTER and DROP of composite types, whose fields are the columns of a function that returns one."""

from __future__ import annotations

from lineage.analysis.declarations.routines import type_text
from lineage.analysis.environment import Environment
from lineage.analysis.tokens import NodeCursor
from lineage.model.catalog import Change, SetComposite


def create_type(environment: Environment, cursor: NodeCursor) -> list[Change]:
    name = environment.new_name(cursor.qualified_name())
    if not (cursor.take("AS") and cursor.key == "("):  # an enum, a range or a base type
        return []
    fields = [each for each in cursor.group().split() if not each.done]
    return [SetComposite(name, {each.name(): type_text(environment, each) for each in fields})]


def alter_type(environment: Environment, cursor: NodeCursor) -> list[Change]:
    if (old := _named(environment, cursor)) is None or old.fields is None or cursor.key == "OWNER":
        return []
    name, fields = old.name, dict(old.fields)
    if cursor.take("RENAME", "TO"):
        return [SetComposite(name, None), SetComposite(name._replace(name=cursor.name()), fields)]
    if cursor.take("SET", "SCHEMA"):
        return [SetComposite(name, None), SetComposite(name._replace(schema=cursor.name()), fields)]
    for action in cursor.split():
        fields = _altered(environment, fields, action)
    return [SetComposite(name, fields)]


def drop_types(environment: Environment, cursor: NodeCursor) -> list[Change]:
    cursor.take("IF", "EXISTS")
    return [SetComposite(old.name, None) for _ in cursor.commas() if (old := _named(environment, cursor))]


def _altered(environment: Environment, fields: dict[str, str], action: NodeCursor) -> dict[str, str]:
    verb = action.next().key
    action.expect("ATTRIBUTE")
    action.take("IF", "EXISTS")
    field = action.name()
    if verb == "DROP":
        return {name: data_type for name, data_type in fields.items() if name != field}
    if verb == "RENAME":
        action.expect("TO")
        to = action.name()
        return {to if name == field else name: data_type for name, data_type in fields.items()}
    action.take("SET", "DATA")
    action.take("TYPE")
    return fields | {field: type_text(environment, action)}


def _named(environment: Environment, cursor: NodeCursor) -> SetComposite | None:
    """The type as it is now."""
    for name in environment.candidates(cursor.qualified_name()):
        fields = environment.definitions.composite(name) if environment.definitions else None
        if fields is not None and environment.relation(name) is None:
            return SetComposite(name, fields)
    return None
