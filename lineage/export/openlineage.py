"""Each statement as an OpenLineage run: START, and then how it ended."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version
from typing import NamedTuple
from uuid import UUID

from lineage.export import naming
from lineage.export.follower import Receipt
from lineage.export.http import Receiver, Refused
from lineage.export.settings import OpenLineageSettings
from lineage.model.execution import Json, timestamp
from lineage.model.names import dotted, split_dotted
from lineage.model.upstream import Upstream
from lineage.store.exports import Settled

_PRODUCER = f"urn:lineage-gateway:{version('lineage-gateway')}"
_SPEC = "https://openlineage.io/spec"
_RUN_EVENT = f"{_SPEC}/2-0-2/OpenLineage.json#/$defs/RunEvent"
_STANDARD_FACETS = {
    "sql": ("1-1-0", "SQLJobFacet"),
    "jobType": ("2-0-4", "JobTypeJobFacet"),
    "parent": ("1-2-0", "ParentRunFacet"),
    "externalQuery": ("1-0-2", "ExternalQueryRunFacet"),
    "errorMessage": ("1-0-1", "ErrorMessageRunFacet"),
    "schema": ("1-2-0", "SchemaDatasetFacet"),
    "columnLineage": ("1-2-0", "ColumnLineageDatasetFacet"),
}
_SCHEMAS = {key: f"{_SPEC}/facets/{at}/{name}.json#/$defs/{name}" for key, (at, name) in _STANDARD_FACETS.items()}
_SCHEMAS["lineageGateway_agent"] = "urn:lineage-gateway:agent-facet:1-0-0#/$defs/LineageGatewayAgentRunFacet"

_DIRECT = {"direct": "IDENTITY", "aggregation": "AGGREGATION"}
_INDIRECT = {"filter_columns": "FILTER", "join_columns": "JOIN", "group_columns": "GROUP_BY", "sort_columns": "SORT"}
_AGENT_FIELDS = {
    "tenantId": "tenant_id",
    "agentPipeline": "agent_pipeline",
    "sessionId": "session_id",
    "traceId": "trace_id",
    "consumer": "consumer",
    "role": "role",
    "status": "status",
    "transaction": "transaction",
    "coverage": "coverage",
}


class OpenLineageSink:
    batch_size = 100

    def __init__(self, settings: OpenLineageSettings, upstreams: Mapping[str, Upstream]) -> None:
        self._receiver = Receiver("openlineage", settings)
        self._runs = Runs(settings, upstreams)
        self._last_accepted: Json | None = None
        self._started: set[str] = set()  # runs whose START is accepted, and whose end is not

    def send(self, items: Sequence[Settled]) -> Iterator[Receipt]:
        refusals: dict[str, Refused] = {}
        for item in items:
            try:
                self._send_run(item)
            except Refused as refusal:
                refusals[item.key] = refusal
            else:
                yield Receipt(item.key)
        if refusals:
            # A wrong URL may answer 400 to everything. The records are at fault only if a good event still passes.
            if self._last_accepted is None:
                raise next(iter(refusals.values()))
            self._post(self._last_accepted)
            self._started.difference_update(refusals)
            yield from (Receipt(key, str(refusal)) for key, refusal in refusals.items())

    def close(self) -> None:
        self._receiver.close()

    def _send_run(self, item: Settled) -> None:
        start, end = self._runs.events(item)
        if item.key not in self._started:
            self._post(start)
            self._started.add(item.key)
        self._post(end)
        self._started.remove(item.key)

    def _post(self, event: Json) -> None:
        self._receiver.request("POST", "/lineage", event)
        self._last_accepted = event


class Runs:
    def __init__(self, settings: OpenLineageSettings, upstreams: Mapping[str, Upstream]) -> None:
        self._settings = settings
        self._namespaces = {name: _address(upstream) for name, upstream in upstreams.items()} | {**settings.namespaces}

    def events(self, item: Settled) -> tuple[Json, Json]:
        record, execution = item.record, item.execution
        run_id, facets = _uuid(item.key, at=execution.started), self._run_facets(record)
        job = self._job(record)
        # Receivers draw an edge for any output that they are told of, so a run that changed nothing names none.
        outputs = self._outputs(record, job["name"]) if naming.took_effect(record) else []
        shared = {
            "producer": _PRODUCER,
            "schemaURL": _RUN_EVENT,
            "job": job,
            "inputs": [self._dataset(source["dataset"]) for source in naming.inputs(record)],
        }
        start = {
            "eventType": "START",
            "eventTime": timestamp(execution.started),
            "run": {"runId": run_id, "facets": facets},
            "outputs": [{"namespace": output["namespace"], "name": output["name"]} for output in outputs],
        }
        event_type, message = _ending(record)
        error = {"message": message, "programmingLanguage": "SQL"} if message else None
        end = {
            "eventType": event_type,
            "eventTime": timestamp(execution.started + max(execution.duration or 0, 1000)),  # Receivers sort by it.
            "run": {"runId": run_id, "facets": facets | _facets(errorMessage=error)},
            "outputs": outputs,
        }
        return start | shared, end | shared

    def _job(self, record: Json) -> Json:
        facets = _facets(
            sql={"query": naming.shown_sql(record, self._settings), "dialect": record["query"]["dialect"]},
            jobType={"processingType": "BATCH", "integration": "LINEAGE_GATEWAY", "jobType": "QUERY"},
        )
        name = dotted(record["tenant_id"], record["upstream"], naming.shape_name(record))
        return {"namespace": self._settings.namespace, "name": name, "facets": facets}

    def _run_facets(self, record: Json) -> Json:
        agent = {name: record[field] for name, field in _AGENT_FIELDS.items()}
        agent["userQuestion"] = naming.shown_question(record, self._settings)
        agent["gaps"] = sorted({gap["code"] for gap in record["gaps"]})
        agent |= self._inferred(record)
        return _facets(
            externalQuery={"externalQueryId": record["query_id"], "source": self._namespace(record["upstream"])},
            parent=self._parent(record),
            lineageGateway_agent={name: value for name, value in agent.items() if value is not None},
        )

    def _parent(self, record: Json) -> Json | None:
        """The agents' run: the statements that one pipeline sent in one trace, or else in one session."""
        occasion = record["trace_id"] or record["session_id"]
        if not (occasion and record["agent_pipeline"]):
            return None
        name = dotted(record["tenant_id"], "agents", *record["agent_pipeline"])
        return {"run": {"runId": _uuid(name, occasion)}, "job": {"namespace": self._settings.namespace, "name": name}}

    def _outputs(self, record: Json, job_name: str) -> list[Json]:
        written: dict[str, list[Json]] = {}
        for write in record["writes"]:
            written.setdefault(write["dataset"], []).extend(write["column_lineage"])
        outputs = [self._result(record, job_name)] if naming.is_query(record) else []
        for name, columns in written.items():
            lineage = self._column_lineage(columns, _shaping_sources(record, name))
            outputs.append(self._dataset(name) | {"facets": _facets(columnLineage=lineage)})
        return outputs

    def _result(self, record: Json, job_name: str) -> Json:
        """Column lineage hangs on an output, so a query's result stands as one."""
        columns = naming.result_columns(record)
        facets = _facets(
            schema={"fields": [{"name": each["output"]} for each in columns]},
            columnLineage=self._column_lineage(columns, record["sources"]),
        )
        return {"namespace": self._settings.namespace, "name": f"{job_name}.result", "facets": facets}

    def _inferred(self, record: Json) -> Json:
        """The standard has no mark for a dataset that a run may have skipped, so our own facet lists them."""
        lists = {
            "followed": naming.followed(record),
            "inferredInputs": self._inferred_datasets(record["sources"]),
            "inferredOutputs": self._inferred_datasets(record["writes"]),
        }
        return {name: items for name, items in lists.items() if items}

    def _inferred_datasets(self, tables: list[Json]) -> list[Json]:
        inferred = [table for table in tables if table.get("inferred")]
        return [self._dataset(each["dataset"]) | ({"via": each["via"]} if "via" in each else {}) for each in inferred]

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
        return self._dataset(dataset) | {"field": column, "transformations": how}

    def _dataset(self, dataset: str) -> Json:
        upstream, *name = split_dotted(dataset)
        return {"namespace": self._namespace(upstream), "name": dotted(*name)}

    def _namespace(self, upstream: str) -> str:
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


class _Ending(NamedTuple):
    event_type: str
    error: str | None


def _ending(record: Json) -> _Ending:
    if naming.took_effect(record):
        return _Ending("COMPLETE", None)
    if record["status"] == "error":
        return _Ending("FAIL", f"The engine answered with the error {record['error_code']}.")
    if record["status"] == "skipped":
        return _Ending("FAIL", "The statement was skipped after an earlier error.")
    if record["transaction"] == "rolled_back":
        return _Ending("FAIL", "The transaction was rolled back.")
    return _Ending("ABORT", "The outcome is unknown: the statement may have taken effect.")


def _facets(**bodies: Json | None) -> Json:
    return {key: {"_producer": _PRODUCER, "_schemaURL": _SCHEMAS[key], **body} for key, body in bodies.items() if body}


def _uuid(*parts: str, at: int | None = None) -> str:
    """The same for the same parts: version 7 with a time in microseconds, else version 8."""
    raw = bytearray.fromhex(naming.digest(*parts, size=16))
    if at is not None:
        raw[:6] = (at // 1000).to_bytes(6)
    raw[6] = raw[6] & 0x0F | (0x80 if at is None else 0x70)
    raw[8] = raw[8] & 0x3F | 0x80
    return str(UUID(bytes=bytes(raw)))
