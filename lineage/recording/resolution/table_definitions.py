"""Lists the policies, rules, keys and the like of a relation, each with the columns that it cannot do without."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from lineage.model.catalog import Relation
from lineage.model.execution import TableDefinition
from lineage.model.lineage import DefinitionKind, Lineage
from lineage.model.names import TableName, dotted
from lineage.recording.resolution.analysis_messages import DefinitionSubject

# The server qualifies the names of users' functions. Most defaults are `now()` or `nextval(...)`, which read nothing.
_QUALIFIED_CALL = re.compile(r'\.("(?:[^"]|"")+"|[\w$]+)\(')


def to_analyze(relation: Relation) -> list[DefinitionSubject]:
    """Those that hold SQL. A partition only copies its parent's columns, and the parent stands for it."""
    logic = relation.logic
    found: list[tuple[DefinitionKind, str]] = [("policy", policy.name) for policy in logic.policies]
    found += [("rule", rule.name) for rule in logic.rules]
    if not logic.is_partition:
        found += [("generated_column", column) for column in logic.generated]
        found += [("default", column) for column, text in logic.defaults.items() if _QUALIFIED_CALL.search(text)]
    return [DefinitionSubject(relation.name, kind, name) for kind, name in found]


def analyzed(subject: DefinitionSubject, lineage: Lineage, dataset: Callable[[TableName], str]) -> TableDefinition:
    return TableDefinition(subject.kind, _name(subject.table, subject.name), dataset(subject.table), lineage=lineage)


def of_columns(relation: Relation, dataset: Callable[[TableName], str]) -> Iterator[TableDefinition]:
    """Those that only name columns."""
    logic, own, table = relation.logic, dataset(relation.name), dotted(*relation.name[1:])
    for key in logic.referenced_by:
        referring = dataset(key.table)
        columns = (*((own, each) for each in key.referenced_columns), *((referring, each) for each in key.columns))
        acts = not {key.on_delete, key.on_update} <= {"no_action", "restrict"}
        yield TableDefinition("foreign_key", _name(key.table, key.name), referring, columns, writes_rows=acts)
    if logic.is_partition:
        return
    named = [("trigger", _name(relation.name, each.name), each.columns) for each in logic.triggers]
    named += [("unique_key", f"{table}({', '.join(map(dotted, key))})", key) for key in logic.unique_keys]
    named += [("partition_key", table, logic.partition_key or ())]
    for kind, name, names in named:
        if columns := tuple((own, each) for each in names if each in relation.columns):
            yield TableDefinition(kind, name, own, columns)


def _name(table: TableName, name: str) -> str:
    return dotted(table.schema, table.name, name)
