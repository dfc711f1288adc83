"""Functions that run a query which they are given as a string: `crosstab`, `ts_stat`, Trino's `system.query`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from lineage.analysis.constants import Constants
from lineage.analysis.findings import Followed
from lineage.analysis.repair.placeholders import parts_of, span_of
from lineage.analysis.resolve.overloads import Given
from lineage.analysis.resolve.scope import Scope
from lineage.analysis.resolve.user_routines import UserRoutineResolver
from lineage.analysis.signatures import CallTypes, coerced
from lineage.analysis.types import Type
from lineage.analysis.values import UNKNOWN, Field, Value, computed, inputs_of, row_of, unknown_columns
from lineage.model.names import dotted
from lineage.model.routines import Routine

REPEATED = "\0"  # names the last field of a row that has as many more like it as its caller asks for


def query_position(function: str, count: int) -> int | None:
    """Of the argument that a built-in function runs as a query."""
    if function == "ts_rewrite":
        return 1 if count == 2 else None
    return 0 if function in ("query_to_xml", "query_to_xml_and_xmlschema", "ts_stat") else None


def is_crosstab(routine: Routine) -> bool:
    return routine.extension == "tablefunc" and routine.name.name.startswith("crosstab")


class StringResolver(UserRoutineResolver):
    def queried(self, function: str, texts: Constants) -> Value:
        """All that a built-in function gets from the query that it is given."""
        fields = self.environment.bodies.query(texts, function, self.environment, self.findings)
        return UNKNOWN if fields is None else computed(None, [each.value for each in fields])

    def crosstab(self, routine: Routine, given: Sequence[Given]) -> Value:
        """The query gives a row's name, any extra columns, a category and a value. A second lists the categories."""
        name, environment = dotted(*routine.name[1:]), self.environment
        data_type = CallTypes(routine, [], environment.dialect).result
        texts = given if routine.signature.types == ("text", "text") else given[:1]
        queries = [environment.bodies.query(each.constants, name, environment, self.findings) for each in texts]
        rows = queries[0]
        if rows is None or None in queries or len(rows) < 3:
            return computed("CROSSTAB", [UNKNOWN, *(each.value for each in (*given, *(rows or ())))], data_type)
        self.findings.follow(Followed("function", name))
        self.findings.use("group", rows[0].value.inputs)
        for categories in queries[1:]:  # Without them, values fill the columns in the order in which they come.
            self.findings.use("filter", inputs_of(each.value for each in (rows[-2], *(categories or ()))))
        repeats = len(environment.fields_of(data_type) or ()) - len(rows) + 2  # crosstab3 declares its columns
        row = row_of([*rows[:-2], *[rows[-1].renamed(REPEATED)] * max(repeats, 1)])
        return coerced(row, data_type, environment) if repeats > 0 else row._replace(type=Type("record"))

    def passed_through(self, function: exp.Expr, scope: Scope) -> list[Field] | None:
        """`TABLE(pg.system.query(query => '...'))` runs in the connector's own database, whose tables `pg` shows."""
        parts, arguments = parts_of(function), self.notes.calls[span_of(function.this).first].arguments
        if len(arguments) != 1:
            return None
        catalog = parts[0] if len(parts) == 3 else self.environment.database
        remote = replace(
            self.environment, dialect="postgres", database=catalog, search_path=("public",), sees_temporary=False
        )
        texts = self.constants(arguments[0].nodes, scope)
        fields = remote.bodies.query(texts, dotted(*parts), remote, self.findings)
        if fields is None:
            return [unknown_columns()]
        self.findings.follow(Followed("function", dotted(*parts)))
        return [Field(each.name and each.name.lower(), each.value, lookup=each.lookup) for each in fields]
