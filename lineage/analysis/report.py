"""From what the resolver found to the public analysis."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from msgspec import UNSET, structs

from lineage.analysis.environment import UNKNOWN_NAME, Environment
from lineage.analysis.findings import ROLES, Findings, FoundWrite
from lineage.analysis.resolve.names import POSTGRES_UNNAMED
from lineage.analysis.values import Field, Value, fields_read
from lineage.model.analysis import ResultColumn
from lineage.model.catalog import TEMP_SCHEMA, BaseColumn, Change, ColumnRole, Rename, RenameColumn, RenameSchema
from lineage.model.execution import StatementKind
from lineage.model.lineage import (
    ColumnLineage,
    ColumnsByDataset,
    FollowedDefinition,
    Gap,
    InputColumn,
    Join,
    Lineage,
    RoutineUse,
    SourceTable,
    Target,
    Transformation,
    Write,
    WriteBranch,
)
from lineage.model.names import TableName, dotted
from lineage.model.routines import Signature


@dataclass(slots=True)
class ResolvedStatement:
    """What a statement gives and changes as a whole. What its clauses read and write is in `Findings`."""

    kind: StatementKind
    outputs: list[Field] = field(default_factory=list)  # those of a query, or what a write returns
    target: FoundWrite | None = None
    describable: bool = False  # The engine describes `outputs` to the client, as it does not for COPY or EXPLAIN.
    changes: list[Change] = field(default_factory=list)
    if_not_exists: bool = False
    with_no_data: bool = False
    wants_literals: bool = False  # as in `Analysis`


class Report:
    def __init__(self, environment: Environment, findings: Findings, dataset: Callable[[TableName], str]) -> None:
        self._environment = environment
        self._own = findings
        self._findings = findings.whole()
        self._dataset = dataset
        self._datasets: dict[TableName, str] = {}

    def lineage(self, statement: ResolvedStatement) -> Lineage:
        findings, target = self._findings, statement.target
        outputs = self._columns((_output_name(each, at), each.value) for at, each in enumerate(statement.outputs, 1))
        columns = self._columns(target.columns.items()) if target else outputs
        sources = self._sources()
        views = sorted(findings.views)
        writes = sorted(findings.writes, key=lambda write: write is not target)
        return Lineage(
            upstream_tables=[source.table for source in sources],
            column_lineage=columns,
            sources=sources,
            joins=[Join(pair.type, self._input(pair.left), self._input(pair.right)) for pair in findings.joins],
            transformations=[*_column_transformations(columns), *self._row_transformations()],
            views=[self._table(view) for view in views],
            view_datasets=[self._dataset(view) for view in views if view.schema != TEMP_SCHEMA],
            copied_datasets=[self._dataset_of(table) for table in sorted(findings.tables - findings.scanned)],
            past_datasets=[self._dataset_of(table) for table in sorted(findings.past)],
            target=self._target(target) if target else None,
            writes=[self._write(write) for write in writes if write.table.schema != TEMP_SCHEMA],
            returning=outputs if target else [],
            kind=statement.kind,
            coverage="partial" if findings.gaps else "complete",
            gaps=[Gap(code, detail) for code, detail in findings.gaps],
            star_columns=self._by_dataset(findings.only_starred()),
            written_views={
                self._dataset(view): sorted(names) for view, names in findings.inferred.written_views.items()
            },
            if_not_exists=statement.if_not_exists,
            with_no_data=statement.with_no_data,
            followed=[FollowedDefinition(*each) for each in findings.inferred.followed],
            inferred_columns=self._inferred_columns(),
            notified_columns=self._by_dataset(findings.inferred.notified),
            routines=[self._routine(*each) for each in findings.inferred.routines.items()],
            only=sorted({self._dataset(write.table) for write in findings.writes if write.only}),
            renames=any(isinstance(change, Rename | RenameColumn | RenameSchema) for change in statement.changes),
        )

    def result(self, statement: ResolvedStatement) -> tuple[ResultColumn, ...] | None:
        if not statement.describable or any(each.lookup for each in statement.outputs):
            return None
        if self._environment.dialect == "trino":
            return tuple(ResultColumn(each.name, None) for each in statement.outputs)
        return tuple(ResultColumn(each.name, each.value.origin) for each in statement.outputs)

    def _table(self, name: TableName) -> str:
        database = self._environment.database
        is_local = name.database == database or (database is None and name.database == UNKNOWN_NAME)
        return dotted(*name[1:]) if is_local else dotted(*name)

    def _dataset_of(self, name: TableName) -> str:
        return self._datasets.get(name) or self._datasets.setdefault(name, self._dataset(name))

    def _input(self, column: BaseColumn) -> InputColumn:
        table = column.table
        return InputColumn(table.name, column.column, table.schema, self._dataset_of(table))

    def _inputs(self, columns: Iterable[BaseColumn], value: Value) -> list[InputColumn]:
        fields = fields_read(value)
        inputs = ((self._input(column), fields.get(column)) for column in columns)
        return [structs.replace(each, fields=read) if read else each for each, read in inputs]

    def _by_dataset(self, columns: Iterable[BaseColumn]) -> ColumnsByDataset:
        grouped: ColumnsByDataset = {}
        for column in sorted(columns):
            grouped.setdefault(self._dataset_of(column.table), []).append(column.column)
        return grouped

    def _target(self, write: FoundWrite) -> Target:
        table = write.table
        return Target(self._table(table), self._dataset_of(table), write.operation, table.schema == TEMP_SCHEMA)

    def _columns(self, outputs: Iterable[tuple[str, Value]]) -> list[ColumnLineage]:
        return [
            ColumnLineage(
                output=name,
                kind=value.kind,
                transformation=value.transformation,
                inputs=self._inputs(value.inputs, value),
                expression=value.text.masked() if value.text else None,
                used_only=self._inputs(value.used_only, value),
            )
            for name, value in outputs
        ]

    def _write(self, write: FoundWrite) -> Write:
        is_fed_by_all = write.upstream is None or write.upstream == self._findings.tables_read()
        upstream = [self._dataset_of(table) for table in sorted(write.upstream or ())]
        return Write(
            table=self._table(write.table),
            dataset=self._dataset_of(write.table),
            operation=write.operation,
            column_lineage=self._columns(write.columns.items()),
            upstream_datasets=UNSET if is_fed_by_all else upstream,
            branches=[WriteBranch(each.action, self._columns(each.columns.items())) for each in write.branches],
            inferred=write.is_inferred,
            via=write.via or UNSET,
        )

    def _sources(self) -> list[SourceTable]:
        columns: dict[TableName, dict[ColumnRole, list[str]]] = {
            table: {role: [] for role in ROLES} for table in sorted(self._findings.tables_read())
        }
        for role in ROLES:
            for column in sorted(self._findings.uses[role]):
                columns[column.table][role].append(column.column)
        stated = self._stated_tables()
        return [
            SourceTable(
                table=self._table(table),
                dataset=self._dataset_of(table),
                columns_read=by_role["read"],
                filter_columns=by_role["filter"],
                join_columns=by_role["join"],
                group_columns=by_role["group"],
                sort_columns=by_role["sort"],
                inferred=table not in stated,
            )
            for table, by_role in columns.items()
        ]

    def _stated_tables(self) -> set[TableName]:
        """Those that the text reads. A column that only reaches it as a function's result does not count."""
        own = self._own
        if own is self._findings:
            return own.tables_read()
        return own.tables | ({write.table for write in own.writes} & {column.table for column in own.uses["read"]})

    def _inferred_columns(self) -> dict[str, list[str]]:
        stated = self._stated_tables()
        found: dict[str, list[str]] = {}
        for table, column in sorted(self._findings.uses["read"].keys() - self._own.uses["read"].keys()):
            if table in stated:
                found.setdefault(self._dataset_of(table), []).append(column)
        return found

    def _routine(self, signature: Signature, written: set[TableName]) -> RoutineUse:
        name = signature.graph_name(self._dataset)
        return RoutineUse(name, [self._dataset_of(table) for table in sorted(written) if table.schema != TEMP_SCHEMA])

    def _row_transformations(self) -> list[Transformation]:
        uses = self._findings.uses
        found = [Transformation("group_by", columns=_names(uses["group"]))] if uses["group"] else []
        for text, columns in self._findings.filters.items():
            found.append(Transformation("filter", columns=_names(columns), expression=text.masked()))
        if uses["join"]:
            found.append(Transformation("join", columns=_names(uses["join"])))
        for text, columns in self._findings.join_conditions.items():
            found.append(Transformation("join", columns=_names(columns), expression=text.masked()))
        if uses["sort"]:
            found.append(Transformation("sort", columns=_names(uses["sort"])))
        return found


def _output_name(output: Field, position: int) -> str:
    name = output.label or output.name
    return f"column{position}" if not name or name == POSTGRES_UNNAMED else name


def _names(columns: Iterable[BaseColumn]) -> list[str]:
    return list(dict.fromkeys(column.column for column in columns))


def _column_transformations(columns: list[ColumnLineage]) -> Iterator[Transformation]:
    for column in columns:
        if column.kind != "direct" and column.kind != "constant" and column.transformation:
            inputs = [each.column for each in column.inputs]
            yield Transformation(
                column.kind,
                function=column.transformation,
                input_column=next(iter(inputs), None),
                output_alias=column.output,
                input_columns=inputs if len(inputs) > 1 else UNSET,
            )
