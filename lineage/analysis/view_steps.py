"""Views as steps between a statement and its base tables.

The resolver looks through views, so its lineage names base columns alone. Where a statement reads a view, it is
resolved again with the views closed, and so is the query of each view beneath it. Each of these gives one step:

    CREATE VIEW cents AS SELECT revenue * 100 AS amount FROM sales    cents.amount <- sales.revenue
    SELECT sum(amount) AS total FROM cents                            total        <- cents.amount

The resolver thus needs to know nothing of steps, and a statement that reads no view pays nothing for them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from msgspec import structs

from lineage.analysis.closed_views import ClosedViews
from lineage.analysis.environment import Environment
from lineage.analysis.findings import Findings
from lineage.analysis.invocation import Defined
from lineage.analysis.tokens import SqlText
from lineage.analysis.view_graph import ViewGraph
from lineage.analysis.view_memo import view_lineage
from lineage.model import dbt
from lineage.model.analysis import Analysis, view_query_sql
from lineage.model.catalog import TEMP_SCHEMA, Change, Contents, Define, Relation
from lineage.model.lineage import ColumnLineage, DirectLineage, Lineage, Write
from lineage.model.names import TableName

Analyze = Callable[[SqlText | Defined, Environment], Analysis]


class ViewSteps:
    def __init__(
        self, analyze: Analyze, environment: Environment, findings: Findings, dataset: Callable[[TableName], str]
    ) -> None:
        """`findings` are those of the statement with its views opened."""
        self._analyze, self._environment, self._findings, self._dataset = analyze, environment, findings, dataset
        self._scratch = Findings(expanded=dict(findings.expanded))

    def added_to(self, opened: Analysis, source: SqlText | Defined) -> Analysis:
        if not self._has_steps():
            return opened
        views = ClosedViews(self._is_step, self._scratch)
        closed = self._analyze(source, replace(self._environment, closed_views=views))
        graph = self._graph(views)
        lineage = _with_through(opened.lineage, closed.lineage, graph)
        lineage = structs.replace(
            lineage,
            view_sources=graph.view_sources(closed.lineage),
            view_dependencies=graph.dependencies(),
            star_columns=graph.star_columns(closed.lineage),
        )
        if not all(self._is_lasting(name) for name, each in views.met.items() if each.kind == "view"):
            lasting = ClosedViews(self._is_lasting, self._scratch)
            closed = self._analyze(source, replace(self._environment, closed_views=lasting))
        lineage = structs.replace(lineage, views_as_tables=_direct(closed.lineage))
        return replace(opened, lineage=lineage, changes=self._with_direct_contents(opened, closed, graph))

    def _has_steps(self) -> bool:
        """Whether it reads a view, or touches a temporary table that was filled from one."""
        names = [*self._findings.views, *(write.table for write in self._findings.writes)]
        temporary = [self._environment.relation(name) for name in names if name.schema == TEMP_SCHEMA]
        if any(each and (each.kind == "view" or (each.contents and each.contents.direct)) for each in temporary):
            return True
        return any(name.schema != TEMP_SCHEMA and self._is_step(name) for name in self._findings.views)

    def _is_step(self, view: TableName) -> bool:
        """Tools ask for the engine's own views all day, and nobody traces a number through them."""
        return not self._environment.builtins.owns(view)

    def _is_lasting(self, view: TableName) -> bool:
        """Whether the graph has a node for it."""
        return self._is_step(view) and view.schema != TEMP_SCHEMA and not dbt.is_temporary_name(view.name)

    def _graph(self, views: ClosedViews) -> ViewGraph:
        graph = ViewGraph()
        done: set[TableName] = set()
        while pending := [each for name, each in views.met.items() if name not in done]:
            for relation in pending:
                done.add(relation.name)
                if relation.contents:
                    graph.add_copied(relation.contents.view_columns)
                else:
                    dataset, analyze = self._dataset(relation.name), partial(self._query_of, relation.name)
                    graph.add_view(dataset, view_lineage(dataset, self._environment, views, analyze))
        return graph

    def _query_of(self, view: TableName, environment: Environment) -> Lineage:
        return self._analyze(SqlText(view_query_sql(view), environment.dialect), environment).lineage

    def _with_direct_contents(self, opened: Analysis, closed: Analysis, graph: ViewGraph) -> tuple[Change, ...]:
        """A temporary table keeps both kinds of lineage, so that a later statement that reads it has the steps too."""
        direct = {change.relation.name: change.relation.contents for change in _definitions(closed.changes)}
        unchanged = direct.keys() - {change.relation.name for change in _definitions(opened.changes)}
        relations = filter(None, map(self._environment.relation, sorted(unchanged)))
        changes: list[Change] = []
        for change in (*opened.changes, *(Define(relation, is_new=False) for relation in relations)):
            if isinstance(change, Define) and (contents := direct.get(change.relation.name)):
                change = replace(change, relation=self._holding(change.relation, contents, graph))
            changes.append(change)
        return tuple(changes)

    def _holding(self, table: Relation, direct: Contents, graph: ViewGraph) -> Relation:
        if table.contents is None:
            return table
        plain = replace(table.contents, direct=None, view_columns=())
        if direct == plain:
            return replace(table, contents=plain)
        columns = [column for origin in direct.origins.values() for column in origin.inputs]
        columns += [column for _, column in direct.uses]
        steps = graph.beneath((self._dataset(column.table), column.column) for column in columns)
        return replace(table, contents=replace(plain, direct=direct, view_columns=tuple(steps)))


def _definitions(changes: Iterable[Change]) -> Iterator[Define]:
    return (change for change in changes if isinstance(change, Define) and change.relation.contents is not None)


def _direct(closed: Lineage) -> DirectLineage:
    return DirectLineage(closed.sources, closed.column_lineage, closed.returning, closed.writes)


def _with_through(opened: Lineage, closed: Lineage, graph: ViewGraph) -> Lineage:
    def columns(own: Sequence[ColumnLineage], direct: Sequence[ColumnLineage]) -> list[ColumnLineage]:
        if len(own) != len(direct):  # `*` over a view that cannot be read, which has its gap
            return list(own)
        return [structs.replace(a, through=graph.through(b)) for a, b in zip(own, direct, strict=True)]

    def write(own: Write) -> Write:
        alike = direct_writes.get(_identity(own))
        direct = alike.pop(0) if alike else own
        branches = [
            structs.replace(a, column_lineage=columns(a.column_lineage, b.column_lineage))
            for a, b in zip(own.branches, direct.branches, strict=False)
        ]
        return structs.replace(
            own, column_lineage=columns(own.column_lineage, direct.column_lineage), branches=branches
        )

    direct_writes: dict[object, list[Write]] = {}
    for each in closed.writes:
        direct_writes.setdefault(_identity(each), []).append(each)
    return structs.replace(
        opened,
        column_lineage=columns(opened.column_lineage, closed.column_lineage),
        returning=columns(opened.returning, closed.returning),
        writes=[write(each) for each in opened.writes],
    )


def _identity(write: Write) -> object:
    return write.dataset, write.operation, write.via
