"""JSON Schemas of the replies. They name what a reader can rely on; a later release may add members."""

from __future__ import annotations

import json
import re

import msgspec

from lineage.model.answer import Answer, AnswerSummary
from lineage.model.audit import Audit
from lineage.model.check import CheckResult, UnusedResult
from lineage.model.lineage import Json
from lineage.model.record import SUMMARY_MEMBERS, DatasetVersion, Record

# Programs have been generated from these names, so they stay when a class is called otherwise.
_PUBLISHED_NAMES = {"InputColumn": "Input", "SourceTable": "Source"}


def ref(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}


def array(items: Json) -> Json:
    return {"type": "array", "items": items}


def nullable(schema: Json) -> Json:
    return {"anyOf": [schema, {"type": "null"}]}


def members(optional: Json | None = None, /, **required: Json) -> Json:
    return {"type": "object", "required": list(required), "properties": required | (optional or {})}


def one_of(*values: str) -> Json:
    return {"type": "string", "enum": list(values)}


TEXT: Json = {"type": "string"}
COUNT: Json = {"type": "integer"}
FLAG: Json = {"type": "boolean"}
TEXTS = array(TEXT)


def schemas_of(*classes: type) -> Json:
    """The schema of each of these typed values, and of those that they hold, by name."""
    text = json.dumps(msgspec.json.schema_components(classes, ref_template=ref("{name}")["$ref"])[1])
    schemas: Json = json.loads(re.sub("|".join(_PUBLISHED_NAMES), lambda name: _PUBLISHED_NAMES[name[0]], text))
    return schemas


MODEL_SCHEMAS = schemas_of(Record, DatasetVersion)
MODEL_SCHEMAS["Summary"] = members(**{name: MODEL_SCHEMAS["Record"]["properties"][name] for name in SUMMARY_MEMBERS})
MODEL_SCHEMAS["Queries"] = members(
    queries=array(ref("Summary")), next_cursor=nullable(TEXT), pending=COUNT, warnings=TEXTS
)

_ANSWER_SCHEMAS = schemas_of(Answer, AnswerSummary)
_ANSWER_SCHEMAS["Answer"]["properties"]["queries"] = array(ref("Summary"))

SCHEMAS: Json = {
    **MODEL_SCHEMAS,
    **_ANSWER_SCHEMAS,
    **schemas_of(Audit, CheckResult, UnusedResult),
    "Answers": members(answers=array(ref("AnswerSummary")), next_cursor=nullable(TEXT), pending=COUNT, warnings=TEXTS),
    "Versions": members(dataset=TEXT, versions=array(ref("DatasetVersion")), next_cursor=nullable(TEXT), pending=COUNT),
    "Status": members(
        relayed=COUNT,
        recorded=COUNT,
        pending=COUNT,
        gaps=COUNT,
        store_holds_hours={"type": ["number", "null"]},
        exports={"type": "object", "additionalProperties": members(sent=COUNT, lag=COUNT, lost=COUNT)},
    ),
    "Problem": members({"parameter": TEXT, "suggestions": TEXTS}, type=TEXT, title=TEXT, status=COUNT, detail=TEXT),
}
