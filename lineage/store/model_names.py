"""A record as the exports give it: with each of dbt's working tables under the name of its model.

On Trino, dbt has no transaction. It builds `orders__dbt_tmp`, and some statements later renames that to `orders`, or
merges it into `orders` and drops it. A receiver follows neither step, so it would never learn what feeds `orders`. Like
the graph, an export therefore counts the working table as the model from the start. The SQL stays as it was sent.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from lineage.model import dbt
from lineage.model.execution import Json
from lineage.store import records
from lineage.store.executions import StoredExecution
from lineage.store.flows.tags import Tagger
from lineage.store.versions.history import History
from lineage.store.versions.model import Parent
from lineage.store.versions.pins import Pins, pins_of

_LISTS_OF_NAMES = ("upstream_tables", "copied_datasets", "upstream_datasets")
_LISTS_OF_COLUMNS = ("inputs", "used_only")
_VIEWS = ("views", "view_datasets")
_ROLES = ("columns_read", "filter_columns", "join_columns", "group_columns", "sort_columns")


def exported(history: History, stored: StoredExecution, tagger: Tagger) -> Json:
    pins = _pins_of_models(history, pins_of(history, stored.execution, stored.id, stored.unit))
    record = records.settled(stored, pins, tagger).to_dict()
    # dbt makes no view or function over a working table, so a statement that uses one names it.
    return _with_model_names(record) if dbt.is_temporary_name(stored.execution.shape.masked) else record


def _pins_of_models(history: History, pins: Pins) -> Pins:
    """A working table's versions are not its model's. In place of one that was read stands what that was made from."""
    made = {dataset: version for dataset, version in pins.made.items() if not dbt.is_temporary_name(dataset)}
    sources = tuple(source for source in pins.sources if not dbt.is_temporary_name(source.dataset))
    return Pins(made, sorted(_lasting(history, pins.parents)), sources)


def _lasting(history: History, parents: Iterable[Parent]) -> Iterator[Parent]:
    pending, seen = list(parents), set(parents)
    while pending:
        parent = pending.pop()
        if not dbt.is_temporary_name(parent.dataset):
            yield parent
        elif version := history.numbered(parent.dataset, parent.version):
            pending += set(version.parents) - seen
            seen.update(version.parents)


def _with_model_names(record: Json) -> Json:
    views = {name: [each for each in record[name] if not dbt.is_temporary_name(each)] for name in _VIEWS}
    return {
        **_with_lists_renamed(record),
        **views,
        "sources": _sources(record["sources"]),
        "column_lineage": _outputs(record["column_lineage"], record["target"]),
        "returning": _outputs(record["returning"], None),
        "joins": [join | {side: _renamed(join[side]) for side in ("left", "right")} for join in record["joins"]],
        "target": record["target"] and _written(record["target"]),
        "writes": [_write(write) for write in record["writes"]],
        "gaps": [gap | {"detail": dbt.model_name(gap["detail"])} for gap in record["gaps"]],
    }


def _renamed(named: Json) -> Json:
    return named | {member: dbt.model_name(named[member]) for member in ("table", "dataset")}


def _with_lists_renamed(value: Json) -> Json:
    present = (name for name in _LISTS_OF_NAMES if name in value)
    return value | {name: list(dict.fromkeys(map(dbt.model_name, value[name]))) for name in present}


def _is_of_model(table: Json, column: str) -> bool:
    return not (dbt.is_temporary_name(table["dataset"]) and dbt.is_staging_column(column))


def _sources(sources: list[Json]) -> list[Json]:
    """A MERGE reads both the model and its working table, which become one source."""
    united: dict[str, Json] = {}
    for source in sources:
        model = united.setdefault(dbt.model_name(source["dataset"]), _renamed(source) | {role: [] for role in _ROLES})
        for role in _ROLES:
            model[role] = sorted({*model[role], *(name for name in source[role] if _is_of_model(source, name))})
    return list(united.values())


def _written(table: Json) -> Json:
    """`staged` says that the model itself has yet to change, and will not if dbt fails before its next step."""
    return _renamed(table) | {"staged": True} if dbt.is_temporary_name(table["dataset"]) else table


def _write(write: Json) -> Json:
    shown = _with_lists_renamed(_written(write)) | {"column_lineage": _outputs(write["column_lineage"], write)}
    if branches := write.get("branches"):
        shown["branches"] = [each | {"column_lineage": _outputs(each["column_lineage"], write)} for each in branches]
    return shown


def _outputs(outputs: list[Json], written: Json | None) -> list[Json]:
    return [_output(each) for each in outputs if written is None or _is_of_model(written, each["output"])]


def _output(output: Json) -> Json:
    shown = output | {name: _columns(output[name]) for name in _LISTS_OF_COLUMNS if name in output}
    if "through" in output:
        shown["through"] = [step for step in output["through"] if not dbt.is_temporary_name(step["dataset"])]
    return shown


def _columns(columns: list[Json]) -> list[Json]:
    renamed = [_renamed(each) for each in columns if _is_of_model(each, each["column"])]
    return list({(each["dataset"], each["column"]): each for each in renamed}.values())
