"""The two events of a run: START, and then how it ended."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple
from uuid import UUID

from lineage.export import naming
from lineage.export.openlineage.datasets import Datasets
from lineage.export.openlineage.facets import PRODUCER, RUN_EVENT, facets
from lineage.export.settings import OpenLineageSettings
from lineage.model.execution import Execution, Json, timestamp
from lineage.model.names import dotted
from lineage.model.upstream import Upstream
from lineage.store.exports import Settled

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


class Run(NamedTuple):
    id: str
    start: Json
    end: Json
    parent: Run | None = None


class Runs:
    def __init__(self, settings: OpenLineageSettings, upstreams: Mapping[str, Upstream]) -> None:
        self._settings = settings
        self._datasets = Datasets(settings, upstreams)

    def of(self, item: Settled) -> Run:
        record, run_id = item.record, _uuid(item.key, at=item.execution.started)
        job, parent = self._job(record), self._parent(item)
        run_facets = self._run_facets(item, parent)
        start, end = _events(item.execution, run_id, run_facets, job)
        event_type, message = _ending(record)
        error = {"message": message, "programmingLanguage": "SQL"} if message else None
        end |= {"eventType": event_type, "run": {"runId": run_id, "facets": run_facets | facets(errorMessage=error)}}
        start["inputs"] = end["inputs"] = self._datasets.inputs(item)
        # Receivers draw an edge for any output that they are told of, so a run that changed nothing names none.
        end["outputs"] = self._datasets.outputs(item, job["name"]) if naming.took_effect(record) else []
        start["outputs"] = [_with_schema_alone(output) for output in end["outputs"]]
        return Run(run_id, start, end, parent)

    def _job(self, record: Json) -> Json:
        job_facets = facets(
            sql={"query": naming.shown_sql(record, self._settings), "dialect": record["query"]["dialect"]},
            jobType={"processingType": "BATCH", "integration": "LINEAGE_GATEWAY", "jobType": "QUERY"},
        )
        name = dotted(record["tenant_id"], record["upstream"], naming.shape_name(record))
        return {"namespace": self._settings.namespace, "name": name, "facets": job_facets}

    def _run_facets(self, item: Settled, parent: Run | None) -> Json:
        record = item.record
        agent = {name: record[field] for name, field in _AGENT_FIELDS.items()}
        agent["userQuestion"] = naming.shown_question(record, self._settings)
        agent["gaps"] = sorted({gap["code"] for gap in record["gaps"]})
        agent["partialSchemas"] = self._datasets.partly_known(item) or None
        agent |= self._inferred(record)
        source = self._datasets.namespace(record["upstream"])
        return facets(
            externalQuery={"externalQueryId": record["query_id"], "source": source},
            parent={"run": {"runId": parent.id}, "job": parent.start["job"]} if parent else None,
            lineageGateway_agent={name: value for name, value in agent.items() if value is not None},
        )

    def _parent(self, item: Settled) -> Run | None:
        """The agents' run: the statements that one pipeline sent in one trace, or else in one session.

        Nothing tells the gateway when the agents are done, so the run has the times of this one statement.
        """
        record = item.record
        occasion = record["trace_id"] or record["session_id"]
        if not (occasion and record["agent_pipeline"]):
            return None
        name = dotted(record["tenant_id"], "agents", *record["agent_pipeline"])
        run_id, job = _uuid(name, occasion), {"namespace": self._settings.namespace, "name": name}
        return Run(run_id, *_events(item.execution, run_id, {}, job))

    def _inferred(self, record: Json) -> Json:
        """The standard has no mark for a dataset that a run may have skipped, so our own facet lists them."""
        lists = {
            "followed": naming.followed(record),
            "inferredInputs": self._inferred_datasets(record["sources"]),
            "inferredOutputs": self._inferred_datasets(record["writes"]),
        }
        return {name: items for name, items in lists.items() if items}

    def _inferred_datasets(self, tables: list[Json]) -> list[Json]:
        return [
            self._datasets.name(table["dataset"]) | ({"via": table["via"]} if "via" in table else {})
            for table in tables
            if table.get("inferred")
        ]


def _events(execution: Execution, run_id: str, run_facets: Json, job: Json) -> tuple[Json, Json]:
    """START and COMPLETE, with no datasets. Receivers sort events by their times, so the two must differ."""
    ended = execution.started + max(execution.duration or 0, 1000)
    shared = {"producer": PRODUCER, "schemaURL": RUN_EVENT, "run": {"runId": run_id, "facets": run_facets}, "job": job}
    return (
        {"eventType": "START", "eventTime": timestamp(execution.started), **shared, "inputs": [], "outputs": []},
        {"eventType": "COMPLETE", "eventTime": timestamp(ended), **shared, "inputs": [], "outputs": []},
    )


def _with_schema_alone(output: Json) -> Json:
    """Marquez makes a version of an output for each list of fields in a run, so START has the same as the end."""
    return output | {"facets": {name: facet for name, facet in output["facets"].items() if name == "schema"}}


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


def _uuid(*parts: str, at: int | None = None) -> str:
    """The same for the same parts: version 7 with a time in microseconds, else version 8."""
    raw = bytearray.fromhex(naming.digest(*parts, size=16))
    if at is not None:
        raw[:6] = (at // 1000).to_bytes(6)
    raw[6] = raw[6] & 0x0F | (0x80 if at is None else 0x70)
    raw[8] = raw[8] & 0x3F | 0x80
    return str(UUID(bytes=bytes(raw)))
