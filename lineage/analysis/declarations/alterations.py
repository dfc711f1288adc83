"""What the actions of an ALTER TABLE or ALTER VIEW do to logic."""

from __future__ import annotations

from dataclasses import replace

from lineage.analysis.declarations.attachments import read_firing, set_trigger_firing
from lineage.analysis.declarations.columns import TableDeclaration, at_table_constraint
from lineage.analysis.declarations.edits import LogicEdits, bracketed_text, expression_text, role_name
from lineage.analysis.tokens import NodeCursor
from lineage.model.catalog import Relation
from lineage.model.names import TableName

_TRUE = ("true", "on", "yes", "1")
_FAMILY = ("PARTITION", "INHERIT")


def alter_logic(edits: LogicEdits, table: TableName, action: NodeCursor) -> None:
    if action.take("ADD"):
        _add(TableDeclaration(edits, table), action)
    elif action.take("DROP"):
        _drop(edits, table, action)
    elif action.key == "ALTER" and action.peek() != "CONSTRAINT":
        _alter_column(TableDeclaration(edits, table), action)
    elif action.has("SECURITY") and action.has("ROW"):
        switch = "row_security" if action.key in ("ENABLE", "DISABLE") else "force_row_security"
        edits.update(table, **{switch: action.key in ("ENABLE", "FORCE")})
    elif action.key in ("ENABLE", "DISABLE"):
        _enable(edits, table, action)
    elif action.take("OWNER", "TO"):
        edits.update(table, owner=role_name(action))
    elif action.key in ("SET", "RESET") and action.peek() == "(":
        view_options(edits, table, action)
    else:
        _change_family(edits, table, action)


def view_options(edits: LogicEdits, view: TableName, cursor: NodeCursor) -> None:
    """`WITH (...)`, `SET (...)` or `RESET (...)`."""
    verb = cursor.next().key
    for option in cursor.group().split():
        if option.name() == "security_invoker":
            is_on = option.done or option.nodes[-1].text.strip("'").lower() in _TRUE
            edits.update(view, security_invoker=is_on and verb != "RESET")


def _add(declaration: TableDeclaration, action: NodeCursor) -> None:
    if action.take("COLUMN") or not at_table_constraint(action):
        relation = declaration.edits.environment.relation(declaration.table)
        if action.take("IF", "NOT", "EXISTS") and relation and action.node.name in relation.columns:
            return
    declaration.element(action)


def _drop(edits: LogicEdits, table: TableName, action: NodeCursor) -> None:
    is_constraint = action.take_any(("CONSTRAINT", "COLUMN")) == "CONSTRAINT"
    action.take("IF", "EXISTS")
    name = action.name()
    for key, referenced in edits.keys_of(table):
        if name in ((key.name,) if is_constraint else key.columns):
            edits.drop_key(key, referenced)
    if is_constraint:
        return
    for key in edits[table].referenced_by:
        if name in key.referenced_columns:
            edits.drop_key(key, table)
    declaration = TableDeclaration(edits, table)
    declaration.set_default(name, None)
    declaration.set_generated(name, None, is_virtual=False)
    edits.update(table, unique_keys=tuple(key for key in edits[table].unique_keys if name not in key))


def _alter_column(declaration: TableDeclaration, action: NodeCursor) -> None:
    action.expect("ALTER")
    action.take("COLUMN")
    column = action.name()
    if action.take("SET", "DEFAULT"):
        declaration.set_default(column, expression_text(action, action.until(())))
    elif action.take("DROP", "DEFAULT"):
        declaration.set_default(column, None)
    elif action.take("SET", "EXPRESSION", "AS"):
        is_virtual = column in declaration.edits[declaration.table].virtual
        declaration.set_generated(column, bracketed_text(action), is_virtual=is_virtual)
    elif action.take("DROP", "EXPRESSION"):
        declaration.set_generated(column, None, is_virtual=False)


def conversion_in(action: NodeCursor) -> tuple[str, str] | None:
    """The column and the expression of `ALTER column TYPE ... USING expression`."""
    if not (action.take("ALTER") and action.has("USING")):
        return None
    action.take("COLUMN")
    column = action.name()
    action.until(("USING",))
    return (column, expression_text(action, action.until(()))) if action.take("USING") else None


def _enable(edits: LogicEdits, table: TableName, action: NodeCursor) -> None:
    firing = read_firing(action)
    if action.take("RULE"):
        name = action.name()
        rules = tuple(replace(rule, firing=firing) if rule.name == name else rule for rule in edits[table].rules)
        edits.update(table, rules=rules)
    elif action.take("TRIGGER"):
        set_trigger_firing(edits, table, None if action.take_any(("ALL", "USER")) else action.name(), firing)


def _change_family(edits: LogicEdits, table: TableName, action: NodeCursor) -> None:
    verb = action.next().key
    if verb not in ("ATTACH", "DETACH", "INHERIT", "NO") or (verb != "INHERIT" and not action.take_any(_FAMILY)):
        return
    other = edits.environment.find(action.qualified_name())
    if other is None:
        return
    parent, child = (table, other.name) if verb in ("ATTACH", "DETACH") else (other.name, table)
    if verb in ("DETACH", "NO"):
        edits.disown(parent, child)
    elif parent != child and parent not in edits.descendants(child):
        edits.adopt(parent, child, as_partition=verb == "ATTACH")


def pass_on(edits: LogicEdits, parent: Relation) -> None:
    """Give the tables beneath a parent each default and generated column that has just changed in it."""
    before, after = parent.logic, edits[parent.name]
    defaults = {column for column, _ in before.defaults.items() ^ after.defaults.items()}
    generated = {column for column, _ in before.generated.items() ^ after.generated.items()}
    for child in edits.descendants(parent.name) if defaults or generated else ():
        declaration = TableDeclaration(edits, child)
        for column in sorted(defaults):
            declaration.set_default(column, after.defaults.get(column))
        for column in sorted(generated):
            declaration.set_generated(column, after.generated.get(column), is_virtual=column in after.virtual)


def rename_constraint(edits: LogicEdits, table: TableName, cursor: NodeCursor) -> None:
    name = cursor.name()
    cursor.expect("TO")
    to = cursor.name()
    for key, referenced in edits.keys_of(table):
        if key.name == name:
            edits.drop_key(key, referenced)
            edits.add_key(replace(key, name=to), referenced)
