"""What must be redone after a correction: the statements that used the old data, and the tables that still hold it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from lineage.graph.ids import column_id
from lineage.model.errors import Gone, NotFound, bad_parameter
from lineage.model.execution import Json, Viewer, timestamp
from lineage.model.filters import Name
from lineage.model.lineage import Gap
from lineage.model.names import dotted, split_dotted
from lineage.store import Removed, executions, former_names, lookup, records
from lineage.store.affected.periods import Columns, Moment, Period, start_of_records
from lineage.store.affected.readers import Exposure
from lineage.store.affected.spread import MOST_WRITES, Spread
from lineage.store.executions import StoredExecution
from lineage.store.graph.blind_spots import blind_spots
from lineage.store.graph.keys import key_of
from lineage.store.graph.reader import Reader
from lineage.store.search import LATEST, Place
from lineage.store.versions.history import History
from lineage_client.graph.ids import CONSUMERS
from lineage_client.graph.walk import Walk

_MOST_NODES = 2000


def affected(reader: Reader, viewer: Viewer, query_id: str, since: int, limit: int, cursor: str | None) -> Json:
    before, history = Place.parse(cursor) if cursor else Place(LATEST, 0), History.of(reader.tx, viewer)
    fix = _committed_write(lookup.find(reader.tx, viewer, query_id), reader.presenter.now)
    spread = Spread(history, viewer, fix)
    roots = _roots(reader, spread.corrected)
    downstream = _downstream(reader, roots)
    _add_unrecorded_copies(spread, reader, history, downstream)
    spread.run()
    found = spread.readers.newest(spread.exposures, since, before, fix.id, limit + 1)
    places, stale = [*found][:limit], _stale(reader, history, spread, fix)
    return {
        "query_id": fix.query_id,
        "corrected": [{"dataset": each.dataset, "columns": _listed(each.columns)} for each in spread.corrected],
        "queries": _queries(reader, {place: found[place] for place in places}, fix),
        "next_cursor": places[-1].cursor if len(found) > limit else None,
        "datasets": [each["dataset"] for each in stale],
        "stale": stale,
        "warnings": [] if spread.corrected else ["This statement changed no row, so it corrected nothing."],
        **_blind_spots(reader, viewer, spread, fix, downstream, [name for name in roots if not roots[name]]),
    }


def _committed_write(found: lookup.Found | Removed | None, now: int) -> StoredExecution:
    if found is None:
        raise NotFound("No statement has this id.")
    if isinstance(found, Removed):
        raise Gone("Retention has removed this record.", query_id=found.query_id)
    execution = found.stored.as_of(now).execution
    if not any(write.operation != "create_view" for write in execution.shape.lineage.writes):
        known = "wrote no table" if execution.shape.lineage.coverage == "complete" else "is not known to write a table"
        raise bad_parameter("query_id", f"this statement {known}; give the id of the write that corrected the data")
    if execution.status != "ok" or execution.transaction != "committed":
        outcome = f"its status is {execution.status}, and its transaction {execution.transaction.replace('_', ' ')}"
        raise bad_parameter("query_id", f"this write is not known to have changed anything: {outcome}")
    return found.stored


def _roots(reader: Reader, corrected: Sequence[Period]) -> dict[Name, list[str]]:
    """The nodes of each corrected table or column. The graph has only today's names, and a rename may follow a fix."""
    roots = {}
    for period in corrected:
        for column in (None,) if period.columns is None else sorted(period.columns):
            name = Name(tuple(split_dotted(period.dataset)), column)
            roots[name] = [*reader.nodes([*map(_node, former_names.names_since(reader.tx, name, period.end.at))])]
    return roots


def _node(name: Name) -> str:
    dataset = dotted(*name.table)
    return f"dataset:{dataset}" if name.column is None else column_id(dataset, name.column)


def _downstream(reader: Reader, roots: dict[Name, list[str]]) -> Json:
    """What depends on the corrected columns today, according to the graph."""
    nodes = sorted({node for each in roots.values() for node in each})
    return Walk(reader, depth=None, columns=True, limit=_MOST_NODES).run(nodes, ["down"]).reply()


def _add_unrecorded_copies(spread: Spread, reader: Reader, history: History, downstream: Json) -> None:
    """A materialized view may be older than the gateway, and any table older than the records. The graph knows both."""
    reached: defaultdict[str, list[Json]] = defaultdict(list)
    for node in downstream["nodes"]:
        if node["type"] in ("dataset", "column") and node["depth"]:
            reached[node.get("dataset") or node["name"]].append(node)
    start = (start_of_records(reader.tx, Viewer("*")) or 1) - 1
    for table in reader.nodes([f"dataset:{dataset}" for dataset in reached]).values():
        dataset, nodes = table["name"], reached[table["name"]]
        if table["kind"] == "materialized_view" or history.at(dataset, start).content == "derived":
            whole = any(node["indirect"] for node in nodes) or any(each.columns is None for each in spread.corrected)
            columns = frozenset(node["column"] for node in nodes if node["type"] == "column")
            spread.add_unrecorded_copy(dataset, None if whole or not columns else columns, start)


def _queries(reader: Reader, exposures: dict[Place, list[Exposure]], fix: StoredExecution) -> list[Json]:
    found = [each.as_of(reader.presenter.now) for each in executions.load(reader.tx, [place.id for place in exposures])]
    summaries = records.summaries(reader.tx, reader.settings, found)
    return [
        summary | _what_it_read(stored, read, fix)
        for summary, stored, read in zip(summaries, found, exposures.values(), strict=True)
    ]


def _what_it_read(stored: StoredExecution, exposures: list[Exposure], fix: StoredExecution) -> Json:
    read: defaultdict[str, set[str]] = defaultdict(set)
    for exposure in exposures:
        columns = exposure.source_in(stored.execution.shape).columns_read
        read[exposure.dataset].update(columns if exposure.columns is None else exposure.columns.intersection(columns))
    return {
        "old_data": [{"dataset": dataset, "columns": sorted(columns)} for dataset, columns in sorted(read.items())],
        "after_fix": stored.execution.started >= Moment.of(fix).at,
    }


def _stale(reader: Reader, history: History, spread: Spread, fix: StoredExecution) -> list[Json]:
    """In the order in which the old data reached them, which is also an order in which to rebuild them."""
    held: defaultdict[str, list[Period]] = defaultdict(list)
    for period in spread.still_held():
        held[period.dataset].append(period)
    rows = reader.rows([key_of(f"dataset:{dataset}") for dataset in held])
    present = {row.name for row in rows.values() if not row.dropped}
    return [
        {
            "dataset": dataset,
            "columns": _listed(_united([period.columns for period in periods])),
            "query_id": max(periods, key=lambda period: period.start).query_id,
            "written_since": history.head(dataset).committed > max(Moment.of(fix), *(p.start for p in periods)).at,
        }
        for dataset, periods in held.items()
        if dataset in present
    ]


def _united(some: list[Columns]) -> Columns:
    return None if None in some else frozenset(column for columns in some for column in columns or ())


def _listed(columns: Columns) -> list[str] | None:
    return None if columns is None else sorted(columns)


def _blind_spots(
    reader: Reader, viewer: Viewer, spread: Spread, fix: StoredExecution, downstream: Json, lost: list[Name]
) -> Json:
    of_graph = blind_spots(reader, downstream["nodes"])
    of_fix = [gap.to_dict() | {"query_id": fix.query_id} for gap in fix.execution.shape.lineage.gaps]
    limits = (*map(_not_in_graph, lost), *_limits(reader, viewer, spread, downstream))
    general = [gap.to_dict() | {"query_id": fix.query_id} for gap in limits]
    others = [spot for spot in of_graph["blind_spots"] if spot not in of_fix]
    return of_graph | {"blind_spots": [*of_fix, *others, *general]}


def _not_in_graph(name: Name) -> Gap:
    return Gap("not_in_graph", f"The graph does not have {name}, so it was not searched for older copies and for gaps.")


def _limits(reader: Reader, viewer: Viewer, spread: Spread, downstream: Json) -> Iterator[Gap]:
    if spread.truncated:
        yield Gap("truncated", f"Only {MOST_WRITES:,} writes were followed, so more tables and reads may be affected.")
    if downstream["truncated"] and not any(node["type"] in CONSUMERS for node in downstream["nodes"]):
        yield Gap("truncated", f"Only {_MOST_NODES:,} nodes of the graph were searched for older tables and for gaps.")
    if start := start_of_records(reader.tx, viewer):
        yield Gap("retention", f"Retention has removed the records from before {timestamp(start)}.")
    others = "" if viewer.tenants is None else ", and other tenants',"
    yield Gap("outside_gateway", f"Reads and copies that did not pass through a gateway{others} are not listed.")
