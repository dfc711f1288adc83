"""Who made an event, and the schema of each of its facets."""

from __future__ import annotations

from importlib.metadata import version

from lineage.model.execution import Json

# DataHub names the producer by the last segment of this path, and answers 500 to a URI that has none. Nobody fetches
# it, and `.invalid` is reserved for names that belong to nobody.
PRODUCER = f"https://lineage-gateway.invalid/{version('lineage-gateway')}/lineage-gateway"
_SPEC = "https://openlineage.io/spec"
RUN_EVENT = f"{_SPEC}/2-0-2/OpenLineage.json#/$defs/RunEvent"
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


def facets(**bodies: Json | None) -> Json:
    return {key: {"_producer": PRODUCER, "_schemaURL": _SCHEMAS[key], **body} for key, body in bodies.items() if body}
