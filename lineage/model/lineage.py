"""The lineage of one statement, as records, exports and `analyze` give it.

A field's name is its member's name in JSON, and the OpenAPI schemas and the page's types are made from these classes.
A field that has a default is left out of the JSON while it holds that default. So give every new field a default:
stored shapes that lack it then still decode, and the keys of the shapes that do not use it stay as they are.
"""

from __future__ import annotations

from typing import Any, Literal

import msgspec
from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import replace

Json = dict[str, Any]
StatementKind = Literal["read", "write", "ddl", "catalog", "session", "other"]
Coverage = Literal["complete", "partial", "opaque"]
ColumnKind = Literal["direct", "aggregation", "window", "derived", "constant"]
DefinitionKind = Literal[
    "function", "procedure", "trigger", "rule", "policy", "foreign_key", "generated_column", "default"
]
ColumnsByDataset = dict[str, list[str]]

STALE = "catalog_stale"  # the code of the gap which says that the whole lineage may be that of other definitions


class JsonValue(Struct, frozen=True, omit_defaults=True):
    """The base of the values that are shown as JSON."""

    def to_dict(self) -> Json:
        document: Json = msgspec.to_builtins(self)
        return document


class Gap(JsonValue, frozen=True):
    """Something that is not known. `code` is for programs; `detail` names the thing and never quotes a literal."""

    code: str
    detail: str


class FollowedDefinition(JsonValue, frozen=True):
    """Something that the database defines, and whose work is part of a statement's lineage."""

    kind: DefinitionKind
    name: str


class InputColumn(JsonValue, frozen=True):
    """A column of a base table."""

    table: str
    column: str
    schema: str
    dataset: str
    fields: list[str] | UnsetType = UNSET  # on Trino, where only these fields of a ROW are read, as in `geo.lat`


class ViewStep(JsonValue, frozen=True):
    """A column of a view, on the way from an output to its inputs."""

    dataset: str
    column: str
    expression: str | None  # as the view's query computes it; None where it only passes a column on


class ColumnLineage(JsonValue, frozen=True):
    """A column that a statement returns or writes, and the base columns that its values come from."""

    output: str
    kind: ColumnKind
    transformation: str | None  # the function or operator that makes it
    inputs: list[InputColumn]
    expression: str | None  # with `?` for its literals
    through: list[ViewStep] = []  # the view columns between it and its inputs, each before those that it is made from
    used_only: list[InputColumn] = []  # the inputs that it only counts, or by which it only chooses or orders rows
    tags: list[str] | UnsetType = UNSET  # only in a record


class SourceTable(JsonValue, frozen=True):
    """A base table that a statement reads, and what it does with each column."""

    table: str
    dataset: str
    columns_read: list[str]  # in any role, so it holds the other four lists
    filter_columns: list[str]
    join_columns: list[str]
    group_columns: list[str]
    sort_columns: list[str]
    inferred: bool = False  # Only a followed definition reads it, so a branch may have skipped it.


class Join(JsonValue, frozen=True):
    """Two columns that a join compares."""

    type: str
    left: InputColumn
    right: InputColumn


class Transformation(JsonValue, frozen=True):
    """A step that computes a column, or one that chooses, joins, groups or sorts rows."""

    type: Literal["aggregation", "window", "derived", "group_by", "filter", "join", "sort"]
    # The steps that compute a column have these.
    function: str | UnsetType = UNSET
    input_column: str | UnsetType | None = UNSET  # None for `count(*)`
    output_alias: str | UnsetType = UNSET
    input_columns: list[str] | UnsetType = UNSET  # where there are several
    # The steps that work on rows have these.
    columns: list[str] | UnsetType = UNSET
    expression: str | UnsetType = UNSET  # of a filter, or of a join that does more than compare columns


class Target(JsonValue, frozen=True):
    """The relation that a statement's text names as the one to write."""

    table: str
    dataset: str
    operation: str
    temporary: bool = False
    version: int | UnsetType | None = UNSET  # only in a record: the version that the statement made, if it made one


class WriteBranch(JsonValue, frozen=True):
    """One way in which an upsert or a MERGE may write a row."""

    action: Literal["insert", "update"]
    column_lineage: list[ColumnLineage]


class Write(JsonValue, frozen=True):
    """What a statement does to one relation that outlives the session."""

    table: str
    dataset: str
    operation: str
    column_lineage: list[ColumnLineage]
    upstream_datasets: list[str] | UnsetType = UNSET  # where only some of the statement's sources can feed it
    branches: list[WriteBranch] = []  # of an upsert or a MERGE, whose `column_lineage` unites them
    inferred: bool = False  # A followed definition makes it, so a branch may have skipped it.
    via: str | UnsetType = UNSET  # of an inferred write: that definition's name in `followed`; a DO block has none
    version: int | UnsetType | None = UNSET  # as in Target


class PublicLineage(JsonValue, frozen=True, kw_only=True):
    """What one statement reads and writes, column by column."""

    upstream_tables: list[str]
    column_lineage: list[ColumnLineage]  # of the target if there is one, or else of the result
    sources: list[SourceTable]
    joins: list[Join]
    transformations: list[Transformation]
    views: list[str]  # with temporary tables, which are looked through as views are
    view_datasets: list[str]
    copied_datasets: list[str] = []  # the sources that it reads only as a temporary table holds them
    past_datasets: list[str] = []  # the sources of which it reads a snapshot, and so an unknown version
    target: Target | None
    writes: list[Write]
    returning: list[ColumnLineage]
    kind: StatementKind
    coverage: Coverage
    gaps: list[Gap]
    followed: list[FollowedDefinition] = []

    def upstream_of(self, write: Write) -> list[str]:
        """The datasets that may feed one of the statement's writes."""
        return _upstream_of(write, self.sources)


class DirectLineage(JsonValue, frozen=True):
    """A statement's lineage with each view taken as a table, which makes views steps of their own in the graph.

    Over a view `cents` of `revenue * 100 AS amount`, the input of `sum(amount)` is here `cents.amount`. A temporary
    table, a temporary view and a view under one of dbt's temporary names are still looked through.
    """

    sources: list[SourceTable]  # the tables and views that the text names, or that a followed definition does
    column_lineage: list[ColumnLineage]
    returning: list[ColumnLineage]
    writes: list[Write]  # in the order of the statement's own `writes`

    def upstream_of(self, write: Write) -> list[str]:
        return _upstream_of(write, self.sources)


class RoutineUse(JsonValue, frozen=True):
    """A function or procedure that a statement runs, whether or not its body could be followed."""

    routine: str  # its name in the graph: upstream.database.schema.name(types)
    writes: list[str] = []  # the datasets that its own body writes


class Lineage(PublicLineage, frozen=True, kw_only=True):
    """The public lineage, and further facts that are stored with a shape but are not shown in its records."""

    if_not_exists: bool = False  # It creates its target only if there is none.
    with_no_data: bool = False  # It creates its target from a query's columns, and leaves it empty.
    renames: bool = False  # It renames a schema, a column or a relation, even a temporary one.
    only: list[str] = []  # the datasets that it writes with ONLY, which leaves their inheritance children alone
    views_as_tables: DirectLineage | None = None  # None where it reads no view; see `direct`
    view_sources: list[SourceTable] = []  # as `sources`, but the columns of views that it uses, at any depth
    view_dependencies: ColumnsByDataset = {}  # all that the queries of those views name, whether or not it uses them
    written_views: ColumnsByDataset = {}  # the views that it writes through, each with the columns that it sets
    star_columns: ColumnsByDataset = {}  # the columns, of tables and of views, that it reads only through `*`
    inferred_columns: ColumnsByDataset = {}  # of a source that the text names: those that only a definition reads
    notified_columns: ColumnsByDataset = {}  # those whose values a routine may send the client in a notice
    routines: list[RoutineUse] = []

    @property
    def direct(self) -> DirectLineage:
        return self.views_as_tables or DirectLineage(self.sources, self.column_lineage, self.returning, self.writes)

    @property
    def older_datasets(self) -> list[str]:
        """The sources of which it may read data that they no longer hold."""
        return [*self.copied_datasets, *self.past_datasets]

    def public_members(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in PublicLineage.__struct_fields__}

    def to_dict(self) -> Json:
        return PublicLineage(**self.public_members()).to_dict()

    @staticmethod
    def empty(kind: StatementKind) -> Lineage:
        """The lineage of a statement that is known to read and write no table."""
        return Lineage(
            upstream_tables=[],
            column_lineage=[],
            sources=[],
            joins=[],
            transformations=[],
            views=[],
            view_datasets=[],
            target=None,
            writes=[],
            returning=[],
            kind=kind,
            coverage="complete",
            gaps=[],
        )

    @staticmethod
    def opaque(code: str, detail: str, kind: StatementKind = "other") -> Lineage:
        """The lineage of a statement of which nothing is known."""
        return replace(Lineage.empty(kind), coverage="opaque", gaps=[Gap(code, detail)])

    def without_writes(self) -> Lineage:
        direct = self.views_as_tables and replace(self.views_as_tables, writes=[])
        return replace(self, kind="read", target=None, writes=[], views_as_tables=direct)

    def with_gap(self, code: str, detail: str) -> Lineage:
        coverage = "opaque" if self.coverage == "opaque" else "partial"
        return replace(self, coverage=coverage, gaps=[*self.gaps, Gap(code, detail)])


def _upstream_of(write: Write, sources: list[SourceTable]) -> list[str]:
    return [source.dataset for source in sources] if write.upstream_datasets is UNSET else write.upstream_datasets
