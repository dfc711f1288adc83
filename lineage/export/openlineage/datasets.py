"""A run's inputs and outputs, with their columns and the lineage of those."""

from __future__ import annotations

from collections.abc import Mapping

from lineage.export import naming
from lineage.export.openlineage.facets import facets
from lineage.export.settings import OpenLineageSettings
from lineage.model.execution import Json
from lineage.model.names import dotted, split_dotted
from lineage.model.upstream import Upstream
from lineage.store.exports import Settled

_DIRECT = {"direct": "IDENTITY", "aggregation": "AGGREGATION"}
_INDIRECT = {"filter_columns": "FILTER", "join_columns": "JOIN", "group_columns": "GROUP_BY", "sort_columns": "SORT"}
# Marquez knows a field by its name and type, and adds a field that has no type anew with every event.
_UNKNOWN_TYPE = "UNKNOWN"


class Datasets:
    def __init__(self, settings: OpenLineageSettings, upstreams: Mapping[str, Upstream]) -> None:
        self._own_namespace = settings.namespace
        self._namespaces = {name: _address(upstream) for name, upstream in upstreams.items()} | {**settings.namespaces}

    def inputs(self, item: Settled) -> list[Json]:
        return [self._table(item, source["dataset"]) for source in naming.inputs(item.record)]

    def outputs(self, item: Settled, job_name: str) -> list[Json]:
        record = item.record
        written: dict[str, list[Json]] = {}
        for write in record["writes"]:
            written.setdefault(write["dataset"], []).extend(write["column_lineage"])
        outputs = [self._result(record, job_name)] if naming.is_query(record) else []
        for dataset, columns in written.items():
            outputs.append(self._table(item, dataset, self._column_lineage(columns, _shaping_sources(record, dataset))))
        return outputs

    def partly_known(self, item: Settled) -> list[Json]:
        """The tables whose `schema` has only the columns that this statement used, since the catalog lacks them."""
        datasets = dict.fromkeys(table["dataset"] for table in [*naming.inputs(item.record), *item.record["writes"]])
        return [self.name(dataset) for dataset in datasets if not item.columns_of(dataset)]

    def _table(self, item: Settled, dataset: str, column_lineage: Json | None = None) -> Json:
        """Marquez links only the fields that a `schema` names, and takes a written table to have no others.

        So it has all of the table's columns, and also any that the statement used and that have been dropped since.
        """
        known = item.columns_of(dataset)
        gone = {column: "" for column in _used_columns(item.record, dataset) if column not in known}
        return self.name(dataset) | {"facets": facets(schema=_schema({**known, **gone}), columnLineage=column_lineage)}

    def _result(self, record: Json, job_name: str) -> Json:
        """Column lineage hangs on an output, so a query's result stands as one."""
        columns = naming.result_columns(record)
        described = facets(
            schema=_schema({each["output"]: "" for each in columns}),
            columnLineage=self._column_lineage(columns, record["sources"]),
        )
        return {"namespace": self._own_namespace, "name": f"{job_name}.result", "facets": described}

    def _column_lineage(self, columns: list[Json], sources: list[Json]) -> Json:
        fields: Json = {}
        for output in columns:
            how = {"type": "DIRECT", "subtype": _DIRECT.get(output["kind"], "TRANSFORMATION")}
            how |= {"description": output["transformation"]} if output["transformation"] else {}
            inputs = [self._field(each["dataset"], each["column"], [how]) for each in output["inputs"]]
            fields.setdefault(output["output"], {"inputFields": []})["inputFields"] += inputs
        return {"fields": fields, "dataset": [field for source in sources for field in self._indirect(source)]}

    def _indirect(self, source: Json) -> list[Json]:
        roles: dict[str, list[Json]] = {}
        for key, subtype in _INDIRECT.items():
            for column in source[key]:
                roles.setdefault(column, []).append({"type": "INDIRECT", "subtype": subtype})
        return [self._field(source["dataset"], column, how) for column, how in roles.items()]

    def _field(self, dataset: str, column: str, how: list[Json]) -> Json:
        return self.name(dataset) | {"field": column, "transformations": how}

    def name(self, dataset: str) -> Json:
        upstream, *name = split_dotted(dataset)
        return {"namespace": self.namespace(upstream), "name": dotted(*name)}

    def namespace(self, upstream: str) -> str:
        return self._namespaces.get(upstream, upstream)


def _shaping_sources(record: Json, dataset: str) -> list[Json]:
    """Roles are known for the statement as a whole, so they fit only a write that is all that its text does."""
    stated = naming.stated(record["writes"])
    if not record["target"] or [write["dataset"] for write in stated] != [dataset]:
        return []
    feeding = naming.upstream_of(stated[0], record)
    return [source for source in record["sources"] if source["dataset"] in feeding]


def _address(upstream: Upstream) -> str:
    """The engine's own, so that the graphs of other producers join ours."""
    host = f"[{upstream.host}]" if ":" in upstream.host else upstream.host
    return f"{upstream.dialect}://{host}:{upstream.port}"


def _schema(types: Mapping[str, str]) -> Json | None:
    fields = [{"name": column, "type": data_type or _UNKNOWN_TYPE} for column, data_type in types.items()]
    return {"fields": fields} if fields else None


def _used_columns(record: Json, dataset: str) -> list[str]:
    read = [column for source in record["sources"] if source["dataset"] == dataset for column in source["columns_read"]]
    writes = [write for write in record["writes"] if write["dataset"] == dataset]
    return [*(output["output"] for write in writes for output in write["column_lineage"]), *read]
