"""What the elements of a CREATE TABLE declare: defaults, generated columns, and unique and foreign keys."""

from __future__ import annotations

from dataclasses import replace

from lineage.analysis.declarations.edits import LogicEdits, bracketed_text, expression_text, without
from lineage.analysis.repair.keywords import words
from lineage.analysis.tokens import Node, NodeCursor
from lineage.model.names import TableName
from lineage.model.table_logic import ForeignKey, KeyAction

_AFTER_DEFAULT = words("CHECK COLLATE CONSTRAINT DEFERRABLE GENERATED INITIALLY NOT NULL PRIMARY REFERENCES UNIQUE")
_TABLE_CONSTRAINTS = words("CHECK CONSTRAINT FOREIGN NOT PRIMARY UNIQUE")
_ACTIONS: dict[tuple[str, ...], KeyAction] = {
    ("NO", "ACTION"): "no_action",
    ("RESTRICT",): "restrict",
    ("CASCADE",): "cascade",
    ("SET", "NULL"): "set_null",
    ("SET", "DEFAULT"): "set_default",
}
_NAME_LENGTH = 63


def at_table_constraint(element: NodeCursor) -> bool:
    return element.key in _TABLE_CONSTRAINTS or (element.key == "EXCLUDE" and element.peek() in ("USING", "("))


class TableDeclaration:
    def __init__(self, edits: LogicEdits, table: TableName) -> None:
        self.edits = edits
        self.table = table

    def create(self, elements: list[NodeCursor], options: NodeCursor) -> None:
        """`options` is all that follows the name or the list of elements."""
        self.edits.start(self.table)
        if options.take("PARTITION", "OF"):
            self._inherit(options, as_partition=True)
            elements = options.group().split() if options.key == "(" else []
        elif options.take("INHERITS"):
            for parent in options.group().split():
                self._inherit(parent, as_partition=False)
        # A key may refer to the primary key of its own table, which may be declared after it.
        for element in sorted(elements, key=lambda element: not element.has("PRIMARY")):
            self.element(element)
        options.until(("PARTITION",))
        if options.take("PARTITION", "BY"):
            options.next()
            self.edits.update(self.table, partition_key=tuple(dict.fromkeys(_names_in(options.group().nodes))))

    def _inherit(self, cursor: NodeCursor, *, as_partition: bool) -> None:
        if parent := self.edits.environment.find(cursor.qualified_name()):
            self.edits.adopt(parent.name, self.table, as_partition=as_partition)
            self._copy(parent.name, {"DEFAULTS", "GENERATED", *(["INDEXES"] if as_partition else [])})

    def element(self, element: NodeCursor) -> None:
        if element.take("LIKE"):
            self._like(element)
        elif at_table_constraint(element):
            self._constraints(element, None)
        else:
            self._constraints(element, element.name())

    def _like(self, element: NodeCursor) -> None:
        model = self.edits.environment.find(element.qualified_name())
        included: set[str] = set()
        while verb := element.take_any(("INCLUDING", "EXCLUDING")):
            parts = {"DEFAULTS", "GENERATED", "INDEXES"} if element.take("ALL") else {element.next().key}
            included = included | parts if verb == "INCLUDING" else included - parts
        if model:
            self._copy(model.name, included)

    def _copy(self, model: TableName, parts: set[str]) -> None:
        edits, table, theirs = self.edits, self.table, self.edits[model]
        if "DEFAULTS" in parts:
            edits.update(table, defaults={**edits[table].defaults, **theirs.defaults})
        if "GENERATED" in parts:
            generated, virtual = {**edits[table].generated, **theirs.generated}, edits[table].virtual + theirs.virtual
            edits.update(table, generated=generated, virtual=virtual)
        if "INDEXES" in parts:
            edits.update(table, unique_keys=edits[table].unique_keys + theirs.unique_keys)
        if edits[table].defaults or edits[table].generated:
            edits.update(table, search_path=edits[table].search_path + theirs.search_path)

    def _constraints(self, cursor: NodeCursor, column: str | None) -> None:
        """What follows a column's name, or a constraint of the whole table. All that bears on no value is skipped."""
        name: str | None = None
        columns: tuple[str, ...] = (column,) if column else ()
        while not cursor.done:
            if cursor.take("CONSTRAINT"):
                name = cursor.name()
            elif cursor.take("FOREIGN", "KEY"):
                columns = _key_columns(cursor)
            elif cursor.take("REFERENCES"):
                self._foreign_key(cursor, name, columns)
            elif kind := cursor.take_any(("PRIMARY", "UNIQUE")):
                self._unique_key(cursor, column, is_primary=kind == "PRIMARY")
            elif column and cursor.take("DEFAULT"):
                self.set_default(column, expression_text(cursor, default_expression(cursor)))
            elif column and cursor.peek(3) == "(" and cursor.take("GENERATED", "ALWAYS", "AS"):
                self.set_generated(column, bracketed_text(cursor), is_virtual=not cursor.take("STORED"))
            elif not cursor.take("BY", "DEFAULT"):  # of an identity column
                cursor.next()

    def set_default(self, column: str, expression: str | None) -> None:
        defaults = {name: text for name, text in self.edits[self.table].defaults.items() if name != column}
        self.edits.update(self.table, defaults=defaults | ({column: expression} if expression else {}))
        self._bind(expression)

    def set_generated(self, column: str, expression: str | None, *, is_virtual: bool) -> None:
        logic = self.edits[self.table]
        generated = {name: text for name, text in logic.generated.items() if name != column}
        virtual = without(logic.virtual, column) + ((column,) if is_virtual else ())
        self.edits.update(
            self.table, generated=generated | ({column: expression} if expression else {}), virtual=virtual
        )
        self._bind(expression)

    def _bind(self, expression: str | None) -> None:
        if expression and "(" in expression:  # It may call a function.
            self.edits.bind_names(self.table)

    def _unique_key(self, cursor: NodeCursor, column: str | None, *, is_primary: bool) -> None:
        if column is None:
            cursor.until(("(", "USING"))
            if cursor.key != "(":  # USING INDEX
                return
        key, others = (column,) if column else _key_columns(cursor), self.edits[self.table].unique_keys
        self.edits.update(self.table, unique_keys=(key, *others) if is_primary else (*others, key))

    def _foreign_key(self, cursor: NodeCursor, name: str | None, columns: tuple[str, ...]) -> None:
        referenced = self._referenced(cursor.qualified_name())
        primary_key = next(iter(self.edits[referenced].unique_keys), ()) if referenced else ()
        name = name or "_".join((self.table.name, *columns))[: _NAME_LENGTH - len("_fkey")] + "_fkey"
        key = ForeignKey(name, self.table, columns, _key_columns(cursor) if cursor.key == "(" else primary_key)
        if cursor.take("MATCH"):
            cursor.next()
        while cursor.take("ON"):
            event, action = cursor.next().key, _action(cursor)
            key = replace(key, on_delete=action) if event == "DELETE" else replace(key, on_update=action)
            if cursor.key == "(":
                key = replace(key, cleared_columns=_key_columns(cursor))
        if _is_not_enforced(cursor):
            key = replace(key, on_delete="no_action", on_update="no_action")
        if referenced:
            self.edits.add_key(key, referenced)

    def _referenced(self, parts: list[str]) -> TableName | None:
        """The table that is being created is not in the catalog yet, and may refer to itself."""
        environment = self.edits.environment
        return next(
            (name for name in environment.candidates(parts) if name == self.table or environment.relation(name)), None
        )


def default_expression(cursor: NodeCursor) -> list[Node]:
    """In `DEFAULT CASE WHEN a IS NOT NULL THEN 1 END NOT NULL`, only the last NOT NULL ends it."""
    nodes: list[Node] = []
    open_cases = 0
    while not cursor.done and (open_cases or not nodes or cursor.key not in _AFTER_DEFAULT):
        open_cases += (cursor.key == "CASE") - (cursor.key == "END")
        nodes.append(cursor.next())
    return nodes


def _key_columns(cursor: NodeCursor) -> tuple[str, ...]:
    """The last may be written `PERIOD valid` or `valid WITHOUT OVERLAPS`."""
    elements = cursor.group().split()
    return tuple(each.peek_name() or "" if each.key == "PERIOD" and each.peek() else each.name() for each in elements)


def _action(cursor: NodeCursor) -> KeyAction:
    for keys, action in _ACTIONS.items():
        if cursor.take(*keys):
            return action
    raise cursor.unexpected()


def _is_not_enforced(cursor: NodeCursor) -> bool:
    keys = [node.key for node in cursor.nodes[cursor.at :]]
    return "ENFORCED" in keys and keys[keys.index("ENFORCED") - 1] == "NOT"


def _names_in(nodes: list[Node]) -> list[str]:
    """Every name in some expressions. One that is no column does no harm, since no statement sets it."""
    return [name for node in nodes for name in ([node.name] if node.name else _names_in(node.items))]
