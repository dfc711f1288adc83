"""Where tags are declared, and the tags that statements and nodes have from there."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence

from msgspec.structs import replace

from lineage.database import Transaction
from lineage.graph.rows import Period
from lineage.graph.settings import GraphSettings
from lineage.graph.words import tags_of
from lineage.model.execution import Execution, Json, Shape
from lineage.model.lineage import ColumnLineage, Write
from lineage.model.names import dotted, split_dotted
from lineage.model.record import Record
from lineage.store.flows import table
from lineage.store.flows.model import Column, within
from lineage.store.flows.movements import Input, carried, movements_of, read_period, written_inputs
from lineage.store.flows.spread import Holding, Origin, Spread
from lineage.store.flows.table import FlowMap
from lineage.store.graph.keys import dataset_key, type_at
from lineage.store.graph.reader import Reader
from lineage.store.inheritance import FOR_EVER

# Spelt exactly as in the partial index `graph_nodes_tagged`, or the engines would not use that index.
_COMMENTED = "SELECT node, name, detail FROM graph_nodes WHERE tenant = '' AND detail LIKE '%#%'"
_DATASET_PARTS = 4


def column_named(name: str) -> Column:
    """From the full name of a dataset or a column."""
    parts = split_dotted(name)
    return Column(dotted(*parts[:_DATASET_PARTS]), *parts[_DATASET_PARTS:][:1])


def declared(tx: Transaction, settings: GraphSettings, datasets: Collection[str] | None = None) -> list[Origin]:
    """The tags in the config file and in comments: all of them, or those of some datasets."""
    if datasets is None:
        rows, configured = tx.rows(_COMMENTED), list(settings.datasets)
    else:
        rows = tx.rows(f"{_COMMENTED} AND dataset IN ?", [*map(dataset_key, datasets)])
        configured = [name for name in datasets if name in settings.datasets]
    found = [
        Origin(Column(name, column), tag) for name in configured for column, tag in settings.datasets[name].all_tags
    ]
    for key, name, comment in rows:
        if type_at(key) in ("dataset", "column"):
            found += [Origin(column_named(name), tag) for tag in tags_of(comment)]
    return sorted(set(found), key=str)


def spread_of(tx: Transaction, settings: GraphSettings, origins: Sequence[Origin]) -> Spread:
    return Spread(table.downstream_of(tx, {origin.column.dataset for origin in origins}), origins, settings)


def spread_into(tx: Transaction, settings: GraphSettings, datasets: Iterable[str]) -> Spread:
    """Of all tags, but only as far as it bears on these datasets."""
    if not (settings.declares_tags or tx.row(f"{_COMMENTED} LIMIT 1")):
        return Spread(FlowMap(set(), {}, set()), [], settings)
    flow_map = table.upstream_of(tx, datasets)
    return Spread(flow_map, declared(tx, settings, flow_map.datasets), settings)


def spread_into_statements(tx: Transaction, settings: GraphSettings, executions: Iterable[Execution]) -> Spread:
    def datasets() -> Iterator[str]:
        for lineage in (shape.lineage for shape in {each.shape for each in executions}):
            yield from lineage.view_datasets
            yield from (each.dataset for each in lineage.sources)
            yield from (each.dataset for each in lineage.writes)

    return spread_into(tx, settings, datasets())


def tagging(spread: Spread, shape: Shape) -> list[Holding]:
    """The holdings that give a statement of this shape a tag, if it runs in one of their periods."""
    moved = movements_of(shape)
    inputs = [*(each for result in moved.results for each in result), *moved.notified, *moved.staged]
    inputs += [each for copy in moved.copies for each in copy.inputs]
    written = [Column(write.dataset) for write in shape.lineage.writes if shape.kind == "write"]
    own = [each for column in (*written, *(copy.target for copy in moved.copies)) for each in _own(spread, column)]
    return [*(each for read in inputs for each in spread.reaching(read)), *own]


def _own(spread: Spread, written: Column) -> list[Holding]:
    """What a column has inherited from earlier writes says nothing of this one."""
    return [each for each in spread.reaching(Input(written)) if not each.through]


class Tagger:
    """Gives records their tags, as of when each statement ran."""

    def __init__(self, tx: Transaction, settings: GraphSettings, executions: Iterable[Execution]) -> None:
        self._spread = spread_into_statements(tx, settings, executions)
        self._holdings: dict[Shape, list[Holding]] = {}
        self._outputs: dict[tuple[Shape, tuple[bool, ...]], Json] = {}

    def tags(self, execution: Execution) -> list[str]:
        return _tags(self._tagging(execution.shape), read_period(execution))

    def with_output_tags(self, record: Record, execution: Execution) -> Record:
        """The runs of one shape nearly all meet the same holdings, and then share their outputs."""
        shape, period = execution.shape, read_period(execution)
        key = shape, tuple(any(within(each.periods, period)) for each in self._tagging(shape))
        if key not in self._outputs:
            self._outputs[key] = _OutputTagger(self._spread, shape, period).members()
        return replace(record, **self._outputs[key])

    def _tagging(self, shape: Shape) -> list[Holding]:
        if shape not in self._holdings:
            self._holdings[shape] = tagging(self._spread, shape) if self._spread else []
        return self._holdings[shape]


class _OutputTagger:
    def __init__(self, spread: Spread, shape: Shape, period: Period) -> None:
        self._spread, self._shape, self._period = spread, shape, period

    def members(self) -> Json:
        """Those of a record that hold outputs."""
        lineage, results = self._shape.lineage, movements_of(self._shape).results
        writes = [self._write(write) for write in lineage.writes]
        if lineage.target is None:
            return {"writes": writes, "column_lineage": self._results(lineage.column_lineage, results)}
        named = [write for write in lineage.writes[:1] if write.dataset == lineage.target.dataset]
        outputs = (
            self._written(lineage.column_lineage, named[0]) if named else self._results(lineage.column_lineage, [])
        )
        return {"writes": writes, "column_lineage": outputs, "returning": self._results(lineage.returning, results)}

    def _results(self, outputs: Sequence[ColumnLineage], inputs: Sequence[list[Input]]) -> list[ColumnLineage]:
        return [self._output(each, inputs[at] if inputs else carried(each, [])) for at, each in enumerate(outputs)]

    def _write(self, write: Write) -> Write:
        branches = [replace(each, column_lineage=self._written(each.column_lineage, write)) for each in write.branches]
        return replace(write, column_lineage=self._written(write.column_lineage, write), branches=branches)

    def _written(self, outputs: Sequence[ColumnLineage], write: Write) -> list[ColumnLineage]:
        inputs = written_inputs(self._shape.lineage, write)
        return [
            self._output(each, inputs.get(each.output, []), _own(self._spread, Column(write.dataset, each.output)))
            for each in outputs
        ]

    def _output(self, output: ColumnLineage, inputs: Sequence[Input], own: Sequence[Holding] = ()) -> ColumnLineage:
        holdings = [*own, *(each for read in inputs for each in self._spread.reaching(read))]
        return replace(output, tags=_tags(holdings, self._period))


def _tags(holdings: Iterable[Holding], period: Period) -> list[str]:
    return sorted({each.origin.tag for each in holdings if each.origin.tag and any(within(each.periods, period))})


def add_inherited_tags(reader: Reader, nodes: Iterable[Json]) -> None:
    """The tags of the values that columns and datasets hold now. Whoever made a copy, the tag goes with it."""
    places = [(node, column_named(node["name"])) for node in nodes if node["type"] in ("dataset", "column")]
    spread = spread_into(reader.tx, reader.settings, {place.dataset for _, place in places})
    for node, place in places:
        holdings = spread.reaching(Input(place)) if place.name else spread.in_dataset(place.dataset)
        origins = {each.origin for each in holdings if each.periods[-1].until == FOR_EVER}
        found = {
            (origin.tag, origin.column.node if may_see(reader, origin.column) else None): 0
            for origin in sorted(origins, key=str)
            if place not in (origin.column, Column(origin.column.dataset))
        }
        node["inherited_tags"] = [{"tag": tag, "from": source} for tag, source in found]
        if not place.name:
            of_columns = (each for each in origins if each.column.dataset == place.dataset and each.column.name)
            node["column_tags"] = sorted({origin.tag for origin in of_columns if origin.tag})


def may_see(reader: Reader, column: Column) -> bool:
    return not reader.visibility.hides_unused or bool(reader.rows([dataset_key(column.dataset)]))
