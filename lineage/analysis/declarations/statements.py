"""Tells apart the statements that declare logic, other than those on tables and views."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from lineage.analysis.declarations import attachments, composites, extensions, operators, routines
from lineage.analysis.declarations.edits import LogicEdits
from lineage.analysis.environment import Environment
from lineage.analysis.tokens import NodeCursor
from lineage.model.catalog import Change

_Handler = Callable[[Environment, NodeCursor], list[Change]]


def _on_table(edit: Callable[[LogicEdits, NodeCursor], None]) -> _Handler:
    def handler(environment: Environment, cursor: NodeCursor) -> list[Change]:
        edits = LogicEdits(environment)
        edit(edits, cursor)
        return edits.changes()

    return handler


_ROUTINES = ("FUNCTION", "PROCEDURE", "ROUTINE", "AGGREGATE")
_HANDLERS: dict[str, dict[str, _Handler]] = {
    "CREATE": {
        "FUNCTION": partial(routines.create_routine, kind="function"),
        "PROCEDURE": partial(routines.create_routine, kind="procedure"),
        "AGGREGATE": operators.create_aggregate,
        "OPERATOR CLASS": operators.create_operator_class,
        "OPERATOR": operators.create_operator,
        "TYPE": composites.create_type,
        "CAST": operators.create_cast,
        "DOMAIN": operators.create_domain,
        "EXTENSION": extensions.create_extension,
        "EVENT TRIGGER": operators.create_event_trigger,
        "TRIGGER": _on_table(attachments.create_trigger),
        "CONSTRAINT TRIGGER": _on_table(attachments.create_trigger),
        "RULE": _on_table(attachments.create_rule),
        "POLICY": _on_table(attachments.create_policy),
    },
    "ALTER": {
        **dict.fromkeys(_ROUTINES, routines.alter_routine),
        "DOMAIN": operators.alter_domain,
        "TYPE": composites.alter_type,
        "EVENT TRIGGER": operators.alter_event_trigger,
        **{kind: _on_table(partial(attachments.alter_attachment, kind=kind)) for kind in attachments.FIELDS},
    },
    "DROP": {
        **dict.fromkeys(_ROUTINES, routines.drop_routines),
        "OPERATOR": operators.drop_operators,
        "CAST": operators.drop_cast,
        "DOMAIN": operators.drop_domains,
        "TYPE": composites.drop_types,
        "EVENT TRIGGER": operators.drop_event_trigger,
        **{kind: _on_table(partial(attachments.drop_attachment, kind=kind)) for kind in attachments.FIELDS},
    },
}


def declared(environment: Environment, verb: str, cursor: NodeCursor) -> list[Change]:
    """The changes to logic that the rest of a CREATE, ALTER or DROP makes. It leaves `cursor` where it is."""
    unlearned = ("FAMILY",) if verb == "CREATE" else ("CLASS", "FAMILY")
    if environment.dialect != "postgres" or (cursor.key == "OPERATOR" and cursor.peek() in unlearned):
        return []
    cursor = NodeCursor(cursor.nodes[cursor.at :], cursor.source)
    for kind, handler in _HANDLERS[verb].items():
        if cursor.take(*kind.split()):
            return handler(environment, cursor)
    return []
