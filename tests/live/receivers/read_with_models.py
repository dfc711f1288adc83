"""Reads a JSON list of events with OpenLineage's and DataHub's own classes, and prints what DataHub's made of each.

It runs in their environment, so it imports nothing of the project.
"""

import json
import sys
from enum import EnumType
from types import UnionType
from typing import get_args, get_origin, get_type_hints

import attr
from datahub.ingestion.source.matillion_dpc.matillion_lineage import OpenLineageParser
from datahub.metadata.urns import DatasetUrn
from openlineage.client import facet_v2
from openlineage.client.generated import base

FACETS = {
    "columnLineage": facet_v2.column_lineage_dataset.ColumnLineageDatasetFacet,
    "errorMessage": facet_v2.error_message_run.ErrorMessageRunFacet,
    "externalQuery": facet_v2.external_query_run.ExternalQueryRunFacet,
    "jobType": facet_v2.job_type_job.JobTypeJobFacet,
    "parent": facet_v2.parent_run.ParentRunFacet,
    "schema": facet_v2.schema_dataset.SchemaDatasetFacet,
    "sql": facet_v2.sql_job.SQLJobFacet,
}


def build(kind, value):
    """The library only writes events. Its constructors refuse a member that is missing, unknown or invalid."""
    arguments = get_args(kind)
    if isinstance(kind, UnionType):
        return build(arguments[0], value)
    if get_origin(kind) is list:
        return [build(arguments[0], each) for each in value]
    if get_origin(kind) is dict and issubclass(arguments[1], base.BaseFacet):
        return {key: build(FACETS[key], each) for key, each in value.items() if not key.startswith("lineageGateway_")}
    if get_origin(kind) is dict:
        return {key: build(arguments[1], each) for key, each in value.items()}
    if attr.has(kind):
        return build_model(kind, dict(value))
    assert isinstance(value, str if isinstance(kind, EnumType) else kind), (kind, value)
    return kind(value)


def build_model(model, members):
    schema = members.pop("schemaURL", None) or members.pop("_schemaURL", None)
    assert schema is None or schema == model._get_schema(), schema
    types = get_type_hints(model)
    return model(**{name.lstrip("_"): build(types[name], value) for name, value in members.items()})


def as_datahub_reads(event):
    inputs, outputs, columns = OpenLineageParser().parse_lineage_event(event)
    return {
        "inputs": [urn(each) for each in inputs],
        "outputs": [urn(each) for each in outputs],
        "columns": [[each.downstream_field, urn(*each.upstream_datasets), *each.upstream_fields] for each in columns],
    }


def urn(dataset):
    return DatasetUrn(dataset.platform, dataset.name, dataset.env).urn()


if __name__ == "__main__":
    events = json.load(sys.stdin)
    for event in events:
        build(base.RunEvent, event)
    json.dump([as_datahub_reads(event) for event in events], sys.stdout)
