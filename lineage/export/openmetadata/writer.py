"""What one event adds to OpenMetadata. Every step can be repeated."""

from __future__ import annotations

import html
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from itertools import pairwise

from lineage.export import naming
from lineage.export.openmetadata.api import Api, Missing, NotAllowed, Table, entity_name, full_name
from lineage.export.openmetadata.edges import merged
from lineage.export.settings import OpenMetadataSettings
from lineage.model.execution import Json
from lineage.model.names import split_dotted

AGENTS_SERVICE = "lineage-gateway-agents"
RESULTS_SERVICE = "lineage-gateway-results"

_RESULTS_SCHEMA = "results"
_NEVER_INGESTED = ("pg_catalog", "information_schema", "pg_temp")
_LONGEST_TITLE = 200
_MOST_REMEMBERED = 10_000

Tables = Mapping[str, Table]  # by dataset


class Writer:
    def __init__(self, settings: OpenMetadataSettings) -> None:
        self._settings = settings
        self._api = Api(settings)
        self._made: dict[str, str] = {}  # the ids of our own containers and pipelines, by the digest of their bodies
        self._is_checked = False
        self.unknown_columns = 0  # mappings left out, since OpenMetadata's table has no such column

    def check(self) -> None:
        """Under a wrong URL every table would seem to be missing, so this comes first."""
        with suppress(NotAllowed):  # The URL is right, and such a bot can still write edges and queries.
            self._agents_service()
        self._is_checked = True

    def prove_working(self) -> bool:
        """Raises unless OpenMetadata answers. True if it is also seen to take a write."""
        self._made.pop(AGENTS_SERVICE, None)
        self.check()
        return self._api.rewrite_last_edge()

    def identity(self, event: Json) -> str | None:
        """The same for events that would write the same. None for one that has nothing to write."""
        if not (naming.took_effect(event) and _sources(event) and (event["writes"] or naming.is_query(event))):
            return None
        lineage = [event[name] for name in ("tenant_id", "agent_pipeline", "sources", "column_lineage", "writes")]
        return naming.digest(lineage, self._sql(event), self._question(event), size=16)

    def write(self, event: Json) -> None:
        """Writes all that it can, and then raises Missing if a table was not there."""
        if not self._is_checked:
            self.check()
        datasets = dict.fromkeys(_sources(event) + _written(event))
        tables = {dataset: table for dataset in datasets if (table := self._table(event, dataset))}
        try:
            if sources := [dataset for dataset in _sources(event) if dataset in tables]:
                self._writes(event, sources, tables)
                if naming.is_query(event):
                    self._read(event, sources, tables)
        except Missing:
            self._made.clear()  # Somebody has deleted one of them.
            raise
        if missing := [event["partition_of"].get(dataset, dataset) for dataset in datasets if dataset not in tables]:
            raise Missing(f"the table {self._table_name(missing[0])}")

    def close(self) -> None:
        self._api.close()

    def _table(self, event: Json, dataset: str) -> Table | None:
        """OpenMetadata's ingestion leaves PostgreSQL's partitions out, so the partitioned table stands for them."""
        table = self._api.table(self._table_name(dataset))
        if table is None and (partitioned := event["partition_of"].get(dataset)):
            return self._api.table(self._table_name(partitioned))
        return table

    def _writes(self, event: Json, sources: list[str], tables: Tables) -> None:
        for write in event["writes"]:
            feeding, target = _feeding(event, write), tables.get(write["dataset"])
            for source in sources:
                if source in feeding and target and target != tables[source]:
                    self._link(source, tables[source], target, write["column_lineage"], self._details(event))

    def _read(self, event: Json, sources: list[str], tables: Tables) -> None:
        details = self._details(event)
        query = {
            "query": details["sqlQuery"],
            "service": self._service_name(split_dotted(sources[0])[0]),
            **self._titles(event),
            "dialect": event["query"]["dialect"],
            "queryDate": round(datetime.fromisoformat(event["timestamp"]).timestamp() * 1000),
            "duration": event["duration_ms"],
            "queryUsedIn": [table.reference for table in dict.fromkeys(tables[source] for source in sources)],
            "triggeredBy": details.get("pipeline"),
            "processedLineage": True,
        }
        self._api.add_query(_present(query))
        if self._settings.result_nodes:
            outputs = naming.result_columns(event)
            result = self._result_node(event, [each["output"] for each in outputs])
            for source in sources:
                self._link(source, tables[source], result, outputs, details)

    def _result_node(self, event: Json, columns: list[str]) -> Table:
        """A view in a service of our own, since column edges need a target that has columns."""
        place = (RESULTS_SERVICE, event["tenant_id"], _RESULTS_SCHEMA)
        self._service("database", RESULTS_SERVICE, "CustomDatabase")
        self._put_once("databases", {"name": entity_name(place[1]), "service": RESULTS_SERVICE})
        self._put_once("databaseSchemas", {"name": _RESULTS_SCHEMA, "database": full_name(*place[:2])})
        name, columns = naming.shape_name(event), [entity_name(column) for column in columns]
        body = {
            "name": name,
            **self._titles(event),
            "tableType": "View",
            "databaseSchema": full_name(*place),
            "schemaDefinition": self._sql(event),
            "columns": [{"name": column, "dataType": "UNKNOWN"} for column in columns],
        }
        return Table(self._api.put("tables", body), full_name(*place, name), tuple(columns))

    def _link(self, dataset: str, source: Table, target: Table, outputs: list[Json], details: Json) -> None:
        mappings = [mapping for output in outputs if (mapping := self._mapping(dataset, source, target, output))]
        existing = self._api.edge(source, target)
        wanted = merged(existing, details | {"columnsLineage": mappings} if mappings else details)
        if wanted != existing:
            self._api.put_edge(source, target, wanted)

    def _mapping(self, dataset: str, source: Table, target: Table, output: Json) -> Json | None:
        """An unknown column makes an older server refuse the edge, and a newer one drop it without a word."""
        inputs = [each["column"] for each in output["inputs"] if each["dataset"] == dataset]
        to_column = target.column(output["output"])
        from_columns = [column for name in inputs if to_column and (column := source.column(name))]
        self.unknown_columns += len(inputs) - len(from_columns)
        mapping = {"fromColumns": from_columns, "toColumn": to_column, "function": output["transformation"]}
        return _present(mapping) if from_columns else None

    def _details(self, event: Json) -> Json:
        pipeline = self._pipeline(event["agent_pipeline"]) if event["agent_pipeline"] else None
        description = self._titles(event).get("description")
        return _present({"sqlQuery": self._sql(event), "description": description, "pipeline": pipeline})

    def _pipeline(self, agents: list[str]) -> Json:
        self._agents_service()
        tasks = naming.unique_names(map(entity_name, agents))
        chain = [{"name": name, "downstreamTasks": [after]} for name, after in pairwise(tasks)]
        body = {
            "name": f"{naming.slug(' '.join(agents))}_{naming.digest(agents)}",
            "displayName": _title(" \N{RIGHTWARDS ARROW} ".join(agents)),
            "service": AGENTS_SERVICE,
            "tasks": [*chain, {"name": tasks[-1]}],
        }
        return {"id": self._put_once("pipelines", body), "type": "pipeline"}

    def _titles(self, event: Json) -> Json:
        if question := self._question(event):
            # A description is shown as HTML.
            return {"displayName": _title(question), "description": html.escape(question, quote=False)}
        return {"displayName": _title(naming.summary(event))}

    def _agents_service(self) -> None:
        self._service("pipeline", AGENTS_SERVICE, "CustomPipeline")

    def _service(self, kind: str, name: str, service_type: str) -> None:
        if name not in self._made:
            self._api.ensure_service(kind, name, service_type)
            self._made[name] = name

    def _put_once(self, collection: str, body: Json) -> str:
        key = naming.digest(collection, body, size=16)
        if key not in self._made:
            if len(self._made) >= _MOST_REMEMBERED:
                self._made.clear()
            self._made[key] = self._api.put(collection, body)
        return self._made[key]

    def _table_name(self, dataset: str) -> str:
        upstream, *rest = split_dotted(dataset)
        return full_name(self._service_name(upstream), *rest)

    def _service_name(self, upstream: str) -> str:
        return self._settings.services.get(upstream, upstream)

    def _sql(self, event: Json) -> str:
        return naming.shown_sql(event, self._settings)

    def _question(self, event: Json) -> str | None:
        return naming.shown_question(event, self._settings)


def _sources(event: Json) -> list[str]:
    datasets = (source["dataset"] for source in naming.inputs(event))
    return [dataset for dataset in datasets if split_dotted(dataset)[2] not in _NEVER_INGESTED]


def _feeding(event: Json, write: Json) -> set[str]:
    """Where the text makes several writes, a table that only filters cannot be tied to any one of them."""
    feeding = {each["dataset"] for output in write["column_lineage"] for each in output["inputs"]}
    if write.get("inferred") or len(naming.stated(event["writes"])) == 1:
        feeding.update(naming.upstream_of(write, event))
    return feeding


def _written(event: Json) -> list[str]:
    return [write["dataset"] for write in event["writes"]]


def _title(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _LONGEST_TITLE else line[: _LONGEST_TITLE - 3] + "..."


def _present(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
