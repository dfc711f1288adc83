"""Events and each of their facets against OpenLineage's published schemas, which are not in this repository.

OPENLINEAGE_SPEC=FOLDER pytest tests/lineage/export/check_openlineage_spec.py
"""

import json
import os
from datetime import datetime
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from jsonschema import Draft202012Validator, FormatChecker, ValidationError
from referencing import Registry, Resource

from tests.support.exporting import INSERT, SCHEMAS
from tests.support.openlineage import STATEMENTS, events, record_every_outcome

FILES = [*Path(os.environ["OPENLINEAGE_SPEC"]).rglob("*.json"), SCHEMAS / "agent-facet.json"]
DOCUMENTS = [json.loads(file.read_text()) for file in FILES]
REGISTRY = Registry().with_resources((each["$id"], Resource.from_contents(each)) for each in DOCUMENTS if "$id" in each)
FORMATS = FormatChecker(["uuid"])
FORMATS.checks("uri")(lambda text: bool(urlsplit(text).scheme) and " " not in text)
FORMATS.checks("date-time", ValueError)(lambda text: datetime.fromisoformat(text).tzinfo is not None)


def validate(event):
    """The core schema takes any facet, so each is checked against the schema that it names."""
    owners = [event["run"], event["job"], *event["inputs"], *event["outputs"]]
    facets = [facet for owner in owners for facet in owner.get("facets", {}).values()]
    for part, url in [(event, event["schemaURL"]), *((facet, facet["_schemaURL"]) for facet in facets)]:
        Draft202012Validator({"$ref": url}, registry=REGISTRY, format_checker=FORMATS).validate(part)


@pytest.mark.parametrize("sql", STATEMENTS)
def test_events_and_their_facets_are_valid(recorded, sql):
    record_every_outcome(recorded, sql)
    assert len([validate(event) for event in events(recorded)]) == 18


def test_the_check_sees_a_broken_facet(recorded):
    recorded.run(INSERT)
    event = events(recorded)[1]
    del event["outputs"][0]["facets"]["columnLineage"]["dataset"][0]["field"]
    with pytest.raises(ValidationError):
        validate(event)
