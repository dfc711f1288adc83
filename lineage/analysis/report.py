"""From what the resolver found to the public analysis."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from lineage.analysis.findings import ROLES, Findings, Write
from lineage.analysis.resolve.names import POSTGRES_UNNAMED
from lineage.analysis.session import UNKNOWN_NAME, Session
from lineage.analysis.values import Field, Value
from lineage.model.analysis import ResultColumn, gap
from lineage.model.catalog import TEMP_SCHEMA, BaseColumn, Change
from lineage.model.execution import Json, Kind
from lineage.model.names import TableName, dotted

_ROLE_KEYS = dict(
    zip(ROLES, ("columns_read", "filter_columns", "join_columns", "group_columns", "sort_columns"), strict=True)
)


@dataclass(slots=True)
class Outcome:
    """What a statement does, apart from its findings."""

    kind: Kind
    outputs: list[Field] = field(default_factory=list)  # those of a query, or what a write returns
    target: Write | None = None
    describable: bool = False  # the engine describes `outputs` to the client
    changes: list[Change] = field(default_factory=list)


class Report:
    def __init__(self, session: Session, findings: Findings, dataset: Callable[[TableName], str]) -> None:
        self._session = session
        self._findings = findings
        self._dataset = dataset
        self._datasets: dict[TableName, str] = {}

    def public(self, outcome: Outcome) -> Json:
        findings, target = self._findings, outcome.target
        outputs = self._lineage((_output_name(each, at), each.value) for at, each in enumerate(outcome.outputs, 1))
        lineage = self._lineage(target.columns.items()) if target else outputs
        sources = self._sources()
        views = sorted(findings.views)
        writes = sorted(findings.writes, key=lambda write: write is not target)
        copied = [self._dataset_of(table) for table in sorted(findings.tables - findings.scanned)]
        return {
            "upstream_tables": [source["table"] for source in sources],
            "column_lineage": lineage,
            "sources": sources,
            "joins": [
                {"type": pair.type, "left": self._input(pair.left), "right": self._input(pair.right)}
                for pair in findings.joins
            ],
            "transformations": [*_column_transformations(lineage), *self._row_transformations()],
            "views": [self._table(view) for view in views],
            "view_datasets": [self._dataset(view) for view in views if view.schema != TEMP_SCHEMA],
            **({"copied_datasets": copied} if copied else {}),
            "target": self._target(target) if target else None,
            "writes": [self._write(write) for write in writes if write.table.schema != TEMP_SCHEMA],
            "returning": outputs if target else [],
            "kind": outcome.kind,
            "coverage": "partial" if findings.gaps else "complete",
            "gaps": [gap(code, detail) for code, detail in findings.gaps],
        }

    def result(self, outcome: Outcome) -> tuple[ResultColumn, ...] | None:
        if not outcome.describable or any(each.lookup for each in outcome.outputs):
            return None
        if self._session.dialect == "trino":
            return tuple(ResultColumn(each.name, None) for each in outcome.outputs)
        return tuple(ResultColumn(each.name, each.value.origin) for each in outcome.outputs)

    def _table(self, name: TableName) -> str:
        database = self._session.database
        is_local = name.database == database or (database is None and name.database == UNKNOWN_NAME)
        return dotted(*name[1:]) if is_local else dotted(*name)

    def _dataset_of(self, name: TableName) -> str:
        return self._datasets.get(name) or self._datasets.setdefault(name, self._dataset(name))

    def _input(self, column: BaseColumn) -> Json:
        table = column.table
        return {
            "table": table.name,
            "column": column.column,
            "schema": table.schema,
            "dataset": self._dataset_of(table),
        }

    def _target(self, write: Write) -> Json:
        table = write.table
        target: Json = {"table": self._table(table), "dataset": self._dataset_of(table), "operation": write.operation}
        return target | {"temporary": True} if table.schema == TEMP_SCHEMA else target

    def _lineage(self, outputs: Iterable[tuple[str, Value]]) -> list[Json]:
        return [
            {
                "output": name,
                "kind": value.kind,
                "transformation": value.transformation,
                "inputs": [self._input(column) for column in value.inputs],
                "expression": value.text.masked() if value.text else None,
            }
            for name, value in outputs
        ]

    def _write(self, write: Write) -> Json:
        entry = self._target(write) | {"column_lineage": self._lineage(write.columns.items())}
        if write.upstream is None or write.upstream == self._findings.tables_read():
            return entry
        return entry | {"upstream_datasets": [self._dataset_of(table) for table in sorted(write.upstream)]}

    def _sources(self) -> list[Json]:
        uses = self._findings.uses
        sources: dict[TableName, Json] = {}
        for table in sorted(self._findings.tables_read()):
            sources[table] = {"table": self._table(table), "dataset": self._dataset_of(table)}
            sources[table].update({key: [] for key in _ROLE_KEYS.values()})
        for role, key in _ROLE_KEYS.items():
            for column in sorted(uses[role]):
                sources[column.table][key].append(column.column)
        return list(sources.values())

    def _row_transformations(self) -> list[Json]:
        findings = self._findings
        found: list[Json] = []
        if findings.uses["group"]:
            found.append({"type": "group_by", "columns": _names(findings.uses["group"])})
        for text, columns in findings.filters.items():
            found.append({"type": "filter", "columns": _names(columns), "expression": text.masked()})
        for role in ("join", "sort"):
            if findings.uses[role]:
                found.append({"type": role, "columns": _names(findings.uses[role])})
        return found


def _output_name(output: Field, position: int) -> str:
    name = output.label or output.name
    return f"column{position}" if not name or name == POSTGRES_UNNAMED else name


def _names(columns: Iterable[BaseColumn]) -> list[str]:
    return list(dict.fromkeys(column.column for column in columns))


def _column_transformations(lineage: list[Json]) -> list[Json]:
    found = []
    for output in lineage:
        if output["kind"] in ("aggregation", "window", "derived") and output["transformation"]:
            columns = [each["column"] for each in output["inputs"]]
            entry = {"type": output["kind"], "function": output["transformation"]}
            entry |= {"input_column": next(iter(columns), None), "output_alias": output["output"]}
            found.append(entry | {"input_columns": columns} if len(columns) > 1 else entry)
    return found
